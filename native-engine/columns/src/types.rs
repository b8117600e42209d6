//! Spark's types, and the few Arrow types that hold them.
//!
//! Operators see only the Arrow types, so they need no code for dates, maps or collations. Strings
//! are binary because Spark's may hold invalid UTF-8.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ListArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{ArrowPrimitiveType, DataType, Decimal128Type, Field, Fields};
use datafusion_common::Result;

#[derive(Clone, Debug, PartialEq)]
pub enum SparkType {
    Null,
    Boolean,
    Byte,
    Short,
    Int,
    Long,
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    String,
    Binary,
    Date,
    Timestamp,
    TimestampNtz,
    YearMonthInterval,
    DayTimeInterval,
    Time,
    /// Bytes that are carried but never looked into.
    Opaque,
    Array(Box<SparkType>),
    Map(Box<SparkType>, Box<SparkType>),
    Struct(Vec<(String, SparkType)>),
}

impl SparkType {
    pub fn arrow(&self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Byte => DataType::Int8,
            Self::Short => DataType::Int16,
            Self::Int | Self::Date | Self::YearMonthInterval => DataType::Int32,
            Self::Decimal { precision, .. } if *precision > 18 => Decimal128Type::DATA_TYPE,
            Self::Null
            | Self::Long
            | Self::Decimal { .. }
            | Self::Timestamp
            | Self::TimestampNtz
            | Self::DayTimeInterval
            | Self::Time => DataType::Int64,
            Self::Float => DataType::Float32,
            Self::Double => DataType::Float64,
            Self::String | Self::Binary | Self::Opaque => DataType::BinaryView,
            Self::Array(element) => DataType::new_list(element.arrow(), true),
            Self::Map(key, value) => DataType::new_list(DataType::Struct(fields([key.arrow(), value.arrow()])), true),
            Self::Struct(members) => DataType::Struct(fields(members.iter().map(|m| m.1.arrow()))),
        }
    }

    /// Whether its values differ in size.
    pub fn is_variable(&self) -> bool {
        matches!(self, Self::String | Self::Binary | Self::Opaque | Self::Array(_) | Self::Map(..) | Self::Struct(_))
    }

    /// Precision and scale, counting integers as decimals.
    pub fn digits(&self) -> Option<(u8, u8)> {
        match self {
            Self::Byte => Some((3, 0)),
            Self::Short => Some((5, 0)),
            Self::Int => Some((10, 0)),
            Self::Long => Some((19, 0)),
            Self::Decimal { precision, scale } => Some((*precision, *scale)),
            _ => None,
        }
    }
}

/// Nested fields are all nullable and named by position, so equal shapes are equal Arrow types.
fn fields(types: impl IntoIterator<Item = DataType>) -> Fields {
    let field = |(index, of): (usize, DataType)| Field::new(index.to_string(), of, true);
    types.into_iter().enumerate().map(field).collect()
}

pub fn struct_array(columns: Vec<ArrayRef>, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    let fields = fields(columns.iter().map(|column| column.data_type().clone()));
    Ok(Arc::new(StructArray::try_new(fields, columns, nulls)?))
}

pub fn list_array(offsets: OffsetBuffer<i32>, elements: ArrayRef, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    let field = Field::new_list_field(elements.data_type().clone(), true);
    Ok(Arc::new(ListArray::try_new(field.into(), offsets, elements, nulls)?))
}

/// The bytes that a column of this type takes for each row, even for a null. The elements of arrays and the
/// content of long strings are not included.
pub fn fixed_bytes_per_row(of: &DataType) -> usize {
    match of {
        DataType::Null => 0,
        DataType::BinaryView => 16,
        DataType::List(_) => 4,
        DataType::Struct(fields) => fields.iter().map(|field| fixed_bytes_per_row(field.data_type())).sum(),
        other => other.primitive_width().unwrap_or(1),
    }
}
