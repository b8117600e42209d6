//! `round`, `bround`, `floor` and `ceil`. A second argument is the constant number of places.

use std::cmp::Ordering;

use datafusion_common::Result;
use firesteel_columns::primitive::{Integer, Primitive};
use firesteel_columns::{SparkType, with_integer};

use super::decimal::{power_of_ten, wide};
use crate::catalog::Table;
use crate::kernel::{Kernel, Otherwise, RowResult, Signature, kernel};

pub const TABLE: Table = &[
    ("round", |call| rounding(call, Direction::HalfUp)),
    ("round_half_even", |call| rounding(call, Direction::HalfEven)),
    ("floor", |call| rounding(call, Direction::Floor)),
    ("ceil", |call| rounding(call, Direction::Ceiling)),
];

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    HalfUp,
    HalfEven,
    Floor,
    Ceiling,
}

impl Direction {
    /// Whether a magnitude that is not whole grows, given how its fraction compares with a half.
    fn grows(self, negative: bool, odd: bool, fraction: Ordering) -> bool {
        match self {
            Self::HalfUp => fraction.is_ge(),
            Self::HalfEven => fraction.is_gt() || fraction.is_eq() && odd,
            Self::Floor => negative,
            Self::Ceiling => !negative,
        }
    }
}

fn rounding(call: &Signature, direction: Direction) -> Result<Kernel> {
    let places = if call.arguments.len() > 1 { i32::values(call.literal(1)?)[0] } else { 0 };
    let unit = 10f64.powi(places.saturating_abs());
    match (call.argument(0), direction) {
        (SparkType::Double, Direction::Floor) => kernel(|args| args.unary(|x: f64| whole(x.floor()))),
        (SparkType::Double, Direction::Ceiling) => kernel(|args| args.unary(|x: f64| whole(x.ceil()))),
        (SparkType::Double, _) => kernel(move |args| args.unary(|x| round_double(x, unit, places >= 0, direction))),
        (SparkType::Float, _) => {
            kernel(move |args| args.unary(|x: f32| narrow(round_double(x.into(), unit, places >= 0, direction)?)))
        }
        _ => round_exact(call, places, direction),
    }
}

/// Past the range of a long, Spark saturates or, since 4.3 in ANSI mode, fails.
fn whole(x: f64) -> RowResult<i64> {
    if x.abs() < i64::MAX as f64 { Ok(x as i64) } else { Err(Otherwise::Ask) }
}

/// Rounds to multiples of `unit`, or if `fractional` of its inverse.
///
/// Spark rounds the digits that Java prints. They are those of a tie if the value is the double
/// nearest to that tie, and otherwise lie on the same side of it as the value.
fn round_double(x: f64, unit: f64, fractional: bool, direction: Direction) -> RowResult<f64> {
    let unscale = |scaled: f64| if fractional { scaled / unit } else { scaled * unit };
    let whole = if fractional { x.abs() * unit } else { x.abs() / unit }.floor();
    if whole < 1e14 {
        let fraction = x.abs().total_cmp(&unscale(whole + 0.5));
        let rounded = whole + f64::from(direction.grows(false, whole as i64 & 1 == 1, fraction));
        // Adding zero turns -0.0 into 0.0.
        return Ok(unscale(rounded).copysign(x) + 0.0);
    }
    if !x.is_finite() || fractional && x.fract() == 0.0 { Ok(x) } else { Err(Otherwise::Ask) }
}

/// A double midway between two floats may have been rounded there from either side.
fn narrow(x: f64) -> RowResult<f32> {
    if x.to_bits() & 0x1fff_ffff == 0x1000_0000 { Err(Otherwise::Ask) } else { Ok(x as f32) }
}

/// Integers and decimals.
fn round_exact(call: &Signature, places: i32, direction: Direction) -> Result<Kernel> {
    let unsupported = || call.unsupported();
    let ((_, from), (precision, to)) = call.argument(0).digits().zip(call.result.digits()).ok_or_else(unsupported)?;
    let places = places.min(from.into());
    let power = |scale: u8| {
        let exponent = u8::try_from(i64::from(scale) - i64::from(places)).ok().filter(|exponent| *exponent <= 38);
        exponent.map(power_of_ten).ok_or_else(unsupported)
    };
    let (divisor, factor, limit) = (power(from)? as u128, power(to)?, power_of_ten(precision));
    let round = move |value: i128| {
        let magnitude = value.unsigned_abs();
        let whole = match (u64::try_from(magnitude), u64::try_from(divisor)) {
            (Ok(magnitude), Ok(divisor)) => u128::from(magnitude / divisor),
            _ => magnitude / divisor,
        };
        let rest = magnitude - whole * divisor;
        let grows = rest > 0 && direction.grows(value < 0, whole & 1 == 1, rest.cmp(&(divisor - rest)));
        let rounded = i128::try_from(whole + u128::from(grows)).ok()?;
        let rounded = if factor == 1 { rounded } else { rounded.checked_mul(factor)? };
        (rounded < limit).then_some(rounded * value.signum())
    };
    with_integer!(call.argument(0).arrow(), A => with_integer!(call.result.arrow(), O => {
        kernel(move |args| args.unary(|value: A| fitting::<O>(round(wide(value)))))
    }, Err(unsupported())), Err(unsupported()))
}

pub fn fitting<T: Integer>(value: Option<i128>) -> RowResult<T> {
    value.and_then(|value| T::try_from(value).ok()).ok_or(Otherwise::Ask)
}
