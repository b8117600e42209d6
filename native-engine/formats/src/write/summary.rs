//! Aggregates over the rows of one file, from which a table's library makes its statistics.

use arrow::array::RecordBatch;
use datafusion_common::Result;
use firesteel_columns::rows::RowWriter;
use firesteel_expressions::Rows;
use firesteel_runtime::aggregate_call::AggregateCall;

#[derive(Default)]
pub struct Summary {
    pub calls: Vec<AggregateCall>,
}

impl Summary {
    pub(super) fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let rows = Rows::of(batch);
        self.calls.iter_mut().try_for_each(|call| call.add(&rows, call.inputs(&rows)?, None, 1))
    }

    /// The buffers as a row chunk, if there are any. The next rows start anew.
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
