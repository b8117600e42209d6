//! Window functions over input that is sorted by partition and order.

mod frames;
mod functions;
pub mod group_limit;
mod oversized;
mod runs;

use std::collections::VecDeque;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use datafusion_common::Result;
use firesteel_expressions::Rows;
use firesteel_expressions::order::SortKey;

use self::frames::Layout;
pub use self::frames::{CountedEdge, Edge, Frame};
pub use self::functions::{Function, Ranking};
use self::oversized::Oversized;
use self::runs::Runs;
use crate::batch::{compact, footprint, slices};
use crate::memory::Reservation;
use crate::node::{Node, Operator, Plan, Source};
use crate::spill::SpillFile;

/// What computing the functions takes for a row: its place, frame, keys and state.
const WORK_BYTES: usize = 160;

pub struct Window {
    pub partition_by: Vec<SortKey>,
    pub order_by: Vec<SortKey>,
    pub functions: Vec<Function>,
}

impl Window {
    pub fn plan(self, node: Node) -> Result<Plan> {
        node.run("Window", |node, [source]| {
            Ok(Windowing {
                memory: node.reservation(),
                node,
                source,
                partitions: Runs::new(self.partition_by)?,
                order: Runs::new(self.order_by)?,
                functions: self.functions,
                held: Vec::new(),
                held_rows: 0,
                starts: Vec::new(),
                ready: VecDeque::new(),
                oversized: None,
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
    memory: Reservation,
    /// A partition that did not fit, whose rows come before those held.
    oversized: Option<Oversized>,
    ready: VecDeque<RecordBatch>,
}

impl Windowing {
    /// Computes the functions for the first `count` rows held, which are whole partitions.
    fn compute(&mut self, count: usize) -> Result<()> {
        let all = concat_batches(&self.source.schema, &std::mem::take(&mut self.held))?;
        let (batch, rest) = (all.slice(0, count), all.slice(count, all.num_rows() - count));
        self.memory.resize(footprint(&rest) + WORK_BYTES * rest.num_rows())?;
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

    /// Returns whether there is room for more.
    fn hold(&mut self, batch: &RecordBatch, starts: impl Iterator<Item = usize>) -> Result<bool> {
        self.starts.extend(starts.map(|row| self.held_rows + row));
        self.held_rows += batch.num_rows();
        self.held.push(compact(batch)?);
        self.memory.grow(footprint(batch) + WORK_BYTES * batch.num_rows())
    }

    /// Writes the rows held, which are of one partition, and the rest of that partition.
    async fn spill(&mut self) -> Result<()> {
        let mut file = SpillFile::new(&self.node, &self.source.schema)?;
        self.held.drain(..).try_for_each(|batch| file.append(batch))?;
        (self.held_rows, self.starts) = (0, Vec::new());
        self.memory.free()?;
        while let Some(batch) = self.source.next().await? {
            let starts = self.partitions.starts(&Rows::of(&batch))?;
            let end = starts.set_indices().next().unwrap_or(batch.num_rows());
            file.append(batch.slice(0, end))?;
            if end < batch.num_rows() {
                self.hold(&batch.slice(end, batch.num_rows() - end), starts.set_indices().map(|row| row - end))?;
                break;
            }
        }
        self.oversized = Some(Oversized::new(file, self.functions.len()));
        Ok(())
    }
}

impl Operator for Windowing {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        while self.ready.is_empty() {
            if let Some(oversized) = &mut self.oversized
                && let Some((block, values)) = oversized.next(&mut self.functions, &self.order.encoder)?
            {
                return self.node.assemble([block.columns(), &values].concat(), block.num_rows()).map(Some);
            }
            self.oversized = None;
            let Some(batch) = self.source.next().await? else {
                if self.held_rows > 0 {
                    self.compute(self.held_rows)?;
                }
                break;
            };
            let starts = self.partitions.starts(&Rows::of(&batch))?;
            let has_room = self.hold(&batch, starts.set_indices())?;
            if let [_, .., last] = self.starts[..] {
                self.compute(last)?;
            } else if !has_room {
                self.spill().await?;
            }
        }
        Ok(self.ready.pop_front())
    }
}
