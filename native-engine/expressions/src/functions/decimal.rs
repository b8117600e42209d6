//! Decimal arithmetic on unscaled integers.
//!
//! An intermediate result has 64, 128 or 256 bits, as its values need and whatever the declared precision. A row that
//! overflows is left to Spark, which knows whether that gives null or an error.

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
    ("check_sum", |call| ask_on_null_sum(call, rescale(call)?)),
    ("divide_sum", |call| ask_on_null_sum(call, divide(call)?)),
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
            args.binary(|a: A, b: B| apply(as_i128(a), as_i128(b)).map(O::truncate))
        }))
    }))
}

pub fn as_i128<T: Integer>(value: T) -> i128 {
    value.into()
}

/// The value if its magnitude is below `limit`. Any other row is left to Spark.
#[inline]
pub fn within_limit(value: Option<i128>, limit: i128) -> RowResult<i128> {
    value.filter(|value| -limit < *value && *value < limit).ok_or(Otherwise::Ask)
}

/// A checked multiplication that skips the costly 128-bit overflow check when both operands fit 64 bits.
#[inline]
fn checked_product(a: i128, b: i128) -> Option<i128> {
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
        if self.divisor == 1 { checked_product(value, self.factor) } else { Some(divide_rounding(value, self.divisor)) }
    }
}

fn add<const SUBTRACT: bool>(call: &Signature, checked: bool) -> Result<Kernel> {
    let [(left_precision, left_scale), (right_precision, right_scale), (precision, scale)] = digits(call)?;
    let common_scale = left_scale.max(right_scale);
    let left_factor = power_of_ten(common_scale - left_scale);
    let right_factor = power_of_ten(common_scale - right_scale);
    let exact_digits =
        (left_precision - left_scale).max(right_precision - right_scale) + common_scale + u8::from(checked);
    // The result needs no rounding and always fits 64 bits, so nothing has to be checked.
    if scale == common_scale && exact_digits <= precision && precision <= 18 {
        let left_factor = left_factor as i64;
        let right_factor = if SUBTRACT { -right_factor } else { right_factor } as i64;
        return kernel(move |args| {
            args.binary(|a: i64, b: i64| Ok(a.wrapping_mul(left_factor).wrapping_add(b.wrapping_mul(right_factor))))
        });
    }
    let limit = if checked { power_of_ten(precision) } else { i128::MAX };
    let rescale = Rescale::new(common_scale, scale);
    let right_factor = if SUBTRACT { -right_factor } else { right_factor };
    let sum =
        move |a, b| rescale.apply(checked_product(a, left_factor)?.checked_add(checked_product(b, right_factor)?)?);
    binary(call, move |a, b| within_limit(sum(a, b), limit))
}

fn multiply(call: &Signature) -> Result<Kernel> {
    let [(left_precision, left_scale), (right_precision, right_scale), (precision, scale)] = digits(call)?;
    let limit = power_of_ten(precision);
    let dropped_places = (left_scale + right_scale).checked_sub(scale).ok_or_else(|| call.unsupported())?;
    if dropped_places == 0 && left_precision + right_precision <= precision {
        return binary(call, |a, b| Ok(a.wrapping_mul(b)));
    }
    if dropped_places == 0 {
        return binary(call, move |a, b| within_limit(checked_product(a, b), limit));
    }
    let divisor = wide_power_of_ten(dropped_places).ok_or_else(|| call.unsupported())?;
    let narrow_divisor = divisor.to_i128();
    binary(call, move |a, b| {
        let product = match checked_product(a, b).zip(narrow_divisor) {
            Some((product, divisor)) => Some(divide_rounding(product, divisor)),
            None => divide_rounding_wide(i256::from_i128(a) * i256::from_i128(b), divisor),
        };
        within_limit(product, limit)
    })
}

fn divide(call: &Signature) -> Result<Kernel> {
    let [(_, left_scale), (_, right_scale), (precision, scale)] = digits(call)?;
    let (limit, by_zero) = (power_of_ten(precision), call.on_error());
    let dividend_factor =
        wide_power_of_ten((scale + right_scale).saturating_sub(left_scale)).ok_or_else(|| call.unsupported())?;
    let divisor_factor = power_of_ten(left_scale.saturating_sub(scale + right_scale));
    let narrow_dividend_factor = dividend_factor.to_i128();
    let quotient = move |a: i128, b: i128| {
        let narrow_dividend = narrow_dividend_factor.and_then(|factor| checked_product(a, factor));
        if let Some((a, b)) = narrow_dividend.zip(checked_product(b, divisor_factor)) {
            return Some(divide_rounding(a, b));
        }
        let divisor = i256::from_i128(b) * i256::from_i128(divisor_factor);
        divide_rounding_wide(i256::from_i128(a).checked_mul(dividend_factor)?, divisor)
    };
    binary(call, move |a, b| if b == 0 { Err(by_zero) } else { within_limit(quotient(a, b), limit) })
}

fn remainder(call: &Signature) -> Result<Kernel> {
    let [(_, left_scale), (_, right_scale), (precision, scale)] = digits(call)?;
    let common_scale = left_scale.max(right_scale);
    let left_factor = power_of_ten(common_scale - left_scale);
    let right_factor = power_of_ten(common_scale - right_scale);
    let (rescale, limit, by_zero) = (Rescale::new(common_scale, scale), power_of_ten(precision), call.on_error());
    let rest =
        move |a, b| rescale.apply(checked_product(a, left_factor)?.checked_rem(checked_product(b, right_factor)?)?);
    binary(call, move |a, b| if b == 0 { Err(by_zero) } else { within_limit(rest(a, b), limit) })
}

/// Casts an integer or a decimal to a decimal.
pub fn rescale(call: &Signature) -> Result<Kernel> {
    let ((_, from), (precision, to)) =
        call.argument(0).digits().zip(call.result.digits()).ok_or_else(|| call.unsupported())?;
    let (rescale, limit, overflow) = (Rescale::new(from, to), power_of_ten(precision), call.on_error());
    firesteel_columns::with_integer!(
        call.argument(0).arrow(),
        A => with_unscaled!(call, call.result, O => kernel(move |args| {
            args.unary(|a: A| within_limit(rescale.apply(as_i128(a)), limit).map(O::truncate).or(Err(overflow)))
        })),
        Err(call.unsupported())
    )
}

fn make_decimal(call: &Signature) -> Result<Kernel> {
    let limit = power_of_ten(call.result.digits().ok_or_else(|| call.unsupported())?.0);
    with_unscaled!(call, call.result, O => kernel(move |args| {
        args.unary(|a: i64| within_limit(Some(a.into()), limit).map(O::truncate))
    }))
}

/// A sum that is null has overflowed. In ANSI mode that is an error, so those rows are left to Spark.
fn ask_on_null_sum(call: &Signature, inner: Kernel) -> Result<Kernel> {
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
/// Spark rounds the decimal digits that Java prints for the double, not its exact value. The two are within an ulp of
/// each other, so they can round differently only next to a tie. Such rows give `Ask`.
pub fn scale_double(value: f64, unit: f64) -> RowResult<i64> {
    let scaled = value * unit;
    let rounded = scaled.round();
    let distance_to_tie = 0.5 - (scaled - rounded).abs();
    let is_far_from_tie = distance_to_tie > scaled.abs() * 4.0 * f64::EPSILON;
    if is_far_from_tie { Ok(rounded as i64) } else { Err(Otherwise::Ask) }
}
