//! Functions on strings with the default, binary collation.

use datafusion_common::Result;
use memchr::memmem;

use super::Table;
use crate::kernel::{Cell, Kernel, Otherwise, Signature, kernel};

pub const TABLE: Table = &[
    ("starts_with", |_| test(<[u8]>::starts_with)),
    ("ends_with", |_| test(<[u8]>::ends_with)),
    ("contains", contains),
    ("length", length),
    ("substring", substring),
    ("concat", concat),
    ("upper", |_| changing_case(<[u8]>::make_ascii_uppercase)),
    ("lower", |_| changing_case(<[u8]>::make_ascii_lowercase)),
    ("trim", |_| trimming(true, true)),
    ("trim_left", |_| trimming(true, false)),
    ("trim_right", |_| trimming(false, true)),
];

/// Spark counts the characters of invalid UTF-8 in its own way.
pub fn valid(bytes: &[u8]) -> Cell<&str> {
    str::from_utf8(bytes).or(Err(Otherwise::Ask))
}

fn test(holds: impl Fn(&[u8], &[u8]) -> bool + Send + Sync + 'static) -> Result<Kernel> {
    kernel(move |args| {
        let (text, part) = (args.strings(0), args.strings(1));
        args.each_boolean(|row| Ok(holds(text(row), part(row))))
    })
}

fn contains(call: &Signature) -> Result<Kernel> {
    use arrow::array::AsArray;
    let Some(part) = call.arguments[1].as_literal() else {
        return test(|text, part| memmem::find(text, part).is_some());
    };
    let finder = memmem::Finder::new(part.as_binary_view().value(0)).into_owned();
    test(move |text, _| finder.find(text).is_some())
}

fn length(_: &Signature) -> Result<Kernel> {
    kernel(|args| {
        let text = args.strings(0);
        args.each(|row| Ok(valid(text(row))?.chars().count() as i32))
    })
}

fn substring(_: &Signature) -> Result<Kernel> {
    kernel(|args| {
        let (text, position, length) = (args.strings(0), args.numbers::<i32>(1), args.numbers::<i32>(2));
        args.each_string(|row, out| {
            let bytes = text(row);
            let multibyte = if bytes.is_ascii() { None } else { Some(valid(bytes)?) };
            let count = multibyte.map_or(bytes.len(), |text| text.chars().count()) as i64;
            // Positions count from 1, or from the end if negative, and 0 is taken as 1.
            let start = match i64::from(position(row)) {
                position @ ..0 => count + position,
                position => (position - 1).max(0),
            };
            let offset = |index: i64| {
                let index = index.clamp(0, count) as usize;
                multibyte.map_or(index, |text| text.char_indices().nth(index).map_or(bytes.len(), |(offset, _)| offset))
            };
            let end = start + i64::from(length(row)).max(0);
            out.extend(&bytes[offset(start)..offset(end)]);
            Ok(())
        })
    })
}

fn concat(_: &Signature) -> Result<Kernel> {
    kernel(|args| {
        let parts: Vec<_> = (0..args.values.len()).map(|index| args.strings(index)).collect();
        args.each_string(|row, out| {
            parts.iter().for_each(|part| out.extend(part(row)));
            Ok(())
        })
    })
}

/// Beyond ASCII, the mapping depends on the versions of Java and ICU.
fn changing_case(change: fn(&mut [u8])) -> Result<Kernel> {
    kernel(move |args| {
        let text = args.strings(0);
        args.each_string(|row, out| {
            out.extend(text(row));
            change(out);
            if out.is_ascii() { Ok(()) } else { Err(Otherwise::Ask) }
        })
    })
}

fn trimming(left: bool, right: bool) -> Result<Kernel> {
    kernel(move |args| {
        let text = args.strings(0);
        args.each_string(|row, out| {
            let mut kept = text(row);
            while left && let [b' ', rest @ ..] = kept {
                kept = rest;
            }
            while right && let [rest @ .., b' '] = kept {
                kept = rest;
            }
            out.extend(kept);
            Ok(())
        })
    })
}
