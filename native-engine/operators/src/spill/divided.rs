//! Spill files that divide rows by the hash of their keys.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::SchemaRef;
use arrow::row::{RowConverter, SortField};
use datafusion_common::Result;

use super::SpillFile;
use crate::batch::split;
use crate::node::{Node, Source};

const WAYS: usize = 16;

/// Dividing further does not help, because what is left has few distinct keys.
pub const MAX_DEPTH: u32 = 3;

pub struct Divided {
    /// How often these rows have been divided already. Each level hashes differently.
    depth: u32,
    parts: Vec<SpillFile>,
}

impl Divided {
    pub fn new(node: &Node, schema: &SchemaRef, depth: u32) -> Result<Self> {
        Ok(Self { depth, parts: (0..WAYS).map(|_| SpillFile::new(node, schema)).collect::<Result<_>>()? })
    }

    pub fn write(&mut self, batch: &RecordBatch, keys: &[ArrayRef]) -> Result<()> {
        let converter = RowConverter::new(keys.iter().map(|key| SortField::new(key.data_type().clone())).collect())?;
        let way = |key: arrow::row::Row| {
            let mut hasher = DefaultHasher::new();
            (self.depth, key).hash(&mut hasher);
            (hasher.finish() % WAYS as u64) as u32
        };
        let ways: Vec<_> = converter.convert_columns(keys)?.iter().map(way).collect();
        split(batch, &ways, WAYS)?.into_iter().try_for_each(|(way, rows)| self.parts[way].append(rows))
    }

    /// Each part's rows, in the order in which they were written.
    pub fn finish(self) -> Vec<Source> {
        self.parts.into_iter().map(|part| Arc::new(part).source()).collect()
    }
}
