//! Fills Spark's in-memory cache. [`CacheFill`] is the root of a plan, and outputs one encoded batch in each record.

pub mod codec;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::DataType;
use datafusion_common::Result;
use firesteel_columns::SparkType;
use firesteel_columns::rows::RowWriter;
use firesteel_proto::{CachedColumns, Message, cached_columns};
use firesteel_runtime::output::Records;
use firesteel_runtime::rebatch::Rebatcher;
use firesteel_runtime::{Node, Operator, Plan, Source, schema};

/// Spark's `ColumnBuilder.MAX_BATCH_SIZE_IN_BYTE`.
const MAX_BYTES: usize = 4 << 20;

pub struct CacheFill {
    pub types: Vec<SparkType>,
    pub max_rows: usize,
    pub compresses: bool,
}

impl CacheFill {
    pub fn plan(self, node: Node) -> Result<Plan> {
        let measure = |columns: &[ArrayRef]| columns.iter().map(codec::estimated_size).sum();
        let batches = Rebatcher::new(self.max_rows, MAX_BYTES, Box::new(measure));
        let node = node.helper(schema([DataType::Binary]));
        node.run("CacheFill", |node, [source]| {
            Ok(CacheFillOperator { node, source, settings: self, batches, has_more_input: true })
        })
    }

    fn encode(&self, batch: &RecordBatch) -> Result<CachedColumns> {
        let (mut columns, mut bounds) = (Vec::new(), Vec::new());
        for (column, of) in batch.columns().iter().zip(&self.types) {
            let codec::Written { data, size } = codec::write(column, of, self.compresses)?;
            columns.push(cached_columns::Column { data, nulls: column.null_count() as u32, size: size as u64 });
            bounds.push(codec::bounds(column, of));
        }
        let bounds = RowWriter::new(&bounds, &self.types)?.chunk(0..2)?;
        Ok(CachedColumns { rows: batch.num_rows() as u32, columns, bounds })
    }
}

struct CacheFillOperator {
    node: Node,
    source: Source,
    settings: CacheFill,
    batches: Rebatcher,
    has_more_input: bool,
}

impl Operator for CacheFillOperator {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(batch) = self.batches.next(self.has_more_input)? {
                let mut records = Records::default();
                records.bytes = self.settings.encode(&batch)?.encode_to_vec();
                records.end_record()?;
                return records.finish(&self.node).map(Some);
            } else if !self.has_more_input {
                return Ok(None);
            }
            match self.source.next().await? {
                Some(batch) => self.batches.push(&batch)?,
                None => self.has_more_input = false,
            }
        }
    }
}
