//! Decompresses Snappy pages with fewer branches than the `snap` crate.
//!
//! A Snappy stream is a sequence of elements. Each is a literal, or a copy of earlier output at some offset (LZ77).
//! The low two bits of its first byte, the tag, say which.
//!
//! In text, literals and copies alternate unpredictably. So both are done here as one move of fixed size, whose
//! source is selected without a branch. In a page of numbers, a value is mostly a short literal followed by a short
//! copy, and a fast path decodes both from one 64-bit word.

use std::hint::select_unpredictable;
use std::ptr;

/// The length of the longest copy or short literal. The fast loop may read and write this many bytes for any element,
/// however short it is.
const STRIDE: usize = 64;
/// Snappy's highest compression ratio, rounded up: an element of three bytes can copy 64.
const MAX_RATIO: usize = 22;
/// These bits of a tag are all zero just if it starts a literal of one to four bytes.
const TINY_LITERAL_MASK: usize = 0b1111_0011;

/// What a tag says about its element.
#[derive(Clone, Copy)]
struct Element {
    /// Zero for the rare kinds: long literals, and copies with an offset of four bytes.
    length: u8,
    /// Selects the bits of the offset from the two bytes after the tag.
    offset_mask: u16,
    /// The high bits of the offset, which a copy with a one-byte offset keeps in its tag.
    offset_bits: u16,
}

static ELEMENTS: [Element; 256] = {
    let mut elements = [Element { length: 0, offset_mask: 0, offset_bits: 0 }; 256];
    let mut tag = 0;
    while tag < 256 {
        let rest = (tag >> 2) as u8;
        elements[tag] = match tag % 4 {
            0 if rest < 60 => Element { length: rest + 1, offset_mask: 0, offset_bits: 0 },
            1 => Element { length: rest % 8 + 4, offset_mask: 0xff, offset_bits: (rest as u16 / 8) << 8 },
            2 => Element { length: rest + 1, offset_mask: 0xffff, offset_bits: 0 },
            _ => elements[tag],
        };
        tag += 1;
    }
    elements
};

/// The length and the offset of the element that starts in the lowest byte. A literal's offset is zero.
#[inline]
fn element(word: u64) -> (usize, usize) {
    let Element { length, offset_mask, offset_bits } = ELEMENTS[usize::from(word as u8)];
    let after_tag = (word >> 8) as u16;
    let offset = after_tag & offset_mask | offset_bits;
    (length.into(), offset.into())
}

/// Returns `prefix` followed by the decompressed bytes, or `None` if the input is damaged. `holds_numbers` only turns
/// on the fast path for numbers.
pub fn decompress(prefix: &[u8], mut input: &[u8], holds_numbers: bool) -> Option<Vec<u8>> {
    let length = read_length(&mut input).filter(|length| *length <= MAX_RATIO * input.len())?;
    let mut out = Vec::with_capacity(prefix.len() + length + STRIDE);
    out.extend_from_slice(prefix);
    let mut decoder = Decoder { input, start: out.len(), end: out.len() + length, out };
    while !decoder.input.is_empty() {
        if holds_numbers {
            decoder.common_elements::<true>()
        } else {
            decoder.common_elements::<false>()
        }
        decoder.any_element()?;
    }
    (decoder.out.len() == decoder.end).then_some(decoder.out)
}

fn read_length(input: &mut &[u8]) -> Option<usize> {
    let varint_size = input.iter().take(5).position(|byte| *byte < 0x80)? + 1;
    let varint = input.split_off(..varint_size)?;
    Some(varint.iter().rev().fold(0, |length, byte| length << 7 | usize::from(byte & 0x7f)))
}

struct Decoder<'a> {
    input: &'a [u8],
    /// Has capacity for `STRIDE` bytes past `end`.
    out: Vec<u8>,
    /// Where the decompressed bytes start and must end in `out`.
    start: usize,
    end: usize,
}

