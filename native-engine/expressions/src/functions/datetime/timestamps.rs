//! Functions on timestamps, which are in microseconds. The last argument is the time zone. For `TIMESTAMP_NTZ` it is
//! UTC.

use arrow::array::ArrayRef;
use chrono::Datelike;
use datafusion_common::Result;
use firesteel_columns::primitive::Primitive;

use super::intervals::{Interval, interval_argument};
use super::parsed_argument::ParsedArgument;
use super::zone::{Zone, zones};
use super::{
    DAY, DateTimeUnit, HOUR, MINUTE, SECOND, add_months, date_of, day_of, local_time, naive_date, or_ask, time_of,
};
use crate::Mode;
use crate::catalog::Table;
use crate::kernel::{Args, Kernel, Otherwise, RowResult, Signature, kernel};

pub const TABLE: Table = &[
    ("hour", |_| of_local(|local| (local.rem_euclid(DAY) / HOUR) as i32)),
    ("minute", |_| of_local(|local| (local.rem_euclid(HOUR) / MINUTE) as i32)),
    ("second", |_| of_local(|local| (local.rem_euclid(MINUTE) / SECOND) as i32)),
    ("second_with_fraction", |_| of_local(|local| local.rem_euclid(MINUTE))),
    ("local_date", |_| of_local(day_of)),
    ("local_timestamp", |_| of_local(|local| local)),
    ("instant", |_| in_zone(Zone::instant)),
    ("start_of_day", |_| in_zone(Zone::start_of_day)),
    ("convert_timezone", |_| kernel(convert_timezone)),
    ("truncate_timestamp", |_| kernel(truncate)),
    ("timestamp_add_interval", add_interval),
    ("date_add_interval", date_add_interval),
    ("timestamp_add", |_| kernel(add_units)),
    ("timestamp_difference", |_| kernel(difference)),
    ("subtract_timestamps", |_| {
        kernel(|args| {
            let (end, start) = (args.numbers(0), args.numbers(1));
            each_in_zone(args, |zone, row| distance(zone.local(start(row))?, zone.local(end(row))?))
        })
    }),
    ("months_between", |_| kernel(months_between)),
    ("make_timestamp", make_timestamp),
    ("timestamp_at", |_| kernel(timestamp_at)),
];

pub(super) fn each_in_zone<O: Primitive>(
    args: &mut Args,
    mut apply: impl FnMut(&Zone, usize) -> RowResult<O>,
) -> Result<ArrayRef> {
    let mut zones = zones(args, args.values.len() - 1);
    args.each(|row| apply(zones.get(row)?, row))
}

fn in_zone<A: Primitive, O: Primitive>(
    apply: impl Fn(&Zone, A) -> RowResult<O> + Send + Sync + 'static,
) -> Result<Kernel> {
    kernel(move |args| {
        let value = args.numbers(0);
        each_in_zone(args, |zone, row| apply(zone, value(row)))
    })
}

fn of_local<O: Primitive>(extract: impl Fn(i64) -> O + Send + Sync + 'static) -> Result<Kernel> {
    in_zone(move |zone, instant| zone.local(instant).map(&extract))
}

fn convert_timezone(args: &mut Args) -> Result<ArrayRef> {
    let (mut from, mut to, local) = (zones(args, 0), zones(args, 1), args.numbers(2));
    args.each(|row| to.get(row)?.local(from.get(row)?.instant(local(row))?))
}

fn truncate(args: &mut Args) -> Result<ArrayRef> {
    let (mut unit, instant) = (ParsedArgument::new(args, 0, DateTimeUnit::named), args.numbers::<i64>(1));
    each_in_zone(args, |zone, row| {
        let (instant, local) = (instant(row), zone.local(instant(row))?);
        let since_unit_start = match *unit.get(row)? {
            // Division by a constant is much faster.
            DateTimeUnit::Clock(DAY) => local.rem_euclid(DAY),
            DateTimeUnit::Clock(HOUR) => local.rem_euclid(HOUR),
            DateTimeUnit::Clock(length) => local.rem_euclid(length),
            unit => return zone.start_of_day(unit.first_day(day_of(local))?),
        };
        zone.instant_preferring_offset(or_ask(local.checked_sub(since_unit_start))?, local - instant)
    })
}

/// Adds an interval. The months and then the days are added to the local time, and the microseconds to the instant.
pub fn advance(zone: &Zone, mut instant: i64, interval: Interval) -> RowResult<i64> {
    if interval.months != 0 {
        let local = zone.local(instant)?;
        let moved = local_time(add_months(day_of(local), interval.months)?, local.rem_euclid(DAY))?;
        instant = zone.instant_preferring_offset(moved, local - instant)?;
    }
    if interval.days != 0 {
        let local = zone.local(instant)?;
        instant = zone.instant_preferring_offset(local_time(interval.days, local)?, local - instant)?;
    }
    or_ask(instant.checked_add(interval.micros))
}

fn add_interval(call: &Signature) -> Result<Kernel> {
    let of = call.argument(1).clone();
    kernel(move |args| {
        let (instant, interval) = (args.numbers(0), interval_argument(args, 1, &of));
        each_in_zone(args, |zone, row| advance(zone, instant(row), interval(row)))
    })
}

