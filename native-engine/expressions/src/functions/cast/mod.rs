//! Casts that involve no date, time or interval. The Scala side sends only the pairs listed here.

pub mod digits;
mod nested;
pub(crate) mod parse;
pub mod print;

use arrow::array::AsArray;
use arrow::compute::cast as arrow_cast;
use datafusion_common::Result;
use firesteel_columns::primitive::Integer;
use firesteel_columns::{SparkType, with_float, with_integer};

use self::digits::{Digits, Float};
use super::decimal::{self, as_i128, power_of_ten, scale_double, with_unscaled};
use crate::Mode;
use crate::catalog::Table;
use crate::kernel::{Kernel, Otherwise, RowResult, Signature, kernel};

pub const TABLE: Table =
    &[("cast", cast), ("cast_to_string", print::to_string), ("same", |_| kernel(|args| args.array(0)))];

fn cast(call: &Signature) -> Result<Kernel> {
    use SparkType::{Array, Binary, Boolean, Byte, Decimal, Double, Float, Int, Long, Map, Short, String, Struct};
    match (call.argument(0), call.result) {
        (Byte | Short | Int | Long | Decimal { .. }, Decimal { .. }) => decimal::rescale(call),
        (Byte | Short | Int | Long, Byte | Short | Int | Long) => between_integers(call),
        (Byte | Short | Int | Long, Binary) => integer_to_binary(call),
        (Decimal { scale, .. }, Byte | Short | Int | Long) => decimal_to_integer(call, *scale),
        (Decimal { scale, .. }, Double) => decimal_to_double(call, *scale),
        (Decimal { scale, .. }, Float) => decimal_to_float(call, *scale),
        (Decimal { .. }, Boolean) => with_unscaled!(call, call.argument(0), A => kernel(|args| {
            let unscaled = args.numbers::<A>(0);
            args.each_boolean(|row| Ok(unscaled(row) != 0))
        })),
        (Float | Double, Byte | Short | Int | Long) => float_to_integer(call),
        (Float | Double, Decimal { precision, scale }) => float_to_decimal(call, *precision, *scale),
        (Boolean, Decimal { precision, scale }) => boolean_to_decimal(call, *precision, *scale),
        (Boolean | Byte | Short | Int | Long | Float | Double, Float | Double | Boolean)
        | (Boolean, Byte | Short | Int | Long) => {
            let to = call.result.arrow();
            kernel(move |args| Ok(arrow_cast(&args.array(0)?, &to)?))
        }
        (String, Byte | Short | Int | Long) => parse::to_integer(call),
        (String, Float | Double) => parse::to_float(call),
        (String, Decimal { precision, scale }) => parse::to_decimal(call, *precision, *scale),
        (String, Boolean) => parse::to_boolean(call),
        (String, Binary) => kernel(|args| args.array(0)),
        (Array(_), Array(_)) | (Map(..), Map(..)) => nested::lists(call),
        (Struct(_), Struct(_)) => nested::structs(call),
        _ => Err(call.unsupported()),
    }
}

pub fn checked_narrow<T: Integer>(value: i128, otherwise: Otherwise) -> RowResult<T> {
    T::try_from(value).or(Err(otherwise))
}

/// Legacy mode keeps the low bits of a number that does not fit.
fn narrowing<T: Integer>(call: &Signature) -> impl Fn(i128) -> RowResult<T> + Copy + use<T> {
    let (wraps, overflow) = (call.mode == Mode::Legacy, call.on_error());
    move |value| if wraps { Ok(T::truncate(value)) } else { checked_narrow(value, overflow) }
}

fn between_integers(call: &Signature) -> Result<Kernel> {
    let unsupported = || Err(call.unsupported());
    with_integer!(call.argument(0).arrow(), A => with_integer!(call.result.arrow(), O => {
        let narrow = narrowing::<O>(call);
        kernel(move |args| args.unary(|a: A| narrow(as_i128(a))))
    }, unsupported()), unsupported())
}

fn integer_to_binary(call: &Signature) -> Result<Kernel> {
    with_integer!(call.argument(0).arrow(), A => kernel(|args| {
        let number = args.numbers::<A>(0);
        args.each_string(|row, out| {
            out.extend(number(row).to_be_bytes());
            Ok(())
        })
    }), Err(call.unsupported()))
}

