//! The messages through which the JVM learns of a plug-in's functions, and binds calls of them.

use firesteel_columns::{SparkType, rows};
use firesteel_plugin_host::{Function, Instance, Library, Parameter, Result};
use firesteel_proto::Message;

use crate::proto::sql_type::Kind;
use crate::proto::{BoundPluginCall, PluginCall, PluginDescription, SqlType, plugin_description};
use crate::{decode, required, types};

/// Returns a `PluginDescription`.
pub fn describe(library: &Library) -> Vec<u8> {
    let parameter = |parameter: &Parameter| plugin_description::Parameter {
        name: parameter.name.clone(),
        sql_type: parameter.sql_type.clone(),
        default_sql: parameter.default.clone().unwrap_or_default(),
        constant: parameter.constant,
    };
    let function = |function: &Function| plugin_description::Function {
        name: function.name.clone(),
        description: function.description.clone(),
        parameters: function.parameters.iter().map(parameter).collect(),
        deterministic: function.deterministic,
    };
    let functions = library.functions.iter().map(function).collect();
    PluginDescription { name: library.name.clone(), version: library.version.clone(), functions }.encode_to_vec()
}

/// Binds a `PluginCall`, and answers with a `BoundPluginCall` that has this handle.
pub fn bind(call: &[u8], handle: u64) -> Result<(Instance, Vec<u8>)> {
    let call: PluginCall = decode(call)?;
    let mut arguments = Vec::new();
    for argument in call.arguments {
        let of = types::convert(required(&argument.r#type, "an argument's type")?)?;
        let (mut columns, count) = rows::read(argument.constant, std::slice::from_ref(&of))?;
        arguments.push((of, columns.pop().filter(|_| count == 1)));
    }
    let expected = call.result.as_ref().map(types::convert).transpose()?;
    let instance = Instance::bind(&call.library, &call.function, arguments, expected.as_ref())?;
    let answer = BoundPluginCall { handle, result: Some(sql_type(instance.result())) };
    Ok((instance, answer.encode_to_vec()))
}

fn sql_type(of: &SparkType) -> SqlType {
    let mut message = SqlType::default();
    let kind = match of {
        SparkType::Null => Kind::Null,
        SparkType::Boolean => Kind::Boolean,
        SparkType::Byte => Kind::Byte,
        SparkType::Short => Kind::Short,
        SparkType::Int => Kind::Int,
        SparkType::Long => Kind::Long,
        SparkType::Float => Kind::Float,
        SparkType::Double => Kind::Double,
        SparkType::String => Kind::String,
        SparkType::Binary => Kind::Binary,
        SparkType::Date => Kind::Date,
        SparkType::Timestamp => Kind::Timestamp,
        SparkType::TimestampNtz => Kind::TimestampNtz,
        SparkType::YearMonthInterval => Kind::YearMonthInterval,
        SparkType::DayTimeInterval => Kind::DayTimeInterval,
        SparkType::Time => Kind::Time,
        SparkType::Opaque => Kind::Opaque,
        SparkType::Decimal { precision, scale } => {
            (message.precision, message.scale) = ((*precision).into(), (*scale).into());
            Kind::Decimal
        }
        SparkType::Array(element) => {
            message.children = vec![sql_type(element)];
            Kind::Array
        }
        SparkType::Map(key, value) => {
            message.children = vec![sql_type(key), sql_type(value)];
            Kind::Map
        }
        SparkType::Struct(members) => {
            (message.field_names, message.children) =
                members.iter().map(|(name, of)| (name.clone(), sql_type(of))).unzip();
            Kind::Struct
        }
    };
    message.set_kind(kind);
    message
}
