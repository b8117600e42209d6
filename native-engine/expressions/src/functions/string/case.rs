//! Upper, lower and title case, and the keys of the collations that ignore case or trailing spaces.
//!
//! Spark's mapping depends on the versions of Java and ICU, on a setting and on the default locale.
//! The kernels map the characters on which all of those agree.

use arrow::array::AsArray;
use datafusion_common::Result;

use super::output::{each_slice, push_char};
use super::units::valid;
use crate::catalog::Table;
use crate::kernel::{Kernel, Otherwise, RowResult, Signature, kernel};

pub const TABLE: Table = &[
    ("upper", |call| case_kernel(call, <[u8]>::make_ascii_uppercase, |next, _, out| upper(next, out))),
    ("lower", |call| case_kernel(call, <[u8]>::make_ascii_lowercase, |next, _, out| lower(next, out))),
    ("initcap", |call| {
        case_kernel(call, title_ascii, |next, starts_word, out| match next {
            'ß' | 'ŉ' | 'ΐ' | 'ΰ' if starts_word => Err(Otherwise::Ask),
            'İ' | 'Σ' => Err(Otherwise::Ask),
            _ if starts_word => upper(next, out),
            _ => lower(next, out),
        })
    }),
    ("collation_key", collation_key),
];

/// Whether all versions of Java and ICU map this character alike. That holds for the Latin, Greek and Cyrillic
/// letters that have not changed since Unicode 3, and for blocks without case.
fn has_stable_case(next: char) -> bool {
    matches!(u32::from(next),
        0..=0x17F | 0x1A0..=0x1A1 | 0x1AF..=0x1B0 | 0x218..=0x21B | 0x300..=0x344 | 0x386..=0x3CE | 0x400..=0x4BF
        | 0x590..=0xFFF | 0x1EA0..=0x1EF9 | 0x2000..=0x20FF | 0x2600..=0x27BF | 0x3000..=0x9FFF | 0xAC00..=0xD7A3
        | 0xFE00..=0xFE0F | 0xFF00..=0xFFEF | 0x1F300..=0x1FAFF)
}

fn upper(next: char, out: &mut Vec<u8>) -> RowResult<()> {
    next.to_uppercase().for_each(|mapped| push_char(out, mapped));
    Ok(())
}

fn lower(next: char, out: &mut Vec<u8>) -> RowResult<()> {
    // A sigma depends on the letters around it.
    if next == 'Σ' {
        return Err(Otherwise::Ask);
    }
    next.to_lowercase().for_each(|mapped| push_char(out, mapped));
    Ok(())
}

fn title_ascii(text: &mut [u8]) {
    let mut previous = b' ';
    for byte in text {
        *byte = if previous == b' ' { byte.to_ascii_uppercase() } else { byte.to_ascii_lowercase() };
        previous = *byte;
    }
}

/// The second argument is true if the default locale has no case rules of its own. `non_ascii` maps each character
/// outside ASCII, and is told whether it starts a word. `ascii` then maps the whole result in place.
fn case_kernel(
    call: &Signature,
    ascii: impl Fn(&mut [u8]) + Send + Sync + 'static,
    non_ascii: impl Fn(char, bool, &mut Vec<u8>) -> RowResult<()> + Send + Sync + 'static,
) -> Result<Kernel> {
    let is_neutral_locale = call.literal(1)?.as_boolean().value(0);
    kernel(move |args| {
        let text = args.strings(0);
        args.each_string(|row, out| {
            let text = text(row);
            let mut copied = 0;
            if !text.is_ascii() {
                for (at, next) in valid(text)?.char_indices().filter(|(_, next)| !next.is_ascii()) {
                    if !(is_neutral_locale && has_stable_case(next)) {
                        return Err(Otherwise::Ask);
                    }
                    out.extend(&text[copied..at]);
                    non_ascii(next, at == 0 || text[at - 1] == b' ', out)?;
                    copied = at + next.len_utf8();
                }
            }
            out.extend(&text[copied..]);
            // ASCII letters that `non_ascii` wrote, such as the SS of ß, already have this case.
            ascii(out);
            Ok(())
        })
    })
}

/// A key whose bytes sort in the collation's order. The second and third arguments say whether the collation ignores
/// case, and whether it ignores trailing spaces.
fn collation_key(call: &Signature) -> Result<Kernel> {
    let (ignores_case, trims) = (call.literal(1)?.as_boolean().value(0), call.literal(2)?.as_boolean().value(0));
    let end = move |text: &[u8]| text.len() - text.iter().rev().take_while(|byte| trims && **byte == b' ').count();
    if !ignores_case {
        return kernel(move |args| each_slice(args, |_, text| Ok(0..end(text))));
    }
    kernel(move |args| {
        let text = args.strings(0);
        args.each_string(|row, out| {
            let text = &text(row)[..end(text(row))];
            if text.is_ascii() {
                out.extend(text.iter().map(u8::to_ascii_lowercase));
                return Ok(());
            }
            valid(text)?.chars().try_for_each(|next| match next {
                'Σ' | 'ς' => lower('σ', out),
                _ if has_stable_case(next) => lower(next, out),
                _ => Err(Otherwise::Ask),
            })
        })
    })
}
