//! Arrow's ordinary type for each of Spark's, with names, nullability and field ids.

use std::collections::HashMap;
use std::iter::repeat_n;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BinaryViewArray, GenericBinaryArray, ListArray, MapArray, NullArray,
    OffsetSizeTrait, StringArray, StructArray, make_array, new_null_array,
};
use arrow::buffer::{BooleanBuffer, Buffer, OffsetBuffer};
use arrow::compute::{filter, is_null, nullif};
use arrow::datatypes::{
    DataType, Decimal128Type, Field as ArrowField, FieldRef, Fields, Int64Type, IntervalUnit, TimeUnit,
};

use super::Field;
use crate::{SparkType, list_array, struct_array};

pub type Error = Box<dyn std::error::Error + Send + Sync>;
pub type Result<T> = std::result::Result<T, Error>;

/// The key under which Arrow's libraries keep a field's id.
pub const FIELD_ID: &str = "PARQUET:field_id";

/// How to export Spark's strings, which may hold invalid UTF-8 where Arrow's may not.
#[derive(Clone, Copy, PartialEq)]
pub enum Strings {
    /// Arrow's strings, with U+FFFD for what is invalid.
    Replacing,
    /// Arrow's binary type, which loses nothing.
    AsBytes,
    /// Arrow's large binary type, with 64-bit offsets. Binary columns get that type too.
    AsLargeBytes,
}

pub fn arrow_field(field: &Field, strings: Strings) -> Result<ArrowField> {
    let children = field.children.iter().map(|child| arrow_field(child, strings));
    let children: Fields = children.collect::<Result<_>>()?;
    let of = match &field.of {
        SparkType::Null => DataType::Null,
        SparkType::Decimal { precision, scale } => DataType::Decimal128(*precision, *scale as i8),
        SparkType::String if strings == Strings::Replacing => DataType::Utf8,
        SparkType::String | SparkType::Binary if strings == Strings::AsLargeBytes => DataType::LargeBinary,
        SparkType::String | SparkType::Binary => DataType::Binary,
        SparkType::Date => DataType::Date32,
        SparkType::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into())),
        SparkType::TimestampNtz => DataType::Timestamp(TimeUnit::Microsecond, None),
        SparkType::YearMonthInterval => DataType::Interval(IntervalUnit::YearMonth),
        SparkType::DayTimeInterval => DataType::Duration(TimeUnit::Microsecond),
        SparkType::Time => DataType::Time64(TimeUnit::Nanosecond),
        SparkType::Opaque => return Err("variants and calendar intervals cannot be passed as Arrow".into()),
        SparkType::Array(_) => DataType::List(Arc::clone(&children[0])),
        SparkType::Map(..) => DataType::Map(ArrowField::new_struct("entries", children, false).into(), false),
        SparkType::Struct(_) => DataType::Struct(children),
        physical => physical.arrow(),
    };
    let id: HashMap<_, _> = field.id.iter().map(|id| (FIELD_ID.to_owned(), id.to_string())).collect();
    Ok(ArrowField::new(&field.name, of, field.nullable).with_metadata(id))
}

/// Nullability, time zones and the names that Arrow gives to elements play no part.
pub fn spark_type(of: &DataType) -> Result<SparkType> {
    let member = |field: &ArrowField| spark_type(field.data_type());
    Ok(match of {
        DataType::Null => SparkType::Null,
        DataType::Boolean => SparkType::Boolean,
        DataType::Int8 => SparkType::Byte,
        DataType::Int16 => SparkType::Short,
        DataType::Int32 => SparkType::Int,
        DataType::Int64 => SparkType::Long,
        DataType::Float32 => SparkType::Float,
        DataType::Float64 => SparkType::Double,
        DataType::Decimal128(precision @ 1..=38, scale) if (0..=*precision as i8).contains(scale) => {
            SparkType::Decimal { precision: *precision, scale: *scale as u8 }
        }
        DataType::Utf8 => SparkType::String,
        DataType::Binary => SparkType::Binary,
        DataType::Date32 => SparkType::Date,
        DataType::Timestamp(TimeUnit::Microsecond, Some(_)) => SparkType::Timestamp,
        DataType::Timestamp(TimeUnit::Microsecond, None) => SparkType::TimestampNtz,
        DataType::Interval(IntervalUnit::YearMonth) => SparkType::YearMonthInterval,
        DataType::Duration(TimeUnit::Microsecond) => SparkType::DayTimeInterval,
        DataType::Time64(TimeUnit::Nanosecond) => SparkType::Time,
        DataType::List(element) => SparkType::Array(member(element)?.into()),
        DataType::Map(entry, _) => match entry.data_type() {
            DataType::Struct(pair) if pair.len() == 2 => {
                SparkType::Map(member(&pair[0])?.into(), member(&pair[1])?.into())
            }
            _ => return Err(format!("the map type {of} is malformed").into()),
        },
        DataType::Struct(fields) if !fields.is_empty() => SparkType::Struct(
            fields.iter().map(|field| Ok((field.name().clone(), member(field)?))).collect::<Result<_>>()?,
        ),
        _ => return Err(format!("Arrow's {of} stands for no Spark type").into()),
    })
}

