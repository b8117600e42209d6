//! Casts. The Scala side sends only the pairs of types that are listed here.

use std::io::Write;

use arrow::compute::cast as arrow_cast;
use chrono::Datelike;
use datafusion_common::Result;

use super::Table;
use super::datetime::{civil, days};
use super::decimal::{self, power_of_ten, scale_double, wide, with_unscaled, within};
use crate::kernel::{Cell, Kernel, Otherwise, Signature, kernel};
use crate::primitive::Integer;
use crate::{Mode, SparkType, with_float, with_integer};

pub const TABLE: Table = &[("cast", cast), ("same", |_| kernel(|args| args.array(0)))];

fn cast(call: &Signature) -> Result<Kernel> {
    use SparkType::{Boolean, Byte, Date, Decimal, Double, Float, Int, Long, Short, String};
    match (call.argument(0), call.result) {
        (Byte | Short | Int | Long | Decimal { .. }, Decimal { .. }) => decimal::rescale(call),
        (Byte | Short | Int | Long, Byte | Short | Int | Long) => between_integers(call),
        (Decimal { scale, .. }, Byte | Short | Int | Long) => decimal_to_integer(call, *scale),
        (Decimal { scale, .. }, Double) => decimal_to_double(call, *scale),
        (Float | Double, Byte | Short | Int | Long) => float_to_integer(call),
        (Double, Decimal { precision, scale }) => double_to_decimal(call, *precision, *scale),
        (Boolean | Byte | Short | Int | Long | Float | Double, Float | Double)
        | (Boolean, Byte | Short | Int | Long)
        | (Byte | Short | Int | Long, Boolean) => {
            let to = call.result.arrow();
            kernel(move |args| Ok(arrow_cast(&args.array(0)?, &to)?))
        }
        (Byte | Short | Int | Long, String) => integer_to_string(call),
        (String, Byte | Short | Int | Long) => string_to_integer(call),
        (Date, String) => date_to_string(),
        (String, Date) => string_to_date(),
        _ => Err(call.unsupported()),
    }
}

fn fitting<T: Integer>(value: i128, otherwise: Otherwise) -> Cell<T> {
    T::try_from(value).or(Err(otherwise))
}

fn between_integers(call: &Signature) -> Result<Kernel> {
    let (wraps, overflow) = (call.mode == Mode::Legacy, call.on_error());
    let unsupported = || Err(call.unsupported());
    with_integer!(call.argument(0).arrow(), A => with_integer!(call.result.arrow(), O => {
        kernel(move |args| args.unary(|a: A| {
            if wraps { Ok(O::truncate(wide(a))) } else { fitting(wide(a), overflow) }
        }))
    }, unsupported()), unsupported())
}

fn decimal_to_integer(call: &Signature, scale: u8) -> Result<Kernel> {
    let unit = power_of_ten(scale);
    with_unscaled!(call, call.argument(0), A => with_integer!(
        call.result.arrow(),
        O => kernel(move |args| args.unary(|a: A| fitting::<O>(wide(a) / unit, Otherwise::Ask))),
        Err(call.unsupported())
    ))
}

fn float_to_integer(call: &Signature) -> Result<Kernel> {
    let unsupported = || Err(call.unsupported());
    with_float!(call.argument(0).arrow(), A => with_integer!(call.result.arrow(), O => {
        kernel(|args| args.unary(|a: A| {
            if a.abs() < 9e18 { fitting::<O>(wide(a as i64), Otherwise::Ask) } else { Err(Otherwise::Ask) }
        }))
    }, unsupported()), unsupported())
}

fn decimal_to_double(call: &Signature, scale: u8) -> Result<Kernel> {
    let unit = power_of_ten(scale) as f64;
    let nearest = move |unscaled: i128| {
        // With both operands exact, the one division rounds correctly.
        if unscaled.unsigned_abs() < 1 << 52 && scale <= 22 {
            return Ok(unscaled as i64 as f64 / unit);
        }
        format!("{unscaled}e-{scale}").parse::<f64>().or(Err(Otherwise::Ask))
    };
    with_unscaled!(call, call.argument(0), A => {
        kernel(move |args| args.unary(|a: A| nearest(wide(a))))
    })
}

fn double_to_decimal(call: &Signature, precision: u8, scale: u8) -> Result<Kernel> {
    let (unit, limit) = (power_of_ten(scale) as f64, power_of_ten(precision));
    with_unscaled!(call, call.result, O => kernel(move |args| {
        args.unary(|a: f64| within(Some(scale_double(a, unit)?.into()), limit).map(O::truncate))
    }))
}

fn integer_to_string(call: &Signature) -> Result<Kernel> {
    with_integer!(
        call.argument(0).arrow(),
        A => kernel(|args| {
            let number = args.numbers::<A>(0);
            args.each_string(|row, text| write!(text, "{}", number(row)).or(Err(Otherwise::Ask)))
        }),
        Err(call.unsupported())
    )
}

/// Plain digits with an optional sign mean the same in every mode. Spark reads all else.
fn plain_integer<T: std::str::FromStr>(text: &[u8]) -> Cell<T> {
    let text = str::from_utf8(text).or(Err(Otherwise::Ask))?;
    text.parse().or(Err(Otherwise::Ask))
}

fn string_to_integer(call: &Signature) -> Result<Kernel> {
    with_integer!(
        call.result.arrow(),
        O => kernel(|args| {
            let text = args.strings(0);
            args.each(|row| plain_integer::<O>(text(row)))
        }),
        Err(call.unsupported())
    )
}

fn date_to_string() -> Result<Kernel> {
    kernel(|args| {
        let day = args.numbers::<i32>(0);
        args.each_string(|row, text| match civil(day(row))? {
            date if (1..=9999).contains(&date.year()) => write!(text, "{date}").or(Err(Otherwise::Ask)),
            _ => Err(Otherwise::Ask),
        })
    })
}

/// Reads `yyyy-MM-dd`, and leaves Spark's many other forms to Spark.
fn string_to_date() -> Result<Kernel> {
    fn read(text: &[u8]) -> Option<i32> {
        let [y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2] = *text else { return None };
        let number =
            |digits: &[u8]| digits.iter().try_fold(0, |sum, digit| Some(sum * 10 + char::from(*digit).to_digit(10)?));
        let year = number(&[y1, y2, y3, y4])? as i32;
        chrono::NaiveDate::from_ymd_opt(year, number(&[m1, m2])?, number(&[d1, d2])?).map(days)
    }
    kernel(|args| {
        let text = args.strings(0);
        args.each(|row| read(text(row)).ok_or(Otherwise::Ask))
    })
}
