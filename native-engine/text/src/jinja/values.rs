//! Arrow's values as a template sees them.

use firesteel_plugin::Result;
use firesteel_plugin::arrow_array::cast::AsArray;
use firesteel_plugin::arrow_array::types::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
    Time64NanosecondType, TimestampMicrosecondType,
};
use firesteel_plugin::arrow_array::{Array, ArrayRef, ArrowPrimitiveType};
use firesteel_plugin::arrow_schema::DataType;
use minijinja::Value;

/// Gives the value at an index.
pub type Reader<'a> = Box<dyn Fn(usize) -> Value + 'a>;

pub fn reader(array: &ArrayRef) -> Result<Reader<'_>> {
    let read: Reader = match array.data_type() {
        DataType::Null => Box::new(|_| ().into()),
        DataType::Boolean => Box::new(|at| array.as_boolean().value(at).into()),
        DataType::Int8 => numbers::<Int8Type>(array),
        DataType::Int16 => numbers::<Int16Type>(array),
        DataType::Int32 => numbers::<Int32Type>(array),
        DataType::Int64 => numbers::<Int64Type>(array),
        DataType::Float64 => numbers::<Float64Type>(array),
        // Through its text, so that 0.1 does not print as 0.10000000149011612.
        DataType::Float32 => {
            Box::new(|at| array.as_primitive::<Float32Type>().value(at).to_string().parse::<f64>().ok().into())
        }
        DataType::Utf8 => {
            let strings = array.as_string::<i32>();
            Box::new(|at| strings.value(at).into())
        }
        DataType::Decimal128(..) => Box::new(|at| array.as_primitive::<Decimal128Type>().value_as_string(at).into()),
        DataType::Date32 => {
            Box::new(|at| array.as_primitive::<Date32Type>().value_as_date(at).map(|date| date.to_string()).into())
        }
        DataType::Time64(_) => Box::new(|at| {
            array.as_primitive::<Time64NanosecondType>().value_as_time(at).map(|time| time.to_string()).into()
        }),
        DataType::Timestamp(_, zone) => Box::new(move |at| {
            let time = array.as_primitive::<TimestampMicrosecondType>().value_as_datetime(at);
            let offset = if zone.is_some() { "+00:00" } else { "" };
            time.map(|time| format!("{}T{}{offset}", time.date(), time.time())).into()
        }),
        DataType::List(_) => {
            let (offsets, element) = (array.as_list::<i32>().offsets(), reader(array.as_list::<i32>().values())?);
            Box::new(move |at| (offsets[at] as usize..offsets[at + 1] as usize).map(&element).collect())
        }
        DataType::Map(..) => {
            let map = array.as_map();
            let (offsets, key, value) = (map.offsets(), reader(map.keys())?, reader(map.values())?);
            let entry = move |at| (key(at), value(at));
            Box::new(move |at| Value::from_pairs((offsets[at] as usize..offsets[at + 1] as usize).map(&entry)))
        }
        DataType::Struct(fields) => {
            let members = fields.iter().zip(array.as_struct().columns());
            let members = members.map(|(field, column)| Ok((Value::from(field.name()), reader(column)?)));
            let members: Vec<_> = members.collect::<Result<_>>()?;
            Box::new(move |at| Value::from_pairs(members.iter().map(|(name, read)| (name.clone(), read(at)))))
        }
        DataType::Binary => return Err("binary values cannot be rendered".into()),
        _ => return Err("intervals cannot be rendered".into()),
    };
    Ok(Box::new(move |at| if array.is_null(at) { ().into() } else { read(at) }))
}

fn numbers<T: ArrowPrimitiveType<Native: Into<Value>>>(array: &ArrayRef) -> Reader<'_> {
    let values = array.as_primitive::<T>().values();
    Box::new(|at| values[at].into())
}
