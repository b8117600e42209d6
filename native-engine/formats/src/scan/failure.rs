//! Classifies why the native reader gave up on a split: by choice, because of the file system, or because of a
//! damaged file or a bug.

use std::error::Error;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use datafusion_common::{DataFusionError, Result, exec_datafusion_err};

use super::bytes::FileBytes;
use crate::error::{AnyError, Declined};

#[derive(Debug)]
pub enum ReadFailure {
    /// The split is of a kind that only Spark reads.
    Declined(String),
    /// The file system failed, or the bytes did not match its checksums.
    Unreadable(DataFusionError),
    /// The reader returned an error. If Spark's reader fails too, the file is damaged. Otherwise this is a bug in
    /// ours.
    Failed(String),
    Panicked(String),
}

impl fmt::Display for ReadFailure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Declined(reason) | Self::Failed(reason) => out.write_str(reason),
            Self::Unreadable(error) => write!(out, "{error}"),
            Self::Panicked(message) => write!(out, "it panicked: {message}"),
        }
    }
}

impl Error for ReadFailure {}

/// Runs a step of the native reader, and wraps its error or panic in a [`ReadFailure`], for which the scan
/// hands the split to Spark. Filters and callbacks do not run through this, so their errors fail the task.
pub fn attempt<T, E: Into<AnyError>>(file: &FileBytes, step: impl FnOnce() -> Result<T, E>) -> Result<T> {
    let failure = match catch_unwind(AssertUnwindSafe(step)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => {
            let error: AnyError = error.into();
            // A failure of the file system is the real cause, whatever error the format has made of it.
            match (file.take_failure(), Declined::within(error.as_ref())) {
                (Some(failure), _) => ReadFailure::Unreadable(failure),
                (None, Some(Declined(reason))) => ReadFailure::Declined(reason.clone()),
                (None, _) => ReadFailure::Failed(error.to_string()),
            }
        }
        Err(panic) => ReadFailure::Panicked(firesteel_runtime::panic_message(panic.as_ref()).into()),
    };
    Err(failure.into())
}

impl From<ReadFailure> for DataFusionError {
    fn from(failure: ReadFailure) -> Self {
        Self::External(Box::new(failure))
    }
}

impl ReadFailure {
    /// Unwraps the error of an [`attempt`]. Any other error is passed on.
    pub fn within(error: DataFusionError) -> Result<Self> {
        match error {
            DataFusionError::External(inner) => {
                inner.downcast().map(|failure| *failure).map_err(DataFusionError::External)
            }
            other => Err(other),
        }
    }

    /// Logs why Spark's reader was needed, once it has read the split without error.
    pub fn log(&self, split: &str) {
        match self {
            Self::Declined(reason) => log::debug!("Spark reads {split}: {reason}"),
            Self::Unreadable(error) => log::warn!("Spark's reader took over {split} after a failed read: {error}"),
            Self::Failed(_) | Self::Panicked(_) => {
                log::warn!("{} Spark's reader took over.", self.fault_message(split))
            }
        }
    }

    /// The error that fails the task when Spark's reader could read the split, but cannot take over because the
    /// native reader has already output some of its rows.
    pub fn into_error(self, split: &str) -> DataFusionError {
        match self {
            Self::Unreadable(error) => error,
            ours => exec_datafusion_err!(
                "{} Spark reads it without error: set spark.firesteel.enabled=false for this query.",
                ours.fault_message(split)
            ),
        }
    }

    fn fault_message(&self, split: &str) -> String {
        format!("Firesteel's reader failed on {split}: {self}. This is a fault of Firesteel, not of the file.")
    }
}
