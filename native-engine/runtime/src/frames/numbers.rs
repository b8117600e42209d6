//! Integers in a frame are bit-packed as offsets from their least value, and most doubles become integers first.
//!
//! ```text
//! integers  width: u8 | least value | each value less the least, in `width` bits
//! doubles   decimal places: u8 | the values times ten to that power, as integers
//! ```
//!
//! Whole blocks of integers of up to 32 bits have the layout of the `bitpacking` crate.
//! Doubles that no such scaling gives back exactly are as in memory, and so are floats.

use arrow::datatypes::ToByteSlice;
use bitpacking::{BitPacker, BitPacker8x};
use datafusion_common::Result;
use firesteel_columns::primitive::Integer;

use super::{damaged, little_endian, next};

/// A value of up to so many bits lies within one word, at whichever bit of a byte it starts.
const WIDEST_PACKED: usize = 56;
const BLOCK: usize = BitPacker8x::BLOCK_LEN;

/// How many of the values are in blocks.
fn in_blocks(count: usize, width: usize) -> usize {
    if (1..=32).contains(&width) { count / BLOCK * BLOCK } else { 0 }
}

pub fn write_integers<T: Integer>(values: &[T], out: &mut Vec<u8>) {
    let first = values.first().copied().unwrap_or_default();
    let (least, greatest) = values.iter().fold((first, first), |(min, max), value| (min.min(*value), max.max(*value)));
    let bits = 128 - greatest.into().wrapping_sub(least.into()).leading_zeros() as usize;
    let width = if bits > WIDEST_PACKED { bits.next_power_of_two() } else { bits };
    out.push(width as u8);
    out.extend(least.to_byte_slice());
    match width {
        0 => {}
        64 => write_whole::<T, 8>(values, least, out),
        128 => write_whole::<T, 16>(values, least, out),
        _ => {
            let (blocks, others) = values.split_at(in_blocks(values.len(), width));
            pack_blocks(blocks, least, width, out);
            pack(others, least, width, out);
        }
    }
}

fn pack_blocks<T: Integer>(values: &[T], least: T, width: usize, out: &mut Vec<u8>) {
    let (start, packer, mut offsets) = (out.len(), BitPacker8x::new(), [0; BLOCK]);
    out.resize(start + values.len() * width / 8, 0);
    for (block, packed) in values.chunks(BLOCK).zip(out[start..].chunks_mut(BLOCK * width / 8)) {
        for (offset, value) in offsets.iter_mut().zip(block) {
            *offset = ((*value).into() as u32).wrapping_sub(least.into() as u32);
        }
        packer.compress(&offsets, packed, width as u8);
    }
}

fn write_whole<T: Integer, const BYTES: usize>(values: &[T], least: T, out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + BYTES * values.len(), 0);
    for (slot, value) in out[start..].as_chunks_mut::<BYTES>().0.iter_mut().zip(values) {
        slot.copy_from_slice(&value.sub_wrapping(least).into().to_le_bytes()[..BYTES]);
    }
}

fn pack<T: Integer>(values: &[T], least: T, width: usize, out: &mut Vec<u8>) {
    let (start, size) = (out.len(), (values.len() * width).div_ceil(8));
    out.resize(start + size + 8, 0);
    let (packed, least) = (&mut out[start..], least.into() as u64);
    let (mut pending, mut pending_bits, mut place) = (0u64, 0, 0);
    for value in values {
        pending |= ((*value).into() as u64).wrapping_sub(least) << pending_bits;
        packed[place..place + 8].copy_from_slice(&pending.to_le_bytes());
        let whole_bytes = (pending_bits + width) / 8;
        pending >>= 8 * whole_bytes;
        pending_bits = (pending_bits + width) % 8;
        place += whole_bytes;
    }
    out.truncate(start + size);
}

