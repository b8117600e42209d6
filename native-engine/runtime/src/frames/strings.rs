//! Strings start with a byte for their form.
//!
//! ```text
//! plain    lengths as integers | bytes
//! digits   lengths as integers | bytes, as [`digits`] packs them
//! short    lengths as integers | bytes 0 to 3, 4 to 7 and 8 to 11 of each, as three runs of integers
//! listed   number of distinct strings: u32 | those, in a form above | each row's index, as integers
//! tallies  see [`ValueCounts`]
//! ```

use std::borrow::Cow;
use std::mem::take;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryViewArray, make_view};
use arrow::buffer::{Buffer, NullBuffer};
use datafusion_common::Result;

use super::numbers::{integers, write_integers};
use super::value_counts::ValueCounts;
use super::{INLINE, damaged, digits, little_endian, next};

const PLAIN: u8 = 0;
const SHORT: u8 = 1;
const LISTED: u8 = 2;
const DIGITS: u8 = 3;
const TALLIES: u8 = 4;

/// What a general codec takes to repeat some earlier bytes.
const REPEAT_BYTES: usize = 3;
/// The slots of the table that finds repeated views.
const SLOT_BITS: u32 = 11;
/// Listing ends when it has found this many more distinct strings than a third of the rows seen.
const HEAD_START: usize = 128;

/// Returns the bytes saved, as `encode` does.
pub fn write(strings: &BinaryViewArray, out: &mut Vec<u8>) -> usize {
    if let Some(tallies) = ValueCounts::of(strings.iter().map(Option::unwrap_or_default)) {
        out.push(TALLIES);
        tallies.write(out);
        return 2 * REPEAT_BYTES * tallies.entries();
    }
    let views: Cow<[u128]> = match strings.nulls() {
        None => strings.views().as_ref().into(),
        Some(nulls) => strings.views().iter().zip(nulls).map(|(view, valid)| if valid { *view } else { 0 }).collect(),
    };
    let Some((distinct, indices)) = listed(&views) else { return write_each(&views, strings.data_buffers(), out) };
    out.push(LISTED);
    out.extend((distinct.len() as u32).to_le_bytes());
    let saved = write_each(&distinct, strings.data_buffers(), out);
    write_integers(&indices, out);
    saved + if distinct.len() > 1 { REPEAT_BYTES * views.len() / 2 } else { 0 }
}

/// Short strings repeat their views, and so do those from a dictionary or a join. A collision only
/// lists a string twice.
fn listed(views: &[u128]) -> Option<(Vec<u128>, Vec<i32>)> {
    let mut slots = [0u32; 1 << SLOT_BITS];
    let (mut distinct, mut indices) = (vec![*views.first()?], Vec::with_capacity(views.len()));
    for view in views {
        let folded = *view as u64 ^ ((*view >> 64) as u64).wrapping_mul(0xD6E8_FEB8_6659_FD93);
        let slot = &mut slots[(folded.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - SLOT_BITS)) as usize];
        if distinct[*slot as usize] != *view {
            if distinct.len() > HEAD_START + indices.len() / 3 {
                return None;
            }
            *slot = distinct.len() as u32;
            distinct.push(*view);
        }
        indices.push(*slot as i32);
    }
    (2 * distinct.len() < views.len()).then_some((distinct, indices))
}

fn write_each(views: &[u128], buffers: &[Buffer], out: &mut Vec<u8>) -> usize {
    let lengths: Vec<_> = views.iter().map(|view| *view as i32).collect();
    let longest = lengths.iter().copied().max().unwrap_or_default() as usize;
    let total: usize = lengths.iter().map(|length| *length as usize).sum();
    let is_short = longest <= INLINE && 4 * total >= 3 * longest * views.len();
    let form = out.len();
    out.push(if is_short { SHORT } else { PLAIN });
    write_integers(&lengths, out);
    if is_short {
        for part in 1..4 {
            let four_bytes = |view: &u128| ordered((view >> (32 * part)) as u32, longest, part) as i32;
            write_integers(&views.iter().map(four_bytes).collect::<Vec<_>>(), out);
        }
        return 0;
    }
    let start = out.len();
    out.reserve(total + 16);
    for view in views {
        let (length, buffer, offset) = (*view as u32 as usize, (view >> 64) as u32, (view >> 96) as usize);
        if length <= INLINE {
            // A copy of fixed size is much faster than one of the exact size.
            out.extend((view >> 32).to_le_bytes());
            out.truncate(out.len() - 16 + length);
        } else {
            out.extend_from_slice(&buffers[buffer as usize][offset..offset + length]);
        }
    }
    if digits::pack(out, start) {
        out[form] = DIGITS;
    }
    start + total - out.len()
}

/// The bits of a part that no string reaches.
#[inline]
fn padding(longest: usize, part: usize) -> u32 {
    8 * (4 * part).saturating_sub(longest).min(3) as u32
}

