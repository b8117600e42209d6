//! Decimal arithmetic on unscaled integers.
//!
//! The width of an intermediate follows the values, not the declared precision. What overflows is
//! left to Spark, which knows whether that is null or an error.

use arrow::datatypes::i256;
use datafusion_common::Result;
use firesteel_columns::primitive::Integer;

use crate::Mode;
use crate::catalog::Table;
use crate::kernel::{Kernel, Otherwise, RowResult, Signature, kernel};

pub const TABLE: Table = &[
    ("decimal_add", |call| add::<false>(call, true)),
    ("decimal_subtract", |call| add::<true>(call, true)),
    ("decimal_add_unchecked", |call| add::<false>(call, false)),
    ("decimal_multiply", multiply),
    ("decimal_divide", divide),
    ("decimal_remainder", remainder),
    ("make_decimal", make_decimal),
    ("check_sum", |call| asking_on_null(call, rescale(call)?)),
    ("divide_sum", |call| asking_on_null(call, divide(call)?)),
];

const POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut exponent = 1;
    while exponent < 39 {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

pub fn power_of_ten(exponent: u8) -> i128 {
    POWERS_OF_TEN[usize::from(exponent)]
}

/// Evaluates `$body` with `$T` standing for the integer type that holds a decimal type.
macro_rules! with_unscaled {
    ($call:expr, $of:expr, $T:ident => $body:expr) => {{
        use arrow::datatypes::DataType as D;
        firesteel_columns::with_type!(
            $of.arrow(),
            [D::Int64 => i64, D::Decimal128(..) => i128],
            $T => $body,
            Err($call.unsupported())
        )
    }};
}
pub(super) use with_unscaled;

/// Precision and scale of the two arguments and the result.
fn digits(call: &Signature) -> Result<[(u8, u8); 3]> {
    match (call.argument(0).digits(), call.argument(1).digits(), call.result.digits()) {
        (Some(left), Some(right), Some(result)) => Ok([left, right, result]),
        _ => Err(call.unsupported()),
    }
}

fn binary(call: &Signature, apply: impl Fn(i128, i128) -> RowResult<i128> + Send + Sync + 'static) -> Result<Kernel> {
    with_unscaled!(call, call.argument(0), A => with_unscaled!(call, call.argument(1), B => {
        with_unscaled!(call, call.result, O => kernel(move |args| {
            args.binary(|a: A, b: B| apply(wide(a), wide(b)).map(O::truncate))
        }))
    }))
}

pub fn wide<T: Integer>(value: T) -> i128 {
    value.into()
}

#[inline]
pub fn within(value: Option<i128>, limit: i128) -> RowResult<i128> {
    value.filter(|value| -limit < *value && *value < limit).ok_or(Otherwise::Ask)
}

#[inline]
fn times(a: i128, b: i128) -> Option<i128> {
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b)) => Some(i128::from(a) * i128::from(b)),
        _ => a.checked_mul(b),
    }
}

/// The quotient, rounded half away from zero.
#[inline]
pub fn divide_rounding(a: i128, b: i128) -> i128 {
    let (dividend, divisor) = (a.unsigned_abs(), b.unsigned_abs());
    let quotient = match (u64::try_from(dividend), u64::try_from(divisor)) {
        (Ok(dividend), Ok(divisor)) => u128::from(dividend / divisor),
        _ => dividend / divisor,
    };
    let rest = dividend - quotient * divisor;
    let rounded = (quotient + u128::from(rest >= divisor - rest)) as i128;
    if (a < 0) == (b < 0) { rounded } else { rounded.wrapping_neg() }
}

#[cold]
fn divide_rounding_wide(a: i256, b: i256) -> Option<i128> {
    let (dividend, divisor) = (a.checked_abs()?, b.checked_abs()?);
    let rest = dividend.checked_rem(divisor)?;
    let carry = i128::from(rest >= divisor.wrapping_sub(rest));
    let rounded = dividend.checked_div(divisor)?.to_i128()?.checked_add(carry)?;
    Some(if a.is_negative() == b.is_negative() { rounded } else { -rounded })
}

fn wide_power_of_ten(exponent: u8) -> Option<i256> {
    i256::from_i128(10).checked_pow(exponent.into())
}

/// Moves a value from one scale to another.
#[derive(Clone, Copy)]
struct Rescale {
    factor: i128,
    divisor: i128,
}

impl Rescale {
    fn new(from: u8, to: u8) -> Self {
        let factor = power_of_ten(to.saturating_sub(from));
        Self { factor, divisor: power_of_ten(from.saturating_sub(to)) }
    }

    #[inline]
    fn apply(self, value: i128) -> Option<i128> {
        if self.divisor == 1 { times(value, self.factor) } else { Some(divide_rounding(value, self.divisor)) }
    }
}

