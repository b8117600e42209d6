//! The one regular-expression function that Spark lacks.

use std::collections::HashMap;

use firesteel_plugin::arrow_array::{Int32Array, Int64Array};
use firesteel_plugin::arrow_schema::DataType;
use firesteel_plugin::{Bound, Call, Function, Parameter, Result};
use regex::{CaptureLocations, Regex};

pub const FUNCTIONS: &[Function] = &[Function::new(
    "regexp_group_instr",
    "The position, from 1, of the character at which a group of the first match starts, or 0.",
    &[
        Parameter::column("text", "STRING"),
        Parameter::column("pattern", "STRING"),
        Parameter::column("group", "BIGINT"),
    ],
    bind,
)];

/// A compiled pattern can take megabytes.
const CACHED_PATTERNS: usize = 64;

fn bind(call: &Call) -> Result<Bound> {
    let mut fixed = call.optional_string("pattern")?.map(Pattern::new).transpose()?;
    let mut cache = HashMap::<String, Pattern>::new();
    Ok(Bound::new(DataType::Int32, move |batch| {
        let rows =
            batch.strings("text")?.iter().zip(batch.strings("pattern")?).zip(batch.typed::<Int64Array>("group")?);
        let position = |row: ((Option<&str>, Option<&str>), Option<i64>)| {
            let ((Some(text), Some(source)), Some(group)) = row else { return Ok(None) };
            if let Some(pattern) = fixed.as_mut().or_else(|| cache.get_mut(source)) {
                return Ok(Some(pattern.position(text, group)));
            }
            if cache.len() == CACHED_PATTERNS {
                cache.clear();
            }
            Ok(Some(cache.entry(source.to_owned()).or_insert(Pattern::new(source)?).position(text, group)))
        };
        rows.map(position).collect::<Result<Int32Array>>()
    }))
}

struct Pattern {
    regex: Regex,
    groups: CaptureLocations,
}

impl Pattern {
    fn new(source: &str) -> Result<Self> {
        let regex = Regex::new(source).map_err(|error| format!("`pattern` is invalid: {error}"))?;
        Ok(Self { groups: regex.capture_locations(), regex })
    }

    fn position(&mut self, text: &str, group: i64) -> i32 {
        let start = match usize::try_from(group) {
            Ok(0) => self.regex.find(text).map(|found| found.start()),
            Ok(group) if group < self.groups.len() => {
                self.regex.captures_read(&mut self.groups, text).and_then(|_| self.groups.get(group)).map(|span| span.0)
            }
            _ => None,
        };
        start.map_or(0, |start| text[..start].chars().count() as i32 + 1)
    }
}