/// The last bytes of codes vary most, so they become the low ones.
#[inline]
fn ordered(bytes: u32, longest: usize, part: usize) -> u32 {
    bytes.swap_bytes() >> padding(longest, part)
}

/// The view of a short string, given the sixteen bytes that start with it.
#[inline]
fn inline_view(ahead: u128, length: usize) -> u128 {
    (ahead & ((1 << (8 * length)) - 1)) << 32 | length as u128
}

#[derive(Default)]
pub struct Strings {
    views: Vec<u128>,
    data: Vec<u8>,
}

impl Strings {
    pub fn read(&mut self, rest: &mut &[u8], count: usize) -> Result<()> {
        let form = next(rest, 1)?[0];
        if form == TALLIES {
            let (lengths, bytes) = ValueCounts::read(rest, count)?.spell_out();
            self.append(&lengths, &bytes);
            return Ok(());
        } else if form != LISTED {
            return self.read_each(form, rest, count);
        }
        let (first, listed) = (self.views.len(), (little_endian(next(rest, 4)?) as usize).min(count));
        self.read_each(next(rest, 1)?[0], rest, listed)?;
        let (distinct, indices) = (self.views.split_off(first), integers::<i32>(rest, count)?);
        if indices.iter().fold(0, |greatest, index| greatest.max(*index as u32)) as usize >= listed {
            return Err(damaged());
        }
        self.views.extend(indices.iter().map(|index| distinct[*index as usize]));
        Ok(())
    }

    fn read_each(&mut self, form: u8, rest: &mut &[u8], count: usize) -> Result<()> {
        let lengths = integers::<i32>(rest, count)?;
        let longest = lengths.iter().fold(0, |longest, length| longest.max(*length as u32)) as usize;
        let total: usize = lengths.iter().map(|length| *length as u32 as usize).sum();
        match form {
            PLAIN => self.append(&lengths, next(rest, total)?),
            DIGITS => self.append(&lengths, &digits::unpack(next(rest, total.div_ceil(2))?, total)),
            SHORT if longest <= INLINE => self.read_short(&lengths, longest, rest)?,
            _ => return Err(damaged()),
        }
        Ok(())
    }

    fn read_short(&mut self, lengths: &[i32], longest: usize, rest: &mut &[u8]) -> Result<()> {
        let mut part = || integers::<i32>(rest, lengths.len());
        let (first, second, third) = (part()?, part()?, part()?);
        let placed =
            |bytes: i32, part| u128::from(((bytes as u32) << padding(longest, part)).swap_bytes()) << (32 * part);
        let parts = first.into_iter().zip(second).zip(third);
        self.views.extend(parts.zip(lengths).map(|(((first, second), third), length)| {
            let view = *length as u128 | placed(first, 1) | placed(second, 2) | placed(third, 3);
            view & u128::MAX >> (8 * (INLINE - *length as usize))
        }));
        Ok(())
    }

    fn append(&mut self, lengths: &[i32], bytes: &[u8]) {
        let (base, mut start) = (self.data.len(), 0);
        if lengths.iter().any(|length| *length as usize > INLINE) {
            self.data.extend_from_slice(bytes);
        }
        self.views.extend(lengths.iter().map(|length| {
            let (offset, length) = (start, *length as usize);
            start += length;
            match bytes[offset..].first_chunk().copied().map(u128::from_le_bytes) {
                Some(ahead) if length <= INLINE => inline_view(ahead, length),
                Some(ahead) => ((base + offset) as u128) << 96 | u128::from(ahead as u32) << 32 | length as u128,
                None => make_view(&bytes[offset..start], 0, (base + offset) as u32),
            }
        }));
    }

    /// Takes one string off the front of `rest`.
    #[inline]
    pub fn push(&mut self, length: usize, rest: &mut &[u8]) -> Option<()> {
        let ahead = rest.first_chunk().copied().map(u128::from_le_bytes);
        let bytes = rest.split_off(..length)?;
        self.views.push(match ahead {
            Some(ahead) if length <= INLINE => inline_view(ahead, length),
            _ => make_view(bytes, 0, u32::try_from(self.data.len()).ok()?),
        });
        if length > INLINE {
            self.data.extend_from_slice(bytes);
        }
        Some(())
    }

    pub fn size(&self) -> usize {
        size_of_val(&*self.views) + self.data.len()
    }

    pub fn finish(&mut self, nulls: Option<NullBuffer>) -> ArrayRef {
        let data = Some(take(&mut self.data)).filter(|data| !data.is_empty()).map(Buffer::from_vec);
        let (views, buffers) = (take(&mut self.views).into(), data.into_iter().collect());
        // SAFETY: each view was made from bytes that it holds inline or that were appended to `data`.
        Arc::new(unsafe { BinaryViewArray::new_unchecked(views, buffers, nulls) })
    }
}
