//! Spark's types and fields, from their protobuf form.

use datafusion_common::{Result, plan_err};
use firesteel_columns::SparkType;
use firesteel_columns::columnar::Field;

use crate::proto::sql_type::Kind;
use crate::proto::{self, SqlType};

pub fn list(types: &[SqlType]) -> Result<Vec<SparkType>> {
    types.iter().map(convert).collect()
}

pub fn convert(of: &SqlType) -> Result<SparkType> {
    let children = list(&of.children)?;
    Ok(match (of.kind(), children.as_slice()) {
        (Kind::Null, _) => SparkType::Null,
        (Kind::Boolean, _) => SparkType::Boolean,
        (Kind::Byte, _) => SparkType::Byte,
        (Kind::Short, _) => SparkType::Short,
        (Kind::Int, _) => SparkType::Int,
        (Kind::Long, _) => SparkType::Long,
        (Kind::Float, _) => SparkType::Float,
        (Kind::Double, _) => SparkType::Double,
        (Kind::Decimal, _) => SparkType::Decimal { precision: of.precision as u8, scale: of.scale as u8 },
        (Kind::String, _) => SparkType::String,
        (Kind::Binary, _) => SparkType::Binary,
        (Kind::Date, _) => SparkType::Date,
        (Kind::Timestamp, _) => SparkType::Timestamp,
        (Kind::TimestampNtz, _) => SparkType::TimestampNtz,
        (Kind::YearMonthInterval, _) => SparkType::YearMonthInterval,
        (Kind::DayTimeInterval, _) => SparkType::DayTimeInterval,
        (Kind::Time, _) => SparkType::Time,
        (Kind::Opaque, _) => SparkType::Opaque,
        (Kind::Array, [element]) => SparkType::Array(Box::new(element.clone())),
        (Kind::Map, [key, value]) => SparkType::Map(Box::new(key.clone()), Box::new(value.clone())),
        (Kind::Struct, _) => SparkType::Struct(of.field_names.iter().cloned().zip(children).collect()),
        (Kind::Array | Kind::Map, _) => return plan_err!("malformed type {of:?}"),
    })
}

pub fn field(message: &proto::Field, of: &SparkType) -> Result<Field> {
    let parts: Vec<&SparkType> = match of {
        SparkType::Array(element) => vec![element],
        SparkType::Map(key, value) => vec![key, value],
        SparkType::Struct(members) => members.iter().map(|(_, of)| of).collect(),
        _ => Vec::new(),
    };
    if parts.len() != message.children.len() {
        return plan_err!("the field {} does not fit the type {of:?}", message.name);
    }
    let children = message.children.iter().zip(parts).map(|(child, of)| field(child, of)).collect::<Result<_>>()?;
    Ok(Field { name: message.name.clone(), of: of.clone(), nullable: !message.required, id: message.id, children })
}
