//! Reads a split through Spark's own reader, after the native reader has declined it or failed on it.

use std::sync::Arc;

use arrow::array::ArrayRef;
use datafusion_common::Result;
use firesteel_columns::SparkType;
use firesteel_jvm::{JvmCallback, Request};
use firesteel_runtime::input::ChunkReader;
use firesteel_runtime::{Metric, Metrics};

use super::failure::ReadFailure;

/// Spark's reader in the JVM. It reads the split that the callback returned last.
pub struct SparkReader {
    pub callback: Arc<JvmCallback>,
    /// The types of the columns that Spark's reader returns. They are the scan's first columns, and the rest are
    /// constant.
    pub types: Vec<SparkType>,
    pub read: ChunkReader,
}

impl SparkReader {
    /// Reads the rest of the split and discards it, to raise Spark's error if there is one.
    pub(super) fn drain(&self) -> Result<()> {
        while self.callback.send(Request::ReadSplit, &[])?.is_some() {}
        Ok(())
    }
}

pub struct Handover {
    /// The native reader's failure. It is logged only if Spark's reader does not fail too.
    failure: Option<ReadFailure>,
    split: String,
    /// How many rows are still to be skipped, because the native reader has already read them.
    skip: usize,
    is_counted: bool,
}

impl Handover {
    pub fn new(failure: Option<ReadFailure>, split: String, skip: usize) -> Self {
        Self { failure, split, skip, is_counted: false }
    }

    /// Returns the next columns and their row count. The split counts as read by Spark only once that reader adds a
    /// row, since until then it may merely confirm that the file is damaged.
    pub fn next(&mut self, spark: &SparkReader, metrics: &Metrics) -> Result<Option<(Vec<ArrayRef>, usize)>> {
        let answer = spark.callback.send(Request::ReadSplit, &[]).inspect_err(|_| self.failure = None)?;
        let Some(chunk) = answer else { return Ok(None) };
        let (columns, count) = (spark.read)(chunk, &spark.types)?;
        let skipped = self.skip.min(count);
        self.skip -= skipped;
        if count > skipped && !self.is_counted {
            self.is_counted = true;
            metrics.add(Metric::SplitsReadBySpark, 1);
        }
        let rest = |column: ArrayRef| column.slice(skipped, count - skipped);
        Ok(Some((columns.into_iter().map(rest).collect(), count - skipped)))
    }
}

/// The failure is logged on drop, because a limit may end the scan in the middle of a split.
impl Drop for Handover {
    fn drop(&mut self) {
        if let Some(failure) = &self.failure {
            failure.log(&self.split);
        }
    }
}
