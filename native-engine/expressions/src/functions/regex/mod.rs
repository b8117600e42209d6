//! Functions on regular expressions, with the results of Java's `Matcher`.

mod backtrack;
mod compiled;
mod java;
mod matcher;
mod program;
mod tree;

use std::ops::Range;

use datafusion_common::Result;
use firesteel_columns::struct_array;

pub use self::compiled::clear_pattern_cache;
use self::matcher::Matcher;
use super::string::memo::Memo;
use super::string::output::{StringColumnBuilder, each_list, each_slice, lists};
use super::string::valid;
use crate::catalog::Table;
use crate::kernel::{Kernel, Otherwise, ResultBudget, RowResult, Signature, kernel};

pub const TABLE: Table = &[
    ("rlike", rlike),
    ("regexp_instr", instr),
    ("regexp_extract", extract),
    ("regexp_extract_all", extract_all),
    ("regexp_replace", replace),
    ("split", split),
    ("str_to_map", str_to_map),
];

fn rlike(_: &Signature) -> Result<Kernel> {
    let matchers = Memo::new();
    kernel(move |args| {
        let (text, pattern, mut matchers) = (args.strings(0), args.strings(1), matchers.lock());
        args.each_boolean(|row| {
            let matcher = matchers.get(pattern(row), Matcher::new)?;
            matcher.is_match(matcher.check_text(text(row))?)
        })
    })
}

fn instr(_: &Signature) -> Result<Kernel> {
    let matchers = Memo::new();
    kernel(move |args| {
        let (text, pattern, mut matchers) = (args.strings(0), args.strings(1), matchers.lock());
        args.each(|row| {
            let matcher = matchers.get(pattern(row), Matcher::new)?;
            let text = matcher.check_text(text(row))?;
            let Some(found) = matcher.find(text, &mut 0, 0)? else { return Ok(0) };
            // Versions of Spark differ in whether a surrogate pair counts as one or two.
            let before = &text[..found.start];
            if before.bytes().any(|byte| byte >= 0xF0) {
                Err(Otherwise::Ask)
            } else {
                Ok(before.chars().count() as i32 + 1)
            }
        })
    })
}

fn extract(_: &Signature) -> Result<Kernel> {
    let matchers = Memo::new();
    kernel(move |args| {
        let (pattern, group, mut matchers) = (args.strings(1), args.numbers::<i32>(2), matchers.lock());
        each_slice(args, |row, text| {
            let matcher = matchers.get(pattern(row), Matcher::new)?;
            let (text, group) = (matcher.check_text(text)?, matcher.group_index(group(row))?);
            Ok(matcher.find(text, &mut 0, group)?.map_or(0..0, |found| matcher.group(&found, group)))
        })
    })
}

fn extract_all(_: &Signature) -> Result<Kernel> {
    let matchers = Memo::new();
    kernel(move |args| {
        let (text, pattern, group) = (args.strings(0), args.strings(1), args.numbers::<i32>(2));
        let mut matchers = matchers.lock();
        each_list(args, |row, parts| {
            let matcher = matchers.get(pattern(row), Matcher::new)?;
            let (text, group, mut from) = (matcher.check_text(text(row))?, matcher.group_index(group(row))?, 0);
            while let Some(found) = matcher.find(text, &mut from, group)? {
                parts.push(&text.as_bytes()[matcher.group(&found, group)])?;
            }
            Ok(())
        })
    })
}

/// Appends a replacement, in which a backslash quotes and `$` starts the number of a group.
fn substitute(
    matcher: &Matcher,
    text: &str,
    found: &Range<usize>,
    mut rest: &[u8],
    out: &mut Vec<u8>,
) -> RowResult<()> {
    loop {
        rest = match rest {
            [] => return Ok(()),
            [b'$', first @ b'0'..=b'9', after @ ..] => {
                let (mut group, mut after) = (i32::from(first - b'0'), after);
                // Java takes as many digits as still name a group.
                while let [digit @ b'0'..=b'9', later @ ..] = after
                    && let longer = group * 10 + i32::from(digit - b'0')
                    && longer as usize <= matcher.last_group()
                {
                    (group, after) = (longer, later);
                }
                out.extend(&text.as_bytes()[matcher.group(found, matcher.group_index(group)?)]);
                after
            }
            [b'$', ..] | [b'\\'] => return Err(Otherwise::Ask),
            [b'\\', byte, after @ ..] | [byte, after @ ..] => {
                out.push(*byte);
                after
            }
        };
    }
}

