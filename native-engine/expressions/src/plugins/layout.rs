//! Converts between the engine's arrays and the ones that the plug-in ABI promises.
//!
//! The engine's layouts are private and may change. Plug-ins see Arrow's ordinary type for each of
//! Spark's, with field names, and only valid UTF-8.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BinaryViewArray, ListArray, MapArray, NullArray, StringArray, StructArray,
    make_array, new_null_array,
};
use arrow::buffer::{Buffer, OffsetBuffer};
use arrow::datatypes::{DataType, Decimal128Type, Field, Fields, Int64Type, IntervalUnit, TimeUnit};

use super::Result;
use crate::{SparkType, list_array, struct_array};

pub fn public_type(of: &SparkType) -> Result<DataType> {
    Ok(match of {
        SparkType::Null => DataType::Null,
        SparkType::Decimal { precision, scale } => DataType::Decimal128(*precision, *scale as i8),
        SparkType::String => DataType::Utf8,
        SparkType::Binary => DataType::Binary,
        SparkType::Date => DataType::Date32,
        SparkType::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into())),
        SparkType::TimestampNtz => DataType::Timestamp(TimeUnit::Microsecond, None),
        SparkType::YearMonthInterval => DataType::Interval(IntervalUnit::YearMonth),
        SparkType::DayTimeInterval => DataType::Duration(TimeUnit::Microsecond),
        SparkType::Time => DataType::Time64(TimeUnit::Nanosecond),
        SparkType::Opaque => return Err("variants and calendar intervals cannot be passed to a plug-in".into()),
        SparkType::Array(element) => DataType::new_list(public_type(element)?, true),
        SparkType::Map(key, value) => {
            let entry = [Field::new("key", public_type(key)?, false), Field::new("value", public_type(value)?, true)];
            DataType::Map(Field::new_struct("entries", entry.to_vec(), false).into(), false)
        }
        SparkType::Struct(members) => {
            let field = |(name, of): &(String, SparkType)| Ok(Field::new(name, public_type(of)?, true));
            DataType::Struct(members.iter().map(field).collect::<Result<_>>()?)
        }
        _ => of.arrow(),
    })
}

/// Nullability, time zones and the names that Arrow gives to elements play no part.
pub fn spark_type(of: &DataType) -> Result<SparkType> {
    let member = |field: &Field| spark_type(field.data_type());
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
        _ => return Err(format!("Arrow's {of} stands for no Spark type in the plug-in ABI").into()),
    })
}

pub fn export(array: &ArrayRef, of: &SparkType) -> Result<ArrayRef> {
    let nulls = array.nulls().cloned();
    Ok(match (of, public_type(of)?) {
        (SparkType::Null, _) => Arc::new(NullArray::new(array.len())),
        (SparkType::String, _) => Arc::new(valid_strings(packed(array.as_binary_view())?)),
        (SparkType::Binary, _) => Arc::new(packed(array.as_binary_view())?),
        (SparkType::Decimal { precision: ..=18, .. }, public) => {
            Arc::new(array.as_primitive::<Int64Type>().unary::<_, Decimal128Type>(i128::from).with_data_type(public))
        }
        (SparkType::Array(element), DataType::List(field)) => {
            let (offsets, elements) = used_elements(array.as_list());
            Arc::new(ListArray::try_new(field, offsets, export(&elements, element)?, nulls)?)
        }
        (SparkType::Map(key, value), DataType::Map(field, _)) => {
            let (offsets, entries) = used_elements(array.as_list());
            let DataType::Struct(pair) = field.data_type().clone() else { return Err("malformed map".into()) };
            let entries = export_members(entries.as_struct(), pair, [key.as_ref(), value.as_ref()])?;
            Arc::new(MapArray::try_new(field, offsets, entries, nulls, false)?)
        }
        (SparkType::Struct(members), DataType::Struct(fields)) => {
            Arc::new(export_members(array.as_struct(), fields, members.iter().map(|member| &member.1))?)
        }
        (_, public) => relabel(array, public)?,
    })
}

/// `array` must have a type for which [`spark_type`] gives `of`.
pub fn import(array: &ArrayRef, of: &SparkType) -> Result<ArrayRef> {
    let nulls = array.nulls().cloned();
    Ok(match of {
        SparkType::Null => new_null_array(&of.arrow(), array.len()),
        SparkType::String => Arc::new(BinaryViewArray::from(&BinaryArray::from(array.as_string::<i32>().clone()))),
        SparkType::Binary => Arc::new(BinaryViewArray::from(array.as_binary::<i32>())),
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

fn export_members<'a>(
    array: &StructArray,
    fields: Fields,
    types: impl IntoIterator<Item = &'a SparkType>,
) -> Result<StructArray> {
    let columns = array.columns().iter().zip(types).map(|(column, of)| export(column, of));
    Ok(StructArray::try_new(fields, columns.collect::<Result<_>>()?, array.nulls().cloned())?)
}

/// A slice of a list still holds the elements of all rows.
fn used_elements(list: &ListArray) -> (OffsetBuffer<i32>, ArrayRef) {
    let (first, end) = (list.offsets()[0], list.offsets()[list.len()]);
    let offsets = OffsetBuffer::new(list.offsets().iter().map(|offset| offset - first).collect());
    (offsets, list.values().slice(first as usize, (end - first) as usize))
}

fn packed(views: &BinaryViewArray) -> Result<BinaryArray> {
    let mut bytes = Vec::with_capacity(views.lengths().map(|length| length as usize).sum());
    let mut offsets = Vec::with_capacity(views.len() + 1);
    offsets.push(0);
    for value in views {
        bytes.extend_from_slice(value.unwrap_or_default());
        offsets.push(i32::try_from(bytes.len()).map_err(|_| "an argument holds more than 2 GiB in one batch")?);
    }
    Ok(BinaryArray::try_new(OffsetBuffer::new(offsets.into()), Buffer::from_vec(bytes), views.nulls().cloned())?)
}

fn valid_strings(bytes: BinaryArray) -> StringArray {
    StringArray::try_from_binary(bytes.clone())
        .unwrap_or_else(|_| bytes.iter().map(|value| value.map(String::from_utf8_lossy)).collect())
}
