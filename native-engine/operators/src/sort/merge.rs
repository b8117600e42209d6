//! A k-way merge of sorted spill files, with a binary heap. Of equal rows, those of an earlier file come first.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::interleave;
use arrow::row;
use datafusion_common::Result;
use firesteel_runtime::batch::{BATCH_ROWS, assemble, compact, footprint};
use firesteel_runtime::memory::Reservation;
use firesteel_runtime::spill::SpillFile;
use firesteel_runtime::{Node, Operator};

use super::KeyColumns;

/// An output batch ends after this many blocks have been used up.
const BLOCKS_PER_BATCH: usize = 8;

pub struct Merge {
    keys: Arc<KeyColumns>,
    cursors: BinaryHeap<Box<RunCursor>>,
    /// The blocks that the next output batch may take rows from.
    blocks: Vec<RecordBatch>,
    memory: Reservation,
}

struct RunCursor {
    /// The first sixteen bytes of the current key, which decide most comparisons.
    prefix: u128,
    file: SpillFile,
    rank: usize,
    block: usize,
    /// Where the block is in `Merge::blocks`.
    place: usize,
    keys: row::Rows,
    row: usize,
}

#[inline]
fn prefix(keys: &row::Rows, row: usize) -> u128 {
    let key = keys.row(row).data();
    match key.first_chunk() {
        Some(first) => u128::from_be_bytes(*first),
        None => (0..).zip(key).fold(0, |prefix, (place, byte)| prefix | u128::from(*byte) << (120 - 8 * place)),
    }
}

impl Merge {
    pub(super) fn new(node: &Node, keys: &Arc<KeyColumns>, files: impl Iterator<Item = SpillFile>) -> Result<Self> {
        let (mut cursors, mut blocks) = (BinaryHeap::new(), Vec::new());
        for (rank, file) in files.filter(|file| file.blocks() > 0).enumerate() {
            let first = file.read_once(0)?;
            let keys = keys.encode(&first)?;
            cursors.push(Box::new(RunCursor {
                prefix: prefix(&keys, 0),
                file,
                rank,
                block: 0,
                place: rank,
                keys,
                row: 0,
            }));
            blocks.push(first);
        }
        Ok(Self { keys: Arc::clone(keys), cursors, blocks, memory: node.reservation() })
    }

    fn pick(&mut self) -> Result<Vec<(usize, usize)>> {
        let (mut picked, most_blocks) = (Vec::with_capacity(BATCH_ROWS), self.blocks.len() + BLOCKS_PER_BATCH);
        while picked.len() < BATCH_ROWS
            && self.blocks.len() < most_blocks
            && let Some(mut least) = self.cursors.peek_mut()
        {
            picked.push((least.place, least.row));
            least.row += 1;
            if least.row < least.keys.num_rows() {
                least.prefix = prefix(&least.keys, least.row);
                continue;
            }
            least.block += 1;
            if least.block == least.file.blocks() {
                PeekMut::pop(least);
                continue;
            }
            // The heap compares this cursor even if the read fails, so its row must be valid before that.
            least.row = 0;
            let block = least.file.read_once(least.block)?;
            (least.keys, least.place) = (self.keys.encode(&block)?, self.blocks.len());
            least.prefix = prefix(&least.keys, 0);
            self.blocks.push(block);
        }
        Ok(picked)
    }

    fn drop_used_blocks(&mut self) -> Result<()> {
        let mut cursors = std::mem::take(&mut self.cursors).into_vec();
        self.blocks = cursors.iter().map(|cursor| self.blocks[cursor.place].clone()).collect();
        cursors.iter_mut().enumerate().for_each(|(place, cursor)| cursor.place = place);
        let keys: usize = cursors.iter().map(|cursor| cursor.keys.size()).sum();
        self.cursors = cursors.into();
        self.memory.resize(keys + self.blocks.iter().map(footprint).sum::<usize>()).map(drop)
    }
}

impl Operator for Merge {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let picked = self.pick()?;
        if picked.is_empty() {
            return Ok(None);
        }
        let column = |index| {
            let parts: Vec<_> = self.blocks.iter().map(|block| block.column(index).as_ref()).collect();
            Ok(interleave(&parts, &picked)?)
        };
        let columns = (0..self.keys.schema.fields().len()).map(column).collect::<Result<_>>()?;
        self.drop_used_blocks()?;
        compact(&assemble(&self.keys.schema, columns, picked.len())?).map(Some)
    }
}

/// The greatest cursor is the one whose row comes next.
impl Ord for RunCursor {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let whole = || (other.keys.row(other.row), other.rank).cmp(&(self.keys.row(self.row), self.rank));
        other.prefix.cmp(&self.prefix).then_with(whole)
    }
}

impl PartialOrd for RunCursor {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for RunCursor {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for RunCursor {}
