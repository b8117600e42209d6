//! Spill files that divide rows by the hash of their keys.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::SchemaRef;
use datafusion_common::Result;
use firesteel_expressions::murmur3;

use super::SpillFile;
use crate::batch::{partition_order, reorder};
use crate::{Node, Source};

const WAYS: usize = 16;

/// Dividing further does not help, because what is left has few distinct keys.
pub const MAX_DEPTH: u32 = 3;

pub struct HashPartitions {
    /// How often these rows have been divided already. Each level hashes differently.
    depth: u32,
    parts: Vec<SpillFile>,
}

impl HashPartitions {
    pub fn new(node: &Node, schema: &SchemaRef, depth: u32) -> Result<Self> {
        Ok(Self { depth, parts: (0..WAYS).map(|_| SpillFile::new(node, schema)).collect::<Result<_>>()? })
    }

    pub fn write(&mut self, batch: &RecordBatch, keys: &[ArrayRef]) -> Result<()> {
        // A shuffle has divided these rows with the seed 42, and by the lowest bits.
        let hashes = murmur3(keys, batch.num_rows(), self.depth as i32)?;
        let ways: Vec<_> = hashes.into_iter().map(|hash| hash as u32 >> (32 - WAYS.ilog2())).collect();
        let (order, places) = partition_order(&ways, WAYS);
        let sorted = reorder(batch, order)?;
        places.into_iter().try_for_each(|(way, rows)| self.parts[way].append(sorted.slice(rows.start, rows.len())))
    }

    /// Each part's rows, in the order in which they were written.
    pub fn finish(self) -> Vec<Source> {
        self.parts.into_iter().map(|part| Arc::new(part).source()).collect()
    }
}
