//! The roots of plans that the JVM reads. Their output is one binary column of records.

use std::sync::Arc;

use arrow::array::{BinaryArray, RecordBatch};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;
use datafusion_common::{Result, exec_datafusion_err};
use firesteel_columns::SparkType;
use firesteel_columns::rows::RowWriter;

use crate::batch::footprint;
use crate::{Metric, Node, Operator, Plan, Source, frames, schema};

/// Each record is an UnsafeRow.
pub fn rows(node: Node, types: Vec<SparkType>) -> Result<Plan> {
    plan(node, move |_, batch, records| {
        let writer = RowWriter::new(batch.columns(), &types)?;
        records.bytes.reserve(footprint(batch));
        (0..batch.num_rows()).try_for_each(|row| {
            writer.append(&mut records.bytes, row)?;
            records.end_record()
        })
    })
}

/// Each record is a frame.
pub fn frames(node: Node) -> Result<Plan> {
    plan(node, |node, batch, records| {
        node.metrics.add(Metric::DataSize, footprint(batch));
        frames::encode(batch, &mut records.bytes)?;
        records.end_record()
    })
}

fn plan(node: Node, encode: impl Fn(&Node, &RecordBatch, &mut Records) -> Result<()> + Send + 'static) -> Result<Plan> {
    let node = node.helper(schema([DataType::Binary]));
    node.run("Output", |node, [source]| Ok(Output { node, source, encode }))
}

struct Output<F> {
    node: Node,
    source: Source,
    encode: F,
}

impl<F: Fn(&Node, &RecordBatch, &mut Records) -> Result<()> + Send + 'static> Operator for Output<F> {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let Some(batch) = self.source.next().await? else { return Ok(None) };
        let mut records = Records::default();
        (self.encode)(&self.node, &batch, &mut records)?;
        records.finish(&self.node).map(Some)
    }
}

pub struct Records {
    pub bytes: Vec<u8>,
    offsets: Vec<i32>,
}

impl Default for Records {
    fn default() -> Self {
        Self { bytes: Vec::new(), offsets: vec![0] }
    }
}

impl Records {
    #[inline]
    pub fn end_record(&mut self) -> Result<()> {
        let end = self.bytes.len().try_into();
        self.offsets.push(end.map_err(|_| exec_datafusion_err!("cannot hand more than 2 GiB to Spark at once"))?);
        Ok(())
    }

    pub fn finish(self, node: &Node) -> Result<RecordBatch> {
        let count = self.offsets.len() - 1;
        let records = BinaryArray::try_new(OffsetBuffer::new(self.offsets.into()), self.bytes.into(), None)?;
        node.assemble(vec![Arc::new(records)], count)
    }
}
