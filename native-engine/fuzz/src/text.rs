//! The parsers of the text plug-in, whose library `FIRESTEEL_FUZZ_PLUGIN` names.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray, new_null_array};
use firesteel_columns::SparkType;
use firesteel_columns::primitive::Primitive;
use firesteel_plugin_host::{Instance, Library};

use crate::{Outcome, choice_and_rest, findings, with_choice};

const JSON: &str = r#"{"a": [1.5e3, -0, {"b": "\ud83d\ude00\n"}], "c": null}"#;
const MARKDOWN: &str = "# A\n\ntext *b* [c](d)\n\n## E\n- f\n\n```rs\ng\n```\n\n| h |\n|---|\n| é |\n";

/// A function, its constants, and an example of its first argument.
const CALLS: &[(&str, &[&str], &str)] = &[
    ("checked_json", &[], JSON),
    ("jq_type", &[], JSON),
    ("jq_contains", &[r#"{"c": null}"#], JSON),
    ("jq", &[".a[]? | [., tojson, (tostring | fromjson?)]"], JSON),
    ("jq", &[".a[2].b"], JSON),
    ("json_to_embedding", &["3", "float"], "[1, -2.5e-3, 0]"),
    ("markdown_to_json", &[], MARKDOWN),
    ("markdown_toc", &["3"], MARKDOWN),
    ("markdown_sections", &["2"], MARKDOWN),
    ("markdown_code_blocks", &["rs"], MARKDOWN),
    ("chunk_fixed", &["5", "20", "word"], MARKDOWN),
    ("chunk_recursive", &["9", "20", "char", "no strings"], MARKDOWN),
    ("parse_transcript", &["srt"], "1\n00:00:01,000 --> 00:00:02,500\nHello\n\n2\n01:00:03,000 --> 01:00:04,000\nYou"),
    ("parse_transcript", &["webvtt"], "WEBVTT\n\nNOTE a\n\nid\n00:01.000 --> 00:02.500 line:0\n<v Al>Hi &amp; bye</v>"),
    ("parse_transcript", &["generic"], "Al (00:01.5)\nHello\n\nBo (1:02:03)\nYou"),
];

const KEY: &str = "text";

/// The choice names the call.
pub fn run(input: &[u8]) -> Outcome {
    let (choice, text) = choice_and_rest(input)?;
    let (name, constants, _) = CALLS[choice % CALLS.len()];
    let string = |value: &[u8]| -> ArrayRef { Arc::new(BinaryViewArray::from_iter_values([value])) };
    let constant = |value: &&str| match value.parse() {
        Ok(number) => (SparkType::Long, Some(i64::array(vec![number], None))),
        Err(_) if *value == "no strings" => {
            let strings = SparkType::Array(SparkType::String.into());
            (strings.clone(), Some(new_null_array(&strings.arrow(), 1)))
        }
        Err(_) => (SparkType::String, Some(string(value.as_bytes()))),
    };
    let arguments = [(SparkType::String, None)].into_iter().chain(constants.iter().map(constant));
    match Instance::bind(KEY, name, arguments.collect(), None)?.evaluate(&[string(text)], 1) {
        Ok(result) => findings::require_valid(&[result]),
        // The plug-in catches its own panics.
        Err(error) if error.to_string().contains("the plug-in panicked") => findings::report(error.to_string()),
        Err(refused) => return Err(refused),
    }
    Ok(())
}

/// Also loads the library, whose counters libFuzzer must know before it starts.
pub fn seeds() -> Outcome<Vec<Vec<u8>>> {
    Library::load(KEY, &std::env::var("FIRESTEEL_FUZZ_PLUGIN")?)?;
    Ok(CALLS.iter().enumerate().map(|(choice, call)| with_choice(choice, call.2.as_bytes())).collect())
}
