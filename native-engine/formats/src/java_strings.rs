//! What becomes of invalid UTF-8 where Spark or Hive passes a string through Java's decoder.

use std::borrow::Cow;

use arrow::array::BinaryViewArray;

/// Unlike Rust's decoder, Java's replaces an encoded surrogate as a whole.
pub fn mended(text: &[u8]) -> Cow<'_, [u8]> {
    if text.is_ascii() || str::from_utf8(text).is_ok() {
        return text.into();
    }
    let (mut rest, mut mended) = (text, Vec::new());
    while let Some(chunk) = rest.utf8_chunks().next() {
        mended.extend(chunk.valid().as_bytes());
        rest = &rest[chunk.valid().len()..];
        let invalid = match rest {
            [0xED, 0xA0..=0xBF, 0x80..=0xBF, ..] => 3,
            [0xED, 0xA0..=0xBF, ..] => 2,
            _ => chunk.invalid().len(),
        };
        if invalid > 0 {
            mended.extend("\u{FFFD}".as_bytes());
        }
        rest = &rest[invalid..];
    }
    mended.into()
}

pub fn all_mended(strings: &BinaryViewArray) -> BinaryViewArray {
    if strings.clone().to_string_view().is_ok() {
        return strings.clone();
    }
    strings.iter().map(|text| text.map(mended)).collect()
}