/// The last argument is the position from which to search.
fn replace(_: &Signature) -> Result<Kernel> {
    let matchers = Memo::new();
    kernel(move |args| {
        let (text, pattern, replacement) = (args.strings(0), args.strings(1), args.strings(2));
        let (position, mut matchers, mut room) = (args.numbers::<i32>(3), matchers.lock(), ResultBudget::new());
        args.each_string(|row, out| {
            let matcher = matchers.get(pattern(row), Matcher::new)?;
            let (text, replacement) = (text(row), valid(replacement(row))?.as_bytes());
            let skipped = match position(row) {
                1 => 0,
                position @ 2.. if text.is_ascii() && position as usize <= text.len() => position as usize - 1,
                _ => return Err(Otherwise::Ask),
            };
            out.extend(&text[..skipped]);
            let (text, mut from, mut copied) = (matcher.check_text(&text[skipped..])?, 0, 0);
            let last_group = if replacement.contains(&b'$') { matcher.last_group() } else { 0 };
            while let Some(found) = matcher.find(text, &mut from, last_group)? {
                let before = out.len();
                out.extend(&text.as_bytes()[copied..found.start]);
                substitute(matcher, text, &found, replacement, out)?;
                room.take(out.len() - before)?;
                copied = found.end;
            }
            out.extend(&text.as_bytes()[copied..]);
            Ok(())
        })
    })
}

fn split(_: &Signature) -> Result<Kernel> {
    let matchers = Memo::new();
    kernel(move |args| {
        let (text, pattern, limit) = (args.strings(0), args.strings(1), args.numbers::<i32>(2));
        let mut matchers = matchers.lock();
        each_list(args, |row, parts| match (text(row), pattern(row)) {
            // Spark splits into single characters for the empty pattern. What a limit does then depends on a setting.
            ([_, ..], []) if limit(row) > 0 => Err(Otherwise::Ask),
            (text @ [_, ..], []) => {
                valid(text)?.chars().try_for_each(|next| parts.push(next.encode_utf8(&mut [0; 4]).as_bytes()))
            }
            (text, pattern) => {
                let matcher = matchers.get(pattern, Matcher::new)?;
                matcher.split(matcher.check_text(text)?, limit(row), |part| parts.push(part))
            }
        })
    })
}

/// A row with a duplicate key is left to Spark, since a setting decides what happens to it.
fn str_to_map(_: &Signature) -> Result<Kernel> {
    let (between_pairs, within_pairs) = (Memo::new(), Memo::new());
    kernel(move |args| {
        let (text, comma, colon) = (args.strings(0), args.strings(1), args.strings(2));
        let (mut between_pairs, mut within_pairs) = (between_pairs.lock(), within_pairs.lock());
        let (mut keys, mut values) = (StringColumnBuilder::new(), StringColumnBuilder::new());
        let mut has_value = Vec::new();
        let (mut seen, mut parts) = (hashbrown::HashSet::new(), Vec::new());
        let delimiter = |pattern: &[u8]| Matcher::new(pattern).filter(|_| !pattern.is_empty());
        let lengths = args.each(|row| {
            let (comma, colon) = (between_pairs.get(comma(row), delimiter)?, within_pairs.get(colon(row), delimiter)?);
            let before = has_value.len();
            seen.clear();
            let outcome = comma.split(comma.check_text(text(row))?, -1, |pair| {
                parts.clear();
                colon.split(colon.check_text(pair)?, 2, |part| {
                    parts.push(part);
                    Ok(())
                })?;
                seen.insert(parts[0]).then_some(()).ok_or(Otherwise::Ask)?;
                has_value.push(parts.len() == 2);
                keys.push(parts[0])?;
                values.push(parts.get(1).copied().unwrap_or_default())
            });
            if outcome.is_err() {
                keys.truncate(before);
                values.truncate(before);
                has_value.truncate(before);
            }
            outcome.map(|()| (has_value.len() - before) as i32)
        })?;
        lists(&lengths, struct_array(vec![keys.finish(None)?, values.finish(Some(has_value.into()))?], None)?)
    })
}
