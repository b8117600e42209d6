//! Lengths, substrings, trimming, padding and concatenation.

use std::ops::Range;

use arrow::array::{Array, AsArray};
use datafusion_common::Result;

use super::output::{each_slice, present, push_char, require_only};
use super::units::{LengthUnit, Measured, valid};
use crate::catalog::Table;
use crate::kernel::{Kernel, Otherwise, ResultBudget, RowResult, Signature, kernel};

pub const TABLE: Table = &[
    ("length", |call| length(LengthUnit::of(call), 1)),
    ("octet_length", |_| length(LengthUnit::Byte, 1)),
    ("bit_length", |_| length(LengthUnit::Byte, 8)),
    ("substring", substring),
    ("overlay", overlay),
    ("concat", concat),
    ("concat_ws", concat_ws),
    ("trim", |call| trim_kernel(call, true, true)),
    ("trim_left", |call| trim_kernel(call, true, false)),
    ("trim_right", |call| trim_kernel(call, false, true)),
    ("pad_left", |call| pad_kernel(call, true)),
    ("pad_right", |call| pad_kernel(call, false)),
    ("repeat", repeat),
    ("reverse_string", reverse),
    ("read_char", |_| enforce_length(true, false)),
    ("write_char", |_| enforce_length(true, true)),
    ("write_varchar", |_| enforce_length(false, true)),
    ("empty_to_null", |_| {
        kernel(|args| {
            each_slice(args, |_, text| if text.is_empty() { Err(Otherwise::Null) } else { Ok(0..text.len()) })
        })
    }),
    ("elt_out_of_range", |_| kernel(|args| args.each_string(|_, _| Err(Otherwise::Ask)))),
];

fn length(unit: LengthUnit, factor: i32) -> Result<Kernel> {
    kernel(move |args| {
        let text = args.strings(0);
        args.each(|row| (unit.measure(text(row))?.count as i32).checked_mul(factor).ok_or(Otherwise::Ask))
    })
}

/// Leaves a very negative position or length in a binary value to Spark, whose 32-bit arithmetic overflows there.
fn check_no_overflow(unit: LengthUnit, position: i32, length: i32) -> RowResult<()> {
    if unit == LengthUnit::Byte && position.min(length) < i32::MIN / 2 { Err(Otherwise::Ask) } else { Ok(()) }
}

fn substring(call: &Signature) -> Result<Kernel> {
    let unit = LengthUnit::of(call);
    kernel(move |args| {
        let (position, length) = (args.numbers::<i32>(1), args.numbers::<i32>(2));
        each_slice(args, |row, text| {
            let (position, length) = (position(row), length(row));
            // If the text is ASCII up to the end of the substring, its characters need not be counted.
            if position > 0 && length >= 0 {
                let end = (position as usize - 1 + length as usize).min(text.len());
                if text[..end].is_ascii() {
                    return Ok((position as usize - 1).min(end)..end);
                }
            }
            check_no_overflow(unit, position, length)?;
            Ok(unit.measure(text)?.substring(position, length))
        })
    })
}

fn overlay(call: &Signature) -> Result<Kernel> {
    let unit = LengthUnit::of(call);
    kernel(move |args| {
        let (text, patch) = (args.strings(0), args.strings(1));
        let (position, length) = (args.numbers::<i32>(2), args.numbers::<i32>(3));
        let mut room = ResultBudget::new();
        args.each_string(|row, out| {
            let (text, patch) = (unit.measure(text(row))?, unit.measure(patch(row))?);
            let covered = if length(row) < 0 { patch.count as i32 } else { length(row) };
            let (kept, resumed) = (position(row).wrapping_sub(1), position(row).wrapping_add(covered));
            check_no_overflow(unit, kept, resumed)?;
            out.extend(&text.bytes[text.substring(1, kept)]);
            room.append(out, patch.bytes)?;
            out.extend(&text.bytes[text.substring(resumed, i32::MAX)]);
            Ok(())
        })
    })
}

fn concat(_: &Signature) -> Result<Kernel> {
    kernel(|args| {
        let parts: Vec<_> = (0..args.values.len()).map(|index| args.strings(index)).collect();
        let mut room = ResultBudget::new();
        args.each_string(|row, out| parts.iter().try_for_each(|part| room.append(out, part(row))))
    })
}

/// After the separator come strings and arrays of strings, whose nulls are skipped.
fn concat_ws(_: &Signature) -> Result<Kernel> {
    kernel(|args| {
        let (separator, values) = (args.strings(0), args.values);
        let part = |index: usize| {
            let (array, lists) = (&values[index].array, values[index].array.as_list_opt::<i32>());
            let strings = lists.map_or(array, |lists| lists.values()).as_binary_view();
            (present(args, index), values[index].index_mask(), lists.map(|lists| lists.value_offsets()), strings)
        };
        let parts: Vec<_> = (1..values.len()).map(part).collect();
        let mut room = ResultBudget::new();
        require_only(args, 1);
        args.each_string(|row, out| {
            let mut between: &[u8] = &[];
            for (_, mask, offsets, strings) in parts.iter().filter(|part| part.0(row)) {
                let at = row & mask;
                let items = offsets.map_or(at..at + 1, |offsets| offsets[at] as usize..offsets[at + 1] as usize);
                for item in items.filter(|item| strings.is_valid(*item)) {
                    room.append(out, between)?;
                    room.append(out, strings.value(item))?;
                    between = separator(row);
                }
            }
            Ok(())
        })
    })
}

