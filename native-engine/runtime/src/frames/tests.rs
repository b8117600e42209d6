use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray, BooleanArray, NullArray, RecordBatch};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::concat_batches;
use firesteel_columns::primitive::{Integer, Primitive};
use firesteel_columns::{list_array, struct_array};
use firesteel_expressions::XorShift;

use super::{Decoder, EncodedRows, encode};
use crate::testing::batch;

fn integers<T: Integer>(random: &mut XorShift, rows: usize, nulls: Option<NullBuffer>) -> ArrayRef {
    let shift = random.next_below(128);
    let value = |_| T::truncate((i128::from(random.next_below(1 << 30)) << 98) >> shift);
    let sign = T::truncate(if shift.is_multiple_of(2) { 1 } else { -1 });
    T::array((0..rows).map(value).map(|value| value.mul_wrapping(sign)).collect(), nulls)
}

/// Mostly with few decimal places.
fn doubles(random: &mut XorShift, rows: usize, nulls: Option<NullBuffer>) -> ArrayRef {
    let divisor = [1.0, 100.0, 1e6, 3.0][random.next_below(4) as usize];
    let odd = [-0.0, f64::NAN, f64::INFINITY, 1e300, 5e-324];
    let value = |_| match odd.get(random.next_below(400) as usize) {
        Some(odd) => *odd,
        None => (f64::from(random.next_below(1 << 20)) - 1000.0) / divisor,
    };
    f64::array((0..rows).map(value).collect(), nulls)
}

/// An entry of a percentile's buffer.
fn tally(random: &mut XorShift, is_double: bool) -> Vec<u8> {
    let number = random.next_below(1000);
    let slot = if is_double { (f64::from(number) / 4.0).to_bits() } else { number.into() };
    [&24u32.to_be_bytes()[..], &[0; 8], &slot.to_le_bytes(), &u64::from(random.next_below(3)).to_le_bytes()].concat()
}

/// Of like or unlike lengths, and with few or many repeats.
fn strings(random: &mut XorShift, rows: usize, nulls: Option<NullBuffer>) -> ArrayRef {
    let (shortest, spread) = (random.next_below(14), [1, 2, 30][random.next_below(3) as usize]);
    let variety = [2, 200][random.next_below(2) as usize];
    let kind = random.next_below(4);
    let text = |_| {
        let parts = 0..shortest + random.next_below(spread);
        match kind {
            0 => parts.map(|_| b"0123456789abcdef"[random.next_below(16) as usize]).collect(),
            1 => parts.take(3).flat_map(|_| tally(random, spread == 1)).chain([0xff; 4]).collect(),
            _ => parts.map(|_| random.next_below(256) as u8).collect::<Vec<_>>(),
        }
    };
    let distinct = BinaryViewArray::from_iter_values((0..variety).map(text));
    let views = (0..rows).map(|_| distinct.views()[random.next_below(variety) as usize]).collect();
    Arc::new(BinaryViewArray::new(views, distinct.data_buffers().clone(), nulls))
}

fn column(random: &mut XorShift, rows: usize, depth: u32) -> ArrayRef {
    let nulls = (random.next_below(2) == 0).then(|| (0..rows).map(|_| random.next_below(4) > 0).collect());
    match random.next_below(if depth == 0 { 8 } else { 10 }) {
        0 => integers::<i8>(random, rows, nulls),
        1 => integers::<i16>(random, rows, nulls),
        2 => integers::<i32>(random, rows, nulls),
        3 => integers::<i64>(random, rows, nulls),
        4 => integers::<i128>(random, rows, nulls),
        5 => doubles(random, rows, nulls),
        6 => Arc::new(BooleanArray::new((0..rows).map(|_| random.next_below(2) == 0).collect(), nulls)),
        7 => strings(random, rows, nulls),
        8 => struct_array((0..2).map(|_| column(random, rows, depth - 1)).collect(), nulls).unwrap(),
        _ => {
            let offsets = OffsetBuffer::<i32>::from_lengths((0..rows).map(|_| random.next_below(4) as usize));
            let elements = column(random, offsets[rows] as usize, depth - 1);
            list_array(offsets, elements, nulls).unwrap()
        }
    }
}

fn rows(random: &mut XorShift) -> RecordBatch {
    let most = if random.next_below(20) == 0 { 700 } else { 70 };
    let count = 1 + random.next_below(most) as usize;
    let unread: ArrayRef = Arc::new(NullArray::new(count));
    batch((0..4).map(|_| column(random, count, 3)).chain([unread]).collect())
}

fn encode_in_either_form(random: &mut XorShift, rows: &RecordBatch, bytes: &mut Vec<u8>) {
    if random.next_below(2) == 0 {
        encode(rows, bytes).unwrap();
    } else {
        let all = Vec::from_iter(0..rows.num_rows() as u32);
        assert_eq!(EncodedRows::new(vec![rows.clone()]).unwrap().write_frame(&all, bytes), all.len());
    }
}

#[test]
fn slices_come_back_joined() {
    let mut random = XorShift::new(1);
    for _ in 0..2000 {
        let rows = rows(&mut random);
        let cut = random.next_below(rows.num_rows() as u32) as usize;
        let slices = [rows.slice(cut, rows.num_rows() - cut), rows.slice(0, cut)];
        let mut bytes = Vec::new();
        slices.iter().for_each(|slice| encode_in_either_form(&mut random, slice, &mut bytes));
        let mut decoder = Decoder::new(rows.schema()).unwrap();
        let first = decoder.append(&bytes).unwrap();
        assert_eq!(first + decoder.append(&bytes[first..]).unwrap(), bytes.len());
        assert_eq!(decoder.finish().unwrap(), concat_batches(&rows.schema(), &slices).unwrap());
    }
}

#[test]
fn a_repeated_string_is_written_once() {
    let large = BinaryViewArray::from_iter_values([vec![7; 10_000]]);
    let repeated = BinaryViewArray::new(vec![large.views()[0]; 500].into(), large.data_buffers().clone(), None);
    let mut bytes = Vec::new();
    encode(&batch(vec![Arc::new(repeated)]), &mut bytes).unwrap();
    assert!(bytes.len() < 10_100, "{}", bytes.len());
}

#[test]
fn damaged_frames_give_an_error_or_valid_arrays() {
    let (mut random, mut refused) = (XorShift::new(2), 0);
    for _ in 0..20_000 {
        let (rows, mut bytes) = (rows(&mut random), Vec::new());
        encode_in_either_form(&mut random, &rows, &mut bytes);
        for _ in 0..=random.next_below(3) {
            let place = random.next_below(bytes.len() as u32) as usize;
            bytes[place] = random.next_below(256) as u8;
        }
        if random.next_below(8) == 0 {
            bytes.truncate(random.next_below(bytes.len() as u32) as usize);
        }
        let mut decoder = Decoder::new(rows.schema()).unwrap();
        match decoder.append(&bytes).and_then(|_| decoder.finish()) {
            Ok(decoded) => decoded.columns().iter().for_each(|column| column.to_data().validate_full().unwrap()),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 1000, "{refused}");
}
