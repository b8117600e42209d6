//! What a Python worker returns, beside the columns that waited for it.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion_common::{Result, internal_datafusion_err};
use firesteel_columns::{SparkType, rows};
use firesteel_jvm::JvmCallback;
use firesteel_proto::PythonRecordKind;
use firesteel_runtime::batch::{Slices, assemble, slices};
use firesteel_runtime::{Node, Operator, Plan, frames, schema};

use super::ipc;

/// See `PythonResults` in `python.proto`.
pub struct PythonResults {
    pub callback: JvmCallback,
    pub types: Vec<SparkType>,
    pub held_columns: Option<usize>,
    pub large_offsets: bool,
}

impl PythonResults {
    pub fn plan(self, node: Node) -> Result<Plan> {
        let (held_types, types) = self.types.split_at(self.held_columns.unwrap_or(0));
        let receiving = Receiving {
            callback: self.callback,
            frames: frames::Decoder::new(schema(held_types.iter().map(SparkType::arrow)))?,
            schema: schema(types.iter().map(SparkType::arrow)),
            types: types.to_vec(),
            has_held: self.held_columns.is_some(),
            large_offsets: self.large_offsets,
            arrow: None,
            results: Slices::default(),
            result: None,
            held: None,
            node: node.clone(),
        };
        node.run("PythonResults", |_, []| Ok(receiving))
    }
}

struct Receiving {
    node: Node,
    callback: JvmCallback,
    /// Those of the results.
    types: Vec<SparkType>,
    schema: SchemaRef,
    has_held: bool,
    large_offsets: bool,
    frames: frames::Decoder,
    /// Made on demand, since some results have types that only rows can hold.
    arrow: Option<ipc::Decoder>,
    results: Slices,
    result: Option<RecordBatch>,
    held: Option<RecordBatch>,
}

/// Takes the first rows of a batch, and leaves none in its place once it is used up.
fn take_front(place: &mut Option<RecordBatch>, batch: RecordBatch, rows: usize) -> RecordBatch {
    *place = (rows < batch.num_rows()).then(|| batch.slice(rows, batch.num_rows() - rows));
    batch.slice(0, rows)
}

impl Receiving {
    /// Returns false at the end.
    fn receive(&mut self) -> Result<bool> {
        let Some(mut record) = self.node.next_chunk(&self.callback)? else { return Ok(false) };
        let kind = record.pop().and_then(|kind| PythonRecordKind::try_from(i32::from(kind)).ok());
        let (columns, rows) = match kind {
            Some(PythonRecordKind::HeldFrame) => {
                self.frames.append(&record)?;
                self.held = Some(self.frames.finish()?);
                return Ok(true);
            }
            Some(PythonRecordKind::RowChunk) => rows::read(record, &self.types)?,
            Some(PythonRecordKind::ArrowBatch) => {
                let new = || ipc::Decoder::new(ipc::fields(&self.types, self.large_offsets)?);
                let decoder = self.arrow.take().map_or_else(new, Ok)?;
                self.arrow.insert(decoder).read(record, &self.types)?
            }
            _ => return Err(internal_datafusion_err!("a record from Python is of an unknown kind")),
        };
        self.results = slices(assemble(&self.schema, columns, rows)?);
        Ok(true)
    }
}

impl Operator for Receiving {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            match (self.result.take().or_else(|| self.results.next()), self.held.take()) {
                (Some(result), _) if !self.has_held => {
                    return self.node.assemble(result.columns().to_vec(), result.num_rows()).map(Some);
                }
                (Some(result), Some(held)) => {
                    let rows = result.num_rows().min(held.num_rows());
                    let sides = [take_front(&mut self.held, held, rows), take_front(&mut self.result, result, rows)];
                    let columns = sides.iter().flat_map(RecordBatch::columns).cloned().collect();
                    return self.node.assemble(columns, rows).map(Some);
                }
                incomplete => (self.result, self.held) = incomplete,
            }
            if !self.receive()? {
                return Ok(None);
            }
        }
    }
}
