//! Dates, as days since 1970 in the proleptic Gregorian calendar, and what builds on them.

pub(crate) mod intervals;
mod padded;
mod parsed_argument;
pub(crate) mod pattern;
mod scanner;
pub(crate) mod text;
pub(crate) mod timestamps;
pub(crate) mod zone;

use arrow::array::ArrayRef;
use chrono::{Datelike, Months, NaiveDate};
use datafusion_common::Result;
use parsed_argument::ParsedArgument;

use crate::catalog::Table;
use crate::kernel::{Args, Kernel, Otherwise, RowResult, Signature, kernel};

pub const TABLE: Table = &[
    ("year", |_| field(|date| date.year())),
    ("quarter", |_| field(|date| date.quarter() as i32)),
    ("month", |_| field(|date| date.month() as i32)),
    ("day_of_month", |_| field(|date| date.day() as i32)),
    ("day_of_year", |_| field(|date| date.ordinal() as i32)),
    ("day_of_week", |_| kernel(|args| args.unary(|day| Ok((weekday(day) + 1) % 7 + 1)))),
    ("weekday", |_| kernel(|args| args.unary(|day| Ok(weekday(day))))),
    ("week_of_year", |_| field(|date| date.iso_week().week() as i32)),
    ("year_of_week", |_| field(|date| date.iso_week().year())),
    ("last_day", |_| field(|date| days(date) - date.day() as i32 + i32::from(date.num_days_in_month()))),
    ("day_name", |_| abbreviation(|date| DAY_NAMES[date.weekday() as usize])),
    ("month_name", |_| abbreviation(|date| MONTH_NAMES[date.month0() as usize])),
    ("date_add", |_| day_arithmetic(i32::checked_add)),
    ("date_subtract", |_| day_arithmetic(i32::checked_sub)),
    ("add_months", |_| kernel(|args| args.binary(add_months))),
    ("next_day", next_day),
    ("truncate_date", |_| kernel(truncate_date)),
    ("make_date", make_date),
];

pub const SECOND: i64 = 1_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

const DAYS_BEFORE_1970: i32 = 719_163;
const DAY_NAMES: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const MONTH_NAMES: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

/// Converts days since 1970 to a date. Years beyond chrono's range, about 262,000, are left to Spark.
pub fn naive_date(days: i32) -> RowResult<NaiveDate> {
    let date = days.checked_add(DAYS_BEFORE_1970).and_then(NaiveDate::from_num_days_from_ce_opt);
    date.ok_or(Otherwise::Ask)
}

#[inline]
pub fn days(date: NaiveDate) -> i32 {
    date.num_days_from_ce() - DAYS_BEFORE_1970
}

/// The date of a local time in microseconds.
fn day_of(local: i64) -> i32 {
    local.div_euclid(DAY) as i32
}

/// Monday is 0.
fn weekday(day: i32) -> i32 {
    (day.rem_euclid(7) + 3) % 7
}

/// Leaves a row without a result to Spark, which knows whether an overflow wraps around or is an error.
fn or_ask<T>(result: Option<T>) -> RowResult<T> {
    result.ok_or(Otherwise::Ask)
}

fn date_of(year: i32, month: i32, day: i32, invalid: Otherwise) -> RowResult<i32> {
    if !(NaiveDate::MIN.year()..=NaiveDate::MAX.year()).contains(&year) {
        return Err(Otherwise::Ask);
    }
    NaiveDate::from_ymd_opt(year, month as u32, day as u32).map(days).ok_or(invalid)
}

/// Microseconds since midnight.
fn time_of(hour: i32, minute: i32, micros: i64, invalid: Otherwise) -> RowResult<i64> {
    let valid = (0..24).contains(&hour) && (0..60).contains(&minute) && (0..MINUTE).contains(&micros);
    if valid { Ok(i64::from(hour) * HOUR + i64::from(minute) * MINUTE + micros) } else { Err(invalid) }
}

fn local_time(day: i32, time: i64) -> RowResult<i64> {
    or_ask(i64::from(day).checked_mul(DAY).and_then(|midnight| midnight.checked_add(time)))
}

fn add_months(day: i32, months: i32) -> RowResult<i32> {
    let (date, distance) = (naive_date(day)?, Months::new(months.unsigned_abs()));
    or_ask(if months < 0 { date.checked_sub_months(distance) } else { date.checked_add_months(distance) }).map(days)
}

