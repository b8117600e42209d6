//! Digests and numbers that are spelt in lower-case hexadecimal digits, packed two to a byte.
//!
//! They are nearly random, so Spark's codec would take long over them and gain little.

const SAMPLE: usize = 64;

fn are_digits(bytes: &[u8]) -> bool {
    bytes.iter().fold(true, |all, byte| all & (byte.is_ascii_digit() | (b'a'..=b'f').contains(byte)))
}

/// Packs the bytes from `start` on, if they all are digits.
pub fn pack(out: &mut Vec<u8>, start: usize) -> bool {
    let text = &out[start..];
    if !text.get(..SAMPLE).is_some_and(are_digits) || !are_digits(text) {
        return false;
    }
    let value = |digit: u8| (digit & 15) + 9 * (digit >> 6);
    let (pairs, last) = text.as_chunks();
    let mut packed: Vec<_> = pairs.iter().map(|[low, high]| value(*low) | value(*high) << 4).collect();
    packed.extend(last.iter().copied().map(value));
    out.truncate(start);
    out.extend(packed);
    true
}

pub fn unpack(packed: &[u8], count: usize) -> Vec<u8> {
    let digit = |value: u8| value + if value < 10 { b'0' } else { b'a' - 10 };
    let pairs: Vec<_> = packed.iter().map(|byte| [digit(byte & 15), digit(byte >> 4)]).collect();
    let mut text = pairs.into_flattened();
    text.truncate(count);
    text
}
