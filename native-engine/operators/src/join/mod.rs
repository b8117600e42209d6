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
use firesteel_expressions::{Expr, Rows};

use self::index::Index;
use self::probe::{Pass, Probe};
use crate::batch::{compact, evaluate, footprint};
use crate::coalesce::Coalesced;
use crate::memory::{Pinned, Reservation};
use crate::node::{Node, Operator, Plan, Source};
use crate::scan::Inlet;
use crate::spill::{Divided, MAX_DEPTH, SpillFile};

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
    /// With an inlet, the scan of the streamed side learns the broadcast keys.
    pub fn plan(self, node: Node, inlet: Option<Inlet>) -> Result<Plan> {
        node.run("Join", |node, sides| {
            let schema = Arc::clone(&node.schema);
            let (memory, how, work) = (node.reservation(), Arc::new(self), vec![(sides, 0)]);
            Ok(Coalesced::new(schema, Joining { node, how, work, probe: None, passes: None, memory, inlet }))
        })
    }
}

struct Table {
    rows: RecordBatch,
    index: Index,
    /// A table that tasks share counts for the executor.
    _memory: Option<Pinned>,
}

impl Table {
    /// Takes the batches that have been read ahead.
    fn new(side: &mut Side, keys: &[Expr], memory: Option<Pinned>) -> Result<Self> {
        let rows = concat_batches(&side.source.schema, &std::mem::take(&mut side.held))?;
        side.bytes = 0;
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
    /// For inputs that neither fit nor divide: the left rows, which pass each part of the right ones.
    passes: Option<(Arc<SpillFile>, Side)>,
    memory: Reservation,
    inlet: Option<Inlet>,
}

/// The side `first`, and then the other.
fn starting_with<T>(first: usize, [left, right]: [T; 2]) -> [T; 2] {
    if first == LEFT { [left, right] } else { [right, left] }
}

impl Joining {
    async fn start_broadcast(&mut self, sides: [Side; 2], build: usize, name: &str) -> Result<Probe> {
        let [mut built, streamed] = starting_with(build, sides);
        let keys = &self.how.keys[build];
        let table = shared::table(name, async move {
            while built.read_ahead().await? {}
            let memory = Pinned::new(built.bytes);
            Table::new(&mut built, keys, Some(memory))
        });
        let table = table.await?;
        if let Some(inlet) = self.inlet.take().filter(|_| !self.how.kind.outputs_unmatched(1 - build)) {
            let (how, table) = (Arc::clone(&self.how), Arc::clone(&table));
            inlet.add(
                false,
                Box::new(move |rows| table.index.contains(&evaluate(&how.keys[1 - build], rows)?, rows.len)),
            );
        }
        Ok(Probe::new(&self.node, &self.how, table, build, streamed))
    }

    /// Reads both sides in step and builds on the one that ends first, so no estimate can mislead.
    async fn start_shuffled(&mut self, mut sides: [Side; 2], depth: u32) -> Result<Option<Probe>> {
        loop {
            let smaller = if sides[LEFT].bytes < sides[RIGHT].bytes { LEFT } else { RIGHT };
            if !sides[smaller].read_ahead().await? {
                let [mut built, streamed] = starting_with(smaller, sides);
                let table = Arc::new(Table::new(&mut built, &self.how.keys[smaller], None)?);
                return Ok(Some(Probe::new(&self.node, &self.how, table, smaller, streamed)));
            }
            let fits = self.memory.resize(sides[LEFT].bytes + sides[RIGHT].bytes)?;
            if fits || sides.iter().any(|side| side.held.len() < 2) {
                continue;
            }
            if depth < MAX_DEPTH && !self.how.keys[LEFT].is_empty() {
                return self.divide(sides, depth).await.map(|()| None);
            }
            let [mut left, right] = sides;
            let mut file = SpillFile::new(&self.node, &left.schema())?;
            while let Some(batch) = left.next().await? {
                file.append(batch)?;
            }
            let matched = vec![false; file.rows()];
            return self.start_pass(Arc::new(file), right, matched).await.map(Some);
        }
    }

    async fn divide(&mut self, sides: [Side; 2], depth: u32) -> Result<()> {
        let mut parts = Vec::new();
        for (mut side, keys) in sides.into_iter().zip(&self.how.keys) {
            let mut divided = Divided::new(&self.node, &side.schema(), depth)?;
            while let Some(batch) = side.next().await? {
                divided.write(&batch, &evaluate(keys, &Rows::of(&batch))?)?;
            }
            parts.push(divided.finish());
        }
        let rights = parts.swap_remove(RIGHT);
        self.work.extend(parts.swap_remove(LEFT).into_iter().zip(rights).map(|pair| (pair.into(), depth + 1)));
        Ok(())
    }

    /// Builds on as many right rows as fit. `matched` tells which left rows earlier passes matched.
    async fn start_pass(&mut self, left: Arc<SpillFile>, mut right: Side, matched: Vec<bool>) -> Result<Probe> {
        let mut last = !right.read_ahead().await?;
        while !last && self.memory.resize(right.bytes + matched.len())? {
            last = !right.read_ahead().await?;
        }
        let table = Arc::new(Table::new(&mut right, &self.how.keys[RIGHT], None)?);
        let mut probe = Probe::new(&self.node, &self.how, table, RIGHT, Side::new(Arc::clone(&left).source()));
        probe.pass = Some(Pass { matched, position: 0, last });
        self.passes = (!last).then_some((left, right));
        Ok(probe)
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
            let pass = self.probe.take().and_then(|probe| probe.pass);
            self.memory.free()?;
            if let Some((pass, (left, right))) = pass.zip(self.passes.take()) {
                self.probe = Some(self.start_pass(left, right, pass.matched).await?);
                continue;
            }
            let Some((sides, depth)) = self.work.pop() else { return Ok(None) };
            self.probe = match &Arc::clone(&self.how).broadcast {
                Some((build, name)) => Some(self.start_broadcast(sides.map(Side::new), *build, name).await?),
                None => self.start_shuffled(sides.map(Side::new), depth).await?,
            };
        }
    }
}
