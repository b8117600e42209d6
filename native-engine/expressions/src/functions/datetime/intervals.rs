//! Intervals, times of day, and changes of unit.
//!
//! Year-month intervals are months, day-time intervals microseconds, and times of day nanoseconds.

use arrow::array::ArrayRef;
use datafusion_common::Result;
use firesteel_columns::primitive::Primitive;
use firesteel_columns::{SparkType, with_float, with_integer};

use super::parsed_argument::ParsedArgument;
use super::{DAY, DateTimeUnit, HOUR, MINUTE, SECOND, or_ask, time_of};
use crate::catalog::Table;
use crate::functions::decimal::{divide_rounding, power_of_ten};
use crate::functions::rounding::narrow_or_ask;
use crate::kernel::{Args, Kernel, Otherwise, RowResult, Signature, kernel};

pub const TABLE: Table = &[
    ("floor_units", |call| change_units(call, i64::div_euclid)),
    ("truncate_units", |call| change_units(call, |value, divisor| value / divisor)),
    ("seconds_to_timestamp", seconds_to_timestamp),
    ("timestamp_to_seconds", |_| kernel(|args| args.unary(|micros: i64| Ok(micros as f64 / 1e6)))),
    ("date_difference", |_| {
        kernel(|args| args.binary(|a: i32, b: i32| or_ask((i64::from(a) - i64::from(b)).checked_mul(DAY))))
    }),
    ("multiply_interval", |call| scale(call, false)),
    ("divide_interval", |call| scale(call, true)),
    ("make_year_month_interval", |_| {
        kernel(|args| args.binary(|years: i32, months: i32| or_ask(add_multiple(months, years, 12))))
    }),
    ("make_day_time_interval", |_| kernel(make_day_time)),
    ("make_interval", |_| kernel(make_calendar)),
    ("calendar_years", |_| calendar_field(|interval| Ok(interval.months / 12))),
    ("calendar_months", |_| calendar_field(|interval| Ok((interval.months % 12) as i8))),
    ("calendar_days", |_| calendar_field(|interval| or_ask(interval.days.checked_add((interval.micros / DAY) as i32)))),
    ("calendar_hours", |_| calendar_field(|interval| Ok((interval.micros % DAY / HOUR) as i8))),
    ("calendar_minutes", |_| calendar_field(|interval| Ok((interval.micros % HOUR / MINUTE) as i8))),
    ("calendar_seconds", |_| calendar_field(|interval| Ok(interval.micros % MINUTE))),
    ("make_time", |_| kernel(make_time)),
    ("truncate_time", |_| kernel(truncate_time)),
    ("time_difference", |_| kernel(time_difference)),
    ("subtract_times", |_| kernel(|args| args.binary(|a: i64, b: i64| Ok(a.wrapping_sub(b) / 1000)))),
    ("time_add_interval", |_| kernel(time_add_interval)),
];

/// An interval of any type.
#[derive(Clone, Copy, Default)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub micros: i64,
}

impl Interval {
    /// Reads a calendar interval as an UnsafeRow holds it.
    fn calendar(bytes: &[u8]) -> Self {
        let bits = u128::from_le_bytes(bytes.try_into().unwrap_or_default());
        Self { months: bits as i32, days: (bits >> 32) as i32, micros: (bits >> 64) as i64 }
    }
}

/// Reads an argument of any interval type, row by row.
pub fn interval_argument<'a>(args: &Args<'a>, index: usize, of: &SparkType) -> Box<dyn Fn(usize) -> Interval + 'a> {
    match of {
        SparkType::YearMonthInterval => {
            let months = args.numbers(index);
            Box::new(move |row| Interval { months: months(row), ..Interval::default() })
        }
        SparkType::DayTimeInterval => {
            let micros = args.numbers::<i64>(index);
            Box::new(move |row| Interval { months: 0, days: (micros(row) / DAY) as i32, micros: micros(row) % DAY })
        }
        _ => {
            let bytes = args.strings(index);
            Box::new(move |row| Interval::calendar(bytes(row)))
        }
    }
}

/// Computes `value / divisor % modulus * factor`, where the three constants are the last three arguments. A modulus
/// of 0 means that no remainder is taken.
fn change_units(call: &Signature, divide: impl Fn(i64, i64) -> i64 + Send + Sync + 'static) -> Result<Kernel> {
    let constant = |back: usize| call.literal(call.arguments.len() - back).map(|literal| i64::values(literal)[0]);
    let (divisor, modulus, factor) = (constant(3)?, constant(2)?, constant(1)?);
    let limit =
        if let SparkType::Decimal { precision, .. } = call.result { power_of_ten(*precision) } else { i128::MAX };
    let change = move |value: i64| {
        let whole = match divisor {
            1 => value,
            // Division by a constant is much faster.
            SECOND => divide(value, SECOND),
            _ => divide(value, divisor),
        };
        let field = whole.checked_rem(modulus).unwrap_or(whole);
        let scaled = i128::from(field) * i128::from(factor);
        (scaled.abs() < limit).then_some(scaled)
    };
    with_integer!(
        call.result.arrow(),
        O => kernel(move |args| {
            let value = args.widened(0)?;
            args.each(|row| narrow_or_ask::<O>(change(value(row))))
        }),
        Err(call.unsupported())
    )
}

