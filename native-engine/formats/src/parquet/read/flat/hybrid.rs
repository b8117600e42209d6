//! Parquet's mix of repeated and bit-packed runs, which holds null flags and dictionary keys.

use bytes::Bytes;
use parquet::errors::Result;

use super::damaged;

pub struct Hybrid {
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
    /// With the first bit of the next value.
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

impl Hybrid {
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
            (header, shift, self.next) = (header | usize::from(byte & 0x7f) << shift, shift + 7, self.next + 1);
            if byte < 0x80 {
                break;
            }
        }
        let start = self.next;
        if header & 1 == 1 {
            self.next += header / 2 * self.width;
            // Some writers leave out the padding of the last run.
            let stored = (self.next > self.bytes.len()).then(|| (self.bytes.len() - start) * 8 / self.width);
            (self.run, self.left) = (Run::Packed(8 * start), stored.unwrap_or(header / 2 * 8));
        } else {
            self.next += self.width.div_ceil(8);
            let value = word_at(&self.bytes, start) & ((1 << self.width) - 1);
            (self.run, self.left) = (Run::Repeated(value as u32), header / 2);
        }
        Ok(())
    }

    /// Visits parts of runs that have `count` values in all, with the values before each.
    #[inline]
    fn visit(&mut self, count: usize, mut visit: impl FnMut(&[u8], Run, usize, usize)) -> Result<()> {
        let mut done = 0;
        while done < count {
            if self.left == 0 {
                self.start_run()?;
            }
            let part = self.left.min(count - done);
            visit(&self.bytes, self.run, done, part);
            if let Run::Packed(bit) = &mut self.run {
                *bit += part * self.width;
            }
            (done, self.left) = (done + part, self.left - part);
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
                    (done, bit) = (done + unpacked, bit + unpacked * width);
                }
                if done < count {
                    out[done] = (word_at(bytes, bit / 8) >> (bit % 8) & ((1 << width) - 1)) as u32;
                    (done, bit) = (done + 1, bit + width);
                }
            }
        })
    }

    /// Moves past `count` values, and gives those at some ascending places. A place past them gives zero.
    pub fn pick(&mut self, count: usize, places: &[u32], out: &mut Vec<u32>) -> Result<()> {
        let width = self.width;
        out.clear();
        self.visit(count, |bytes, run, done, count| {
            while let Some(offset) = places.get(out.len()).map(|place| *place as usize - done).filter(|at| *at < count)
            {
                out.push(match run {
                    Run::Repeated(value) => value,
                    Run::Packed(first) => {
                        let bit = first + offset * width;
                        (word_at(bytes, bit / 8) >> (bit % 8) & ((1 << width) - 1)) as u32
                    }
                });
            }
        })?;
        out.resize(places.len(), 0);
        Ok(())
    }

    /// Reads values of one bit into words. One word more than they need stays empty.
    pub fn read_flags(&mut self, count: usize, out: &mut Vec<u64>) -> Result<()> {
        out.clear();
        out.resize(count / 64 + 2, 0);
        self.visit(count, |bytes, run, done, count| {
            let mut offset = 0;
            while offset < count {
                let flags = match run {
                    Run::Repeated(flag) => u64::from(flag).wrapping_neg(),
                    Run::Packed(bit) => word_at(bytes, (bit + offset) / 8) >> ((bit + offset) % 8),
                };
                let (taken, at) = ((count - offset).min(56), done + offset);
                let placed = u128::from(flags & ((1 << taken) - 1)) << (at % 64);
                out[at / 64] |= placed as u64;
                out[at / 64 + 1] |= (placed >> 64) as u64;
                offset += taken;
            }
        })
    }
}

/// Unpacks groups of eight as far as whole words can be read, and returns the number of values.
fn unpack_groups<const WIDTH: usize>(mut bytes: &[u8], out: &mut [u32]) -> usize {
    let mut done = 0;
    for group in out.as_chunks_mut::<8>().0 {
        let Some(packed) = bytes.get(..WIDTH + 8) else { break };
        for (index, value) in group.iter_mut().enumerate() {
            let bit = index * WIDTH;
            *value = (word_at(packed, bit / 8) >> (bit % 8) & ((1 << WIDTH) - 1)) as u32;
        }
        (bytes, done) = (&bytes[WIDTH..], done + 8);
    }
    done
}

type Unpacker = fn(&[u8], &mut [u32]) -> usize;

macro_rules! unpackers {
    ($($width:literal)*) => { [$(unpack_groups::<$width>),*] };
}

const UNPACKERS: [Unpacker; 33] =
    unpackers!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32);
