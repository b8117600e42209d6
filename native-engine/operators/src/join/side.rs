//! An input of a join, of which some batches have been read ahead.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::SchemaRef;
use datafusion_common::Result;
use firesteel_runtime::batch::{compact, footprint};
use firesteel_runtime::spill::SpillFile;
use firesteel_runtime::{Node, Operator, Source};

use super::INDEX_BYTES;

pub struct Side {
    schema: SchemaRef,
    held: VecDeque<RecordBatch>,
    /// What a table of the batches that were read ahead would take.
    pub bytes: usize,
    rest: Option<Source>,
}

impl Side {
    pub fn new(source: Source) -> Self {
        Self { schema: Arc::clone(&source.schema), held: VecDeque::new(), bytes: 0, rest: Some(source) }
    }

    pub fn of(schema: SchemaRef, batch: Option<RecordBatch>) -> Self {
        Self { schema, held: batch.into_iter().collect(), bytes: 0, rest: None }
    }

    pub fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    pub fn held(&self) -> &VecDeque<RecordBatch> {
        &self.held
    }

    /// Returns false at the end of the input.
    pub async fn read_ahead(&mut self) -> Result<bool> {
        let Some(batch) = self.read().await? else { return Ok(false) };
        self.bytes += footprint(&batch) + INDEX_BYTES * batch.num_rows();
        self.held.push_back(compact(&batch)?);
        Ok(true)
    }

    /// Takes the batches that have been read ahead, as one.
    pub fn take_held(&mut self) -> Result<RecordBatch> {
        self.bytes = 0;
        Ok(concat_batches(&self.schema, &std::mem::take(&mut self.held))?)
    }

    /// As `Source::next_repeated`.
    pub async fn next_repeated(&mut self) -> Result<Option<RecordBatch>> {
        match (self.held.pop_front(), &mut self.rest) {
            (None, Some(source)) => source.next_repeated().await,
            (held, _) => Ok(held),
        }
    }

    pub async fn skip_to_end(&mut self) -> Result<()> {
        while self.next().await?.is_some() {}
        Ok(())
    }

    pub async fn spill(mut self, node: &Node) -> Result<Arc<SpillFile>> {
        let mut file = SpillFile::new(node, &self.schema)?;
        while let Some(batch) = self.next().await? {
            file.append(batch)?;
        }
        Ok(Arc::new(file))
    }

    async fn read(&mut self) -> Result<Option<RecordBatch>> {
        match &mut self.rest {
            Some(source) => source.next().await,
            None => Ok(None),
        }
    }
}

impl Operator for Side {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        match self.held.pop_front() {
            None => self.read().await,
            held => Ok(held),
        }
    }
}
