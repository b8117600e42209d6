//! `round`, `bround`, `floor` and `ceil`. A second argument is the constant number of places.

use std::cmp::Ordering;

use datafusion_common::Result;
use firesteel_columns::primitive::{Integer, Primitive};
use firesteel_columns::{SparkType, with_integer};

use super::decimal::{as_i128, power_of_ten};
use crate::catalog::Table;
use crate::kernel::{Kernel, Otherwise, RowResult, Signature, kernel};

pub const TABLE: Table = &[
    ("round", |call| rounding(call, RoundingMode::HalfUp)),
    ("round_half_even", |call| rounding(call, RoundingMode::HalfEven)),
    ("floor", |call| rounding(call, RoundingMode::Floor)),
    ("ceil", |call| rounding(call, RoundingMode::Ceiling)),
];

#[derive(Clone, Copy, PartialEq)]
enum RoundingMode {
    HalfUp,
    HalfEven,
    Floor,
    Ceiling,
}

impl RoundingMode {
    /// Whether a value that is not whole is rounded away from zero. `fraction` is how its fractional part compares
    /// with a half.
    fn rounds_away(self, negative: bool, odd: bool, fraction: Ordering) -> bool {
        match self {
            Self::HalfUp => fraction.is_ge(),
            Self::HalfEven => fraction.is_gt() || fraction.is_eq() && odd,
            Self::Floor => negative,
            Self::Ceiling => !negative,
        }
    }
}

fn rounding(call: &Signature, mode: RoundingMode) -> Result<Kernel> {
    let places = if call.arguments.len() > 1 { i32::values(call.literal(1)?)[0] } else { 0 };
    let unit = 10f64.powi(places.saturating_abs());
    match (call.argument(0), mode) {
        (SparkType::Double, RoundingMode::Floor) => kernel(|args| args.unary(|x: f64| to_long(x.floor()))),
        (SparkType::Double, RoundingMode::Ceiling) => kernel(|args| args.unary(|x: f64| to_long(x.ceil()))),
        (SparkType::Double, _) => kernel(move |args| args.unary(|x| round_double(x, unit, places >= 0, mode))),
        (SparkType::Float, _) => {
            kernel(move |args| args.unary(|x: f32| to_float(round_double(x.into(), unit, places >= 0, mode)?)))
        }
        _ => round_exact(call, places, mode),
    }
}

/// Past the range of a long, Spark saturates or, since 4.3 in ANSI mode, fails.
fn to_long(x: f64) -> RowResult<i64> {
    if x.abs() < i64::MAX as f64 { Ok(x as i64) } else { Err(Otherwise::Ask) }
}

/// Rounds to a multiple of `unit`, or of `1 / unit` if `fractional` is set.
///
/// Spark rounds the decimal digits that Java prints. If the value is the double nearest to a tie, those digits are
/// exactly the tie. Otherwise they are on the same side of the tie as the value.
fn round_double(x: f64, unit: f64, fractional: bool, mode: RoundingMode) -> RowResult<f64> {
    let unscale = |scaled: f64| if fractional { scaled / unit } else { scaled * unit };
    let whole = if fractional { x.abs() * unit } else { x.abs() / unit }.floor();
    if whole < 1e14 {
        let fraction = x.abs().total_cmp(&unscale(whole + 0.5));
        let rounded = whole + f64::from(mode.rounds_away(false, whole as i64 & 1 == 1, fraction));
        // Adding zero turns -0.0 into 0.0.
        return Ok(unscale(rounded).copysign(x) + 0.0);
    }
    if !x.is_finite() || fractional && x.fract() == 0.0 { Ok(x) } else { Err(Otherwise::Ask) }
}

/// A double exactly midway between two floats is left to Spark. It may have been rounded there from either side, so
/// rounding it again could give the wrong float.
fn to_float(x: f64) -> RowResult<f32> {
    /// The 29 bits of a double's mantissa that a float lacks.
    const DROPPED_BITS: u64 = 0x1fff_ffff;
    const MIDWAY: u64 = 0x1000_0000;
    if x.to_bits() & DROPPED_BITS == MIDWAY { Err(Otherwise::Ask) } else { Ok(x as f32) }
}

/// Integers and decimals.
fn round_exact(call: &Signature, places: i32, mode: RoundingMode) -> Result<Kernel> {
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
        let rounds_away = rest > 0 && mode.rounds_away(value < 0, whole & 1 == 1, rest.cmp(&(divisor - rest)));
        let rounded = i128::try_from(whole + u128::from(rounds_away)).ok()?;
        let rounded = if factor == 1 { rounded } else { rounded.checked_mul(factor)? };
        (rounded < limit).then_some(rounded * value.signum())
    };
    with_integer!(call.argument(0).arrow(), A => with_integer!(call.result.arrow(), O => {
        kernel(move |args| args.unary(|value: A| narrow_or_ask::<O>(round(as_i128(value)))))
    }, Err(unsupported())), Err(unsupported()))
}

pub fn narrow_or_ask<T: Integer>(value: Option<i128>) -> RowResult<T> {
    value.and_then(|value| T::try_from(value).ok()).ok_or(Otherwise::Ask)
}
