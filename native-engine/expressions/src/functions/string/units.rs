//! Positions in a value: characters of a string, or bytes of a binary value.

use std::ops::Range;

use firesteel_columns::SparkType;

use crate::kernel::{Otherwise, RowResult, Signature};

/// The bytes as a `str`. Invalid UTF-8 is left to Spark, which counts its characters in its own way.
#[inline]
pub fn valid(bytes: &[u8]) -> RowResult<&str> {
    if !bytes.is_ascii() {
        count_characters(bytes)?;
    }
    // SAFETY: it is ASCII, or has just been checked.
    Ok(unsafe { str::from_utf8_unchecked(bytes) })
}

/// `simdutf8` uses vector instructions only from this length on, so shorter strings are padded.
const BLOCK: usize = 64;

/// Whether a byte of UTF-8 continues a character, and so does not start one.
#[inline]
fn is_continuation(byte: u8) -> bool {
    byte & 0xC0 == 0x80
}

/// Fails for invalid UTF-8.
fn count_characters(bytes: &[u8]) -> RowResult<usize> {
    let mut padded = [0; BLOCK];
    let checked = if bytes.len() < BLOCK {
        padded[..bytes.len()].copy_from_slice(bytes);
        &padded
    } else {
        bytes
    };
    simdutf8::basic::from_utf8(checked).or(Err(Otherwise::Ask))?;
    let continuation_bytes =
        |part: &[u8]| usize::from(part.iter().map(|byte| u8::from(is_continuation(*byte))).sum::<u8>());
    let (blocks, rest) = checked.as_chunks::<BLOCK>();
    Ok(bytes.len() - blocks.iter().map(|block| continuation_bytes(block)).sum::<usize>() - continuation_bytes(rest))
}

#[derive(Clone, Copy, PartialEq)]
pub enum LengthUnit {
    Byte,
    Character,
}

impl LengthUnit {
    /// The unit of a call's first argument.
    pub fn of(call: &Signature) -> Self {
        if *call.argument(0) == SparkType::Binary { Self::Byte } else { Self::Character }
    }

    #[inline]
    pub fn measure(self, bytes: &[u8]) -> RowResult<Measured<'_>> {
        if self == Self::Byte || bytes.is_ascii() {
            return Ok(Measured { bytes, count: bytes.len() });
        }
        Ok(Measured { bytes, count: count_characters(bytes)? })
    }
}

/// A value with its length in characters or bytes.
#[derive(Clone, Copy)]
pub struct Measured<'a> {
    pub bytes: &'a [u8],
    pub count: usize,
}

impl<'a> Measured<'a> {
    /// The byte offset of the character (or byte) with this index. Past the end, it is the length in bytes.
    #[inline]
    pub fn offset(self, index: usize) -> usize {
        if index >= self.count {
            self.bytes.len()
        } else if self.count == self.bytes.len() || index == 0 {
            index
        } else {
            let mut starts = self.bytes.iter().enumerate().filter(|(_, byte)| !is_continuation(**byte));
            starts.nth(index).map_or(self.bytes.len(), |(offset, _)| offset)
        }
    }

    pub fn first(self, count: usize) -> &'a [u8] {
        &self.bytes[..self.offset(count)]
    }

    /// Positions count from 1, or from the end if negative, and 0 is taken as 1.
    #[inline]
    pub fn substring(self, position: i32, length: i32) -> Range<usize> {
        let start = match i64::from(position) {
            position @ ..0 => self.count as i64 + position,
            position => (position - 1).max(0),
        };
        let end = start + i64::from(length).max(0);
        self.offset(start.max(0) as usize)..self.offset(end.max(0) as usize)
    }
}

#[test]
fn characters_are_counted_on_both_sides_of_a_block() {
    for count in 0..80 {
        let text: String = "aé日😀".chars().cycle().take(count).collect();
        assert_eq!(count_characters(text.as_bytes()), Ok(count));
        assert_eq!(count_characters(&[text.as_bytes(), &[0xE6, 0x97]].concat()), Err(Otherwise::Ask));
    }
}
