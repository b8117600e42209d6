//! Structs, arrays and maps.

pub mod keys;
pub mod lambdas;
pub mod lists;
pub mod maps;
pub mod reshape;
pub mod search;
pub mod sets;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewBuilder};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{interleave, is_null, nullif};
use datafusion_common::Result;
use firesteel_columns::primitive::Primitive;
use firesteel_columns::rows::{RowWriter, estimated_size};
use firesteel_columns::{SparkType, allowance, list_array, repeated, struct_array};
use lists::{Lists, each_element};

use crate::Value;
use crate::catalog::Table;
use crate::kernel::{Args, Kernel, Otherwise, Signature, kernel};

pub const TABLE: Table = &[
    ("struct", |_| kernel(|args| struct_array(arrays(args)?, None))),
    ("array", |_| kernel(|args| arrays_of(&args.values.iter().collect::<Vec<_>>(), args.rows))),
    ("unsafe_row", unsafe_row),
];

pub const PICKING: Table = &[
    ("struct_field", |call| {
        let index = ordinal(call)?;
        kernel(move |args| extract_part(args, |structs| field(structs, index)))
    }),
    ("array_item", |call| element(call, |index, _| Ok(index))),
    ("element_at", |call| {
        element(call, |index, length| match index {
            0 => Err(Otherwise::Ask),
            1.. => Ok(index - 1),
            _ => Ok(length + index),
        })
    }),
    ("size", |_| kernel(size)),
];

pub const SEARCHING: Table = &[("field_of_elements", field_of_elements)];

fn arrays(args: &Args) -> Result<Vec<ArrayRef>> {
    (0..args.values.len()).map(|index| args.array(index)).collect()
}

fn ordinal(call: &Signature) -> Result<usize> {
    Ok(i32::values(call.literal(1)?)[0] as usize)
}

/// Extracts `part` from the first argument. For a repeated column or a scalar, it is extracted from the original
/// values and then repeated.
fn extract_part(args: &Args, part: impl Fn(&ArrayRef) -> Result<ArrayRef>) -> Result<ArrayRef> {
    let value = &args.values[0];
    match repeated::parts(&value.array) {
        Some((indices, original)) => repeated::refer(&part(original)?, indices),
        None => Value { array: part(&value.array)?, ..*value }.repeat(args.rows),
    }
}

fn field(structs: &ArrayRef, index: usize) -> Result<ArrayRef> {
    let field = structs.as_struct().column(index);
    Ok(if structs.null_count() == 0 { Arc::clone(field) } else { nullif(field, &is_null(structs)?)? })
}

/// Also gives a map's keys or values, since a map is an array of pairs.
fn field_of_elements(call: &Signature) -> Result<Kernel> {
    let index = ordinal(call)?;
    kernel(move |args| {
        extract_part(args, |lists| {
            let lists = lists.as_list::<i32>();
            list_array(lists.offsets().clone(), field(lists.values(), index)?, lists.nulls().cloned())
        })
    })
}

/// An array of these values for each row.
fn arrays_of(values: &[&Value], rows: usize) -> Result<ArrayRef> {
    allowance::spend(rows * values.len() * size_of::<(usize, usize)>())?;
    let values: Vec<_> = values.iter().map(|value| value.pickable(rows)).collect::<Result<_>>()?;
    let arrays: Vec<&dyn Array> = values.iter().map(|value| value.array.as_ref()).collect();
    let in_row = |row| values.iter().enumerate().map(move |(i, value)| (i, row & value.index_mask()));
    let sources: Vec<_> = (0..rows).flat_map(in_row).collect();
    let offsets = OffsetBuffer::from_repeated_length(values.len(), rows);
    list_array(offsets, interleave(&arrays, &sources)?, None)
}

/// `position` turns an index and the array's length into a position that counts from zero.
fn element(call: &Signature, position: fn(i32, i32) -> Result<i32, Otherwise>) -> Result<Kernel> {
    let outside = call.on_error();
    kernel(move |args| {
        let (lists, index) = (Lists::new(&args.values[0]), args.widened::<i64>(1)?);
        each_element(args, &lists.elements, |row| {
            // Spark keeps the low bits of a long index.
            let position = position(index(row) as i32, lists.range(row).len() as i32)?;
            lists.range(row).nth(position as usize).ok_or(outside)
        })
    })
}

fn size(args: &mut Args) -> Result<ArrayRef> {
    let lists = Lists::new(&args.values[0]);
    Ok(i32::array((0..args.rows).map(|row| lists.range(row).len() as i32).collect(), args.nulls()))
}

/// The arguments as the bytes of an UnsafeRow, which give rows of any types an order.
fn unsafe_row(call: &Signature) -> Result<Kernel> {
    let types: Vec<SparkType> = call.arguments.iter().map(|arg| arg.data_type().clone()).collect();
    kernel(move |args| {
        let columns = arrays(args)?;
        allowance::spend(estimated_size(&columns, args.rows))?;
        let writer = RowWriter::new(&columns, &types)?;
        let (mut rows, mut bytes) = (BinaryViewBuilder::with_capacity(args.rows), Vec::new());
        for row in 0..args.rows {
            bytes.clear();
            writer.append(&mut bytes, row)?;
            rows.append_value(&bytes);
        }
        Ok(Arc::new(rows.finish()))
    })
}