fn seconds_to_timestamp(call: &Signature) -> Result<Kernel> {
    fn convert(seconds: impl Into<f64>) -> RowResult<i64> {
        let micros = seconds.into() * 1e6;
        or_ask((micros.abs() < 9e18).then_some(micros as i64))
    }
    with_float!(call.argument(0).arrow(), T => kernel(|args| args.unary(|x: T| convert(x))), Err(call.unsupported()))
}

/// Multiplies or divides by any number, rounding a half away from zero.
fn scale(call: &Signature, divides: bool) -> Result<Kernel> {
    let unit = call.argument(1).digits().map(|(_, scale)| power_of_ten(scale));
    with_integer!(
        call.result.arrow(),
        O => kernel(move |args| {
            let interval = args.widened::<i64>(0)?;
            let Some(unit) = unit else {
                let by = args.widened::<f64>(1)?;
                return args.each(|row| {
                    let scaled = if divides { interval(row) as f64 / by(row) } else { interval(row) as f64 * by(row) };
                    narrow_or_ask::<O>(scaled.is_finite().then_some(scaled.round() as i128))
                });
            };
            let by = args.widened::<i64>(1)?;
            args.each(|row| {
                let (factor, divisor) = if divides { (unit, by(row).into()) } else { (by(row).into(), unit) };
                narrow_or_ask::<O>((divisor != 0).then(|| divide_rounding(i128::from(interval(row)) * factor, divisor)))
            })
        }),
        Err(call.unsupported())
    )
}

/// `sum + count * unit`, or `None` on overflow.
fn add_multiple<T: Primitive>(sum: T, count: T, unit: T) -> Option<T> {
    sum.add_checked(count.mul_checked(unit).ok()?).ok()
}

fn make_day_time(args: &mut Args) -> Result<ArrayRef> {
    let parts = [(0, DAY), (1, HOUR), (2, MINUTE)].map(|(index, unit)| (args.numbers::<i32>(index), unit));
    let micros = args.numbers::<i64>(3);
    args.each(|row| {
        or_ask(parts.iter().try_fold(micros(row), |sum, (count, unit)| add_multiple(sum, count(row).into(), *unit)))
    })
}

fn make_calendar(args: &mut Args) -> Result<ArrayRef> {
    let [years, months, weeks, days, hours, minutes] = [0, 1, 2, 3, 4, 5].map(|index| args.numbers::<i32>(index));
    let micros = args.numbers::<i64>(6);
    args.each_string(|row, bytes| {
        bytes.extend(or_ask(add_multiple(months(row), years(row), 12))?.to_le_bytes());
        bytes.extend(or_ask(add_multiple(days(row), weeks(row), 7))?.to_le_bytes());
        let micros = or_ask(add_multiple(micros(row), hours(row).into(), HOUR))?;
        bytes.extend(or_ask(add_multiple(micros, minutes(row).into(), MINUTE))?.to_le_bytes());
        Ok(())
    })
}

fn calendar_field<O: Primitive>(extract: fn(Interval) -> RowResult<O>) -> Result<Kernel> {
    kernel(move |args| {
        let bytes = args.strings(0);
        args.each(|row| extract(Interval::calendar(bytes(row))))
    })
}

fn make_time(args: &mut Args) -> Result<ArrayRef> {
    let (hour, minute, micros) = (args.numbers(0), args.numbers(1), args.numbers(2));
    args.each(|row| Ok(time_of(hour(row), minute(row), micros(row), Otherwise::Ask)? * 1000))
}

fn nanos_of_unit(name: &[u8]) -> RowResult<i64> {
    match DateTimeUnit::named(name) {
        Ok(DateTimeUnit::Clock(micros @ ..DAY)) => Ok(micros * 1000),
        _ => Err(Otherwise::Ask),
    }
}

fn truncate_time(args: &mut Args) -> Result<ArrayRef> {
    let (mut unit, nanos) = (ParsedArgument::new(args, 0, nanos_of_unit), args.numbers::<i64>(1));
    args.each(|row| Ok(nanos(row) - nanos(row) % unit.get(row)?))
}

fn time_difference(args: &mut Args) -> Result<ArrayRef> {
    let (mut unit, start, end) =
        (ParsedArgument::new(args, 0, nanos_of_unit), args.numbers::<i64>(1), args.numbers::<i64>(2));
    args.each(|row| Ok((end(row) - start(row)) / unit.get(row)?))
}

/// The time is the first argument, the interval the third and the result's precision the fifth.
fn time_add_interval(args: &mut Args) -> Result<ArrayRef> {
    let (nanos, micros, precision) = (args.numbers::<i64>(0), args.numbers::<i64>(2), args.numbers::<i32>(4));
    args.each(|row| {
        let sum = or_ask(add_multiple(nanos(row), micros(row), 1000).filter(|sum| (0..DAY * 1000).contains(sum)))?;
        Ok(sum - sum % power_of_ten(9 - precision(row).clamp(0, 9) as u8) as i64)
    })
}
