//! Dates, as days since 1970 in the proleptic Gregorian calendar.

use chrono::{Datelike, NaiveDate};
use datafusion_common::Result;

use super::Table;
use crate::kernel::{Cell, Kernel, Otherwise, kernel};

pub const TABLE: Table = &[
    ("year", |_| field(|date| date.year())),
    ("quarter", |_| field(|date| date.quarter() as i32)),
    ("month", |_| field(|date| date.month() as i32)),
    ("day_of_month", |_| field(|date| date.day() as i32)),
    ("day_of_year", |_| field(|date| date.ordinal() as i32)),
    ("day_of_week", |_| field(|date| date.weekday().number_from_sunday() as i32)),
    ("weekday", |_| field(|date| date.weekday().num_days_from_monday() as i32)),
    ("week_of_year", |_| field(|date| date.iso_week().week() as i32)),
    ("date_add", |_| shifting(i32::checked_add)),
    ("date_subtract", |_| shifting(i32::checked_sub)),
];

const DAYS_BEFORE_1970: i32 = 719_163;

/// Years beyond about 262,000 are left to Spark.
pub fn civil(days: i32) -> Cell<NaiveDate> {
    let date = days.checked_add(DAYS_BEFORE_1970).and_then(NaiveDate::from_num_days_from_ce_opt);
    date.ok_or(Otherwise::Ask)
}

pub fn days(date: NaiveDate) -> i32 {
    date.num_days_from_ce() - DAYS_BEFORE_1970
}

fn field(extract: impl Fn(NaiveDate) -> i32 + Send + Sync + 'static) -> Result<Kernel> {
    kernel(move |args| args.unary(|days| civil(days).map(&extract)))
}

fn shifting(apply: impl Fn(i32, i32) -> Option<i32> + Send + Sync + 'static) -> Result<Kernel> {
    kernel(move |args| args.binary(|a, b| apply(a, b).ok_or(Otherwise::Ask)))
}
