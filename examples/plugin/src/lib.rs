//! A small plug-in, with a function for each way to arrive at a result's type.

#![forbid(unsafe_code)]

use std::collections::HashSet;
use std::sync::Arc;

use firesteel_plugin::arrow_array::{Array, ArrayRef, BooleanArray, ListArray, StringArray, StructArray};
use firesteel_plugin::arrow_buffer::OffsetBuffer;
use firesteel_plugin::arrow_schema::{DataType, Field, Fields};
use firesteel_plugin::{Bound, Call, Function, Parameter, Result, plugin};

plugin!(&[
    Function::new(
        "is_anagram",
        "Whether two texts have the same letters, in any order and case.",
        &[Parameter::column("a", "STRING"), Parameter::column("b", "STRING")],
        is_anagram,
    ),
    Function::new("singleton", "An array that holds the value.", &[Parameter::column("value", "ANY")], singleton),
    Function::new(
        "split_into",
        "Cuts the text at each separator, into a struct with the comma-separated field names.",
        &[
            Parameter::column("text", "STRING"),
            Parameter::constant("names", "STRING"),
            Parameter::constant("separator", "STRING").default("' '"),
        ],
        split_into,
    ),
]);

/// The type is fixed.
fn is_anagram(_: &Call) -> Result<Bound> {
    fn letters(text: &str) -> Vec<char> {
        let mut letters: Vec<_> = text.to_lowercase().chars().filter(|letter| letter.is_alphabetic()).collect();
        letters.sort_unstable();
        letters
    }
    Ok(Bound::new(DataType::Boolean, |batch| {
        let pairs = batch.strings("a")?.iter().zip(batch.strings("b")?);
        Ok(pairs.map(|(a, b)| Some(letters(a?) == letters(b?))).collect::<BooleanArray>())
    }))
}

/// The type follows from the argument's type.
fn singleton(call: &Call) -> Result<Bound> {
    let element = Arc::new(Field::new_list_field(call.data_type("value")?.clone(), true));
    Ok(Bound::new(DataType::List(element.clone()), move |batch| {
        let offsets = OffsetBuffer::from_repeated_length(1, batch.rows());
        Ok(ListArray::try_new(element.clone(), offsets, batch.column("value")?.clone(), None)?)
    }))
}

/// The type follows from a constant, which is checked and prepared once.
fn split_into(call: &Call) -> Result<Bound> {
    let names: Vec<_> = call.string("names")?.split(',').map(str::trim).collect();
    if names.contains(&"") || HashSet::<&&str>::from_iter(&names).len() < names.len() {
        return Err("`names` must be distinct and not empty".into());
    }
    let fields: Fields = names.iter().map(|name| Field::new(*name, DataType::Utf8, true)).collect();
    let separator = call.string("separator")?.to_owned();
    Ok(Bound::new(DataType::Struct(fields.clone()), move |batch| {
        let texts = batch.strings("text")?;
        let column = |index| -> ArrayRef {
            let parts = texts.iter().map(|text| text?.splitn(fields.len(), &separator).nth(index));
            Arc::new(parts.collect::<StringArray>())
        };
        Ok(StructArray::try_new(fields.clone(), (0..fields.len()).map(column).collect(), texts.nulls().cloned())?)
    }))
}
