//! Rows set aside on disk, divided by the hash of their keys.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{Read, Seek, Write};
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::SchemaRef;
use arrow::row::{RowConverter, SortField};
use datafusion_common::Result;

use crate::Metric;
use crate::batch::{slices, split};
use crate::frames::{self, Decoder};
use crate::node::{Node, Operator, Source};

const WAYS: usize = 16;

/// Dividing further does not help, because what is left has few distinct keys.
pub const MAX_DEPTH: u32 = 3;

pub struct Spill {
    node: Node,
    schema: SchemaRef,
    /// How often these rows have been divided already. Each level hashes differently.
    depth: u32,
    parts: Vec<Part>,
}

impl Spill {
    pub fn new(node: &Node, schema: &SchemaRef, depth: u32) -> Result<Self> {
        let part = |way: usize| {
            let folders = &node.task.spill_folders;
            let file = tempfile::tempfile_in(&folders[way % folders.len()])?;
            Ok(Part { file, sizes: Vec::new().into(), decoder: Decoder::new(Arc::clone(schema))? })
        };
        Ok(Self {
            node: node.clone(),
            schema: Arc::clone(schema),
            depth,
            parts: (0..WAYS).map(part).collect::<Result<_>>()?,
        })
    }

    pub fn write(&mut self, batch: &RecordBatch, keys: &[ArrayRef]) -> Result<()> {
        let converter = RowConverter::new(keys.iter().map(|key| SortField::new(key.data_type().clone())).collect())?;
        let way = |key: arrow::row::Row| {
            let mut hasher = DefaultHasher::new();
            (self.depth, key).hash(&mut hasher);
            (hasher.finish() % WAYS as u64) as u32
        };
        let ways: Vec<_> = converter.convert_columns(keys)?.iter().map(way).collect();
        for (way, rows) in split(batch, &ways, WAYS)? {
            for slice in slices(rows) {
                let mut frame = Vec::new();
                frames::encode(&slice, &mut frame)?;
                self.parts[way].file.write_all(&frame)?;
                self.parts[way].sizes.push_back(frame.len());
                self.node.metrics.add(Metric::SpilledBytes, frame.len());
            }
        }
        Ok(())
    }

    /// Each part's rows, in the order in which they were written.
    pub fn finish(self) -> Result<Vec<Source>> {
        let source = |mut part: Part| {
            part.file.rewind()?;
            Ok(Source::of(Arc::clone(&self.schema), part))
        };
        self.parts.into_iter().map(source).collect()
    }
}

/// The file has no name, so it goes away with the process however that ends.
struct Part {
    file: File,
    sizes: std::collections::VecDeque<usize>,
    decoder: Decoder,
}

impl Operator for Part {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        while !self.decoder.is_full()
            && let Some(size) = self.sizes.pop_front()
        {
            let mut frame = vec![0; size];
            self.file.read_exact(&mut frame)?;
            self.decoder.append(&frame)?;
        }
        Ok(Some(self.decoder.finish()?).filter(|batch| batch.num_rows() > 0))
    }
}
