//! Joins the small batches of selective operators into larger ones.

use arrow::array::RecordBatch;
use arrow::compute::BatchCoalescer;
use arrow::datatypes::SchemaRef;
use datafusion_common::{DataFusionError, Result};

use crate::batch::{BATCH_ROWS, footprint};
use crate::node::Operator;

/// A limit above may need only the rows at hand, so they wait for this many batches at most.
const MAX_PULLS: usize = 32;

/// A batch with more rows or bytes than these is not worth copying.
const LARGE: usize = BATCH_ROWS / 8;
const MAX_BYTES: usize = 1 << 20;

pub struct Coalesced<O> {
    inner: O,
    buffer: BatchCoalescer,
    /// Taken in since the last output.
    bytes: usize,
    done: bool,
    /// Raised after the rows that precede it, which may be all that a limit wants.
    error: Option<DataFusionError>,
}

impl<O> Coalesced<O> {
    pub fn new(schema: SchemaRef, inner: O) -> Self {
        let buffer = BatchCoalescer::new(schema, BATCH_ROWS).with_biggest_coalesce_batch_size(Some(LARGE));
        Self { inner, buffer, bytes: 0, done: false, error: None }
    }
}

impl<O: Operator> Operator for Coalesced<O> {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        self.bytes = 0;
        for _ in 0..MAX_PULLS {
            if self.done || self.buffer.has_completed_batch() || self.bytes > MAX_BYTES {
                break;
            }
            match self.inner.next().await {
                Ok(Some(batch)) if batch.num_rows() == 0 => {}
                Ok(Some(batch))
                    if self.buffer.is_empty() && (batch.num_rows() > LARGE || footprint(&batch) > MAX_BYTES) =>
                {
                    return Ok(Some(batch));
                }
                Ok(Some(batch)) => {
                    self.bytes += footprint(&batch);
                    self.buffer.push_batch(batch)?;
                }
                ended => (self.done, self.error) = (true, ended.err()),
            }
        }
        if !self.buffer.has_completed_batch() {
            self.buffer.finish_buffered_batch()?;
        }
        match self.buffer.next_completed_batch() {
            None if self.done => self.error.take().map_or(Ok(None), Err),
            None => Ok(Some(RecordBatch::new_empty(self.buffer.schema()))),
            batch => Ok(batch),
        }
    }
}
