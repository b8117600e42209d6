//! Window functions over input that is sorted by partition and order.

mod frames;
mod functions;
pub mod group_limit;
mod runs;

use std::collections::VecDeque;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use datafusion_common::Result;
use datafusion_execution::memory_pool::MemoryReservation;
use firesteel_expressions::Rows;
use firesteel_expressions::order::SortKey;

use self::frames::Layout;
pub use self::frames::{Edge, Frame};
pub use self::functions::Function;
use self::runs::Runs;
use crate::batch::{footprint, slices};
use crate::node::{Node, Operator, Plan, Source};

pub struct Window {
    pub partition_by: Vec<SortKey>,
    pub order_by: Vec<SortKey>,
    pub functions: Vec<Function>,
}

impl Window {
    pub fn plan(self, node: Node) -> Result<Plan> {
        node.run("Window", |node, [source]| {
            Ok(Windowing {
                memory: node.task.reservation("window"),
                node,
                source,
                partitions: Runs::new(self.partition_by)?,
                order: Runs::new(self.order_by)?,
                functions: self.functions,
                held: Vec::new(),
                held_rows: 0,
                starts: Vec::new(),
                ready: VecDeque::new(),
            })
        })
    }
}

struct Windowing {
    node: Node,
    source: Source,
    partitions: Runs,
    order: Runs,
    functions: Vec<Function>,
    /// Rows whose last partition may go on, and the rows among them that start a partition.
    held: Vec<RecordBatch>,
    held_rows: usize,
    starts: Vec<usize>,
    memory: MemoryReservation,
    ready: VecDeque<RecordBatch>,
}

impl Windowing {
    /// Computes the functions for the first `count` rows held, which are whole partitions.
    fn compute(&mut self, count: usize) -> Result<()> {
        let all = concat_batches(&self.source.schema, &std::mem::take(&mut self.held))?;
        let (batch, rest) = (all.slice(0, count), all.slice(count, all.num_rows() - count));
        self.memory.resize(footprint(&rest));
        let mut starts = std::mem::replace(&mut self.starts, vec![0]);
        starts.retain(|start| *start < count);
        (self.held_rows, self.held) = (rest.num_rows(), vec![rest]);

        let rows = Rows::of(&batch);
        let layout = Layout::new(&starts, &self.order.starts(&rows)?, count);
        let mut columns = batch.columns().to_vec();
        for function in &mut self.functions {
            columns.push(function.evaluate(&rows, &layout, &self.order.encoder)?);
        }
        self.ready.extend(slices(self.node.assemble(columns, count)?));
        Ok(())
    }
}

impl Operator for Windowing {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        while self.ready.is_empty() {
            let Some(batch) = self.source.next().await? else {
                if self.held_rows > 0 {
                    self.compute(self.held_rows)?;
                }
                break;
            };
            let starts = self.partitions.starts(&Rows::of(&batch))?;
            self.starts.extend(starts.set_indices().map(|row| self.held_rows + row));
            self.held_rows += batch.num_rows();
            self.memory.grow(footprint(&batch));
            self.held.push(batch);
            if let [_, .., last] = self.starts[..] {
                self.compute(last)?;
            }
        }
        Ok(self.ready.pop_front())
    }
}
