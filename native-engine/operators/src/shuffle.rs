//! The map side of a shuffle: rows become frames.
//!
//! ```text
//! record  partition: u32 | frame | bytes that packing has saved: u32 | checksum so far: u64
//! ```

use std::collections::VecDeque;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::DataType;
use arrow::row;
use datafusion_common::Result;
use firesteel_expressions::order::KeyEncoder;
use firesteel_expressions::primitive::Primitive;
use firesteel_expressions::{Expr, Rows, XorShift};

use crate::batch::{compact, footprint, slices, split};
use crate::checksum::RowChecksum;
use crate::memory::Reservation;
use crate::node::{Node, Operator, Plan, Source};
use crate::output::Records;
use crate::{Metric, frames, schema};

/// Rows are gathered until frames have about this many, so that many partitions cost little.
const ROWS_PER_FRAME: usize = 2048;
const MAX_GATHERED_BYTES: usize = 32 << 20;
/// A batch that waits for no more than this many like it is not worth compacting.
const BRIEFLY_HELD: usize = 4;

pub enum Partitioning {
    Single,
    Id(Expr),
    /// Each bound is the greatest key of its partition.
    Ranges {
        keys: KeyEncoder,
        bounds: row::Rows,
    },
    RoundRobin,
}

#[derive(Default)]
pub struct Checksum {
    /// Each record reports it.
    pub total: RowChecksum,
    /// The shuffle adds its own rows to it. Otherwise an operator below does, or none.
    pub adds_rows: bool,
}

pub fn plan(node: Node, partitions: usize, partitioning: Partitioning, checksum: Checksum) -> Result<Plan> {
    let turn = XorShift::new(node.task.partition.into()).next_below(partitions as _) as usize;
    let memory = node.reservation();
    node.helper(schema([DataType::Binary])).run("ShuffleWrite", move |node, [source]| {
        Ok(Shuffle { node, source, partitions, partitioning, checksum, turn, memory, waiting: VecDeque::new() })
    })
}

struct Shuffle {
    node: Node,
    source: Source,
    partitions: usize,
    partitioning: Partitioning,
    checksum: Checksum,
    turn: usize,
    memory: Reservation,
    waiting: VecDeque<(usize, RecordBatch)>,
}

impl Shuffle {
    fn assign(&mut self, batch: &RecordBatch, ids: &mut Vec<u32>) -> Result<()> {
        match &self.partitioning {
            Partitioning::Single => ids.resize(ids.len() + batch.num_rows(), 0),
            Partitioning::Id(id) => ids.extend(i32::values(&id.array(&Rows::of(batch))?).iter().map(|id| *id as u32)),
            Partitioning::Ranges { keys, bounds } => {
                let bounds: Vec<_> = bounds.iter().collect();
                let keys = keys.evaluate(&Rows::of(batch))?;
                ids.extend(keys.iter().map(|key| bounds.partition_point(|bound| *bound < key) as u32));
            }
            Partitioning::RoundRobin => ids.extend((0..batch.num_rows()).map(|_| {
                self.turn = (self.turn + 1) % self.partitions;
                self.turn as u32
            })),
        }
        Ok(())
    }

    async fn gather(&mut self) -> Result<()> {
        let (mut batches, mut ids) = (Vec::new(), Vec::new());
        self.memory.free()?;
        while ids.len() < self.partitions * ROWS_PER_FRAME
            && self.memory.size() < MAX_GATHERED_BYTES
            && let Some(batch) = self.source.next().await?
        {
            let size = footprint(&batch);
            self.node.metrics.add(Metric::DataSize, size);
            self.node.metrics.add(Metric::OutputRows, batch.num_rows());
            self.assign(&batch, &mut ids)?;
            if self.checksum.adds_rows {
                self.checksum.total.add(&batch, &ids[ids.len() - batch.num_rows()..])?;
            }
            let wanted = (self.partitions * ROWS_PER_FRAME).saturating_sub(ids.len());
            batches.push(if wanted > BRIEFLY_HELD * batch.num_rows() { compact(&batch)? } else { batch });
            if !self.memory.grow(size)? {
                break;
            }
        }
        let all = concat_batches(&self.source.schema, &batches)?;
        drop(batches);
        let parts = if self.partitions == 1 { vec![(0, all)] } else { split(&all, &ids, self.partitions)? };
        self.waiting.extend(parts.into_iter().flat_map(|(id, part)| slices(part).map(move |slice| (id, slice))));
        Ok(())
    }
}

impl Operator for Shuffle {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        if self.waiting.is_empty() {
            self.gather().await?;
        }
        if self.waiting.is_empty() {
            return Ok(None);
        }
        let mut records = Records::new();
        while records.bytes.len() < 1 << 20
            && let Some((id, batch)) = self.waiting.pop_front()
        {
            records.bytes.extend((id as u32).to_le_bytes());
            let saved = frames::encode(&batch, &mut records.bytes)?;
            records.bytes.extend((saved as u32).to_le_bytes());
            records.bytes.extend(self.checksum.total.value().to_le_bytes());
            records.end_record()?;
        }
        records.finish(&self.node).map(Some)
    }
}
