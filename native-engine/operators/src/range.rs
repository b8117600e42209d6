//! One slice of `range(start, end, step)`.

use arrow::array::RecordBatch;
use datafusion_common::Result;
use firesteel_columns::primitive::Primitive;
use firesteel_runtime::batch::BATCH_ROWS;
use firesteel_runtime::{Node, Operator, Plan};

pub struct Range {
    pub start: i64,
    pub step: i64,
    pub count: u64,
    pub slices: u32,
}

impl Range {
    pub fn plan(self, node: Node) -> Result<Plan> {
        let edge = |slice: i32| (slice as u128 * u128::from(self.count) / u128::from(self.slices)) as u64;
        let positions = edge(node.task.partition)..edge(node.task.partition + 1);
        node.run("Range", |node, []| Ok(RangeSlice { node, range: self, positions }))
    }
}

struct RangeSlice {
    node: Node,
    range: Range,
    positions: std::ops::Range<u64>,
}

impl Operator for RangeSlice {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let Range { start, step, .. } = self.range;
        let value = |position: u64| start.wrapping_add(step.wrapping_mul(position as i64));
        let values: Vec<_> = self.positions.by_ref().take(BATCH_ROWS).map(value).collect();
        let rows = values.len();
        (rows > 0).then(|| self.node.assemble(vec![i64::array(values, None)], rows)).transpose()
    }
}
