//! Fills Spark's cache: the root of a plan whose records are cached batches.

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::DataType;
use datafusion_common::Result;
use firesteel_expressions::SparkType;
use firesteel_expressions::columnar::cached;
use firesteel_expressions::rows::RowWriter;
use firesteel_proto::{CachedColumns, Message, cached_columns};

use crate::node::{Node, Operator, Plan, Source};
use crate::output::Records;
use crate::rebatch::Rebatcher;
use crate::schema;

/// Spark's `ColumnBuilder.MAX_BATCH_SIZE_IN_BYTE`.
const MAX_BYTES: usize = 4 << 20;

pub struct CacheFill {
    pub types: Vec<SparkType>,
    pub max_rows: usize,
    pub compresses: bool,
}

impl CacheFill {
    pub fn plan(self, node: Node) -> Result<Plan> {
        let measure = |columns: &[ArrayRef]| columns.iter().map(cached::estimated_size).sum();
        let batches = Rebatcher::new(self.max_rows, MAX_BYTES, Box::new(measure));
        let node = node.helper(schema([DataType::Binary]));
        node.run("CacheFill", |node, [source]| Ok(Filling { node, source, how: self, batches, more_follow: true }))
    }

    fn encode(&self, batch: &RecordBatch) -> Result<CachedColumns> {
        let (mut columns, mut bounds) = (Vec::new(), Vec::new());
        for (column, of) in batch.columns().iter().zip(&self.types) {
            let cached::Written { data, size } = cached::write(column, of, self.compresses)?;
            columns.push(cached_columns::Column { data, nulls: column.null_count() as u32, size: size as u64 });
            bounds.push(cached::bounds(column, of));
        }
        let bounds = RowWriter::new(&bounds, &self.types)?.chunk(0..2)?;
        Ok(CachedColumns { rows: batch.num_rows() as u32, columns, bounds })
    }
}

struct Filling {
    node: Node,
    source: Source,
    how: CacheFill,
    batches: Rebatcher,
    more_follow: bool,
}

impl Operator for Filling {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(batch) = self.batches.next(self.more_follow)? {
                let mut records = Records::new();
                records.bytes = self.how.encode(&batch)?.encode_to_vec();
                records.end_record()?;
                return records.finish(&self.node).map(Some);
            } else if !self.more_follow {
                return Ok(None);
            }
            match self.source.next().await? {
                Some(batch) => self.batches.push(&batch)?,
                None => self.more_follow = false,
            }
        }
    }
}