impl Decoder<'_> {
    /// The fast loop. It stops before an element that is rare, damaged, or near the end of the input or output, and
    /// always leaves some input for `any_element`.
    fn common_elements<const NUMBERS: bool>(&mut self) {
        let input = self.input.as_ptr();
        let read_limit = self.input.len().saturating_sub(STRIDE + 16);
        let write_limit = (self.end - self.start).saturating_sub(STRIDE);
        let (mut read, mut written) = (0, self.out.len() - self.start);
        if read_limit == 0 {
            return;
        }
        // SAFETY: the limits leave a stride and two words to read, and two strides to write. A copy
        // starts within what has been written. Bytes past an element's end are moved without being
        // looked at, and later elements overwrite them.
        unsafe {
            let out = self.out.as_mut_ptr().add(self.start);
            let word_at = |position: usize| u64::from_le(input.add(position).cast::<u64>().read_unaligned());
            let tag_at = |position: usize| usize::from(input.add(position).read_volatile());
            let mut tag = tag_at(0);
            while read < read_limit && written < write_limit {
                let word = word_at(read);
                let to = out.add(written);
                if NUMBERS && tag & TINY_LITERAL_MASK == 0 {
                    let literal_length = (word as usize & 0xff) / 4 + 1;
                    // The tag is `4 * (literal_length - 1)`, so twice the tag counts the bits after the literal's
                    // first byte.
                    let later_literal_bits = 2 * (word & 0xff);
                    let next_element = word >> 16 >> later_literal_bits;
                    let (copy_length, offset) = element(next_element);
                    if copy_length > 0 && literal_length + copy_length <= 16 && (8..=written).contains(&offset) {
                        // The literal and the copied bytes are merged and stored as one word. A later load of that
                        // word can then be forwarded from the store, instead of waiting for two partial stores.
                        let copied_bytes = u64::from_le(to.sub(offset).cast::<u64>().read_unaligned());
                        let literal_bytes = word >> 8;
                        let copy_mask = u64::MAX << (8 * literal_length);
                        let merged = copied_bytes & copy_mask | literal_bytes & !copy_mask;
                        to.cast::<u64>().write_unaligned(merged.to_le());
                        ptr::copy(to.add(8).sub(offset), to.add(8), 8);
                        // The input had two tags, the literal, and an offset of one or two bytes.
                        let offset_size = next_element as usize % 4;
                        (read, written) =
                            (read + literal_length + 2 + offset_size, written + literal_length + copy_length);
                        tag = tag_at(read);
                        continue;
                    }
                }
                let (length, offset) = element(word);
                let is_literal = tag % 4 == 0;
                // A literal never overlaps its output, so it counts as being far enough away.
                let distance = select_unpredictable(is_literal, STRIDE, offset);
                if length == 0 || offset > written || distance == 0 {
                    break;
                }
                let from = select_unpredictable(is_literal, input.add(read + 1), to.sub(offset).cast_const());
                if distance < length {
                    repeat(to, offset, length);
                } else if length <= STRIDE / 2 {
                    ptr::copy(from, to, STRIDE / 2);
                } else {
                    ptr::copy(from, to, STRIDE);
                }
                // The next iteration waits for the next tag, so both of its possible positions are loaded before one
                // is selected. Without volatile reads, the compiler would select first and then load.
                let after_literal = read + tag / 4 + 2;
                let after_copy = read + tag % 4 + 1;
                tag = select_unpredictable(is_literal, tag_at(after_literal), tag_at(after_copy));
                read = select_unpredictable(is_literal, after_literal, after_copy);
                written += length;
            }
            self.out.set_len(self.start + written);
        }
        self.input = &self.input[read..];
    }

    /// Decodes one element of any kind, with all bounds checked.
    fn any_element(&mut self) -> Option<()> {
        let tag = usize::from(*self.input.split_off_first()?);
        let (length, offset) = match (tag % 4, tag / 4) {
            (0, rest @ ..60) => (rest + 1, None),
            (0, rest) => (self.read_little_endian(rest - 59)? + 1, None),
            (1, rest) => (rest % 8 + 4, Some((rest / 8) << 8 | self.read_little_endian(1)?)),
            (2, rest) => (rest + 1, Some(self.read_little_endian(2)?)),
            (_, rest) => (rest + 1, Some(self.read_little_endian(4)?)),
        };
        let written = self.out.len();
        match offset {
            _ if length > self.end - written => return None,
            None => self.out.extend_from_slice(self.input.split_off(..length)?),
            Some(offset) if offset == 0 || offset > written - self.start => return None,
            Some(offset) => (written..written + length).for_each(|position| self.out.push(self.out[position - offset])),
        }
        Some(())
    }

    fn read_little_endian(&mut self, bytes: usize) -> Option<usize> {
        Some(self.input.split_off(..bytes)?.iter().rev().fold(0, |number, byte| number << 8 | usize::from(*byte)))
    }
}

/// Performs a copy that overlaps its own output: repeats the `period` bytes before `to`, doubling the amount in each
/// step.
///
/// # Safety
///
/// Those bytes must have been written, `length` must be at most `STRIDE`, and there must be room for `2 * STRIDE`
/// bytes at `to`.
#[inline]
unsafe fn repeat(to: *mut u8, period: usize, length: usize) {
    let mut done = 0;
    while done < length {
        let known = period + done;
        // SAFETY: `done` is less than a stride, and the first `known` bytes that are moved are right.
        unsafe {
            if known <= 16 {
                ptr::copy(to.sub(period), to.add(done), 16);
            } else {
                ptr::copy(to.sub(period), to.add(done), STRIDE);
            }
        }
        done += known;
    }
}

#[cfg(test)]
mod tests {
    use firesteel_expressions::XorShift;

    /// Builds a page that mixes numbers, random bytes, and repeats at any distance.
    fn page(random: &mut XorShift) -> Vec<u8> {
        let mut page = vec![0];
        for _ in 0..random.next_below(30) {
            let (count, distance) = (random.next_below(150), 1 + random.next_below(page.len() as u32) as usize);
            match random.next_below(4) {
                0 => (0..count).for_each(|_| page.extend(u64::from(random.next_below(1 << 20)).to_le_bytes())),
                1 => (0..count).for_each(|_| page.push(random.next_below(256) as u8)),
                2 => (0..count).for_each(|_| page.push(page[page.len() - distance])),
                _ => (0..count).for_each(|_| page.push(page[page.len() - 1 - (distance - 1) % 40])),
            }
        }
        page
    }

    #[test]
    fn agrees_with_the_library_on_whole_and_damaged_pages() {
        let (mut random, mut refused) = (XorShift::new(1), 0);
        for round in 0..6000 {
            let mut stored = snap::raw::Encoder::new().compress_vec(&page(&mut random)).unwrap();
            for _ in 0..round % 3 {
                let position = random.next_below(stored.len() as u32) as usize;
                stored[position] = random.next_below(256) as u8;
            }
            let expected = snap::raw::Decoder::new().decompress_vec(&stored).ok();
            refused += usize::from(expected.is_none());
            for holds_numbers in [false, true] {
                let actual = super::decompress(b"ab", &stored, holds_numbers);
                assert_eq!(actual, expected.as_ref().map(|bytes| [b"ab", &bytes[..]].concat()));
            }
        }
        assert!((500..4000).contains(&refused), "{refused}");
    }
}
