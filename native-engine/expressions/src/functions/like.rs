//! `LIKE`, with one pattern or several.

use arrow::array::AsArray;
use datafusion_common::Result;
use firesteel_jvm::interrupt::Steps;
use memchr::memmem::Finder;

use super::string::valid;
use crate::catalog::Table;
use crate::kernel::{Kernel, Otherwise, RowResult, Signature, kernel};

pub const TABLE: Table = &[
    ("like", like),
    ("like_any", |call| like_any_or_all(call, true)),
    ("like_all", |call| like_any_or_all(call, false)),
];

/// These stand for `%` and `_` in a parsed pattern. Valid UTF-8 never contains these bytes.
const ANY_SEQUENCE: u8 = 0xFF;
const ANY_CHARACTER: u8 = 0xFE;

/// Parses a pattern into literal bytes and wildcards. It leaves to Spark a pattern with an invalid escape, one with
/// U+FFFD, which Java substitutes for invalid UTF-8 in the text, and one with a character that Spark may split into
/// surrogates.
fn parse(pattern: &[u8], escape: char, items: &mut Vec<u8>) -> RowResult<()> {
    items.clear();
    let mut chars = valid(pattern)?.chars();
    while let Some(next) = chars.next() {
        let literal = match next {
            _ if next == escape => chars.next().filter(|next| ['_', '%', escape].contains(next)),
            '%' | '_' => {
                items.push(if next == '%' { ANY_SEQUENCE } else { ANY_CHARACTER });
                continue;
            }
            _ => Some(next).filter(|next| *next < char::REPLACEMENT_CHARACTER),
        };
        items.extend(literal.ok_or(Otherwise::Ask)?.encode_utf8(&mut [0; 4]).as_bytes());
    }
    Ok(())
}

/// Greedy wildcard matching with a single backtrack point. After a mismatch, only the latest `%` has to take one more
/// character.
fn matches_items(items: &[u8], text: &str) -> RowResult<bool> {
    let bytes = text.as_bytes();
    let after = |at: usize| text.ceil_char_boundary(at + 1);
    let (mut item, mut at, mut retry) = (0, 0, None);
    let mut steps = Steps::default();
    while at < bytes.len() {
        (item, at) = match (items.get(item), retry) {
            (Some(&ANY_SEQUENCE), _) if item + 1 == items.len() => return Ok(true),
            (Some(&ANY_SEQUENCE), _) => *retry.insert((item + 1, at)),
            (Some(&ANY_CHARACTER), _) => (item + 1, after(at)),
            (Some(byte), _) if *byte == bytes[at] => (item + 1, at + 1),
            (_, Some((item, start))) => {
                steps.take(at - start + 1).or(Err(Otherwise::Halt))?;
                *retry.insert((item, after(start)))
            }
            (_, None) => return Ok(false),
        };
    }
    Ok(items[item..].iter().all(|item| *item == ANY_SEQUENCE))
}

enum LikePattern {
    /// Plain text around and between the `%`s.
    Sequence {
        first: Vec<u8>,
        middle: Vec<Finder<'static>>,
        last: Vec<u8>,
    },
    General(Vec<u8>),
    LeftToSpark,
}

impl LikePattern {
    fn new(pattern: &[u8], escape: char) -> Self {
        let mut items = Vec::new();
        if parse(pattern, escape, &mut items).is_err() {
            return Self::LeftToSpark;
        }
        match items.split(|item| *item == ANY_SEQUENCE).collect::<Vec<_>>().as_slice() {
            [first, middle @ .., last] if !items.contains(&ANY_CHARACTER) => {
                let middle = middle.iter().map(|part| Finder::new(part).into_owned()).collect();
                Self::Sequence { first: first.to_vec(), middle, last: last.to_vec() }
            }
            _ => Self::General(items),
        }
    }

    #[inline]
    fn matches(&self, text: &[u8]) -> RowResult<bool> {
        match self {
            Self::Sequence { first, middle, last } => {
                let rest = if first.is_empty() { Some(text) } else { text.strip_prefix(first.as_slice()) };
                let inner =
                    if last.is_empty() { rest } else { rest.and_then(|rest| rest.strip_suffix(last.as_slice())) };
                let Some(inner) = inner else { return Ok(false) };
                let skip = |at: usize, finder: &Finder| Some(at + finder.find(&inner[at..])? + finder.needle().len());
                Ok(middle.iter().try_fold(0, skip).is_some())
            }
            Self::General(items) => matches_items(items, valid(text)?),
            Self::LeftToSpark => Err(Otherwise::Ask),
        }
    }
}

fn constant<'a>(call: &'a Signature, index: usize) -> Result<&'a [u8]> {
    Ok(call.literal(index)?.as_binary_view().value(0))
}

/// The arguments are the text, the pattern and the escape character.
fn like(call: &Signature) -> Result<Kernel> {
    let escape =
        valid(constant(call, 2)?).ok().and_then(|text| text.chars().next()).ok_or_else(|| call.unsupported())?;
    if let Ok(pattern) = constant(call, 1) {
        let pattern = LikePattern::new(pattern, escape);
        return kernel(move |args| {
            let text = args.strings(0);
            args.each_boolean(|row| pattern.matches(text(row)))
        });
    }
    kernel(move |args| {
        let (text, pattern, mut items) = (args.strings(0), args.strings(1), Vec::new());
        args.each_boolean(|row| {
            parse(pattern(row), escape, &mut items)?;
            matches_items(&items, valid(text(row))?)
        })
    })
}

/// `LIKE ANY` and `LIKE ALL`. The arguments are the text, whether the test is `NOT LIKE`, whether any pattern is
/// null, and then the patterns that are not null. The first test whose result is `deciding` ends the search.
fn like_any_or_all(call: &Signature, deciding: bool) -> Result<Kernel> {
    let flag = |index| call.literal(index).map(|flag| flag.as_boolean().value(0));
    let negated = flag(1)?;
    let has_null_pattern = flag(2)?;
    let undecided = if has_null_pattern { Err(Otherwise::Null) } else { Ok(!deciding) };
    let pattern = |index| Ok(LikePattern::new(constant(call, index)?, '\\'));
    let patterns: Vec<_> = (3..call.arguments.len()).map(pattern).collect::<Result<_>>()?;
    // Spark compiles all patterns before it tries the first.
    let understood = !patterns.iter().any(|pattern| matches!(pattern, LikePattern::LeftToSpark));
    kernel(move |args| {
        let text = args.strings(0);
        args.each_boolean(|row| {
            understood.then_some(()).ok_or(Otherwise::Ask)?;
            for pattern in &patterns {
                if (pattern.matches(text(row))? != negated) == deciding {
                    return Ok(deciding);
                }
            }
            undecided
        })
    })
}
