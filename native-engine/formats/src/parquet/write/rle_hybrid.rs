//! Encodes levels and dictionary keys in Parquet's RLE/bit-packing hybrid encoding.

use firesteel_columns::varint::push_varint;

/// Values are packed in groups of this many.
const GROUP: usize = 8;

/// parquet-java starts another packed run after this many groups, and readers may count on that.
const MAX_GROUPS: usize = 63;

/// The bit width that is needed for the numbers from zero to `greatest`.
pub fn width_of(greatest: usize) -> usize {
    (usize::BITS - greatest.leading_zeros()) as usize
}

pub fn encode<T: Copy + Eq + Into<u32>>(values: &[T], width: usize, out: &mut Vec<u8>) {
    // The values from `unwritten` until `at` are whole groups that are to be packed.
    let mut unwritten = 0;
    let mut at = 0;
    while let Some(group) = values[at..].first_chunk::<GROUP>() {
        if *group == [group[0]; GROUP] {
            pack(&values[unwritten..at], width, out);
            let length = run_length(&values[at..]);
            push_varint((length << 1) as u64, out);
            out.extend_from_slice(&group[0].into().to_le_bytes()[..width.div_ceil(8)]);
            at += length;
            unwritten = at;
        } else {
            at += GROUP;
        }
    }
    pack(&values[unwritten..], width, out);
}

fn run_length<T: Copy + Eq>(values: &[T]) -> usize {
    const STRIDE: usize = 32;
    let repeated = [values[0]; STRIDE];
    let strides = STRIDE * values.as_chunks().0.iter().take_while(|stride| **stride == repeated).count();
    strides + values[strides..].iter().take_while(|value| **value == values[0]).count()
}

/// Writes bit-packed runs, and pads the last group with zeros.
fn pack<T: Copy + Into<u32>>(values: &[T], width: usize, out: &mut Vec<u8>) {
    for run in values.chunks(MAX_GROUPS * GROUP) {
        // The lowest bit of a run's header marks it as bit-packed.
        let group_count = run.len().div_ceil(GROUP);
        push_varint((group_count << 1 | 1) as u64, out);
        let (groups, rest) = run.as_chunks::<GROUP>();
        groups.iter().for_each(|group| pack_group(group.map(Into::into), width, out));
        if !rest.is_empty() {
            pack_group(std::array::from_fn(|index| rest.get(index).map_or(0, |value| (*value).into())), width, out);
        }
    }
}

/// Bit-packs eight values, which takes `width` bytes.
#[inline]
fn pack_group(group: [u32; GROUP], width: usize, out: &mut Vec<u8>) {
    let end = out.len() + width;
    if width <= 16 {
        let join = |four: &[u32]| four.iter().rev().fold(0, |bits: u64, value| bits << width | u64::from(*value));
        let (low_half, high_half) = (join(&group[..4]), join(&group[4..]));
        let bits = u128::from(low_half) | u128::from(high_half) << (4 * width);
        out.extend_from_slice(&bits.to_le_bytes());
    } else {
        let mut bits = 0_u64;
        let mut filled = 0;
        for value in group {
            bits |= u64::from(value) << filled;
            filled += width;
            if filled >= 32 {
                out.extend_from_slice(&(bits as u32).to_le_bytes());
                bits >>= 32;
                filled -= 32;
            }
        }
        out.extend_from_slice(&(bits as u32).to_le_bytes());
    }
    out.truncate(end);
}
