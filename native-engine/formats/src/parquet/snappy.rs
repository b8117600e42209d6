//! Decompresses Snappy pages with fewer branches than the `snap` crate.
//!
//! In text, literals and copies alternate at random. So both are one move of fixed size here, from a
//! place that is picked without a branch. A number is mostly a short literal and a short copy, which
//! are read as one word.

use std::hint::select_unpredictable;
use std::ptr;

/// The longest copy or short literal. So much may be read and written past the start of an element.
const STRIDE: usize = 64;
/// No byte of input gives more than this many of output.
const MOST_GROWTH: usize = 22;

#[derive(Clone, Copy)]
struct Element {
    /// Zero for the rare kinds: long literals, and copies with an offset of four bytes.
    length: u8,
    /// Which bits of the two bytes after the tag are of the offset, and the bits that the tag adds.
    offset_mask: u16,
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
    (length.into(), ((word >> 8) as u16 & offset_mask | offset_bits).into())
}

/// The result starts with `prefix`. There is none if the input is damaged.
pub fn decompress(prefix: &[u8], mut input: &[u8], holds_numbers: bool) -> Option<Vec<u8>> {
    let length = read_length(&mut input).filter(|length| *length <= MOST_GROWTH * input.len())?;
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
    let count = input.iter().take(5).position(|byte| *byte < 0x80)? + 1;
    Some(input.split_off(..count)?.iter().rev().fold(0, |length, byte| length << 7 | usize::from(byte & 0x7f)))
}

struct Decoder<'a> {
    input: &'a [u8],
    /// It has room for a stride past `end`.
    out: Vec<u8>,
    /// Where the decompressed bytes start and must end in `out`.
    start: usize,
    end: usize,
}

impl Decoder<'_> {
    /// Stops before an element that is rare, damaged or near an end, and leaves some input.
    fn common_elements<const NUMBERS: bool>(&mut self) {
        let (input, read_limit) = (self.input.as_ptr(), self.input.len().saturating_sub(STRIDE + 16));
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
            let word_at = |place: usize| u64::from_le(input.add(place).cast::<u64>().read_unaligned());
            let tag_at = |place: usize| usize::from(input.add(place).read_volatile());
            let mut tag = tag_at(0);
            while read < read_limit && written < write_limit {
                let (word, to) = (word_at(read), out.add(written));
                if NUMBERS && tag & 0b1111_0011 == 0 {
                    let (literal, after) = ((word as usize & 0xff) / 4 + 1, word >> 16 >> (2 * (word & 0xff)));
                    let (length, offset) = element(after);
                    if length > 0 && literal + length <= 16 && (8..=written).contains(&offset) {
                        // One store of the whole number, which a later load of it need not wait for.
                        let (old, new) = (u64::from_le(to.sub(offset).cast::<u64>().read_unaligned()), word >> 8);
                        let kept = u64::MAX << (8 * literal);
                        to.cast::<u64>().write_unaligned((old & kept | new & !kept).to_le());
                        ptr::copy(to.add(8).sub(offset), to.add(8), 8);
                        (read, written) = (read + literal + 2 + after as usize % 4, written + literal + length);
                        tag = tag_at(read);
                        continue;
                    }
                }
                let ((length, offset), is_literal) = (element(word), tag % 4 == 0);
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
                // Both places of the next element are read at once, since all else waits for it. Unless
                // the reads are volatile, the compiler makes them one.
                let (after_literal, after_copy) = (read + tag / 4 + 2, read + tag % 4 + 1);
                tag = select_unpredictable(is_literal, tag_at(after_literal), tag_at(after_copy));
                (read, written) = (select_unpredictable(is_literal, after_literal, after_copy), written + length);
            }
            self.out.set_len(self.start + written);
        }
        self.input = &self.input[read..];
    }

    fn any_element(&mut self) -> Option<()> {
        let tag = usize::from(*self.input.split_off_first()?);
        let (length, offset) = match (tag % 4, tag / 4) {
            (0, rest @ ..60) => (rest + 1, None),
            (0, rest) => (self.number(rest - 59)? + 1, None),
            (1, rest) => (rest % 8 + 4, Some((rest / 8) << 8 | self.number(1)?)),
            (2, rest) => (rest + 1, Some(self.number(2)?)),
            (_, rest) => (rest + 1, Some(self.number(4)?)),
        };
        let written = self.out.len();
        match offset {
            _ if length > self.end - written => return None,
            None => self.out.extend_from_slice(self.input.split_off(..length)?),
            Some(offset) if offset == 0 || offset > written - self.start => return None,
            Some(offset) => (written..written + length).for_each(|place| self.out.push(self.out[place - offset])),
        }
        Some(())
    }

    fn number(&mut self, bytes: usize) -> Option<usize> {
        Some(self.input.split_off(..bytes)?.iter().rev().fold(0, |number, byte| number << 8 | usize::from(*byte)))
    }
}

/// Repeats the `period` bytes before `to`, twice as many each time.
///
/// # Safety
///
/// Those bytes have been written, `length` is at most a stride, and there is room for two at `to`.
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

    /// Stretches of numbers, of noise, and of repeats at any distance.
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
                let place = random.next_below(stored.len() as u32) as usize;
                stored[place] = random.next_below(256) as u8;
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
