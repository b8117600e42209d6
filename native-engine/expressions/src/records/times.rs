//! Dates and timestamps in CSV and JSON.
//!
//! The options are `timeZone`, `dateFormat`, `timestampFormat` and `timestampNTZFormat`.

use std::sync::Arc;

use arrow::array::ArrayRef;
use chrono::{Datelike, NaiveDate};
use datafusion_common::Result;
use firesteel_columns::SparkType;
use firesteel_columns::primitive::Primitive;
use firesteel_jvm::JvmCallback;

use super::Options;
use crate::functions::cast::print::{Printer, printer};
use crate::functions::datetime::pattern::{DatePattern, ParsedTimestamp};
use crate::functions::datetime::zone::Zone;
use crate::functions::datetime::{DAY, days};
use crate::kernel::{Otherwise, RowResult};

/// Without a format, Spark reads what a cast reads. These are the usual forms.
const USUAL_PATTERNS: [&str; 6] = [
    "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "yyyy-MM-dd'T'HH:mm:ssXXX",
    "yyyy-MM-dd HH:mm:ss",
    "yyyy-MM-dd'T'HH:mm:ss",
    "yyyy-MM-dd HH:mm:ss.SSSSSS",
    "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
];

/// Reads or writes the values of one type.
pub struct TimeFormat {
    zone: Option<Arc<Zone>>,
    /// Empty for dates without a format, which are read and written as `yyyy-MM-dd`.
    patterns: Vec<DatePattern>,
    has_format: bool,
}

fn format_of<'a>(of: &SparkType, options: &'a Options) -> Option<&'a [u8]> {
    let name = match of {
        SparkType::Date => "dateFormat",
        SparkType::Timestamp => "timestampFormat",
        _ => "timestampNTZFormat",
    };
    Some(options.text(name)).filter(|format| !format.is_empty())
}

/// Whether each date or timestamp that Spark can read has a digit. A format such as `MMM` takes words alone.
pub fn needs_digits(of: &SparkType, options: &Options) -> bool {
    format_of(of, options).is_none_or(|format| {
        let mut before_quotes_and_options = format.iter().take_while(|letter| !matches!(letter, b'\'' | b'['));
        before_quotes_and_options.any(|letter| matches!(letter, b'y' | b'd'))
    })
}

impl TimeFormat {
    pub fn for_reading(of: &SparkType, options: &Options, twin: &JvmCallback) -> RowResult<Self> {
        Self::new(of, options, twin, &USUAL_PATTERNS, DatePattern::for_parsing)
    }

    pub fn for_writing(of: &SparkType, options: &Options, twin: &JvmCallback) -> RowResult<Self> {
        let usual =
            if *of == SparkType::Timestamp { "yyyy-MM-dd'T'HH:mm:ss.SSSXXX" } else { "yyyy-MM-dd'T'HH:mm:ss.SSS" };
        Self::new(of, options, twin, &[usual], DatePattern::for_formatting)
    }

    fn new(
        of: &SparkType,
        options: &Options,
        twin: &JvmCallback,
        usual: &[&str],
        compile: fn(&[u8]) -> RowResult<DatePattern>,
    ) -> RowResult<Self> {
        let zone = (*of == SparkType::Timestamp).then(|| Zone::named(options.text("timeZone"), twin, Otherwise::Ask));
        let format = format_of(of, options);
        let patterns = match format {
            Some(format) => vec![compile(format)?],
            None if *of == SparkType::Date => Vec::new(),
            None => usual.iter().map(|format| compile(format.as_bytes())).collect::<RowResult<_>>()?,
        };
        Ok(Self { zone: zone.transpose()?, patterns, has_format: format.is_some() })
    }

    #[inline]
    pub fn read_date(&self, text: &[u8]) -> Option<i32> {
        let Some(pattern) = self.patterns.first() else { return iso_date(text) };
        i32::try_from(pattern.parse(text, Otherwise::Ask).ok()?.local.div_euclid(DAY)).ok()
    }

    #[inline]
    pub fn read_timestamp(&self, text: &[u8]) -> Option<i64> {
        // Without a format Spark parses as a cast does, which is case-sensitive, whereas the patterns here
        // ignore case.
        if !self.has_format && text.iter().any(u8::is_ascii_lowercase) {
            return None;
        }
        let ParsedTimestamp { local, offset } =
            self.patterns.iter().find_map(|pattern| pattern.parse(text, Otherwise::Ask).ok())?;
        match (&self.zone, offset) {
            (Some(_), Some(offset)) => Some(local - offset),
            (Some(zone), None) => zone.instant(local).ok(),
            (None, _) => offset.is_none().then_some(local),
        }
    }

    pub fn write_date(&self, day: i32, out: &mut Vec<u8>) -> RowResult<()> {
        let date = NaiveDate::from_epoch_days(day).filter(|date| (1..=9999).contains(&date.year()));
        match (date, self.patterns.first()) {
            (None, _) => Err(Otherwise::Ask),
            (Some(date), None) => {
                out.extend(iso_text(date));
                Ok(())
            }
            (Some(_), Some(pattern)) => pattern.format(i64::from(day) * DAY, 0, out),
        }
    }

    pub fn write_timestamp(&self, timestamp: i64, out: &mut Vec<u8>) -> RowResult<()> {
        let local = self.zone.as_ref().map_or(Ok(timestamp), |zone| zone.local(timestamp))?;
        self.patterns[0].format(local, local - timestamp, out)
    }
}

pub fn time_printer<'a>(
    column: &'a ArrayRef,
    of: &SparkType,
    options: &Options,
    twin: &JvmCallback,
) -> Result<Printer<'a>> {
    match TimeFormat::for_writing(of, options, twin) {
        Err(_) => printer(|_, _| Err(Otherwise::Ask)),
        Ok(times) if *of == SparkType::Date => {
            let days = i32::values(column);
            printer(move |index, out| times.write_date(days[index], out))
        }
        Ok(times) => {
            let timestamps = i64::values(column);
            printer(move |index, out| times.write_timestamp(timestamps[index], out))
        }
    }
}

/// Reads `yyyy-MM-dd`, for the years after the Gregorian calendar began in 1582.
#[inline]
pub(super) fn iso_date(text: &[u8]) -> Option<i32> {
    let [y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2] = *text else { return None };
    let pair = |tens: u8, ones: u8| {
        (tens.is_ascii_digit() && ones.is_ascii_digit()).then(|| u32::from((tens - b'0') * 10 + (ones - b'0')))
    };
    let year = Some(pair(y1, y2)? * 100 + pair(y3, y4)?).filter(|year| *year > 1582)?;
    NaiveDate::from_ymd_opt(year as i32, pair(m1, m2)?, pair(d1, d2)?).map(days)
}

pub(super) fn iso_text(date: NaiveDate) -> [u8; 10] {
    let pair = |number: u32| [b'0' + (number / 10) as u8, b'0' + (number % 10) as u8];
    let year = date.year() as u32;
    let ([y1, y2], [y3, y4], [m1, m2], [d1, d2]) =
        (pair(year / 100), pair(year % 100), pair(date.month()), pair(date.day()));
    [y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2]
}