fn decimal_to_integer(call: &Signature, scale: u8) -> Result<Kernel> {
    let unit = power_of_ten(scale);
    let whole = move |unscaled: i128| match (i64::try_from(unscaled), i64::try_from(unit)) {
        (Ok(unscaled), Ok(unit)) => i128::from(unscaled / unit),
        _ => unscaled / unit,
    };
    // Spark tests the range in floating point, which is inexact near the limits of a long. So a value of 2^62 or more
    // that does not fit is left to Spark.
    let below_long_limits = |whole: i128| if whole.unsigned_abs() >> 62 == 0 { Ok(whole) } else { Err(Otherwise::Ask) };
    with_unscaled!(call, call.argument(0), A => with_integer!(call.result.arrow(), O => {
        let narrow = narrowing::<O>(call);
        kernel(move |args| args.unary(|a: A| {
            let whole = whole(as_i128(a));
            checked_narrow::<O>(whole, Otherwise::Ask).or_else(|_| narrow(below_long_limits(whole)?))
        }))
    }, Err(call.unsupported())))
}

fn float_to_integer(call: &Signature) -> Result<Kernel> {
    let saturates = call.mode == Mode::Legacy;
    let overflow = call.on_error();
    let unsupported = || Err(call.unsupported());
    with_float!(call.argument(0).arrow(), A => with_integer!(call.result.arrow(), O => {
        kernel(move |args| args.unary(|a: A| match a.abs() {
            // Java casts a float to a byte or short in two steps: it saturates to an int, and then keeps the low
            // bits.
            _ if saturates => Ok(O::truncate(if size_of::<O>() == 8 { as_i128(a as i64) } else { as_i128(a as i32) })),
            ..9e18 => checked_narrow::<O>(as_i128(a as i64), overflow),
            ..1e19 => Err(Otherwise::Ask),
            _ => Err(overflow),
        }))
    }, unsupported()), unsupported())
}

/// The float nearest to a decimal, found by printing the decimal and parsing the text.
#[cold]
fn nearest_float<F: Float>(unscaled: i128, scale: u8) -> RowResult<F> {
    let mut text = Vec::with_capacity(48);
    digits::push_decimal(&mut text, unscaled, scale, true);
    super::string::valid(&text)?.parse().or(Err(Otherwise::Ask))
}

fn decimal_to_double(call: &Signature, scale: u8) -> Result<Kernel> {
    let unit = power_of_ten(scale) as f64;
    with_unscaled!(call, call.argument(0), A => kernel(move |args| args.unary(|a: A| {
        // Both operands are exact as doubles, so the division rounds once and gives the nearest double.
        if as_i128(a).unsigned_abs() < 1 << 52 && scale <= 22 {
            Ok(as_i128(a) as i64 as f64 / unit)
        } else {
            nearest_float(as_i128(a), scale)
        }
    })))
}

fn decimal_to_float(call: &Signature, scale: u8) -> Result<Kernel> {
    let unit = power_of_ten(scale) as f32;
    with_unscaled!(call, call.argument(0), A => kernel(move |args| args.unary(|a: A| {
        if as_i128(a).unsigned_abs() < 1 << 24 && scale <= 10 {
            Ok(as_i128(a) as i32 as f32 / unit)
        } else {
            nearest_float(as_i128(a), scale)
        }
    })))
}

/// Spark rounds the digits that Java prints for the value as a double.
fn float_to_decimal(call: &Signature, precision: u8, scale: u8) -> Result<Kernel> {
    let (unit, limit, overflow) = (power_of_ten(scale) as f64, power_of_ten(precision), call.on_error());
    let unscaled = move |value: f64| match scale_double(value, unit) {
        Ok(unscaled) if as_i128(unscaled).abs() < limit => Ok(as_i128(unscaled)),
        _ if !value.is_finite() => Err(Otherwise::Null),
        _ => Digits::of_float(value)?.unscaled(precision, scale).ok_or(overflow),
    };
    with_float!(call.argument(0).arrow(), A => with_unscaled!(call, call.result, O => {
        kernel(move |args| args.unary(|a: A| unscaled(a.double()).map(O::truncate)))
    }), Err(call.unsupported()))
}

fn boolean_to_decimal(call: &Signature, precision: u8, scale: u8) -> Result<Kernel> {
    let one = if precision > scale { Ok(power_of_ten(scale)) } else { Err(Otherwise::Ask) };
    with_unscaled!(call, call.result, O => kernel(move |args| {
        let flags = args.array(0)?;
        let flags = flags.as_boolean();
        args.each(|row| if flags.value(row) { one.map(O::truncate) } else { Ok(0) })
    }))
}
