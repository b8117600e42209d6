//! Reads the dates and timestamps of a file in its calendar.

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
    /// A value on which the calendars differ is an error, which is left to Spark's reader.
    Unknown,
}

impl FileCalendar {
    /// `zone` is the writer's, or else empty.
    pub fn new(calendar: Calendar, zone: &str, rebase_callback: &Arc<JvmCallback>) -> Self {
        match calendar {
            Calendar::Gregorian => Self::Gregorian,
            Calendar::Julian => Self::Julian(Rebase { callback: Arc::clone(rebase_callback), zone: zone.into() }),
            Calendar::Unknown => Self::Unknown,
        }
    }

    /// Takes days or microseconds.
    pub fn apply(&self, times: ArrayRef) -> Result<ArrayRef> {
        match self {
            Self::Julian(rebase) => rebase.apply(&times),
            Self::Unknown if JulianBefore::any_of(&times) => Err(declined("the calendar of an old date is unknown")),
            _ => Ok(times),
        }
    }
}
