//! The characters that a JSON string must escape.

use crate::functions::string::encoding::{UPPERCASE_DIGITS, push_hex};

/// A one in each byte.
const ONES: u64 = u64::MAX / 255;
/// The high bit of each byte.
const HIGH_BITS: u64 = ONES << 7;

/// The position of the first quote, backslash or control character. It tests eight bytes at a time in one integer
/// (SWAR).
#[inline]
pub fn find_special(text: &[u8]) -> Option<usize> {
    // These set the high bit of each byte that passes the test. A borrow can also mark later bytes, so only the
    // lowest mark is reliable.
    let bytes_below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word & HIGH_BITS;
    let bytes_equal = |word: u64, byte: u8| bytes_below(word ^ (ONES * u64::from(byte)), 1);
    let (words, rest) = text.as_chunks();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let found = bytes_below(word, 0x20) | bytes_equal(word, b'"') | bytes_equal(word, b'\\');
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
                push_hex(out, &[0, rest[at]], UPPERCASE_DIGITS);
            }
        }
        rest = &rest[at + 1..];
    }
    out.extend(rest);
    out.push(b'"');
}
