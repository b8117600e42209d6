//! Building, sizing and holding batches.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, NullArray, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{filter_record_batch, take};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion_common::Result;
use firesteel_expressions::rows::estimated_size;
use firesteel_expressions::{Expr, Rows, list_array, struct_array};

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

/// The lowest bit of `flag` for each value.
#[inline]
pub fn flags<T: Copy>(values: &[T], flag: impl Fn(T) -> u64) -> BooleanBuffer {
    let word = |values: &[T]| (0..).zip(values).fold(0, |word, (bit, value)| word | (flag(*value) & 1) << bit);
    let (whole, rest) = values.as_chunks::<64>();
    let words: Vec<u64> = whole.iter().map(|values| word(values)).chain([word(rest)]).collect();
    BooleanBuffer::new(words.into(), 0, values.len())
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
    let columns = batch.columns().iter().map(compact_column).collect::<Result<_>>()?;
    assemble(batch.schema_ref(), columns, batch.num_rows())
}

pub fn compact_column(column: &ArrayRef) -> Result<ArrayRef> {
    match column.data_type() {
        DataType::BinaryView => {
            let strings = column.as_binary_view();
            let pinned: usize = strings.data_buffers().iter().map(|buffer| buffer.capacity()).sum();
            Ok(if pinned > 2 * strings.total_buffer_bytes_used() { Arc::new(strings.gc()) } else { Arc::clone(column) })
        }
        DataType::List(_) => {
            let list = column.as_list::<i32>();
            list_array(list.offsets().clone(), compact_column(list.values())?, column.nulls().cloned())
        }
        DataType::Struct(_) => {
            let fields = column.as_struct().columns().iter().map(compact_column).collect::<Result<_>>()?;
            struct_array(fields, column.nulls().cloned())
        }
        _ => Ok(Arc::clone(column)),
    }
}

/// Cuts a batch into slices that have at most `BATCH_ROWS` rows and are a few megabytes at most.
pub fn slices(batch: RecordBatch) -> impl Iterator<Item = RecordBatch> + Send + use<> {
    slices_of(batch, 8 << 20)
}

/// As `slices`, with about `bytes` in each.
pub fn slices_of(batch: RecordBatch, bytes: usize) -> impl Iterator<Item = RecordBatch> + Send + use<> {
    let rows = batch.num_rows();
    let count = footprint(&batch).div_ceil(bytes).max(rows.div_ceil(BATCH_ROWS));
    let step = rows.div_ceil(count.max(1)).max(1);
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
