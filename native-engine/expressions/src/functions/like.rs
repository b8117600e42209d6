//! `LIKE` with a constant pattern.

use arrow::array::AsArray;
use datafusion_common::Result;
use memchr::memmem::Finder;
use regex::Regex;

use super::Table;
use super::string::valid;
use crate::kernel::{Kernel, Otherwise, Signature, kernel};

pub const TABLE: Table = &[("like", like)];

/// The pattern's text between one `%` and the next, with `None` for each `_`.
type Segment = Vec<Option<char>>;

/// The arguments are the text, the pattern and the escape character.
fn like(call: &Signature) -> Result<Kernel> {
    let text = |index| call.literal(index).map(|text| text.as_binary_view().value(0));
    let Some(segments) = parse(text(1)?, text(2)?) else {
        return left_to_spark();
    };
    let plain: Option<Vec<String>> = segments.iter().map(|segment| segment.iter().copied().collect()).collect();
    match plain.as_deref() {
        Some([first, middle @ .., last]) => in_sequence(first.clone(), middle, last.clone()),
        _ => with_regex(&segments),
    }
}

fn left_to_spark() -> Result<Kernel> {
    kernel(|args| args.each_boolean(|_| Err(Otherwise::Ask)))
}

/// `None` for a pattern that Spark rejects, or that could match what Java makes of invalid UTF-8.
fn parse(pattern: &[u8], escape: &[u8]) -> Option<Vec<Segment>> {
    let pattern = valid(pattern).ok().filter(|text| !text.contains(char::REPLACEMENT_CHARACTER))?;
    let escape = valid(escape).ok()?.chars().next()?;
    let mut segments = vec![Segment::new()];
    let mut chars = pattern.chars();
    while let Some(next) = chars.next() {
        let item = match next {
            _ if next == escape => Some(chars.next().filter(|c| ['_', '%', escape].contains(c))?),
            '%' => {
                segments.push(Segment::new());
                continue;
            }
            '_' => None,
            _ => Some(next),
        };
        segments.last_mut()?.push(item);
    }
    Some(segments)
}

fn in_sequence(first: String, middle: &[String], last: String) -> Result<Kernel> {
    let finders: Vec<_> = middle.iter().map(|part| Finder::new(part).into_owned()).collect();
    let matches = move |text: &[u8]| {
        let inner = text.strip_prefix(first.as_bytes())?.strip_suffix(last.as_bytes())?;
        let skip = |at: usize, finder: &Finder| Some(at + finder.find(&inner[at..])? + finder.needle().len());
        finders.iter().try_fold(0, skip)
    };
    kernel(move |args| {
        let text = args.strings(0);
        args.each_boolean(|row| Ok(matches(text(row)).is_some()))
    })
}

fn with_regex(segments: &[Segment]) -> Result<Kernel> {
    let item = |item: &Option<char>| item.map_or(".".into(), |c| regex::escape(&c.to_string()));
    let parts: Vec<String> = segments.iter().map(|segment| segment.iter().map(item).collect()).collect();
    let Ok(regex) = Regex::new(&format!(r"(?s)\A{}\z", parts.join(".*"))) else {
        return left_to_spark();
    };
    kernel(move |args| {
        let text = args.strings(0);
        args.each_boolean(|row| Ok(regex.is_match(valid(text(row))?)))
    })
}
