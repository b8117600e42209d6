//! Building, sizing and holding batches.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, NullArray, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{filter_record_batch, take};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion_common::Result;
use firesteel_expressions::rows::estimated_size;
use firesteel_expressions::{Expr, Rows};

pub const BATCH_ROWS: usize = 8192;

pub fn schema(types: impl IntoIterator<Item = DataType>) -> SchemaRef {
    let field = |(index, of): (usize, DataType)| Field::new(index.to_string(), of, true);
    Arc::new(Schema::new(types.into_iter().enumerate().map(field).collect::<Vec<_>>()))
}

/// Drops the columns that have the null type in `schema`.
pub fn assemble(schema: &SchemaRef, mut columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    for (column, field) in columns.iter_mut().zip(schema.fields()) {
        if field.data_type().is_null() {
            *column = Arc::new(NullArray::new(rows));
        }
    }
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options)?)
}

pub fn evaluate(exprs: &[Expr], rows: &Rows) -> Result<Vec<ArrayRef>> {
    exprs.iter().map(|expr| expr.array(rows)).collect()
}

pub fn gather(columns: &[ArrayRef], indices: &UInt32Array) -> Result<Vec<ArrayRef>> {
    columns.iter().map(|column| Ok(take(column, indices, None)?)).collect()
}

pub fn keep(batch: &RecordBatch, mask: BooleanBuffer) -> Result<RecordBatch> {
    Ok(filter_record_batch(batch, &mask.into())?)
}

/// About how much memory the rows take.
pub fn footprint(batch: &RecordBatch) -> usize {
    estimated_size(batch.columns(), batch.num_rows())
}

/// Copies strings out of buffers that are mostly other rows', before a batch is held for long.
pub fn compact(batch: &RecordBatch) -> Result<RecordBatch> {
    let compact = |column: &ArrayRef| -> ArrayRef {
        let Some(strings) = column.as_binary_view_opt() else { return Arc::clone(column) };
        let pinned: usize = strings.data_buffers().iter().map(|buffer| buffer.capacity()).sum();
        if pinned > 2 * strings.total_buffer_bytes_used() { Arc::new(strings.gc()) } else { Arc::clone(column) }
    };
    assemble(batch.schema_ref(), batch.columns().iter().map(compact).collect(), batch.num_rows())
}

/// Cuts a batch into slices that have at most `BATCH_ROWS` rows and are a few megabytes at most.
pub fn slices(batch: RecordBatch) -> impl Iterator<Item = RecordBatch> + Send + use<> {
    let rows = batch.num_rows();
    let step = (rows * (8 << 20) / footprint(&batch).max(1)).clamp(1, BATCH_ROWS);
    (0..rows).step_by(step).map(move |start| batch.slice(start, step.min(rows - start)))
}

/// Sorts rows by partition, keeping their order, and returns each partition that has rows.
pub fn split(batch: &RecordBatch, ids: &[u32], partitions: usize) -> Result<Vec<(usize, RecordBatch)>> {
    let mut ends = vec![0; partitions + 1];
    ids.iter().for_each(|id| ends[*id as usize + 1] += 1);
    (0..partitions).for_each(|id| ends[id + 1] += ends[id]);
    let starts = ends.clone();
    let mut order = vec![0; ids.len()];
    for (row, id) in ids.iter().enumerate() {
        order[ends[*id as usize]] = row as u32;
        ends[*id as usize] += 1;
    }
    let sorted = assemble(batch.schema_ref(), gather(batch.columns(), &order.into())?, ids.len())?;
    let filled = (0..partitions).filter(|id| ends[*id] > starts[*id]);
    Ok(filled.map(|id| (id, sorted.slice(starts[id], ends[id] - starts[id]))).collect())
}
