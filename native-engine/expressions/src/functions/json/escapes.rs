//! The characters that a JSON string must escape.

use crate::functions::string::encoding::{CAPITAL_DIGITS, push_hex};

/// A one in each byte.
const ONES: u64 = u64::MAX / 255;

/// The position of the first quote, backslash or control character, testing eight bytes at a time.
#[inline]
pub fn find_special(text: &[u8]) -> Option<usize> {
    let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word & (ONES << 7);
    let (words, rest) = text.as_chunks();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let found = below(word, 0x20) | below(word ^ (ONES * 0x22), 1) | below(word ^ (ONES * 0x5C), 1);
        if found != 0 {
            return Some(8 * index + found.trailing_zeros() as usize / 8);
        }
    }
    Some(8 * words.len() + rest.iter().position(|byte| matches!(byte, b'"' | b'\\' | ..0x20))?)
}

/// Writes a string in quotes, with the escapes that Jackson would use.
pub fn push_string(out: &mut Vec<u8>, mut rest: &[u8]) {
    out.push(b'"');
    while let Some(at) = find_special(rest) {
        out.extend(&rest[..at]);
        out.push(b'\\');
        match b"\"\\\x08\x0C\n\r\t".iter().position(|short| *short == rest[at]) {
            Some(short) => out.push(b"\"\\bfnrt"[short]),
            None => {
                out.push(b'u');
                push_hex(out, &[0, rest[at]], CAPITAL_DIGITS);
            }
        }
        rest = &rest[at + 1..];
    }
    out.extend(rest);
    out.push(b'"');
}
