//! Functions over JSON text that need no filter. Invalid JSON gives NULL.

pub mod read;
pub mod write;

use firesteel_plugin::arrow_array::builder::{ListBuilder, PrimitiveBuilder};
use firesteel_plugin::arrow_array::types::{Float32Type, Float64Type};
use firesteel_plugin::arrow_array::{ArrowPrimitiveType, BooleanArray, StringArray};
use firesteel_plugin::arrow_schema::DataType;
use firesteel_plugin::{Bound, Call, Function, Parameter, Result};
use jaq_json::Val;

use crate::options;

pub const JSON: Parameter = Parameter::column("json", "STRING");

pub const FUNCTIONS: &[Function] = &[
    Function::new("jq_type", "The type of the top-level JSON value.", &[JSON], |_| {
        Ok(Bound::new(DataType::Utf8, |batch| {
            Ok(batch.strings("json")?.iter().map(|json| read::kind(json?)).collect::<StringArray>())
        }))
    }),
    Function::new(
        "checked_json",
        "The text if it is valid JSON, and otherwise NULL.",
        &[Parameter::column("text", "STRING")],
        |_| {
            Ok(Bound::new(DataType::Utf8, |batch| {
                let checked = batch.strings("text")?.iter().map(|text| text.filter(|text| read::kind(text).is_some()));
                Ok(checked.collect::<StringArray>())
            }))
        },
    ),
    Function::new(
        "jq_contains",
        "Whether the document, or any value nested in it, matches a JSON value.",
        &[JSON, Parameter::constant("value", "STRING")],
        jq_contains,
    ),
    Function::new(
        "json_to_embedding",
        "The numbers of a JSON array of exactly this length, as 'float' or 'double', and otherwise NULL.",
        &[
            JSON,
            Parameter::constant("dimensions", "BIGINT"),
            Parameter::constant("element", "STRING").default("'float'"),
        ],
        |call| {
            let dimensions = options::number(call, "dimensions", options::POSITIVE)?;
            Ok(match options::choice(call, "element", &[("float", true), ("double", false)])?.1 {
                true => embeddings::<Float32Type>(dimensions, |number| number as f32),
                false => embeddings::<Float64Type>(dimensions, |number| number),
            })
        },
    ),
];

fn jq_contains(call: &Call) -> Result<Bound> {
    let text = call.string("value")?.to_owned();
    serde_json::from_str::<serde_json::Value>(&text).map_err(|error| format!("`value` is not valid JSON: {error}"))?;
    Ok(Bound::new(DataType::Boolean, move |batch| {
        // jaq's values cannot move between threads, so this one cannot be kept.
        let wanted = read::value(&text).ok_or("`value` is not valid JSON")?;
        let found = batch.strings("json")?.iter().map(|json| Some(holds(&read::value(json?)?, &wanted)));
        Ok(found.collect::<BooleanArray>())
    }))
}

fn holds(document: &Val, wanted: &Val) -> bool {
    match document {
        Val::Obj(entries) => contains(document, wanted) || entries.values().any(|member| holds(member, wanted)),
        Val::Arr(elements) => document == wanted || elements.iter().any(|element| holds(element, wanted)),
        _ => document == wanted,
    }
}

/// jq's `contains`.
pub fn contains(whole: &Val, part: &Val) -> bool {
    match (whole, part) {
        (Val::TStr(whole), Val::TStr(part)) => memchr::memmem::find(whole, part).is_some(),
        (Val::Arr(whole), Val::Arr(parts)) => parts.iter().all(|part| whole.iter().any(|own| contains(own, part))),
        (Val::Obj(whole), Val::Obj(parts)) => {
            parts.iter().all(|(key, part)| whole.get(key).is_some_and(|own| contains(own, part)))
        }
        _ => whole == part,
    }
}

fn embeddings<T: ArrowPrimitiveType>(dimensions: usize, narrow: fn(f64) -> T::Native) -> Bound {
    Bound::new(DataType::new_list(T::DATA_TYPE, true), move |batch| {
        let mut lists = ListBuilder::new(PrimitiveBuilder::<T>::new());
        for json in batch.strings("json")? {
            let numbers = json.and_then(|json| serde_json::from_str::<Vec<f64>>(json).ok());
            let numbers = numbers.filter(|numbers| numbers.len() == dimensions);
            lists.append_option(numbers.map(|numbers| numbers.into_iter().map(|number| Some(narrow(number)))));
        }
        Ok(lists.finish())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_readers_take_exactly_rfc_8259() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        let valid = [" 1 ", "-0", "1e308", r#""\ud83e\udd80""#, r#"{"a":1,"a":2}"#, &nested(127)];
        let invalid = [
            "",
            "\u{feff}1",
            "1 2",
            "[1,]",
            "NaN",
            "'a'",
            "1 # c",
            "01",
            "1e999",
            "[1e999]",
            r#"["\ud83e"]"#,
            r#"{"\udd80":1}"#,
            "\"\n\"",
            "{1:2}",
            &nested(128),
            &nested(100_000),
        ];
        for (texts, expected) in [(&valid[..], true), (&invalid[..], false)] {
            for text in texts {
                assert_eq!((read::kind(text).is_some(), read::value(text).is_some()), (expected, expected), "{text}");
            }
        }
    }

    #[test]
    fn objects_match_by_containment_and_the_rest_by_equality() {
        let holds = |document, wanted| holds(&read::value(document).unwrap(), &read::value(wanted).unwrap());
        assert!(holds(r#"[{"a":"foobar","b":[1,2,3]}]"#, r#"{"a":"foo","b":[3,1]}"#));
        assert!(holds(r#"{"a":{"b":[1.0]}}"#, "1") && holds("[[1,2],3]", "[1,2]") && holds(r#"{"a":null}"#, "null"));
        assert!(
            !holds(r#"{"a":"foobar"}"#, r#""foo""#) && !holds("[1,2,3]", "[1,2]") && !holds(r#"{"a":1}"#, r#""a""#)
        );
    }
}
