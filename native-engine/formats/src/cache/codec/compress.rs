//! Picks the compression scheme that Spark would pick for a cached column, and encodes the values with it.

use std::hash::Hash;

use hashbrown::HashMap;

use super::{BIT_SET, DICTIONARY, NO_DELTA, PLAIN, RUN_LENGTHS};

/// A scheme is used only if it brings the values below this share of their size.
const MAX_COMPRESSED_SHARE: f64 = 0.8;

const MAX_DICTIONARY: usize = i16::MAX as usize;

/// The compression schemes that a type may use.
#[derive(Clone, Copy, Default)]
pub struct Schemes {
    pub run_lengths: bool,
    pub dictionary: bool,
    pub bit_set: bool,
    /// The id of the delta scheme, which differs for ints and longs.
    pub deltas: Option<u32>,
}

pub trait EncodableValue: Copy + Eq + Hash {
    fn size(self) -> usize;

    /// Appends the value, and returns its size in bytes.
    fn write(self, out: &mut Vec<u8>) -> usize;

    /// The difference from the previous value, if it fits into the one byte that the delta scheme has for it.
    fn delta_from(self, _last: Self) -> Option<i8> {
        None
    }

    fn is_set(self) -> bool {
        false
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Number<const WIDTH: usize>(pub i64);

impl<const WIDTH: usize> EncodableValue for Number<WIDTH> {
    fn size(self) -> usize {
        WIDTH
    }

    #[inline]
    fn write(self, out: &mut Vec<u8>) -> usize {
        out.extend_from_slice(&self.0.to_le_bytes()[..WIDTH]);
        WIDTH
    }

    #[inline]
    fn delta_from(self, last: Self) -> Option<i8> {
        // The subtraction wraps at the width of the type, so the result is sign-extended from that width.
        let unused_bits = 64 - 8 * WIDTH;
        let delta = self.0.wrapping_sub(last.0) << unused_bits >> unused_bits;
        i8::try_from(delta).ok().filter(|delta| *delta != NO_DELTA)
    }

    fn is_set(self) -> bool {
        self.0 != 0
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Bytes<'a>(pub &'a [u8]);

impl EncodableValue for Bytes<'_> {
    fn size(self) -> usize {
        4 + self.0.len()
    }

    #[inline]
    fn write(self, out: &mut Vec<u8>) -> usize {
        write_count(self.0.len(), out);
        out.extend_from_slice(self.0);
        self.size()
    }
}

/// Writes the id of the best scheme and then the values. Returns their size before compression.
pub fn write<T: EncodableValue>(values: &[T], schemes: Schemes, out: &mut Vec<u8>) -> usize {
    let plain_size: usize = values.iter().map(|value| value.size()).sum();
    let is_worthwhile = |size: &usize| (*size as f64 / plain_size as f64) < MAX_COMPRESSED_SHARE;
    // Each candidate is a pair of size and scheme id, so the lowest id wins among equal sizes.
    let runs = || values.chunk_by(PartialEq::eq);
    let run_lengths_size = || runs().map(|run| run[0].size() + 4).sum::<usize>();
    let bit_set_size = || 4 + 8 * values.len().div_ceil(64);
    let deltas_size = || deltas(values).map(|(value, delta)| delta.map_or(1 + value.size(), |_| 1)).sum::<usize>();
    let candidates = [
        schemes.run_lengths.then(|| (run_lengths_size(), RUN_LENGTHS)),
        schemes.bit_set.then(|| (bit_set_size(), BIT_SET)),
        schemes.deltas.map(|scheme| (deltas_size(), scheme)),
    ];
    let best = candidates.into_iter().flatten().filter(|(size, _)| is_worthwhile(size)).min();
    let wins = |size: usize| is_worthwhile(&size) && best.is_none_or(|best| (size, DICTIONARY) < best);
    if let Some(dictionary) = schemes.dictionary.then(|| DictionaryEncoding::of(values, wins)).flatten() {
        dictionary.write(out);
        return plain_size;
    }
    let (size, scheme) = best.unwrap_or((plain_size, PLAIN));
    out.reserve(4 + size);
    out.extend(scheme.to_le_bytes());
    match scheme {
        PLAIN => values.iter().for_each(|value| _ = value.write(out)),
        RUN_LENGTHS => runs().for_each(|run| {
            run[0].write(out);
            write_count(run.len(), out);
        }),
        BIT_SET => write_bits(values, out),
        _ => write_deltas(values, out),
    }
    plain_size
}

fn write_count(count: usize, out: &mut Vec<u8>) {
    out.extend((count as u32).to_le_bytes());
}

fn deltas<T: EncodableValue>(values: &[T]) -> impl Iterator<Item = (T, Option<i8>)> {
    let later = values.iter().skip(1).zip(values).map(|(value, last)| (*value, value.delta_from(*last)));
    values.first().map(|first| (*first, None)).into_iter().chain(later)
}

fn write_deltas<T: EncodableValue>(values: &[T], out: &mut Vec<u8>) {
    deltas(values).for_each(|(value, delta)| {
        out.push(delta.unwrap_or(NO_DELTA) as u8);
        if delta.is_none() {
            value.write(out);
        }
    });
}

fn write_bits<T: EncodableValue>(values: &[T], out: &mut Vec<u8>) {
    write_count(values.len(), out);
    for flags in values.chunks(64) {
        let word = flags.iter().rev().fold(0, |word, flag| word << 1 | u64::from(flag.is_set()));
        out.extend(word.to_le_bytes());
    }
}

struct DictionaryEncoding<T> {
    values: Vec<T>,
    indices: Vec<[u8; 2]>,
}

impl<T: EncodableValue> DictionaryEncoding<T> {
    /// Builds the dictionary. Returns `None` as soon as it has too many entries, or `wins` rejects the encoded size.
    fn of(all: &[T], wins: impl Fn(usize) -> bool) -> Option<Self> {
        let mut size = Some(4 + 2 * all.len()).filter(|size| wins(*size))?;
        let mut known = HashMap::with_capacity(all.len().min(MAX_DICTIONARY) / 2);
        let (mut values, mut indices) = (Vec::new(), Vec::with_capacity(all.len()));
        for value in all {
            let index = *known.entry(*value).or_insert(values.len() as u16);
            if usize::from(index) == values.len() {
                values.push(*value);
                size += value.size();
                if values.len() > MAX_DICTIONARY || !wins(size) {
                    return None;
                }
            }
            indices.push(index.to_le_bytes());
        }
        Some(Self { values, indices })
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend(DICTIONARY.to_le_bytes());
        write_count(self.values.len(), out);
        self.values.iter().for_each(|value| _ = value.write(out));
        out.extend(self.indices.as_flattened());
    }
}