/// A unit of the clock or of the calendar.
#[derive(Clone, Copy)]
enum DateTimeUnit {
    /// A unit of at most a day, with its length in microseconds.
    Clock(i64),
    Week,
    Months(i32),
}

impl DateTimeUnit {
    fn named(name: &[u8]) -> RowResult<Self> {
        Ok(match upper_case(name)?.as_slice() {
            b"MICROSECOND" => Self::Clock(1),
            b"MILLISECOND" => Self::Clock(1000),
            b"SECOND" => Self::Clock(SECOND),
            b"MINUTE" => Self::Clock(MINUTE),
            b"HOUR" => Self::Clock(HOUR),
            b"DAY" | b"DD" => Self::Clock(DAY),
            b"WEEK" => Self::Week,
            b"MONTH" | b"MON" | b"MM" => Self::Months(1),
            b"QUARTER" => Self::Months(3),
            b"YEAR" | b"YYYY" | b"YY" => Self::Months(12),
            _ => return Err(Otherwise::Null),
        })
    }

    /// The first day of the week, month, quarter or year that contains `day`.
    fn first_day(self, day: i32) -> RowResult<i32> {
        let date = naive_date(day)?;
        match self {
            Self::Clock(_) => Err(Otherwise::Null),
            Self::Week => Ok(day - weekday(day)),
            Self::Months(1) => Ok(day - date.day0() as i32),
            Self::Months(3) => date_of(date.year(), date.month0() as i32 / 3 * 3 + 1, 1, Otherwise::Ask),
            Self::Months(_) => Ok(day - date.ordinal0() as i32),
        }
    }
}

/// A name that is not ASCII is left to Spark, since Java's upper case maps some other letters to ASCII ones.
fn upper_case(name: &[u8]) -> RowResult<Vec<u8>> {
    if name.is_ascii() { Ok(name.to_ascii_uppercase()) } else { Err(Otherwise::Ask) }
}

fn field(extract: impl Fn(NaiveDate) -> i32 + Send + Sync + 'static) -> Result<Kernel> {
    kernel(move |args| args.unary(|days| naive_date(days).map(&extract)))
}

fn abbreviation(name: fn(NaiveDate) -> &'static str) -> Result<Kernel> {
    kernel(move |args| {
        let day = args.numbers(0);
        args.each_string(|row, text| naive_date(day(row)).map(|date| text.extend(&name(date).as_bytes()[..3])))
    })
}

fn day_arithmetic(apply: impl Fn(i32, i32) -> Option<i32> + Send + Sync + 'static) -> Result<Kernel> {
    kernel(move |args| {
        if args.values[0].array.data_type() == args.values[1].array.data_type() {
            return args.binary(|a, b| or_ask(apply(a, b)));
        }
        let (day, distance) = (args.numbers(0), args.widened(1)?);
        args.each(|row| or_ask(apply(day(row), distance(row))))
    })
}

fn next_day(call: &Signature) -> Result<Kernel> {
    let invalid = call.on_error();
    let named = move |name: &[u8]| {
        let name = upper_case(name)?;
        let matches = |full: &&str| {
            [2, 3, full.len()].contains(&name.len()) && full.as_bytes()[..name.len()].eq_ignore_ascii_case(&name)
        };
        DAY_NAMES.iter().position(matches).ok_or(invalid)
    };
    kernel(move |args| {
        let (day, mut wanted) = (args.numbers(0), ParsedArgument::new(args, 1, named));
        args.each(|row| {
            let wanted = *wanted.get(row)? as i32;
            let tomorrow = days(naive_date(day(row))?) + 1;
            let days_after_tomorrow = (wanted - weekday(day(row)) + 6) % 7;
            Ok(tomorrow + days_after_tomorrow)
        })
    })
}

fn truncate_date(args: &mut Args) -> Result<ArrayRef> {
    let (day, mut unit) = (args.numbers(0), ParsedArgument::new(args, 1, DateTimeUnit::named));
    args.each(|row| unit.get(row)?.first_day(day(row)))
}

fn make_date(call: &Signature) -> Result<Kernel> {
    let invalid = call.on_error();
    kernel(move |args| {
        let [year, month, day] = [0, 1, 2].map(|index| args.numbers(index));
        args.each(|row| date_of(year(row), month(row), day(row), invalid))
    })
}
