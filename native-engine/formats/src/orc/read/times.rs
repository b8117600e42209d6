//! Dates and timestamps. A file is in the Julian calendar unless it says otherwise, and its timestamps keep their
//! local time when a JVM in another time zone reads them.

use std::sync::Arc;

use arrow::array::ArrayRef;
use firesteel_jvm::rebase::{JulianBefore, Rebase};
use firesteel_proto::OrcColumn;
use firesteel_proto::orc_column::Kind;

use super::Result;
use super::column::{ColumnOpener, Values, Wanted};
use super::runs::Runs;
use super::stream::Seek;
use crate::error::declined;
use crate::orc::{StreamKind, describe_zone, utc};

pub fn dates(opener: &mut ColumnOpener, id: u32) -> Result<Box<dyn Values>> {
    Ok(Box::new(Dates { days: opener.integers(id, StreamKind::Data, true)?, calendar: Calendar::of(opener, "") }))
}

pub fn timestamps(opener: &mut ColumnOpener, column: &OrcColumn) -> Result<Box<dyn Values>> {
    let (id, stored_zone) = (column.id, &opener.footer.time_zone[..]);
    let zone = if !opener.file.has_plain_times {
        describe_zone(&opener.file.callback, stored_zone)?
    } else if column.kind() == Kind::Instant || stored_zone == b"UTC" {
        utc()
    } else {
        return Err(declined("timestamps are not stored in UTC"));
    };
    Ok(Box::new(Timestamps {
        seconds: opener.integers(id, StreamKind::Data, true)?,
        nanos: opener.integers(id, StreamKind::Secondary, false)?,
        epoch: zone.epoch,
        is_in_default_zone: zone.is_default,
        calendar: Calendar::of(opener, &zone.name),
    }))
}

struct Calendar {
    is_julian: bool,
    /// `None` if the values are wanted as they are stored.
    rebase: Option<Rebase>,
}

impl Calendar {
    fn of(opener: &ColumnOpener, zone: &str) -> Self {
        let rebase = Rebase { callback: Arc::clone(&opener.file.callback), zone: zone.into() };
        Self { is_julian: opener.file.matched.is_julian, rebase: (!opener.file.has_plain_times).then_some(rebase) }
    }

    /// ORC's reader would move an old Gregorian value to the Julian calendar and Spark's back, each by its own rules.
    fn check(&self, times: &ArrayRef) -> Result<()> {
        if !self.is_julian && JulianBefore::any_of(times) {
            return Err(declined("an old date is in the Gregorian calendar"));
        }
        Ok(())
    }
}

struct Dates {
    days: Runs<i64>,
    calendar: Calendar,
}

impl Values for Dates {
    fn read(&mut self, wanted: &Wanted) -> Result<ArrayRef> {
        let days = wanted.array(wanted.pick(self.days.read(wanted.count)?).iter().map(|day| *day as i32).collect());
        self.calendar.check(&days)?;
        let Some(rebase) = &self.calendar.rebase else { return Ok(days) };
        Ok(rebase.apply(&days)?)
    }

    fn skip(&mut self, count: usize) -> Result<()> {
        self.days.skip(count);
        Ok(())
    }

    fn parts(&mut self) -> Vec<&mut dyn Seek> {
        vec![&mut self.days]
    }
}

struct Timestamps {
    seconds: Runs<i64>,
    nanos: Runs<i64>,
    epoch: i64,
    is_in_default_zone: bool,
    calendar: Calendar,
}

impl Timestamps {
    /// The lowest three bits of the stored nanoseconds count their trailing zeros, less one.
    #[inline]
    fn micros(&self, seconds: i64, stored_nanos: i64) -> Option<i64> {
        const ZEROS: [i64; 8] = [1, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
        let nanos = (stored_nanos >> 3).checked_mul(ZEROS[stored_nanos as usize & 7])?;
        let seconds = seconds.checked_add(self.epoch).filter(|_| (0..1_000_000_000).contains(&nanos))?;
        // Writers round the milliseconds towards zero. So the last second before 1970 is read as the first after it.
        let seconds = seconds.checked_sub((seconds < 0 && nanos >= 1_000_000).into())?;
        seconds.checked_mul(1_000_000)?.checked_add(nanos / 1000)
    }
}

impl Values for Timestamps {
    fn read(&mut self, wanted: &Wanted) -> Result<ArrayRef> {
        let mut values = wanted.pick(self.seconds.read(wanted.count)?);
        for (value, nanos) in values.iter_mut().zip(wanted.pick(self.nanos.read(wanted.count)?)) {
            let Some(micros) = self.micros(*value, nanos) else { return Err(declined("a timestamp is out of range")) };
            *value = micros;
        }
        let stored = wanted.array(values);
        self.calendar.check(&stored)?;
        let Some(rebase) = &self.calendar.rebase else { return Ok(stored) };
        let micros = if self.is_in_default_zone { rebase.apply(&stored)? } else { rebase.apply_to_all(&stored)? };
        self.calendar.check(&micros)?;
        Ok(micros)
    }

    fn skip(&mut self, count: usize) -> Result<()> {
        self.seconds.skip(count);
        self.nanos.skip(count);
        Ok(())
    }

    fn parts(&mut self) -> Vec<&mut dyn Seek> {
        vec![&mut self.seconds, &mut self.nanos]
    }
}
