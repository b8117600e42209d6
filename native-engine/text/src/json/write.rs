//! Compact JSON text.

use std::fmt::Write;

use jaq_json::{Num, Val};

use crate::limits;

// Writing to a `String` cannot fail, so the results of `write!` are dropped.

pub fn string(out: &mut String, text: &str) {
    out.push('"');
    let mut written = 0;
    for (at, byte) in text.bytes().enumerate().filter(|(_, byte)| matches!(byte, ..b' ' | b'"' | b'\\')) {
        out.push_str(&text[written..at]);
        written = at + 1;
        match byte {
            b'"' => out.push_str("\\\""),
            b'\\' => out.push_str("\\\\"),
            b'\n' => out.push_str("\\n"),
            b'\r' => out.push_str("\\r"),
            b'\t' => out.push_str("\\t"),
            0x08 => out.push_str("\\b"),
            0x0c => out.push_str("\\f"),
            _ => _ = write!(out, "\\u{byte:04x}"),
        }
    }
    out.push_str(&text[written..]);
    out.push('"');
}

/// Writes `items` between the two brackets, with commas.
pub fn sequence<T>(
    out: &mut String,
    [open, close]: [char; 2],
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut String, T),
) {
    out.push(open);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(',');
        }
        write(out, item);
    }
    out.push(close);
}

/// jaq's own writer prints `NaN`, and bytes that are not UTF-8.
pub fn value(out: &mut String, of: &Val) {
    // A value whose parts are shared can be far longer as text than it is in memory.
    limits::reserve(0);
    match of {
        Val::Null => out.push_str("null"),
        Val::Bool(truth) => _ = write!(out, "{truth}"),
        Val::Num(Num::Float(number)) if !number.is_finite() => out.push_str("null"),
        Val::Num(Num::Dec(digits)) => value(out, &Val::Num(Num::from_dec_str(digits))),
        Val::Num(number) => _ = write!(out, "{number}"),
        Val::TStr(bytes) | Val::BStr(bytes) => string(out, &String::from_utf8_lossy(bytes)),
        Val::Arr(elements) => sequence(out, ['[', ']'], elements.iter(), value),
        Val::Obj(entries) => sequence(out, ['{', '}'], entries.iter(), |out, (key, member)| {
            value(out, key);
            out.push(':');
            value(out, member);
        }),
    }
}
