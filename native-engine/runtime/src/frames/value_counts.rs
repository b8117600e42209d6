//! A compact form for the buffers of Spark's exact `percentile` and `mode`, which take 28 bytes for each number
//! and its count. A frame has no schema, so they are known by their layout. Any other bytes with that layout
//! come back unchanged too.
//!
//! ```text
//! value counts  entries in each, as integers | a zero byte per 8 entries | whether doubles: u8 | numbers | counts
//! ```

use datafusion_common::Result;

use super::numbers::{integers, read_doubles, write_doubles, write_integers};
use super::{damaged, little_endian, next};

const ENTRY: usize = 28;
/// The size of an UnsafeRow with two fields, and its null flags.
const HEAD: [u8; 12] = [0, 0, 0, 24, 0, 0, 0, 0, 0, 0, 0, 0];
const END: [u8; 4] = [0xff; 4];

#[derive(Default)]
pub struct ValueCounts {
    sizes: Vec<i32>,
    numbers: Vec<i64>,
    counts: Vec<i64>,
}

impl ValueCounts {
    /// Gives none unless each of the values is laid out as such a buffer.
    pub fn of<'a>(values: impl Iterator<Item = &'a [u8]>) -> Option<Self> {
        let mut all = Self::default();
        for value in values {
            let (entries, []) = value.strip_suffix(&END)?.as_chunks::<ENTRY>() else { return None };
            entries.iter().all(|entry| entry.starts_with(&HEAD)).then_some(())?;
            all.sizes.push(entries.len() as i32);
            all.numbers.extend(entries.iter().map(|entry| little_endian(&entry[12..20]) as i64));
            all.counts.extend(entries.iter().map(|entry| little_endian(&entry[20..]) as i64));
        }
        Some(all).filter(|all| !all.numbers.is_empty())
    }

    pub fn entries(&self) -> usize {
        self.numbers.len()
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        write_integers(&self.sizes, out);
        out.resize(out.len() + self.numbers.len() / 8, 0);
        let are_doubles = self.numbers.iter().any(|number| number.unsigned_abs() >> 52 > 0);
        out.push(are_doubles.into());
        if are_doubles {
            write_doubles(&self.numbers.iter().map(|bits| f64::from_bits(*bits as u64)).collect::<Vec<_>>(), out);
        } else {
            write_integers(&self.numbers, out);
        }
        write_integers(&self.counts, out);
    }

    pub fn read(rest: &mut &[u8], count: usize) -> Result<Self> {
        let sizes = integers::<i32>(rest, count)?;
        let total: usize = sizes.iter().map(|size| *size as u32 as usize).sum();
        // Equal entries take no room, so this bounds their number.
        next(rest, total / 8)?;
        i32::try_from(ENTRY * total + END.len()).map_err(|_| damaged())?;
        let numbers = match next(rest, 1)? {
            [0] => integers(rest, total)?,
            [1] => {
                let mut doubles = Vec::new();
                read_doubles(rest, total, &mut doubles)?;
                doubles.into_iter().map(|double| double.to_bits() as i64).collect()
            }
            _ => return Err(damaged()),
        };
        Ok(Self { sizes, numbers, counts: integers(rest, total)? })
    }

    /// The length of each buffer, and all their bytes.
    pub fn to_buffers(&self) -> (Vec<i32>, Vec<u8>) {
        let length = |size: &i32| (*size as usize * ENTRY + END.len()) as i32;
        let mut bytes = Vec::with_capacity(ENTRY * self.numbers.len() + END.len() * self.sizes.len());
        let mut entries = self.numbers.iter().zip(&self.counts);
        for size in &self.sizes {
            for (number, count) in entries.by_ref().take(*size as usize) {
                bytes.extend_from_slice(&HEAD);
                bytes.extend_from_slice([number.to_le_bytes(), count.to_le_bytes()].as_flattened());
            }
            bytes.extend_from_slice(&END);
        }
        (self.sizes.iter().map(length).collect(), bytes)
    }
}
