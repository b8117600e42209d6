//! Encodes integers in the second version of ORC's run-length encoding, and bytes in theirs.

use firesteel_columns::varint::{push_varint, zigzag};

use crate::orc::{closest_width, width_code};

const LONGEST_RUN: usize = 512;
const LEAST_REPEATS: usize = 3;
const LONGEST_SHORT_REPEAT: usize = 10;

/// The kinds of runs after the short repeat, as the two highest bits of their headers.
const DIRECT: u8 = 0x40;
const PATCHED: u8 = 0x80;
const DELTA: u8 = 0xC0;

/// Cuts values into those that repeat at least three times, and the literals between them. `visit` gets the literals
/// before each repeat together with it.
fn for_each_repeat<T: PartialEq>(mut values: &[T], most_repeats: usize, mut visit: impl FnMut(&[T], &[T])) {
    while !values.is_empty() {
        let start = values.windows(LEAST_REPEATS).position(|three| (three[0] == three[1]) & (three[1] == three[2]));
        let (literals, rest) = values.split_at(start.unwrap_or(values.len()));
        let (repeats, rest) = rest.split_at(rest.iter().take(most_repeats).take_while(|it| **it == rest[0]).count());
        visit(literals, repeats);
        values = rest;
    }
}

pub fn encode_bytes(values: &[u8], out: &mut Vec<u8>) {
    for_each_repeat(values, 127 + LEAST_REPEATS, |literals, repeats| {
        for run in literals.chunks(128) {
            out.push((run.len() as u8).wrapping_neg());
            out.extend_from_slice(run);
        }
        if let Some(value) = repeats.first() {
            out.extend([(repeats.len() - LEAST_REPEATS) as u8, *value]);
        }
    });
}

pub fn encode<const SIGNED: bool>(values: &[i64], out: &mut Vec<u8>) {
    for_each_repeat(values, LONGEST_RUN, |literals, repeats| {
        literals.chunks(LONGEST_RUN).for_each(|run| push_literals::<SIGNED>(run, out));
        match repeats.len() {
            0 => {}
            count @ ..=LONGEST_SHORT_REPEAT => {
                let value = stored::<SIGNED>(repeats[0]);
                let bytes = bits_of(value).div_ceil(8).max(1) as usize;
                out.push(((bytes - 1) << 3 | (count - LEAST_REPEATS)) as u8);
                out.extend_from_slice(&value.to_be_bytes()[8 - bytes..]);
            }
            _ => push_deltas::<SIGNED>(repeats, out),
        }
    });
}

/// Signed values are stored in zigzag encoding, with their sign in the lowest bit.
#[inline]
pub fn stored<const SIGNED: bool>(value: i64) -> u64 {
    if SIGNED { zigzag(value) } else { value as u64 }
}

#[inline]
fn bits_of(value: u64) -> u32 {
    u64::BITS - value.leading_zeros()
}

/// Values that do not straddle bytes are quicker to decode, and compress better.
fn aligned_width(bits: u32) -> u32 {
    if bits <= 8 { bits.next_power_of_two() } else { bits.next_multiple_of(8) }
}

fn push_header(kind: u8, width_code: usize, count: usize, out: &mut Vec<u8>) {
    out.extend([kind | (width_code << 1 | (count - 1) >> 8) as u8, (count - 1) as u8]);
}

/// Packs values to `width` bits, highest bit first.
#[inline]
fn pack(values: impl ExactSizeIterator<Item = u64>, width: u32, out: &mut Vec<u8>) {
    out.reserve(values.len() * width as usize / 8 + 8);
    let (mut waiting, mut waiting_bits) = (0_u128, 0);
    for value in values {
        waiting = waiting << width | u128::from(value);
        waiting_bits += width;
        if waiting_bits >= 64 {
            waiting_bits -= 64;
            out.extend_from_slice(&((waiting >> waiting_bits) as u64).to_be_bytes());
        }
    }
    let last = ((waiting << (64 - waiting_bits)) as u64).to_be_bytes();
    out.extend_from_slice(&last[..waiting_bits.div_ceil(8) as usize]);
}

