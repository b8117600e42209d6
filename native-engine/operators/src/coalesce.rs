//! Joins the small batches of selective operators into larger ones.

use arrow::array::RecordBatch;
use arrow::compute::BatchCoalescer;
use arrow::datatypes::SchemaRef;
use datafusion_common::{DataFusionError, Result};

use crate::batch::BATCH_ROWS;
use crate::node::Operator;

/// A limit above may need only the rows at hand, so they wait for this many batches at most.
const MAX_PULLS: usize = 32;

pub struct Coalesced<O> {
    inner: O,
    buffer: BatchCoalescer,
    done: bool,
    /// Raised after the rows that precede it, which may be all that a limit wants.
    error: Option<DataFusionError>,
}

impl<O> Coalesced<O> {
    pub fn new(schema: SchemaRef, inner: O) -> Self {
        let buffer = BatchCoalescer::new(schema, BATCH_ROWS).with_biggest_coalesce_batch_size(Some(BATCH_ROWS / 8));
        Self { inner, buffer, done: false, error: None }
    }
}

impl<O: Operator> Operator for Coalesced<O> {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        for _ in 0..MAX_PULLS {
            if self.done || self.buffer.has_completed_batch() {
                break;
            }
            match self.inner.next().await {
                Ok(Some(batch)) => self.buffer.push_batch(batch)?,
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
