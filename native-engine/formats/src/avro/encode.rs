//! The kernel `to_avro`, which also encodes the records of files. The JVM has checked that each type fits its shape.

use arrow::array::{Array, ArrayRef, AsArray};
use datafusion_common::{Result, exec_err};
use firesteel_columns::SparkType;
use firesteel_columns::primitive::Primitive;
use firesteel_columns::varint::{push_varint, zigzag};
use firesteel_expressions::functions::cast::print::{Printer, printer};
use firesteel_expressions::kernel::{Kernel, Otherwise, RowResult, Signature, kernel};
use firesteel_proto::AvroShape;
use firesteel_proto::avro_shape::Kind;
use hashbrown::HashMap;

use super::{least_value, shape_of};

/// If the third argument is true, each record follows its size, in four little-endian bytes.
pub fn to_avro(call: &Signature) -> Result<Kernel> {
    let (of, shape) = (call.argument(0).clone(), shape_of(call)?);
    let size_bytes = if call.literal(2)?.as_boolean().value(0) { 4 } else { 0 };
    kernel(move |args| {
        let value = &args.values[0];
        let (encode, mask) = (nullable_encoder(&value.array, &of, &shape)?, value.index_mask());
        args.each_string(|row, out| {
            out.resize(size_bytes, 0);
            encode(row & mask, out)?;
            let size = (out.len() - size_bytes) as u32;
            out[..size_bytes].copy_from_slice(&size.to_le_bytes()[..size_bytes]);
            Ok(())
        })
    })
}

fn push_long(out: &mut Vec<u8>, number: i64) -> RowResult<()> {
    push_varint(zigzag(number), out);
    Ok(())
}

fn push_bytes(out: &mut Vec<u8>, bytes: &[u8]) -> RowResult<()> {
    out.extend_from_slice(bytes);
    Ok(())
}

fn push_sized(out: &mut Vec<u8>, bytes: &[u8]) -> RowResult<()> {
    push_long(out, bytes.len() as i64).and_then(|()| push_bytes(out, bytes))
}

/// A union has two branches, of which one is null.
fn nullable_encoder<'a>(column: &'a ArrayRef, of: &SparkType, shape: &'a AvroShape) -> Result<Printer<'a>> {
    let null_branch = (shape.kind() == Kind::Union).then(|| usize::from(shape.children[1].kind() == Kind::Null));
    let encode = encoder(column, of, null_branch.map_or(shape, |null| &shape.children[1 - null]))?;
    let nulls = column.nulls();
    printer(move |index, out| match (null_branch, nulls.is_some_and(|nulls| nulls.is_null(index))) {
        (Some(null), true) => push_long(out, null as i64),
        (Some(null), false) => push_long(out, 1 - null as i64).and_then(|()| encode(index, out)),
        (None, true) => Err(Otherwise::Ask),
        (None, false) => encode(index, out),
    })
}

fn encoder<'a>(column: &'a ArrayRef, of: &SparkType, shape: &'a AvroShape) -> Result<Printer<'a>> {
    match *of {
        SparkType::Struct(ref members) => {
            let part = |field: &'a AvroShape| {
                let member = field.target() as usize;
                nullable_encoder(column.as_struct().column(member), &members[member].1, field)
            };
            let parts = shape.children.iter().map(part).collect::<Result<Vec<_>>>()?;
            printer(move |index, out| parts.iter().try_for_each(|encode| encode(index, out)))
        }
        SparkType::Array(ref element) => {
            let list = column.as_list::<i32>();
            let encode = nullable_encoder(list.values(), element, &shape.children[0])?;
            printer(move |index, out| {
                let (start, end) = (list.offsets()[index], list.offsets()[index + 1]);
                if start < end {
                    push_long(out, (end - start).into())?;
                    (start..end).try_for_each(|element| encode(element as usize, out))?;
                }
                push_long(out, 0)
            })
        }
        SparkType::String | SparkType::Binary => strings(column, shape),
        SparkType::Boolean => {
            let flags = column.as_boolean();
            printer(move |index, out| push_bytes(out, &[flags.value(index).into()]))
        }
        SparkType::Float => floats(f32::values(column), f32::to_le_bytes),
        SparkType::Double => floats(f64::values(column), f64::to_le_bytes),
        SparkType::Decimal { precision: ..=18, .. } => decimals(i64::values(column), shape),
        SparkType::Decimal { .. } => decimals(i128::values(column), shape),
        SparkType::Byte => integers(i8::values(column), of, shape),
        SparkType::Short => integers(i16::values(column), of, shape),
        SparkType::Int | SparkType::Date | SparkType::YearMonthInterval => integers(i32::values(column), of, shape),
        SparkType::Long | SparkType::Timestamp | SparkType::TimestampNtz | SparkType::DayTimeInterval => {
            integers(i64::values(column), of, shape)
        }
        _ => exec_err!("{of:?} cannot be written as Avro"),
    }
}

fn strings<'a>(column: &'a ArrayRef, shape: &'a AvroShape) -> Result<Printer<'a>> {
    let strings = column.as_binary_view();
    match shape.kind() {
        Kind::Enum => {
            let symbols: HashMap<_, i64> = shape.symbols.iter().map(String::as_bytes).zip(0..).collect();
            printer(move |index, out| push_long(out, *symbols.get(strings.value(index)).ok_or(Otherwise::Ask)?))
        }
        Kind::Fixed => printer(move |index, out| {
            let fitting = Some(strings.value(index)).filter(|bytes| bytes.len() == shape.fixed_size as usize);
            push_bytes(out, fitting.ok_or(Otherwise::Ask)?)
        }),
        _ => printer(move |index, out| push_sized(out, strings.value(index))),
    }
}

fn integers<'a, T: Copy + Into<i64>>(values: &'a [T], of: &SparkType, shape: &AvroShape) -> Result<Printer<'a>> {
    let (least, counts_millis) = (least_value(shape, of), shape.counts_millis);
    printer(move |index, out| {
        let value = Some(values[index].into()).filter(|value| *value >= least).ok_or(Otherwise::Ask)?;
        push_long(out, if counts_millis { value.div_euclid(1000) } else { value })
    })
}

fn floats<'a, T: Copy, const N: usize>(values: &'a [T], bytes: impl Fn(T) -> [u8; N] + 'a) -> Result<Printer<'a>> {
    printer(move |index, out| push_bytes(out, &bytes(values[index])))
}

/// A decimal is big-endian, in as few bytes as it needs unless their number is fixed.
fn decimals<'a, T: Copy + Into<i128>>(values: &'a [T], shape: &AvroShape) -> Result<Printer<'a>> {
    const WIDEST: usize = size_of::<i128>();
    let size = (shape.kind() == Kind::Fixed).then_some(shape.fixed_size as usize);
    printer(move |index, out| {
        let value: i128 = values[index].into();
        let needed = (i128::BITS - (value ^ value >> 127).leading_zeros()) as usize / 8 + 1;
        match size {
            None => push_sized(out, &value.to_be_bytes()[WIDEST - needed..]),
            Some(size) if (needed..=WIDEST).contains(&size) => push_bytes(out, &value.to_be_bytes()[WIDEST - size..]),
            Some(_) => Err(Otherwise::Ask),
        }
    })
}