fn push_literals<const SIGNED: bool>(run: &[i64], out: &mut Vec<u8>) {
    let bits = bits_of(run.iter().fold(0, |all, value| all | stored::<SIGNED>(*value)));
    let widen = |(least, greatest): (i64, i64), value: &i64| (least.min(*value), greatest.max(*value));
    let (least, greatest) = run.iter().fold((run[0], run[0]), widen);
    if run.len() > LEAST_REPEATS && greatest.checked_sub(least).is_some() {
        // The first difference gives the sign of all.
        if run[0] < run[1] && run.is_sorted() || run[0] > run[1] && run.is_sorted_by(|a, b| a >= b) {
            return push_deltas::<SIGNED>(run, out);
        }
        let is_wide = |value: &&i64| stored::<SIGNED>(**value) >> bits.saturating_sub(2) != 0;
        let has_outliers = bits > 2 && run.iter().filter(is_wide).count() <= run.len() / 10;
        if has_outliers && least.unsigned_abs() < 1 << 56 && push_patched(run, least, out).is_some() {
            return;
        }
    }
    let width = aligned_width(bits);
    push_header(DIRECT, width_code(width), run.len(), out);
    pack(run.iter().map(|value| stored::<SIGNED>(*value)), width, out);
}

/// The run must be monotonic, and its first two values must differ unless all are equal.
fn push_deltas<const SIGNED: bool>(run: &[i64], out: &mut Vec<u8>) {
    let first_step = run[1] - run[0];
    let later_steps = || run[1..].windows(2).map(|pair| pair[1].abs_diff(pair[0]));
    let is_progression = later_steps().all(|step| step == first_step.unsigned_abs());
    // The code of one bit marks a progression.
    let width =
        if is_progression { 1 } else { aligned_width(bits_of(later_steps().fold(0, |all, step| all | step))).max(2) };
    push_header(DELTA, width_code(width), run.len(), out);
    push_varint(stored::<SIGNED>(run[0]), out);
    push_varint(stored::<true>(first_step), out);
    if !is_progression {
        pack(later_steps(), width, out);
    }
}

/// Packs each value's distance from the least to a width that suits 95% of them, and lists the high bits of the
/// others. Returns `None`, and writes nothing, if all need that width.
fn push_patched(run: &[i64], least: i64, out: &mut Vec<u8>) -> Option<()> {
    let distances = || run.iter().map(|value| value.abs_diff(least));
    let mut counts = [0; 65];
    distances().for_each(|distance| counts[bits_of(distance) as usize] += 1);
    let mut wider = 0;
    let usual_bits = counts.iter().rposition(|count| {
        wider += count;
        wider > run.len() / 20
    })?;
    let most_bits = counts.iter().rposition(|count| *count > 0)? as u32;
    // A gap and its patch must fit into 64 bits together.
    let width = closest_width((usual_bits as u32).max(most_bits.saturating_sub(56)));
    let patch_width = closest_width(most_bits.checked_sub(width).filter(|bits| *bits > 0)?);

    let (mut patches, mut previous) = (Vec::new(), 0);
    for (index, distance) in (0..).zip(distances()).filter(|(_, distance)| distance >> width != 0) {
        let mut gap: u64 = index - std::mem::replace(&mut previous, index);
        while gap > 255 {
            patches.push(255 << patch_width);
            gap -= 255;
        }
        patches.push(gap << patch_width | distance >> width);
    }
    let gap_width = bits_of(patches.iter().fold(1, |all, patch| all | patch >> patch_width));
    let base_bytes = (bits_of(least.unsigned_abs()) + 1).div_ceil(8) as usize;
    let base = least.unsigned_abs() | u64::from(least < 0) << (8 * base_bytes - 1);

    push_header(PATCHED, width_code(width), run.len(), out);
    out.push(((base_bytes - 1) << 5 | width_code(patch_width)) as u8);
    out.push((gap_width as u8 - 1) << 5 | patches.len() as u8);
    out.extend_from_slice(&base.to_be_bytes()[8 - base_bytes..]);
    pack(distances().map(|distance| distance & ((1 << width) - 1)), width, out);
    pack(patches.into_iter(), closest_width(gap_width + patch_width), out);
    Some(())
}
