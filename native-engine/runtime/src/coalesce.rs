//! Joins the small batches of selective operators into larger ones.

use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use arrow::compute::BatchCoalescer;
use datafusion_common::{DataFusionError, Result};

use crate::batch::{footprint, has_repeated};
use crate::{Node, Operator};

/// Whoever reads the plan may need only the rows at hand, so they wait for no more than these.
const MAX_PULLS: usize = 32;
const MAX_WAIT: Duration = Duration::from_millis(10);

/// A batch with more than this share of the most rows, or with more bytes, is not worth copying.
const LARGE_SHARE: usize = 8;
const MAX_BYTES: usize = 1 << 20;

pub struct Coalesced<O> {
    inner: O,
    /// No row is held back under a limit, or where [`Node::shows_file`] is set.
    may_wait: bool,
    buffer: BatchCoalescer,
    large_rows: usize,
    /// Follows the buffered rows, and is not to be copied.
    large: Option<RecordBatch>,
    /// Taken in since the last output.
    bytes: usize,
    done: bool,
    /// Raised after the rows that precede it, which may be all that a limit wants.
    error: Option<DataFusionError>,
}

impl<O> Coalesced<O> {
    pub fn new(node: &Node, inner: O) -> Self {
        let large_rows = node.batch_rows() / LARGE_SHARE;
        let buffer = BatchCoalescer::new(node.schema.clone(), node.batch_rows());
        let buffer = buffer.with_biggest_coalesce_batch_size(Some(large_rows));
        let may_wait = !node.stops_early && !node.shows_file;
        Self { inner, may_wait, buffer, large_rows, large: None, bytes: 0, done: false, error: None }
    }
}

impl<O: Operator> Operator for Coalesced<O> {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        if !self.may_wait {
            return self.inner.next().await;
        }
        self.bytes = 0;
        let started = Instant::now();
        for _ in (0..MAX_PULLS).take_while(|pulls| *pulls == 0 || started.elapsed() < MAX_WAIT) {
            if self.done || self.large.is_some() || self.buffer.has_completed_batch() || self.bytes > MAX_BYTES {
                break;
            }
            match self.inner.next().await {
                Ok(Some(batch)) if batch.num_rows() == 0 => {}
                Ok(Some(batch)) if self.buffer.is_empty() && batch.num_rows() > self.large_rows => {
                    return Ok(Some(batch));
                }
                Ok(Some(batch)) if has_repeated(&batch) => self.large = Some(batch),
                Ok(Some(batch)) => match footprint(&batch) {
                    bytes if bytes > MAX_BYTES => self.large = Some(batch),
                    bytes => {
                        self.bytes += bytes;
                        self.buffer.push_batch(batch)?;
                    }
                },
                ended => (self.done, self.error) = (true, ended.err()),
            }
        }
        if !self.buffer.has_completed_batch() {
            self.buffer.finish_buffered_batch()?;
        }
        match self.buffer.next_completed_batch().or_else(|| self.large.take()) {
            None if self.done => self.error.take().map_or(Ok(None), Err),
            None => Ok(Some(RecordBatch::new_empty(self.buffer.schema()))),
            batch => Ok(batch),
        }
    }
}
