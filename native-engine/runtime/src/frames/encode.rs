//! Batches to frames, column by column.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, ToByteSlice};
use datafusion_common::{Result, internal_err};
use firesteel_columns::primitive::Primitive;
use firesteel_columns::with_integer;

use super::numbers::{write_doubles, write_integers};
use super::{BY_COLUMNS, strings, write_frame};
use crate::batch::elements_of;

/// Returns about how many more bytes a general codec would leave of the plain values than of the frame.
pub fn encode(batch: &RecordBatch, out: &mut Vec<u8>) -> Result<usize> {
    write_frame(out, batch.num_rows(), BY_COLUMNS, |out| columns(batch.columns(), out))
}

fn columns(arrays: &[ArrayRef], out: &mut Vec<u8>) -> Result<usize> {
    arrays.iter().map(|array| column(array, out)).sum()
}

fn column(array: &ArrayRef, out: &mut Vec<u8>) -> Result<usize> {
    let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
    out.push(nulls.is_some().into());
    if let Some(nulls) = nulls {
        bits(nulls.inner(), out);
    }
    match array.data_type() {
        DataType::Null => {}
        DataType::Boolean => bits(array.as_boolean().values(), out),
        DataType::BinaryView => return Ok(strings::write(array.as_binary_view(), out)),
        DataType::Float32 => out.extend(f32::values(array).to_byte_slice()),
        DataType::Float64 => return Ok(write_doubles(f64::values(array), out)),
        DataType::Struct(_) => return columns(array.as_struct().columns(), out),
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            let lengths: Vec<_> = list.offsets().lengths().map(|length| length as i32).collect();
            write_integers(&lengths, out);
            let elements = elements_of(list);
            out.resize(out.len() + elements.len() / 8, 0);
            return column(&elements, out);
        }
        other => {
            with_integer!(other, T => write_integers(T::values(array), out), return internal_err!("{other} in a frame"))
        }
    }
    Ok(0)
}

fn bits(values: &BooleanBuffer, out: &mut Vec<u8>) {
    out.extend(&values.sliced()[..values.len().div_ceil(8)]);
}
