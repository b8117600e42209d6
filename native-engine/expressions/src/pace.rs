//! How many rows are worked on at once.
//!
//! Spark takes one row at a time, so it never holds much, and never touches a row past a limit. A
//! pace comes near to that where it matters:
//!
//! - a slice that exceeds its [allowance] is tried again with fewer rows;
//! - the rows before a failing one are given first, since a limit above may stop there;
//! - under a limit, slices start at one row and grow with the rows that have been needed.

use std::ops::Range;

use arrow::array::{Array, ArrayRef};
use arrow::compute::concat;
use datafusion_common::Result;
use firesteel_columns::{allowance, repeated};
use firesteel_jvm::interrupt;

/// Whether the work for a row may be done twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Repetition {
    /// Doing it again has no visible effect.
    #[default]
    Unnoticed,
    /// The result is the same, but users' code may count its calls. So it is done only to save memory.
    Tolerated,
    /// The result would differ.
    Forbidden,
}

/// The size of the first slice if the work is better not repeated, or if its reader may stop unannounced.
const CAUTIOUS_ROWS: usize = 16;

/// By this factor, slices grow while they fit and shrink when they do not.
const GROWTH: usize = 4;

/// Under a limit, a slice has at most the rows so far divided by this, which bounds the work done in vain.
const LIMIT_DIVISOR: usize = 4;

#[derive(Clone)]
pub struct Pace {
    repetition: Repetition,
    /// After a failure, bisect the slice, so that the rows before the failing one are still output.
    finds_failing_row: bool,
    /// As many rows as are likely to fit the allowance.
    fitting_rows: usize,
    /// A fixed limit on a slice's rows, for results that are known to be wide.
    max_rows: usize,
    /// A failing row is known to be among this many next rows. Zero if none is known.
    failure_within: usize,
    /// The number of rows processed so far. It is counted only if a limit above may stop at any row.
    rows_so_far: Option<usize>,
}

impl Pace {
    /// For an operator whose output for some rows may be all that is read.
    pub fn streaming(repetition: Repetition, stops_early: bool) -> Self {
        let finds_failing_row = repetition == Repetition::Unnoticed;
        Self {
            finds_failing_row,
            fitting_rows: CAUTIOUS_ROWS,
            rows_so_far: stops_early.then_some(0),
            ..Self::blocking(repetition)
        }
    }

    /// For work that fails as a whole if any row does.
    pub fn blocking(repetition: Repetition) -> Self {
        let fitting_rows = if repetition == Repetition::Unnoticed { usize::MAX } else { CAUTIOUS_ROWS };
        Self {
            repetition,
            finds_failing_row: false,
            fitting_rows,
            max_rows: usize::MAX,
            failure_within: 0,
            rows_so_far: None,
        }
    }

    pub fn at_most(self, max_rows: usize) -> Self {
        Self { max_rows, ..self }
    }

    /// The most rows that the next slice will have.
    pub fn rows(&self) -> usize {
        let before_failure = if self.failure_within > 0 { self.failure_within / 2 } else { usize::MAX };
        let likely_needed = self.rows_so_far.map_or(usize::MAX, |rows_so_far| rows_so_far / LIMIT_DIVISOR);
        self.fitting_rows.min(self.max_rows).min(before_failure).min(likely_needed).max(1)
    }

    /// Calls `work` with a number of rows, at most `available`, and again with fewer if that was too many.
    /// Returns its result and the number that succeeded.
    pub fn run<T>(&mut self, available: usize, mut work: impl FnMut(usize) -> Result<T>) -> Result<(T, usize)> {
        loop {
            let count = self.rows().min(available);
            let can_shrink = count > 1 && self.repetition != Repetition::Forbidden;
            match allowance::open(can_shrink, || work(count)) {
                (Ok(result), peak) => {
                    self.succeeded(count, peak);
                    return Ok((result, count));
                }
                (Err(error), _) if can_shrink && allowance::SliceTooLarge::is(&error) => {
                    self.fitting_rows = count / GROWTH
                }
                (Err(_), _) if can_shrink && self.finds_failing_row => self.failure_within = count,
                (Err(error), _) => {
                    self.failure_within = 0;
                    return Err(error);
                }
            }
            interrupt::check()?;
        }
    }