fn add<const SUBTRACT: bool>(call: &Signature, checked: bool) -> Result<Kernel> {
    let [(p1, s1), (p2, s2), (precision, scale)] = digits(call)?;
    let common = s1.max(s2);
    let (f1, f2) = (power_of_ten(common - s1), power_of_ten(common - s2));
    let exact_digits = (p1 - s1).max(p2 - s2) + common + u8::from(checked);
    if scale == common && exact_digits <= precision && precision <= 18 {
        let (f1, f2) = (f1 as i64, if SUBTRACT { -f2 } else { f2 } as i64);
        return kernel(move |args| {
            args.binary(|a: i64, b: i64| Ok(a.wrapping_mul(f1).wrapping_add(b.wrapping_mul(f2))))
        });
    }
    let limit = if checked { power_of_ten(precision) } else { i128::MAX };
    let (rescale, f2) = (Rescale::new(common, scale), if SUBTRACT { -f2 } else { f2 });
    let sum = move |a, b| rescale.apply(times(a, f1)?.checked_add(times(b, f2)?)?);
    binary(call, move |a, b| within(sum(a, b), limit))
}

fn multiply(call: &Signature) -> Result<Kernel> {
    let [(p1, s1), (p2, s2), (precision, scale)] = digits(call)?;
    let limit = power_of_ten(precision);
    let dropped = (s1 + s2).checked_sub(scale).ok_or_else(|| call.unsupported())?;
    if dropped == 0 && p1 + p2 <= precision {
        return binary(call, |a, b| Ok(a.wrapping_mul(b)));
    }
    if dropped == 0 {
        return binary(call, move |a, b| within(times(a, b), limit));
    }
    let divisor = wide_power_of_ten(dropped).ok_or_else(|| call.unsupported())?;
    let narrow_divisor = divisor.to_i128();
    binary(call, move |a, b| {
        let product = match times(a, b).zip(narrow_divisor) {
            Some((product, divisor)) => Some(divide_rounding(product, divisor)),
            None => divide_rounding_wide(i256::from_i128(a) * i256::from_i128(b), divisor),
        };
        within(product, limit)
    })
}

fn divide(call: &Signature) -> Result<Kernel> {
    let [(_, s1), (_, s2), (precision, scale)] = digits(call)?;
    let (limit, by_zero) = (power_of_ten(precision), call.on_error());
    let up = wide_power_of_ten((scale + s2).saturating_sub(s1)).ok_or_else(|| call.unsupported())?;
    let down = power_of_ten(s1.saturating_sub(scale + s2));
    let narrow_up = up.to_i128();
    let quotient = move |a: i128, b: i128| {
        if let Some((a, b)) = narrow_up.and_then(|up| times(a, up)).zip(times(b, down)) {
            return Some(divide_rounding(a, b));
        }
        let divisor = i256::from_i128(b) * i256::from_i128(down);
        divide_rounding_wide(i256::from_i128(a).checked_mul(up)?, divisor)
    };
    binary(call, move |a, b| if b == 0 { Err(by_zero) } else { within(quotient(a, b), limit) })
}

fn remainder(call: &Signature) -> Result<Kernel> {
    let [(_, s1), (_, s2), (precision, scale)] = digits(call)?;
    let common = s1.max(s2);
    let (f1, f2) = (power_of_ten(common - s1), power_of_ten(common - s2));
    let (rescale, limit, by_zero) = (Rescale::new(common, scale), power_of_ten(precision), call.on_error());
    let rest = move |a, b| rescale.apply(times(a, f1)?.checked_rem(times(b, f2)?)?);
    binary(call, move |a, b| if b == 0 { Err(by_zero) } else { within(rest(a, b), limit) })
}

/// Casts an integer or a decimal to a decimal.
pub fn rescale(call: &Signature) -> Result<Kernel> {
    let ((_, from), (precision, to)) =
        call.argument(0).digits().zip(call.result.digits()).ok_or_else(|| call.unsupported())?;
    let (rescale, limit, overflow) = (Rescale::new(from, to), power_of_ten(precision), call.on_error());
    firesteel_columns::with_integer!(
        call.argument(0).arrow(),
        A => with_unscaled!(call, call.result, O => kernel(move |args| {
            args.unary(|a: A| within(rescale.apply(wide(a)), limit).map(O::truncate).or(Err(overflow)))
        })),
        Err(call.unsupported())
    )
}

fn make_decimal(call: &Signature) -> Result<Kernel> {
    let limit = power_of_ten(call.result.digits().ok_or_else(|| call.unsupported())?.0);
    with_unscaled!(call, call.result, O => kernel(move |args| {
        args.unary(|a: i64| within(Some(a.into()), limit).map(O::truncate))
    }))
}

/// A null sum is one that overflowed, which in ANSI mode is an error.
fn asking_on_null(call: &Signature, inner: Kernel) -> Result<Kernel> {
    if call.mode != Mode::Ansi {
        return Ok(inner);
    }
    kernel(move |args| {
        let result = inner(args)?;
        if let Some(nulls) = args.values[0].nulls(args.rows) {
            args.asked.extend((!nulls.inner()).set_indices());
            args.asked.sort_unstable();
        }
        Ok(result)
    })
}

/// `value * unit`, rounded as Spark rounds it.
///
/// Spark rounds the digits that Java prints for the double. They are within an ulp of its value, so
/// they can only matter next to a tie.
pub fn scale_double(value: f64, unit: f64) -> RowResult<i64> {
    let scaled = value * unit;
    let rounded = scaled.round();
    let distance_to_tie = 0.5 - (scaled - rounded).abs();
    let clear = distance_to_tie > scaled.abs() * 4.0 * f64::EPSILON;
    if clear { Ok(rounded as i64) } else { Err(Otherwise::Ask) }
}
