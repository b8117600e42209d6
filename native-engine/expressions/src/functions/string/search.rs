//! Finding one string in another, and what is built on that.

use arrow::array::AsArray;
use datafusion_common::Result;
use memchr::memmem::{self, Finder};

use super::output::{each_slice, present, require_only};
use super::units::{LengthUnit, valid};
use crate::catalog::Table;
use crate::kernel::{Kernel, Otherwise, ResultBudget, RowResult, Signature, kernel};

pub const TABLE: Table = &[
    ("starts_with", |_| string_predicate(<[u8]>::starts_with)),
    ("ends_with", |_| string_predicate(<[u8]>::ends_with)),
    ("contains", |call| {
        let needle = Needle::new(call, 1);
        string_predicate(move |text, part| needle.find(text, part).is_some())
    }),
    ("locate", locate),
    ("replace", replace),
    ("substring_index", substring_index),
    ("split_part", split_part),
    ("find_in_set", find_in_set),
];

/// Searches for an argument, with the set-up done once if it is constant.
struct Needle(Option<Finder<'static>>);

impl Needle {
    fn new(call: &Signature, index: usize) -> Self {
        let constant = call.arguments[index].as_literal();
        Self(constant.map(|part| Finder::new(part.as_binary_view().value(0)).into_owned()))
    }

    #[inline]
    fn find(&self, text: &[u8], part: &[u8]) -> Option<usize> {
        match (part, &self.0) {
            ([byte], _) => memchr::memchr(*byte, text),
            (_, Some(finder)) => finder.find(text),
            (_, None) => memmem::find(text, part),
        }
    }

    /// Where a part that is not empty occurs, without overlaps.
    fn occurrences<'a>(&'a self, text: &'a [u8], part: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
        let next = move |from: usize| Some(from + self.find(&text[from..], part)?);
        std::iter::successors(next(0), move |found| next(found + part.len()))
    }
}

fn string_predicate(holds: impl Fn(&[u8], &[u8]) -> bool + Send + Sync + 'static) -> Result<Kernel> {
    kernel(move |args| {
        let (text, part) = (args.strings(0), args.strings(1));
        args.each_boolean(|row| Ok(holds(text(row), part(row))))
    })
}

/// The arguments are the start position, the two strings in the order in which Spark evaluates them, and a flag. The
/// flag is true if the text comes before the substring to find.
fn locate(call: &Signature) -> Result<Kernel> {
    let (text_index, part_index) = if call.literal(3)?.as_boolean().value(0) { (1, 2) } else { (2, 1) };
    let needle = Needle::new(call, part_index);
    kernel(move |args| {
        let (start, text, part) = (args.numbers::<i32>(0), args.strings(text_index), args.strings(part_index));
        let [has_start, has_first, has_second] = [0, 1, 2].map(|index| present(args, index));
        require_only(args, 0);
        args.each(|row| {
            if has_start(row) && !(has_first(row) && has_second(row)) {
                return Err(Otherwise::Null);
            }
            if !has_start(row) || start(row) < 1 {
                return Ok(0);
            }
            let (text, part) = (LengthUnit::Character.measure(text(row))?, valid(part(row))?.as_bytes());
            if part.is_empty() {
                return Ok(1);
            }
            let from = text.offset(start(row) as usize - 1);
            let Some(found) = needle.find(&text.bytes[from..], part) else { return Ok(0) };
            Ok(LengthUnit::Character.measure(&text.bytes[..from + found])?.count as i32 + 1)
        })
    })
}

fn replace(call: &Signature) -> Result<Kernel> {
    let needle = Needle::new(call, 1);
    kernel(move |args| {
        let (text, part, replacement) = (args.strings(0), args.strings(1), args.strings(2));
        let mut room = ResultBudget::new();
        args.each_string(|row, out| {
            let (text, part, mut copied) = (text(row), part(row), 0);
            if !part.is_empty() {
                for found in needle.occurrences(text, part) {
                    out.extend(&text[copied..found]);
                    room.append(out, replacement(row))?;
                    copied = found + part.len();
                }
            }
            out.extend(&text[copied..]);
            Ok(())
        })
    })
}

/// Here, occurrences of the delimiter may overlap.
fn substring_index(call: &Signature) -> Result<Kernel> {
    let needle = Needle::new(call, 1);
    kernel(move |args| {
        let (delimiter, count) = (args.strings(1), args.numbers::<i32>(2));
        each_slice(args, |row, text| {
            let delimiter = delimiter(row);
            let after = |from: usize, _| Some(from + needle.find(&text[from..], delimiter)? + 1);
            let before = |end: usize, _| Some(memmem::rfind(&text[..end], delimiter)? + delimiter.len() - 1);
            match count(row) {
                _ if delimiter.is_empty() => Ok(0..0),
                0 => Ok(0..0),
                i32::MIN => Err(Otherwise::Ask),
                count @ 1.. => Ok(0..(0..count).try_fold(0, after).map_or(text.len(), |next| next - 1)),
                count => Ok((count..0).try_fold(text.len(), before).map_or(0, |last| last + 1)..text.len()),
            }
        })
    })
}

fn split_part(call: &Signature) -> Result<Kernel> {
    let needle = Needle::new(call, 1);
    kernel(move |args| {
        let (delimiter, number) = (args.strings(1), args.numbers::<i32>(2));
        each_slice(args, |row, text| {
            let (text, delimiter) = (valid(text)?.as_bytes(), valid(delimiter(row))?.as_bytes());
            let delimiter_positions =
                || (!delimiter.is_empty()).then(|| needle.occurrences(text, delimiter)).into_iter().flatten();
            let index = match number(row) {
                0 | i32::MIN => return Err(Otherwise::Ask),
                number @ 1.. => Some(number as usize - 1),
                number => (delimiter_positions().count() + 1).checked_sub(number.unsigned_abs() as usize),
            };
            let mut delimiter_positions = delimiter_positions();
            let start = index.and_then(|index| match index {
                0 => Some(0),
                _ => Some(delimiter_positions.nth(index - 1)? + delimiter.len()),
            });
            Ok(start.map_or(0..0, |start| start..delimiter_positions.next().unwrap_or(text.len())))
        })
    })
}

fn find_in_set(_: &Signature) -> Result<Kernel> {
    kernel(|args| {
        let (word, list) = (args.strings(0), args.strings(1));
        args.each(|row| -> RowResult<i32> {
            let found = list(row).split(|byte| *byte == b',').position(|item| item == word(row));
            Ok(found.map_or(0, |index| index as i32 + 1))
        })
    })
}
