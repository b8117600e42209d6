//! Functions that look at each character of a string.

use datafusion_common::Result;
use firesteel_jvm::interrupt::Steps;

use super::memo::Memo;
use super::output::{present, push_char, require_only};
use super::units::valid;
use crate::catalog::Table;
use crate::kernel::{Kernel, Otherwise, RowResult, Signature, kernel};

pub const TABLE: Table = &[
    ("ascii", ascii),
    ("chr", chr),
    ("translate", translate),
    ("mask", mask),
    ("quote", quote),
    ("soundex", soundex),
    ("levenshtein", levenshtein),
    ("luhn_check", luhn_check),
];

/// Beyond ASCII, what counts as a letter or digit depends on the version of Java.
fn ascii_only(text: &[u8]) -> RowResult<&[u8]> {
    if text.is_ascii() { Ok(text) } else { Err(Otherwise::Ask) }
}

fn ascii(_: &Signature) -> Result<Kernel> {
    kernel(|args| {
        let text = args.strings(0);
        args.each(|row| match text(row) {
            [first @ ..0x80, ..] => Ok(i32::from(*first)),
            other => Ok(valid(other)?.chars().next().map_or(0, |first| first as i32)),
        })
    })
}

fn chr(_: &Signature) -> Result<Kernel> {
    kernel(|args| {
        let code = args.numbers::<i64>(0);
        args.each_string(|row, out| {
            if code(row) >= 0 {
                push_char(out, char::from(code(row) as u8));
            }
            Ok(())
        })
    })
}

/// Maps each character to its replacement. As in Spark, NUL means that the character is deleted.
struct TranslateTable {
    ascii: [Option<char>; 128],
    others: hashbrown::HashMap<char, char>,
}

impl TranslateTable {
    fn new(from: &[u8], to: &[u8]) -> Option<Self> {
        let mut table = Self { ascii: [None; 128], others: Default::default() };
        let targets = valid(to).ok()?.chars().chain(std::iter::repeat('\0'));
        for (source, target) in valid(from).ok()?.chars().zip(targets) {
            match table.ascii.get_mut(source as usize) {
                Some(slot) => slot.get_or_insert(target),
                None => table.others.entry(source).or_insert(target),
            };
        }
        Some(table)
    }

    fn get(&self, next: char) -> Option<char> {
        self.ascii.get(next as usize).copied().unwrap_or_else(|| self.others.get(&next).copied())
    }
}

fn translate(_: &Signature) -> Result<Kernel> {
    let tables = Memo::new();
    kernel(move |args| {
        let (text, from, to) = (args.strings(0), args.strings(1), args.strings(2));
        let (mut tables, mut key) = (tables.lock(), Vec::new());
        args.each_string(|row, out| {
            key.clear();
            // The length of `from` comes first, so that different pairs of strings never have the same key.
            [&from(row).len().to_le_bytes(), from(row), to(row)].iter().for_each(|part| key.extend(*part));
            let table = tables.get(&key, |_| TranslateTable::new(from(row), to(row)))?;
            for next in valid(text(row))?.chars() {
                match table.get(next) {
                    Some('\0') => {}
                    mapped => push_char(out, mapped.unwrap_or(next)),
                }
            }
            Ok(())
        })
    })
}

/// The arguments are the text, and the replacements for upper-case letters, lower-case letters, digits and other
/// characters. A null replacement keeps those characters as they are.
fn mask(_: &Signature) -> Result<Kernel> {
    kernel(|args| {
        let text = args.strings(0);
        let masks = [1, 2, 3, 4].map(|index| (present(args, index), args.strings(index)));
        require_only(args, 1);
        args.each_string(|row, out| {
            let masks = masks.each_ref().map(|(present, mask)| present(row).then(|| mask(row)));
            for byte in ascii_only(text(row))? {
                let kind = match byte {
                    b'A'..=b'Z' => 0,
                    b'a'..=b'z' => 1,
                    b'0'..=b'9' => 2,
                    _ => 3,
                };
                match masks[kind] {
                    Some([mask]) => out.push(*mask),
                    Some(mask) => out.extend(mask),
                    None => out.push(*byte),
                }
            }
            Ok(())
        })
    })
}

