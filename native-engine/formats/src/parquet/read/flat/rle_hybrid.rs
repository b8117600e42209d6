//! Decodes Parquet's RLE/bit-packing hybrid encoding, which holds definition levels and dictionary keys.
//!
//! The data is a sequence of runs, each with a varint header. If the header's lowest bit is set, the other bits count
//! groups of eight bit-packed values. Otherwise they count the repetitions of a single value.

use bytes::Bytes;
use parquet::errors::Result;

use super::damaged;

pub struct RleHybridDecoder {
    bytes: Bytes,
    width: usize,
    /// Where the next run starts.
    next: usize,
    run: Run,
    /// The values of this run that are still to be read.
    left: usize,
}

#[derive(Clone, Copy)]
enum Run {
    Repeated(u32),
    /// Holds the bit position of the next value.
    Packed(usize),
}

/// The eight bytes at an offset, with zeros past the end.
#[inline]
fn word_at(bytes: &[u8], offset: usize) -> u64 {
    let rest = bytes.get(offset..).unwrap_or_default();
    match rest.first_chunk() {
        Some(word) => u64::from_le_bytes(*word),
        None => rest.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte)),
    }
}

/// The bit-packed value of `width` bits that starts at a bit position.
#[inline(always)]
fn packed_value(bytes: &[u8], bit: usize, width: usize) -> u32 {
    let from_bit = word_at(bytes, bit / 8) >> (bit % 8);
    (from_bit & ((1 << width) - 1)) as u32
}

impl RleHybridDecoder {
    pub fn new(bytes: Bytes, width: u8) -> Result<Self> {
        if width > 32 {
            return Err(damaged());
        }
        Ok(Self { bytes, width: width.into(), next: 0, run: Run::Repeated(0), left: 0 })
    }

    #[inline]
    fn start_run(&mut self) -> Result<()> {
        let (mut header, mut shift) = (0, 0);
        loop {
            let byte = *self.bytes.get(self.next).filter(|_| shift < 35).ok_or_else(damaged)?;
            header |= usize::from(byte & 0x7f) << shift;
            shift += 7;
            self.next += 1;
            if byte < 0x80 {
                break;
            }
        }
        let start = self.next;
        let is_packed = header & 1 == 1;
        if is_packed {
            let groups = header / 2;
            self.next += groups * self.width;
            // Some writers leave out the padding of the last run.
            let stored = (self.next > self.bytes.len()).then(|| (self.bytes.len() - start) * 8 / self.width);
            self.run = Run::Packed(8 * start);
            self.left = stored.unwrap_or(groups * 8);
        } else {
            self.next += self.width.div_ceil(8);
            let value = word_at(&self.bytes, start) & ((1 << self.width) - 1);
            self.run = Run::Repeated(value as u32);
            self.left = header / 2;
        }
        Ok(())
    }

    /// Consumes `count` values. For each run that they touch, `visit` gets the bytes, the run, the number of values
    /// consumed before it, and the number to take from it.
    #[inline]
    fn visit(&mut self, count: usize, mut visit: impl FnMut(&[u8], Run, usize, usize)) -> Result<()> {
        let mut done = 0;
        while done < count {
            if self.left == 0 {
                self.start_run()?;
            }
            let taken = self.left.min(count - done);
            visit(&self.bytes, self.run, done, taken);
            if let Run::Packed(bit) = &mut self.run {
                *bit += taken * self.width;
            }
            done += taken;
            self.left -= taken;
        }
        Ok(())
    }

    pub fn skip(&mut self, count: usize) -> Result<()> {
        self.visit(count, |_, _, _, _| {})
    }

    pub fn read(&mut self, out: &mut [u32]) -> Result<()> {
        let (width, unpack_groups) = (self.width, UNPACKERS[self.width]);
        self.visit(out.len(), |bytes, run, done, count| {
            let out = &mut out[done..done + count];
            let mut bit = match run {
                Run::Repeated(value) => return out.fill(value),
                Run::Packed(bit) => bit,
            };
            let mut done = 0;
            while done < count {
                if bit % 8 == 0 && count - done >= 8 {
                    let unpacked = unpack_groups(&bytes[bit / 8..], &mut out[done..]);
                    done += unpacked;
                    bit += unpacked * width;
                }
                if done < count {
                    out[done] = packed_value(bytes, bit, width);
                    done += 1;
                    bit += width;
                }
            }
        })
    }

    /// Consumes `count` values, and outputs only those at the ascending `positions`. A position past the end yields
    /// zero.
    pub fn pick(&mut self, count: usize, positions: &[u32], out: &mut Vec<u32>) -> Result<()> {
        let width = self.width;
        out.clear();
        self.visit(count, |bytes, run, done, count| {
            while let Some(offset) =
                positions.get(out.len()).map(|position| *position as usize - done).filter(|at| *at < count)
            {
                out.push(match run {
                    Run::Repeated(value) => value,
                    Run::Packed(first) => {
                        let bit = first + offset * width;
                        packed_value(bytes, bit, width)
                    }
                });
            }
        })?;
        out.resize(positions.len(), 0);
        Ok(())
    }

    /// Reads `count` values of one bit into a bitmap. The bitmap ends with a spare word of zeros.
    pub fn read_bitmap(&mut self, count: usize, out: &mut Vec<u64>) -> Result<()> {
        out.clear();
        out.resize(count / 64 + 2, 0);
        self.visit(count, |bytes, run, done, count| {
            let mut offset = 0;
            while offset < count {
                let flags = match run {
                    Run::Repeated(flag) => u64::from(flag).wrapping_neg(),
                    Run::Packed(bit) => word_at(bytes, (bit + offset) / 8) >> ((bit + offset) % 8),
                };
                // The shift above drops up to 7 of the word's bits, so 56 are sure to be left.
                let taken = (count - offset).min(56);
                let at = done + offset;
                let placed = u128::from(flags & ((1 << taken) - 1)) << (at % 64);
                out[at / 64] |= placed as u64;
                out[at / 64 + 1] |= (placed >> 64) as u64;
                offset += taken;
            }
        })
    }
}

/// Unpacks groups of eight values while 64-bit loads stay within `bytes`, and returns the number of values.
fn unpack_groups<const WIDTH: usize>(mut bytes: &[u8], out: &mut [u32]) -> usize {
    let mut done = 0;
    for group in out.as_chunks_mut::<8>().0 {
        let Some(packed) = bytes.get(..WIDTH + 8) else { break };
        for (index, value) in group.iter_mut().enumerate() {
            let bit = index * WIDTH;
            *value = packed_value(packed, bit, WIDTH);
        }
        bytes = &bytes[WIDTH..];
        done += 8;
    }
    done
}

type Unpacker = fn(&[u8], &mut [u32]) -> usize;

macro_rules! unpackers {
    ($($width:literal)*) => { [$(unpack_groups::<$width>),*] };
}

const UNPACKERS: [Unpacker; 33] =
    unpackers!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32);