pub fn read_integers<T: Integer>(rest: &mut &[u8], count: usize, out: &mut Vec<T>) -> Result<()> {
    let width = usize::from(next(rest, 1)?[0]);
    let least = T::truncate(little_endian(next(rest, size_of::<T>())?));
    let (blocks, count) = (in_blocks(count, width) / BLOCK, count - in_blocks(count, width));
    let restore = |offset: i128| T::truncate(offset).add_wrapping(least);
    let (packer, mut offsets) = (BitPacker8x::new(), [0; BLOCK]);
    out.reserve((blocks * BLOCK).min(8 * rest.len()));
    for _ in 0..blocks {
        packer.decompress(next(rest, BLOCK * width / 8)?, &mut offsets, width as u8);
        out.extend(offsets.iter().map(|offset| restore((*offset).into())));
    }
    let packed = next(rest, (width * count).div_ceil(8))?;
    match width {
        0 => out.resize(out.len() + count, least),
        64 => out.extend(packed.as_chunks::<8>().0.iter().map(|bytes| restore(little_endian(bytes)))),
        128 => out.extend(packed.as_chunks::<16>().0.iter().map(|bytes| restore(little_endian(bytes)))),
        1..=WIDEST_PACKED => out.extend((0..count).map(|index| {
            let (bit, mask) = (index * width, (1 << width) - 1);
            let word = match packed.get(bit / 8..bit / 8 + 8) {
                Some(word) => little_endian(word),
                None => last_word(&packed[bit / 8..]),
            };
            restore((word as u64 >> (bit % 8) & mask).into())
        })),
        _ => return Err(damaged()),
    }
    Ok(())
}

#[cold]
fn last_word(bytes: &[u8]) -> i128 {
    little_endian(bytes)
}

pub fn integers<T: Integer>(rest: &mut &[u8], count: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    read_integers(rest, count, &mut values).map(|()| values)
}

const SCALES: [f64; 10] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9];
const UNSCALED: u8 = u8::MAX;
/// The number of decimal places is guessed from so many values.
const SAMPLE: usize = 16;
/// Adding this rounds a double to an integer, which is then in its low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;

#[inline]
fn scaled(value: f64, scale: f64) -> i64 {
    (value * scale + ROUNDER).to_bits() as i64
}

#[inline]
fn unscaled(number: i64, scale: f64) -> f64 {
    (f64::from_bits(number as u64) - ROUNDER) / scale
}

/// Whether scaling to integers and back gives each value exactly.
fn round_trip(values: &[f64], scale: f64) -> bool {
    let change = |value: &f64| unscaled(scaled(*value, scale), scale).to_bits() ^ value.to_bits();
    // The bound also rules out NaN and infinity, whose bits another processor might not reproduce.
    values.iter().fold(true, |all, value| all & (change(value) == 0) & ((value * scale).abs() < 1e12))
}

/// Returns the bytes saved, as `encode` does.
pub fn write_doubles(values: &[f64], out: &mut Vec<u8>) -> usize {
    let sample = &values[..values.len().min(SAMPLE)];
    match SCALES
        .iter()
        .position(|scale| round_trip(sample, *scale))
        .filter(|places| round_trip(values, SCALES[*places]))
    {
        Some(places) => {
            out.push(places as u8);
            let start = out.len();
            write_integers(&values.iter().map(|value| scaled(*value, SCALES[places])).collect::<Vec<_>>(), out);
            // As doubles they compress to about twice as much.
            (out.len() - start).min((8 * values.len()).saturating_sub(out.len() - start))
        }
        None => {
            out.push(UNSCALED);
            out.extend(values.to_byte_slice());
            0
        }
    }
}

pub fn read_doubles(rest: &mut &[u8], count: usize, out: &mut Vec<f64>) -> Result<()> {
    match next(rest, 1)?[0] {
        UNSCALED => out.extend(next(rest, 8 * count)?.as_chunks().0.iter().copied().map(f64::from_le_bytes)),
        places => {
            let scale = *SCALES.get(usize::from(places)).ok_or_else(damaged)?;
            out.extend(integers(rest, count)?.into_iter().map(|number| unscaled(number, scale)));
        }
    }
    Ok(())
}
