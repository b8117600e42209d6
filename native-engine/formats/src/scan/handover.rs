//! A split in the hands of Spark's own reader.

use std::sync::Arc;

use arrow::array::ArrayRef;
use datafusion_common::Result;
use firesteel_columns::SparkType;
use firesteel_jvm::{JvmCallback, Request};
use firesteel_runtime::input::ChunkReader;
use firesteel_runtime::{Metric, Metrics};

use super::failure::ReadFailure;

/// Reads the latest split that the callback has given.
pub struct SparkReader {
    pub callback: Arc<JvmCallback>,
    /// Those of the scan's first columns. The others are constant.
    pub types: Vec<SparkType>,
    pub read: ChunkReader,
}

impl SparkReader {
    /// Raises Spark's error for the split, if it has one.
    pub(super) fn drain(&self) -> Result<()> {
        while self.callback.send(Request::ReadSplit, &[])?.is_some() {}
        Ok(())
    }
}

pub struct Handover {
    /// Logged once it is known that Spark does not fail too.
    failure: Option<ReadFailure>,
    split: String,
    /// The first rows, which the native reader has given already.
    skip: usize,
    is_counted: bool,
}

impl Handover {
    pub fn new(failure: Option<ReadFailure>, split: String, skip: usize) -> Self {
        Self { failure, split, skip, is_counted: false }
    }

    /// A split counts as Spark's once its reader adds a row. Until then it may only confirm damage.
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

/// A limit may end the scan in the middle of a split.
impl Drop for Handover {
    fn drop(&mut self) {
        if let Some(failure) = &self.failure {
            failure.log(&self.split);
        }
    }
}
