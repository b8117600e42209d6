//! Sampling without replacement, which picks the rows that Spark picks for the same seed.

use std::ops::Range;

use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;
use datafusion_common::Result;
use firesteel_expressions::XorShift;
use firesteel_runtime::batch::keep;
use firesteel_runtime::{Node, Operator, Plan, Source};

pub fn plan(node: Node, accepted: Range<f64>, seed: i64) -> Result<Plan> {
    let random = XorShift::new(seed.wrapping_add(node.task.partition.into()));
    node.run("Sample", |_, [source]| Ok(Sample { source, accepted, random }))
}

struct Sample {
    source: Source,
    accepted: Range<f64>,
    random: XorShift,
}

impl Operator for Sample {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let Some(batch) = self.source.next_repeated().await? else { return Ok(None) };
        let picked = (0..batch.num_rows()).map(|_| self.accepted.contains(&self.random.next_double()));
        keep(&batch, BooleanBuffer::from_iter(picked)).map(Some)
    }
}