    fn succeeded(&mut self, count: usize, peak: usize) {
        // This many rows like these would fill three quarters of the allowance. The rest is left for larger
        // rows.
        let estimate = count.saturating_mul(allowance::BYTES / 4 * 3) / peak.max(1);
        let min_rows = if peak > allowance::BYTES { 1 } else { count };
        let grown = self.fitting_rows.max(count.saturating_mul(GROWTH));
        self.fitting_rows = estimate.min(grown).max(min_rows);
        self.failure_within = self.failure_within.saturating_sub(count);
        self.rows_so_far = self.rows_so_far.map(|rows_so_far| rows_so_far + count);
    }
}

/// One column for all rows, computed in slices of at most `max_rows` rows that each fit an allowance.
pub fn in_slices(
    rows: usize,
    max_rows: usize,
    repetition: Repetition,
    mut compute: impl FnMut(Range<usize>) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let mut pace = Pace { fitting_rows: max_rows, ..Pace::blocking(repetition) };
    let mut parts = Vec::new();
    let mut start = 0;
    loop {
        let ((part, bytes), count) = pace.run(max_rows.min(rows - start), |count| {
            let part = compute(start..start + count)?;
            let bytes = allowance::used().max(repeated::copied_size(&part, 0..count));
            Ok((part, bytes))
        })?;
        allowance::spend(bytes)?;
        start += count;
        if start == rows && parts.is_empty() {
            return Ok(part);
        }
        parts.push(part);
        if start == rows {
            return Ok(concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>())?);
        }
        interrupt::check()?;
    }
}

#[cfg(test)]
mod tests {
    use datafusion_common::exec_err;

    use super::*;

    /// The slices that succeed, until the rows end or one fails.
    fn slices(mut pace: Pace, rows: usize, work: impl Fn(Range<usize>) -> Result<()>) -> Vec<Range<usize>> {
        let (mut done, mut start) = (Vec::new(), 0);
        while start < rows
            && let Ok(((), count)) = pace.run(rows - start, |count| work(start..start + count))
        {
            done.push(start..start + count);
            start += count;
        }
        done
    }

    #[test]
    fn ordinary_rows_soon_are_whole_batches() {
        let found = slices(Pace::streaming(Repetition::Unnoticed, false), 8192, |rows| allowance::spend(rows.len()));
        assert_eq!(found.iter().map(Range::len).collect::<Vec<_>>(), [16, 64, 256, 1024, 4096, 2736]);
    }

    #[test]
    fn slices_fit_the_allowance_unless_they_are_one_row() {
        let size = |row: usize| match row {
            5000 => 3 * allowance::BYTES,
            4000..4500 => 1 << 20,
            _ => 8,
        };
        let spend = |rows: Range<usize>| allowance::spend(rows.map(size).sum());
        let found = slices(Pace::blocking(Repetition::Unnoticed), 8192, spend);
        assert_eq!(found.last().map(|last| last.end), Some(8192));
        assert!(found.iter().all(|rows| rows.len() == 1 || rows.clone().map(size).sum::<usize>() <= allowance::BYTES));
        assert!(found.len() < 100, "{}", found.len());
    }

    #[test]
    fn work_that_cannot_be_repeated_learns_from_its_first_rows() {
        let next = std::cell::Cell::new(0);
        let found = slices(Pace::blocking(Repetition::Forbidden), 1000, |rows| {
            assert_eq!(next.replace(rows.end), rows.start);
            allowance::spend(rows.len() << 21)
        });
        assert!(found[1..].iter().all(|rows| rows.len() << 21 <= allowance::BYTES));
    }

    #[test]
    fn all_rows_before_a_failing_one_are_given() {
        for failing in [0, 1, 4097, 8191] {
            let work = |rows: Range<usize>| if rows.contains(&failing) { exec_err!("fails") } else { Ok(()) };
            let found = slices(Pace::streaming(Repetition::Unnoticed, false), 8192, work);
            assert_eq!(found.last().map_or(0, |last| last.end), failing);
        }
    }

    #[test]
    fn under_a_limit_little_is_done_in_vain() {
        let found = slices(Pace::streaming(Repetition::Unnoticed, true), 100_000, |_| Ok(()));
        assert!(found.iter().all(|rows| rows.len() <= 1.max(rows.start / LIMIT_DIVISOR)));
        assert!(found.len() < 60, "{}", found.len());
    }
}