fn date_add_interval(call: &Signature) -> Result<Kernel> {
    let (of, mode) = (call.argument(1).clone(), call.mode);
    kernel(move |args| {
        let (day, interval) = (args.numbers(0), interval_argument(args, 1, &of));
        each_in_zone(args, |zone, row| match interval(row) {
            Interval { months, days, micros: 0 } => or_ask(add_months(day(row), months)?.checked_add(days)),
            _ if mode == Mode::Ansi => Err(Otherwise::Ask),
            interval => zone.local(advance(zone, zone.start_of_day(day(row))?, interval)?).map(day_of),
        })
    })
}

/// The arguments are the quantity, the timestamp, the unit and the zone.
fn add_units(args: &mut Args) -> Result<ArrayRef> {
    let (quantity, instant) = (args.widened::<i64>(0)?, args.numbers(1));
    let mut unit = ParsedArgument::new(args, 2, DateTimeUnit::named);
    each_in_zone(args, |zone, row| {
        let times = |factor: i32| or_ask(i32::try_from(quantity(row)).ok().and_then(|n| n.checked_mul(factor)));
        let interval = match *unit.get(row)? {
            DateTimeUnit::Clock(DAY) => Interval { days: times(1)?, ..Interval::default() },
            DateTimeUnit::Clock(length) => {
                Interval { micros: or_ask(quantity(row).checked_mul(length))?, ..Interval::default() }
            }
            DateTimeUnit::Week => Interval { days: times(7)?, ..Interval::default() },
            DateTimeUnit::Months(months) => Interval { months: times(months)?, ..Interval::default() },
        };
        advance(zone, instant(row), interval)
    })
}

/// The microseconds from `start` to `end`. A result near the limits of a long is left to Spark, since Java's
/// intermediate values overflow there.
fn distance(start: i64, end: i64) -> RowResult<i64> {
    or_ask(end.checked_sub(start).filter(|micros| micros.unsigned_abs() < 9 * 10u64.pow(18)))
}

/// The whole units from one local time to another.
fn difference(args: &mut Args) -> Result<ArrayRef> {
    let (start, end, mut unit) = (args.numbers(0), args.numbers(1), ParsedArgument::new(args, 2, DateTimeUnit::named));
    each_in_zone(args, |zone, row| {
        let (end, start) = (zone.local(end(row))?, zone.local(start(row))?);
        let micros = distance(start, end)?;
        Ok(match *unit.get(row)? {
            DateTimeUnit::Clock(length) => micros / length,
            DateTimeUnit::Week => micros / (7 * DAY),
            DateTimeUnit::Months(months) => whole_months(start, end)? / i64::from(months),
        })
    })
}

fn whole_months(start: i64, end: i64) -> RowResult<i64> {
    let whole_days = ((end - start) / DAY) as i32;
    // Packs a date as `month * 32 + day`, so that a difference divided by 32 counts only complete months.
    let packed = |day| naive_date(day).map(|date| (month_number(date) * 32) + i64::from(date.day()));
    Ok((packed(day_of(start) + whole_days)? - packed(day_of(start))?) / 32)
}

fn month_number(date: chrono::NaiveDate) -> i64 {
    i64::from(date.year()) * 12 + i64::from(date.month())
}

fn months_between(args: &mut Args) -> Result<ArrayRef> {
    let (end, start, rounds) = (args.numbers::<i64>(0), args.numbers::<i64>(1), args.booleans(2));
    each_in_zone(args, |zone, row| {
        let date = |instant| naive_date(day_of(zone.local(instant)?));
        let (last, first) = (date(end(row))?, date(start(row))?);
        let months = (month_number(last) - month_number(first)) as f64;
        let ends_month = |date: chrono::NaiveDate| date.day() == u32::from(date.num_days_in_month());
        if last.day() == first.day() || ends_month(last) && ends_month(first) {
            return Ok(months);
        }
        let seconds = |instant: i64, date: chrono::NaiveDate| -> RowResult<i64> {
            Ok(i64::from(date.day()) * (DAY / SECOND) + (instant - zone.start_of_day(super::days(date))?) / SECOND)
        };
        let months = months + (seconds(end(row), last)? - seconds(start(row), first)?) as f64 / (31.0 * 86_400.0);
        if !rounds(row) {
            return Ok(months);
        }
        // Java rounds a half towards positive infinity.
        let scaled = months * 1e8;
        Ok((scaled.floor() + f64::from(scaled - scaled.floor() >= 0.5)) / 1e8)
    })
}

fn make_timestamp(call: &Signature) -> Result<Kernel> {
    let invalid = call.on_error();
    kernel(move |args| {
        let [year, month, day, hour, minute] = [0, 1, 2, 3, 4].map(|index| args.numbers(index));
        let micros = args.numbers::<i64>(5);
        each_in_zone(args, |zone, row| {
            let date = date_of(year(row), month(row), day(row), invalid)?;
            let time = match micros(row) {
                // A seconds value of exactly 60 stands for the start of the next minute.
                MINUTE => time_of(hour(row), minute(row), 0, invalid)? + MINUTE,
                micros @ 0..MINUTE => time_of(hour(row), minute(row), micros, invalid)?,
                _ => return Err(Otherwise::Ask),
            };
            zone.instant(local_time(date, time)?)
        })
    })
}

/// The arguments are a date, a time of day in nanoseconds, and the zone.
fn timestamp_at(args: &mut Args) -> Result<ArrayRef> {
    let (day, nanos) = (args.numbers(0), args.numbers::<i64>(1));
    each_in_zone(args, |zone, row| zone.instant(local_time(day(row), nanos(row) / 1000)?))
}
