//! Computes aggregates over the rows of one file, from which a table format such as Delta makes its file statistics.

use arrow::array::RecordBatch;
use datafusion_common::Result;
use firesteel_columns::rows::RowWriter;
use firesteel_expressions::Rows;
use firesteel_runtime::aggregate_call::AggregateCall;

#[derive(Default)]
pub struct FileAggregates {
    pub calls: Vec<AggregateCall>,
}

impl FileAggregates {
    pub(super) fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let rows = Rows::of(batch);
        self.calls.iter_mut().try_for_each(|call| call.add(&rows, call.inputs(&rows)?, None, 1))
    }

    /// Returns the aggregation buffers as a row chunk, and resets them for the next file. Returns `None` if there are
    /// no aggregates.
    pub(super) fn take(&mut self) -> Result<Option<Vec<u8>>> {
        if self.calls.is_empty() {
            return Ok(None);
        }
        let mut buffers = Vec::new();
        for call in &mut self.calls {
            buffers.extend(call.output(0..1)?);
            call.reset()?;
        }
        let types = self.calls.iter().flat_map(|call| &call.buffers);
        RowWriter::new(&buffers, types)?.chunk([0]).map(Some)
    }
}
