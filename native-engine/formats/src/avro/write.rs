//! The kernel that encodes the records of an Avro file, with the schema that Spark derives from their type.

use arrow::array::{Array, ArrayRef, AsArray};
use datafusion_common::{Result, exec_err};
use firesteel_columns::SparkType;
use firesteel_columns::primitive::Primitive;
use firesteel_columns::varint::{push_varint, zigzag};
use firesteel_expressions::catalog::Table;
use firesteel_expressions::functions::cast::print::{Printer, printer};
use firesteel_expressions::kernel::{Kernel, Otherwise, RowResult, Signature, kernel};
use firesteel_expressions::records::Options;
use firesteel_jvm::rebase::JulianBefore;

pub const TABLE: Table = &[("to_avro_record", to_avro_record)];

/// The branches of the union that a nullable value is.
const VALUE_BRANCH: i64 = 0;
const NULL_BRANCH: i64 = 1;

/// Each record follows its size, in four little-endian bytes. The options are:
///
/// - `nullable`: for each field and each type of element, outermost first, 1 if it may be null.
/// - `rebases`: Spark converts or refuses old dates and timestamps, so their rows are left to it.
fn to_avro_record(call: &Signature) -> Result<Kernel> {
    let (row_type, options) = (call.argument(0).clone(), Options::of_call(call)?);
    let (nullable, rebases) = (options.numbers("nullable"), options.flag("rebases"));
    kernel(move |args| {
        let (value, mut nullable) = (&args.values[0], nullable.iter().map(|flag| *flag == Some(1)));
        let (encode, mask) = (encoder(&value.array, &row_type, &mut nullable, rebases)?, value.index_mask());
        args.each_string(|row, out| {
            out.extend([0; 4]);
            encode(row & mask, out)?;
            let size = (out.len() - 4) as u32;
            out[..4].copy_from_slice(&size.to_le_bytes());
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

fn part<'a>(
    column: &'a ArrayRef,
    of: &SparkType,
    nullable: &mut dyn Iterator<Item = bool>,
    rebases: bool,
) -> Result<Printer<'a>> {
    let (is_union, nulls) = (nullable.next() == Some(true), column.nulls());
    let encode = encoder(column, of, nullable, rebases)?;
    printer(move |index, out| match (is_union, nulls.is_some_and(|nulls| nulls.is_null(index))) {
        (true, true) => push_long(out, NULL_BRANCH),
        (true, false) => push_long(out, VALUE_BRANCH).and_then(|()| encode(index, out)),
        (false, true) => Err(Otherwise::Ask),
        (false, false) => encode(index, out),
    })
}

fn encoder<'a>(
    column: &'a ArrayRef,
    of: &SparkType,
    nullable: &mut dyn Iterator<Item = bool>,
    rebases: bool,
) -> Result<Printer<'a>> {
    match *of {
        SparkType::Struct(ref members) => {
            let parts = column.as_struct().columns().iter().zip(members);
            let parts =
                parts.map(|(column, (_, of))| part(column, of, nullable, rebases)).collect::<Result<Vec<_>>>()?;
            printer(move |index, out| parts.iter().try_for_each(|encode| encode(index, out)))
        }
        SparkType::Array(ref element) => {
            let list = column.as_list::<i32>();
            let encode = part(list.values(), element, nullable, rebases)?;
            printer(move |index, out| {
                let (start, end) = (list.offsets()[index], list.offsets()[index + 1]);
                if start < end {
                    push_long(out, (end - start).into())?;
                    (start..end).try_for_each(|element| encode(element as usize, out))?;
                }
                push_long(out, 0)
            })
        }
        SparkType::String | SparkType::Binary => {
            let strings = column.as_binary_view();
            printer(move |index, out| {
                let bytes = strings.value(index);
                push_long(out, bytes.len() as i64).and_then(|()| push_bytes(out, bytes))
            })
        }
        SparkType::Boolean => {
            let flags = column.as_boolean();
            printer(move |index, out| push_bytes(out, &[flags.value(index).into()]))
        }
        SparkType::Float => fixed(f32::values(column), 4, f32::to_le_bytes),
        SparkType::Double => fixed(f64::values(column), 8, f64::to_le_bytes),
        SparkType::Decimal { precision: precision @ ..=18, .. } => {
            fixed(i64::values(column), decimal_bytes(precision), i64::to_be_bytes)
        }
        SparkType::Decimal { precision, .. } => {
            fixed(i128::values(column), decimal_bytes(precision), i128::to_be_bytes)
        }
        SparkType::Date if rebases => integers(i32::values(column), JulianBefore::DAYS.into()),
        SparkType::Timestamp if rebases => integers(i64::values(column), JulianBefore::MICROS),
        SparkType::Byte => integers(i8::values(column), i64::MIN),
        SparkType::Short => integers(i16::values(column), i64::MIN),
        SparkType::Int | SparkType::Date | SparkType::YearMonthInterval => integers(i32::values(column), i64::MIN),
        SparkType::Long | SparkType::Timestamp | SparkType::TimestampNtz | SparkType::DayTimeInterval => {
            integers(i64::values(column), i64::MIN)
        }
        _ => exec_err!("{of:?} cannot be written as Avro"),
    }
}

/// Values below `least` are left to Spark.
fn integers<T: Copy + Into<i64>>(values: &[T], least: i64) -> Result<Printer<'_>> {
    printer(move |index, out| {
        push_long(out, Some(values[index].into()).filter(|it| *it >= least).ok_or(Otherwise::Ask)?)
    })
}

/// Writes the last `size` of each value's bytes.
fn fixed<'a, T: Copy, const N: usize>(
    values: &'a [T],
    size: usize,
    bytes: impl Fn(T) -> [u8; N] + 'a,
) -> Result<Printer<'a>> {
    printer(move |index, out| push_bytes(out, &bytes(values[index])[N - size..]))
}

/// The fewest bytes that hold any number of this many digits, with its sign.
fn decimal_bytes(precision: u8) -> usize {
    (10_u128.pow(precision.into()).ilog2() as usize + 2).div_ceil(8)
}
