use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, ToByteSlice};
use datafusion_common::{Result, internal_err};
use firesteel_expressions::primitive::{Integer, Primitive};
use firesteel_expressions::{with_float, with_integer};

pub fn encode(batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
    let start = out.len();
    out.extend((batch.num_rows() as u32).to_le_bytes());
    batch.columns().iter().try_for_each(|array| column(array, out))?;
    out.resize(start + (out.len() - start).next_multiple_of(8), 0);
    Ok(())
}

fn column(array: &ArrayRef, out: &mut Vec<u8>) -> Result<()> {
    let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
    out.push(nulls.is_some().into());
    if let Some(nulls) = nulls {
        bits(nulls.inner(), out);
    }
    match array.data_type() {
        DataType::Null => {}
        DataType::Boolean => bits(array.as_boolean().values(), out),
        DataType::BinaryView => strings(array, out),
        DataType::Struct(_) => array.as_struct().columns().iter().try_for_each(|field| column(field, out))?,
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            let lengths: Vec<_> = list.offsets().lengths().map(|length| length as i32).collect();
            integers(&lengths, out);
            let (first, end) = (list.offsets()[0] as usize, list.offsets()[list.len()] as usize);
            out.resize(out.len() + (end - first) / 8, 0);
            column(&list.values().slice(first, end - first), out)?;
        }
        other => with_integer!(
            other,
            T => integers(T::values(array), out),
            with_float!(other, T => out.extend(T::values(array).to_byte_slice()), return internal_err!("{other} in a frame"))
        ),
    }
    Ok(())
}

fn bits(values: &BooleanBuffer, out: &mut Vec<u8>) {
    out.extend(&values.sliced()[..values.len().div_ceil(8)]);
}

fn strings(array: &ArrayRef, out: &mut Vec<u8>) {
    let strings = array.as_binary_view();
    let length = |(row, view): (usize, &u128)| if strings.is_null(row) { 0 } else { *view as i32 };
    let lengths: Vec<_> = strings.views().iter().enumerate().map(length).collect();
    integers(&lengths, out);
    out.reserve(lengths.iter().map(|length| *length as usize).sum::<usize>() + 16);
    for (row, (view, length)) in strings.views().iter().zip(lengths).enumerate() {
        if length <= 12 {
            // A copy of fixed size is much faster than one of the exact size.
            out.extend((view >> 32).to_le_bytes());
            out.truncate(out.len() - 16 + length as usize);
        } else {
            out.extend_from_slice(strings.value(row));
        }
    }
}

fn integers<T: Integer>(values: &[T], out: &mut Vec<u8>) {
    let first = values.first().copied().unwrap_or_default();
    let (least, greatest) = values.iter().fold((first, first), |(min, max), value| (min.min(*value), max.max(*value)));
    let span = greatest.into().wrapping_sub(least.into()) as u128;
    let width = (128 - span.leading_zeros()).div_ceil(8).next_power_of_two() * u32::from(span > 0);
    out.push(width as u8);
    out.extend(least.to_byte_slice());
    match width {
        0 => {}
        1 => pack::<T, 1>(values, least, out),
        2 => pack::<T, 2>(values, least, out),
        4 => pack::<T, 4>(values, least, out),
        8 => pack::<T, 8>(values, least, out),
        _ => pack::<T, 16>(values, least, out),
    }
}

fn pack<T: Integer, const WIDTH: usize>(values: &[T], least: T, out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + WIDTH * values.len(), 0);
    for (slot, value) in out[start..].as_chunks_mut::<WIDTH>().0.iter_mut().zip(values) {
        slot.copy_from_slice(&value.sub_wrapping(least).into().to_le_bytes()[..WIDTH]);
    }
}
