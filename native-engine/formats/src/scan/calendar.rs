//! Rebases the dates and timestamps of a file from the calendar that it was written in to Spark's Gregorian one.

use std::sync::Arc;

use arrow::array::ArrayRef;
use datafusion_common::Result;
use firesteel_jvm::JvmCallback;
use firesteel_jvm::rebase::{JulianBefore, Rebase};
use firesteel_proto::Calendar;

use crate::error::declined;

pub enum FileCalendar {
    Gregorian,
    Julian(Rebase),
    /// Spark raises an error for a value on which the two calendars differ, so such a split is left to Spark's
    /// reader.
    Unknown,
}

impl FileCalendar {
    /// `zone` is the writer's time zone, or empty if the file does not record it.
    pub fn new(calendar: Calendar, zone: &str, rebase_callback: &Arc<JvmCallback>) -> Self {
        match calendar {
            Calendar::Gregorian => Self::Gregorian,
            Calendar::Julian => Self::Julian(Rebase { callback: Arc::clone(rebase_callback), zone: zone.into() }),
            Calendar::Unknown => Self::Unknown,
        }
    }

    /// Rebases an array of days or microseconds since the epoch.
    pub fn apply(&self, times: ArrayRef) -> Result<ArrayRef> {
        match self {
            Self::Julian(rebase) => rebase.apply(&times),
            Self::Unknown if JulianBefore::any_of(&times) => Err(declined("the calendar of an old date is unknown")),
            _ => Ok(times),
        }
    }
}
