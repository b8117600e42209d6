//! The least and the greatest value of a page, in the orders of parquet-java.

use std::cmp::{max_by_key, min_by_key};

use firesteel_proto::parquet_leaf::Storage as Physical;

use super::plain::{Width, each_value};

/// The minimum and maximum in the plain encoding. NaNs are left out of them, and counted instead.
#[derive(Default)]
pub struct Bounds {
    pub least_and_greatest: Vec<Vec<u8>>,
    pub nans: usize,
}

pub fn of(plain: &[u8], physical: Physical, width: Width) -> Bounds {
    let four_byte_values = plain.as_chunks::<4>().0.iter().copied();
    let eight_byte_values = plain.as_chunks::<8>().0.iter().copied();
    let values = each_value(plain, width);
    match physical {
        Physical::Int32 => of_integers(four_byte_values.map(i32::from_le_bytes), i32::to_le_bytes),
        Physical::Int64 => of_integers(eight_byte_values.map(i64::from_le_bytes), i64::to_le_bytes),
        Physical::Float => {
            // Flipping all but the sign bit of a negative float gives an integer that sorts in the same order. Doing
            // so again restores the float.
            let to_total_order = |bits: i32| bits ^ ((bits >> 31) & i32::MAX);
            let numbers =
                four_byte_values.clone().filter(|bits| !f32::from_le_bytes(*bits).is_nan()).map(i32::from_le_bytes);
            let nans = four_byte_values.filter(|bits| f32::from_le_bytes(*bits).is_nan()).count();
            Bounds { nans, ..of_integers(numbers.map(to_total_order), |key| to_total_order(key).to_le_bytes()) }
        }
        Physical::Double => {
            let to_total_order = |bits: i64| bits ^ ((bits >> 63) & i64::MAX);
            let numbers =
                eight_byte_values.clone().filter(|bits| !f64::from_le_bytes(*bits).is_nan()).map(i64::from_le_bytes);
            let nans = eight_byte_values.filter(|bits| f64::from_le_bytes(*bits).is_nan()).count();
            Bounds { nans, ..of_integers(numbers.map(to_total_order), |key| to_total_order(key).to_le_bytes()) }
        }
        Physical::FixedLenByteArray => as_signed_numbers(values),
        Physical::Int96 => {
            // Parquet defines no order for INT96. So parquet-java is given two pairs of bounds: one as signed bytes,
            // and one by day and time.
            let mut bounds = as_signed_numbers(values);
            bounds.least_and_greatest.extend(by_key(each_value(plain, width), day_and_time).least_and_greatest);
            bounds
        }
        Physical::Boolean | Physical::Binary => of_strings(values),
    }
}

fn of_integers<T: Copy + Ord, const WIDTH: usize>(
    mut values: impl Iterator<Item = T>,
    to_plain: impl Fn(T) -> [u8; WIDTH],
) -> Bounds {
    let Some(first) = values.next() else { return Bounds::default() };
    let (least, greatest) =
        values.fold((first, first), |(least, greatest), value| (least.min(value), greatest.max(value)));
    Bounds { least_and_greatest: vec![to_plain(least).into(), to_plain(greatest).into()], nans: 0 }
}

fn by_key<'a, SortKey: Ord>(mut values: impl Iterator<Item = &'a [u8]>, key: impl Fn(&'a [u8]) -> SortKey) -> Bounds {
    let Some(first) = values.next() else { return Bounds::default() };
    let (least, greatest) = values.fold((first, first), |(least, greatest), value| {
        (min_by_key(least, value, |value| key(value)), max_by_key(greatest, value, |value| key(value)))
    });
    Bounds { least_and_greatest: vec![least.into(), greatest.into()], nans: 0 }
}

fn as_signed_numbers<'a>(big_endian: impl Iterator<Item = &'a [u8]>) -> Bounds {
    by_key(big_endian, |value| (value[0] as i8, value))
}

fn day_and_time(int96: &[u8]) -> (Option<i32>, Option<i64>) {
    (int96.last_chunk().copied().map(i32::from_le_bytes), int96.first_chunk().copied().map(i64::from_le_bytes))
}

/// Compares the first bytes on their own first, since that decides most comparisons cheaply.
fn of_strings<'a>(values: impl Iterator<Item = &'a [u8]>) -> Bounds {
    by_key(values, |value| (value.first().copied(), value))
}