/// `to` must be the type of an [`arrow_field`] for the array. As in the vectors that Spark writes, a
/// null list has no elements, and the fields of a null struct are null.
pub fn export(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let nulls = array.nulls().cloned();
    Ok(match to {
        DataType::Null => Arc::new(NullArray::new(array.len())),
        DataType::Utf8 => Arc::new(valid_strings(views_to_offsets(array.as_binary_view())?)),
        DataType::Binary => Arc::new(views_to_offsets::<i32>(array.as_binary_view())?),
        DataType::LargeBinary => Arc::new(views_to_offsets::<i64>(array.as_binary_view())?),
        DataType::Decimal128(..=18, _) => {
            let wide = array.as_primitive::<Int64Type>().unary::<_, Decimal128Type>(i128::from);
            Arc::new(wide.with_data_type(to.clone()))
        }
        DataType::List(element) => {
            let (offsets, elements) = used_elements(array.as_list())?;
            Arc::new(ListArray::try_new(Arc::clone(element), offsets, export(&elements, element.data_type())?, nulls)?)
        }
        DataType::Map(entry, _) => {
            let (offsets, entries) = used_elements(array.as_list())?;
            let entries = export(&entries, entry.data_type())?.as_struct().clone();
            Arc::new(MapArray::try_new(Arc::clone(entry), offsets, entries, nulls, false)?)
        }
        DataType::Struct(fields) => {
            let absent = (array.null_count() > 0).then(|| is_null(array)).transpose()?;
            let member = |(member, field): (&ArrayRef, &FieldRef)| match &absent {
                Some(absent) => export(&nullif(member, absent)?, field.data_type()),
                None => export(member, field.data_type()),
            };
            let members = array.as_struct().columns().iter().zip(fields).map(member).collect::<Result<_>>()?;
            Arc::new(StructArray::try_new(fields.clone(), members, nulls)?)
        }
        _ => relabel(array, to.clone())?,
    })
}

/// `array` must have a type for which [`spark_type`] gives `of`, except that strings may be binary.
pub fn import(array: &ArrayRef, of: &SparkType) -> Result<ArrayRef> {
    let nulls = array.nulls().cloned();
    Ok(match of {
        SparkType::Null => new_null_array(&of.arrow(), array.len()),
        SparkType::String | SparkType::Binary => Arc::new(match array.data_type() {
            DataType::Utf8 => BinaryViewArray::from(&BinaryArray::from(array.as_string::<i32>().clone())),
            DataType::LargeBinary => BinaryViewArray::from(array.as_binary::<i64>()),
            _ => BinaryViewArray::from(array.as_binary::<i32>()),
        }),
        SparkType::Decimal { precision, .. } => {
            let decimals = array.as_primitive::<Decimal128Type>();
            decimals.validate_decimal_precision(*precision)?;
            match of.arrow() {
                DataType::Int64 => Arc::new(decimals.unary::<_, Int64Type>(|unscaled| unscaled as i64)),
                wide => relabel(array, wide)?,
            }
        }
        SparkType::Array(element) => {
            let list = array.as_list::<i32>();
            list_array(list.offsets().clone(), import(list.values(), element)?, nulls)?
        }
        SparkType::Map(key, value) => {
            let map = array.as_map();
            let entries = struct_array(vec![import(map.keys(), key)?, import(map.values(), value)?], None)?;
            list_array(map.offsets().clone(), entries, nulls)?
        }
        SparkType::Struct(members) => {
            let columns = array.as_struct().columns().iter().zip(members);
            struct_array(columns.map(|(column, (_, of))| import(column, of)).collect::<Result<_>>()?, nulls)?
        }
        _ => relabel(array, of.arrow())?,
    })
}

/// The same bits under another type.
fn relabel(array: &ArrayRef, to: DataType) -> Result<ArrayRef> {
    Ok(make_array(array.to_data().into_builder().data_type(to).build()?))
}

/// The offsets and elements of a list without the elements that no row uses. A sliced list still holds the
/// elements of the other rows, and a null row may have elements too.
fn used_elements(list: &ListArray) -> Result<(OffsetBuffer<i32>, ArrayRef)> {
    let (first, end) = (list.offsets()[0], list.offsets()[list.len()]);
    let elements = list.values().slice(first as usize, (end - first) as usize);
    let rows = || list.offsets().lengths().enumerate().map(|(row, length)| (list.is_valid(row), length));
    let offsets = OffsetBuffer::from_lengths(rows().map(|(is_valid, length)| if is_valid { length } else { 0 }));
    if offsets[list.len()] == end - first {
        return Ok((offsets, elements));
    }
    let used: BooleanBuffer = rows().flat_map(|(is_valid, length)| repeat_n(is_valid, length)).collect();
    Ok((offsets, filter(&elements, &used.into())?))
}

fn views_to_offsets<O: OffsetSizeTrait>(views: &BinaryViewArray) -> Result<GenericBinaryArray<O>> {
    let mut bytes = Vec::with_capacity(views.lengths().map(|length| length as usize).sum());
    let mut offsets = Vec::with_capacity(views.len() + 1);
    offsets.push(O::default());
    for value in views {
        bytes.extend_from_slice(value.unwrap_or_default());
        offsets.push(O::from_usize(bytes.len()).ok_or("a column holds more than 2 GiB in one batch")?);
    }
    let offsets = OffsetBuffer::new(offsets.into());
    Ok(GenericBinaryArray::try_new(offsets, Buffer::from_vec(bytes), views.nulls().cloned())?)
}

fn valid_strings(bytes: BinaryArray) -> StringArray {
    StringArray::try_from_binary(bytes.clone())
        .unwrap_or_else(|_| bytes.iter().map(|value| value.map(String::from_utf8_lossy)).collect())
}
