//! The memory that the work on one slice of rows may take.
//!
//! Whatever can multiply data calls [`spend`] before it allocates. Past the allowance that fails, and the
//! `Pace` (in `firesteel_expressions::pace`) that opened the allowance tries again with fewer rows. The count
//! is thread-local, since a plan runs on one thread.

use std::cell::Cell;
use std::error::Error;
use std::fmt;

use datafusion_common::{DataFusionError, Result};

pub const BYTES: usize = 16 << 20;

#[derive(Clone, Copy)]
struct Allowance {
    /// If this is false, spending is counted but never fails, because the work cannot be retried with fewer
    /// rows.
    enforced: bool,
    used: usize,
    peak: usize,
}

thread_local! {
    static CURRENT: Cell<Option<Allowance>> = const { Cell::new(None) };
}

/// Puts the outer allowance back, after a panic too.
struct RestoreGuard(Option<Allowance>);

impl Drop for RestoreGuard {
    fn drop(&mut self) {
        CURRENT.set(self.0);
    }
}

/// Runs `work` with an allowance of its own. Also returns the peak of the bytes that it used.
pub fn open<T>(enforced: bool, work: impl FnOnce() -> T) -> (T, usize) {
    let _outer = RestoreGuard(CURRENT.replace(Some(Allowance { enforced, used: 0, peak: 0 })));
    let outcome = work();
    (outcome, CURRENT.get().map_or(0, |allowance| allowance.peak))
}

pub fn is_open() -> bool {
    CURRENT.get().is_some()
}

pub fn used() -> usize {
    CURRENT.get().map_or(0, |allowance| allowance.used)
}

/// How much more can be spent.
pub fn left() -> usize {
    CURRENT.get().filter(|allowance| allowance.enforced).map_or(usize::MAX, |own| BYTES.saturating_sub(own.used))
}

pub fn spend(bytes: usize) -> Result<()> {
    hold(used().saturating_add(bytes))
}

/// Sets what is in use, after temporary values have been dropped.
pub fn hold(used: usize) -> Result<()> {
    let Some(allowance) = CURRENT.get() else { return Ok(()) };
    CURRENT.set(Some(Allowance { used, peak: allowance.peak.max(used), ..allowance }));
    if allowance.enforced && used > BYTES { Err(SliceTooLarge.into()) } else { Ok(()) }
}

/// Stops enforcing the allowance. Call this before work changes any state, since it then cannot be retried.
pub fn waive() {
    CURRENT.set(CURRENT.get().map(|allowance| Allowance { enforced: false, ..allowance }));
}

/// The allowance is used up. It is no failure of the query, but a request to try again with fewer rows.
#[derive(Debug)]
pub struct SliceTooLarge;

impl SliceTooLarge {
    pub fn is(error: &DataFusionError) -> bool {
        matches!(error, DataFusionError::External(inner) if inner.is::<Self>())
    }
}

impl fmt::Display for SliceTooLarge {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a slice of rows is too large")
    }
}

impl Error for SliceTooLarge {}

impl From<SliceTooLarge> for DataFusionError {
    #[cold]
    fn from(error: SliceTooLarge) -> Self {
        Self::External(Box::new(error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_used_up_allowance_asks_for_a_smaller_slice() {
        let (outcome, peak) = open(true, || spend(BYTES + 1));
        assert!(SliceTooLarge::is(&outcome.unwrap_err()));
        assert_eq!(peak, BYTES + 1);
        assert!(!SliceTooLarge::is(&DataFusionError::ResourcesExhausted("no memory".into())));
        assert!(!SliceTooLarge::is(&DataFusionError::External("in the JVM".into())));
    }
}
