//! One hash join for all of Spark's join operators. Without keys, it is a nested-loop join.

mod index;
mod probe;
mod shared;

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::SchemaRef;
use datafusion_common::Result;
use datafusion_execution::memory_pool::MemoryReservation;
use firesteel_expressions::{Expr, Rows};

use self::index::Index;
use self::probe::Probe;
use crate::batch::{compact, evaluate, footprint};
use crate::coalesce::Coalesced;
use crate::node::{Node, Operator, Plan, Source};
use crate::spill::{MAX_DEPTH, Spill};

pub const LEFT: usize = 0;
pub const RIGHT: usize = 1;

/// What the index takes for each row, at most.
const INDEX_BYTES: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Inner,
    LeftOuter,
    RightOuter,
    FullOuter,
    LeftSemi,
    LeftAnti,
    /// `NOT IN`. The right side is always the broadcast one.
    NullAwareAnti,
    /// The left rows, and whether each has a match.
    Existence,
}

pub struct Join {
    pub kind: Kind,
    pub keys: [Vec<Expr>; 2],
    /// Over the left columns and then the right ones.
    pub condition: Option<Expr>,
    /// The broadcast side, and the name under which tasks share its table.
    pub broadcast: Option<(usize, String)>,
}

impl Join {
    pub fn plan(self, node: Node) -> Result<Plan> {
        node.run("Join", |node, sides| {
            let schema = Arc::clone(&node.schema);
            Ok(Coalesced::new(schema, Joining { node, how: Arc::new(self), work: vec![(sides, 0)], probe: None }))
        })
    }
}

struct Table {
    rows: RecordBatch,
    index: Index,
    _memory: MemoryReservation,
}

impl Table {
    fn new(side: Side, keys: &[Expr], memory: MemoryReservation) -> Result<Self> {
        let rows = concat_batches(&side.source.schema, &side.held)?;
        drop(side);
        let index = Index::new(&evaluate(keys, &Rows::of(&rows))?, rows.num_rows())?;
        Ok(Self { rows, index, _memory: memory })
    }
}

/// An input, of which some batches have been read ahead.
struct Side {
    held: VecDeque<RecordBatch>,
    bytes: usize,
    source: Source,
}

impl Side {
    fn new(source: Source) -> Self {
        Self { held: VecDeque::new(), bytes: 0, source }
    }

    /// Returns false at the end of the input.
    async fn read_ahead(&mut self) -> Result<bool> {
        let Some(batch) = self.source.next().await? else { return Ok(false) };
        self.bytes += footprint(&batch) + INDEX_BYTES * batch.num_rows();
        self.held.push_back(compact(&batch)?);
        Ok(true)
    }

    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.source.schema)
    }
}

impl Operator for Side {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        match self.held.pop_front() {
            None => self.source.next().await,
            held => Ok(held),
        }
    }
}

struct Joining {
    node: Node,
    how: Arc<Join>,
    /// Pairs of inputs still to join, with how often their rows were spilled.
    work: Vec<([Source; 2], u32)>,
    probe: Option<Probe>,
}

/// The side `first`, and then the other.
fn starting_with<T>(first: usize, [left, right]: [T; 2]) -> [T; 2] {
    if first == LEFT { [left, right] } else { [right, left] }
}

impl Joining {
    async fn start_broadcast(&mut self, sides: [Side; 2], build: usize, name: &str) -> Result<Probe> {
        let [mut built, streamed] = starting_with(build, sides);
        let (keys, memory) = (&self.how.keys[build], self.node.task.reservation("broadcast join"));
        let table = shared::table(name, async move {
            while built.read_ahead().await? {}
            memory.grow(built.bytes);
            Table::new(built, keys, memory)
        });
        Ok(Probe::new(&self.node, &self.how, table.await?, build, streamed))
    }

    /// Reads both sides in step and builds on the one that ends first, so no estimate can mislead.
    async fn start_shuffled(&mut self, mut sides: [Side; 2], depth: u32) -> Result<Option<Probe>> {
        let memory = self.node.task.reservation("join");
        loop {
            let smaller = if sides[LEFT].bytes < sides[RIGHT].bytes { LEFT } else { RIGHT };
            if !sides[smaller].read_ahead().await? {
                let [built, streamed] = starting_with(smaller, sides);
                let table = Arc::new(Table::new(built, &self.how.keys[smaller], memory)?);
                return Ok(Some(Probe::new(&self.node, &self.how, table, smaller, streamed)));
            }
            let size = sides[LEFT].bytes + sides[RIGHT].bytes;
            let several_batches = sides.iter().all(|side| side.held.len() > 1);
            if depth == MAX_DEPTH || self.how.keys[LEFT].is_empty() || !several_batches {
                memory.resize(size);
            } else if memory.try_resize(size).is_err() {
                self.spill(sides, depth).await?;
                return Ok(None);
            }
        }
    }

    async fn spill(&mut self, sides: [Side; 2], depth: u32) -> Result<()> {
        let mut parts = Vec::new();
        for (mut side, keys) in sides.into_iter().zip(&self.how.keys) {
            let mut spill = Spill::new(&self.node, &side.schema(), depth)?;
            while let Some(batch) = side.next().await? {
                spill.write(&batch, &evaluate(keys, &Rows::of(&batch))?)?;
            }
            parts.push(spill.finish()?);
        }
        let rights = parts.swap_remove(RIGHT);
        self.work.extend(parts.swap_remove(LEFT).into_iter().zip(rights).map(|pair| (pair.into(), depth + 1)));
        Ok(())
    }
}

impl Operator for Joining {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(probe) = &mut self.probe
                && let Some(batch) = probe.next().await?
            {
                return Ok(Some(batch));
            }
            self.probe = None;
            let Some((sides, depth)) = self.work.pop() else { return Ok(None) };
            self.probe = match &Arc::clone(&self.how).broadcast {
                Some((build, name)) => Some(self.start_broadcast(sides.map(Side::new), *build, name).await?),
                None => self.start_shuffled(sides.map(Side::new), depth).await?,
            };
        }
    }
}