fn quote(_: &Signature) -> Result<Kernel> {
    kernel(|args| {
        let text = args.strings(0);
        args.each_string(|row, out| {
            out.push(b'\'');
            for byte in valid(text(row))?.bytes() {
                if byte == b'\'' {
                    out.push(b'\\');
                }
                out.push(byte);
            }
            out.push(b'\'');
            Ok(())
        })
    })
}

/// American Soundex. A string that does not start with a letter stays as it is.
fn soundex(_: &Signature) -> Result<Kernel> {
    fn code(byte: u8) -> Option<u8> {
        match byte.to_ascii_uppercase() {
            b'B' | b'F' | b'P' | b'V' => Some(b'1'),
            b'C' | b'G' | b'J' | b'K' | b'Q' | b'S' | b'X' | b'Z' => Some(b'2'),
            b'D' | b'T' => Some(b'3'),
            b'L' => Some(b'4'),
            b'M' | b'N' => Some(b'5'),
            b'R' => Some(b'6'),
            _ => None,
        }
    }
    kernel(|args| {
        let text = args.strings(0);
        args.each_string(|row, out| {
            let Some((first, rest)) = text(row).split_first().filter(|(first, _)| first.is_ascii_alphabetic()) else {
                out.extend(text(row));
                return Ok(());
            };
            out.push(first.to_ascii_uppercase());
            let mut previous = code(*first);
            for next in rest.iter().filter(|byte| !b"HWhw".contains(byte)).map(|byte| code(*byte)) {
                out.extend(next.filter(|_| next != previous));
                previous = next;
                if out.len() == 4 {
                    break;
                }
            }
            out.resize(4, b'0');
            Ok(())
        })
    })
}

/// A third argument is a threshold, above which the result is -1.
fn levenshtein(call: &Signature) -> Result<Kernel> {
    let bounded = call.arguments.len() == 3;
    kernel(move |args| {
        let (left, right, threshold) = (args.strings(0), args.strings(1), bounded.then(|| args.numbers::<i32>(2)));
        let (mut a, mut b, mut costs) = (Vec::new(), Vec::new(), Vec::new());
        let mut steps = Steps::default();
        args.each(|row| {
            let limit = threshold.as_ref().map_or(i32::MAX, |threshold| threshold(row));
            for (chars, text) in [(&mut a, left(row)), (&mut b, right(row))] {
                chars.clear();
                chars.extend(valid(text)?.chars());
            }
            let limit = usize::try_from(limit).or(Err(Otherwise::Ask))?;
            Ok(edit_distance(&a, &b, limit, &mut costs, &mut steps)?.map_or(-1, |distance| distance as i32))
        })
    })
}

/// Levenshtein distance by banded dynamic programming, one row at a time. Only the cells within `limit` of the
/// diagonal are computed, since all others exceed it.
fn edit_distance(
    a: &[char],
    b: &[char],
    limit: usize,
    costs: &mut Vec<usize>,
    steps: &mut Steps,
) -> RowResult<Option<usize>> {
    if a.len().abs_diff(b.len()) > limit {
        return Ok(None);
    }
    costs.clear();
    costs.extend(0..=b.len());
    for (row, from) in a.iter().enumerate() {
        let (first, end) = (row.saturating_sub(limit), b.len().min(row + limit + 1));
        steps.take(end - first).or(Err(Otherwise::Halt))?;
        let (mut diagonal, mut left) = (costs[first], row + 1);
        costs[first] = left;
        for (cost, to) in costs[first + 1..=end].iter_mut().zip(&b[first..end]) {
            let substitution = diagonal + usize::from(from != to);
            let insertion_or_deletion = left.min(*cost) + 1;
            left = substitution.min(insertion_or_deletion);
            diagonal = std::mem::replace(cost, left);
        }
    }
    Ok(Some(costs[b.len()]).filter(|distance| *distance <= limit))
}

fn luhn_check(_: &Signature) -> Result<Kernel> {
    kernel(|args| {
        let text = args.strings(0);
        args.each_boolean(|row| {
            let digits = ascii_only(text(row))?;
            let weighted = |(index, digit): (usize, &u8)| {
                let value = u64::from(char::from(*digit).to_digit(10)?) << (index % 2);
                Some(value / 10 + value % 10)
            };
            let sum: Option<u64> = digits.iter().rev().enumerate().map(weighted).sum();
            Ok(!digits.is_empty() && sum.is_some_and(|sum| sum.is_multiple_of(10)))
        })
    })
}