/// The range of `text` that remains when the `dropped` bytes are trimmed from its left end, its right end or both.
pub fn trimmed_range(text: &[u8], left: bool, right: bool, dropped: impl Fn(u8) -> bool) -> Range<usize> {
    let start = if left { text.iter().take_while(|byte| dropped(**byte)).count() } else { 0 };
    let tail = if right { text[start..].iter().rev().take_while(|byte| dropped(**byte)).count() } else { 0 };
    start..text.len() - tail
}

/// A second argument lists the characters to remove in place of the space.
fn trim_kernel(call: &Signature, left: bool, right: bool) -> Result<Kernel> {
    if call.arguments.len() == 1 {
        return kernel(move |args| {
            each_slice(args, |_, text| Ok(trimmed_range(text, left, right, |byte| byte == b' ')))
        });
    }
    kernel(move |args| {
        let set = args.strings(1);
        each_slice(args, |row, text| {
            let (text, set) = (valid(text)?, valid(set(row))?);
            let listed = |next: char| set.chars().any(|member| member == next);
            let rest = if left { text.trim_start_matches(listed) } else { text };
            let start = text.len() - rest.len();
            Ok(start..start + if right { rest.trim_end_matches(listed).len() } else { rest.len() })
        })
    })
}

/// Appends `count` characters (or bytes) of `pad`, repeating it as often as needed.
fn push_padding(out: &mut Vec<u8>, room: &mut ResultBudget, pad: Measured, count: usize) -> RowResult<()> {
    let (whole, rest) = (count / pad.count, pad.first(count % pad.count));
    room.take(whole * pad.bytes.len() + rest.len())?;
    match pad.bytes {
        [byte] => out.resize(out.len() + whole, *byte),
        _ if whole == 0 => {}
        bytes => {
            let (start, total) = (out.len(), whole * bytes.len());
            out.reserve(total + rest.len());
            out.extend(bytes);
            // Each copy doubles what has been written.
            while let done = out.len() - start
                && done < total
            {
                out.extend_from_within(start..start + done.min(total - done));
            }
        }
    }
    out.extend(rest);
    Ok(())
}

fn pad_kernel(call: &Signature, left: bool) -> Result<Kernel> {
    let unit = LengthUnit::of(call);
    kernel(move |args| {
        let (text, length, pad) = (args.strings(0), args.numbers::<i32>(1), args.strings(2));
        let mut room = ResultBudget::new();
        args.each_string(|row, out| {
            let (text, pad) = (unit.measure(text(row))?, unit.measure(pad(row))?);
            if length(row) < i32::MIN / 2 {
                return Err(Otherwise::Ask);
            }
            let length = length(row).max(0) as usize;
            if length <= text.count || pad.count == 0 {
                out.extend(text.first(length));
            } else if left {
                push_padding(out, &mut room, pad, length - text.count)?;
                out.extend(text.bytes);
            } else {
                out.extend(text.bytes);
                push_padding(out, &mut room, pad, length - text.count)?;
            }
            Ok(())
        })
    })
}

fn repeat(_: &Signature) -> Result<Kernel> {
    kernel(|args| {
        let (text, times) = (args.strings(0), args.numbers::<i32>(1));
        let mut room = ResultBudget::new();
        args.each_string(|row, out| match text(row) {
            [] => Ok(()),
            bytes => push_padding(out, &mut room, Measured { bytes, count: 1 }, times(row).max(0) as usize),
        })
    })
}

fn reverse(_: &Signature) -> Result<Kernel> {
    kernel(|args| {
        let text = args.strings(0);
        args.each_string(|row, out| {
            match text(row) {
                ascii if ascii.is_ascii() => out.extend(ascii.iter().rev()),
                other => valid(other)?.chars().rev().for_each(|next| push_char(out, next)),
            }
            Ok(())
        })
    })
}

/// Enforces the length of `CHAR` and `VARCHAR`. With `pads`, a short value is padded with spaces. With `cuts`,
/// trailing spaces beyond the limit are removed, and a value that is still too long is left to Spark, which throws.
fn enforce_length(pads: bool, cuts: bool) -> Result<Kernel> {
    kernel(move |args| {
        let (text, limit) = (args.strings(0), args.numbers::<i32>(1));
        let mut room = ResultBudget::new();
        args.each_string(|row, out| {
            let (text, limit) = (LengthUnit::Character.measure(text(row))?, limit(row).max(0) as usize);
            let (kept, cut) = text.bytes.split_at(if cuts { text.offset(limit) } else { text.bytes.len() });
            if cut.iter().any(|byte| *byte != b' ') {
                return Err(Otherwise::Ask);
            }
            out.extend(kept);
            let missing = if pads { limit.saturating_sub(text.count) } else { 0 };
            push_padding(out, &mut room, Measured { bytes: b" ", count: 1 }, missing)
        })
    })
}
