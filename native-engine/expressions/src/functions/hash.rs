//! Spark's `hash` and `xxhash64`. Each value's hash seeds the next, and nulls are skipped.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType;
use datafusion_common::{Result, exec_err};
use firesteel_columns::primitive::Primitive;
use firesteel_columns::rows::minimal_bytes;

use crate::catalog::Table;
use crate::kernel::{Kernel, Signature, kernel};

pub const TABLE: Table = &[("murmur3", hash_kernel::<Murmur3>), ("xxhash64", hash_kernel::<XxHash64>)];

pub trait HashAlgorithm: 'static {
    type Hash: Primitive;

    fn bytes(bytes: &[u8], seed: Self::Hash) -> Self::Hash;
}

/// The first argument is the seed.
fn hash_kernel<A: HashAlgorithm>(call: &Signature) -> Result<Kernel> {
    let seed = A::Hash::values(call.literal(0)?)[0];
    kernel(move |args| {
        let mut hashes = vec![seed; args.rows];
        for index in 1..args.values.len() {
            mix::<A>(&args.array(index)?, &mut hashes)?;
        }
        Ok(A::Hash::array(hashes, None))
    })
}

pub fn murmur3(columns: &[ArrayRef], rows: usize, seed: i32) -> Result<Vec<i32>> {
    let mut hashes = vec![seed; rows];
    columns.iter().try_for_each(|column| mix::<Murmur3>(column, &mut hashes))?;
    Ok(hashes)
}

pub fn xxhash64(values: &ArrayRef, seed: i64) -> Result<Vec<i64>> {
    let mut hashes = vec![seed; values.len()];
    mix::<XxHash64>(values, &mut hashes)?;
    Ok(hashes)
}

fn mix<A: HashAlgorithm>(array: &ArrayRef, hashes: &mut [A::Hash]) -> Result<()> {
    let rows = RowHasher::<A> { array, first: 0, hashes, stride: 1 };
    rows.mix(array.len())
}

/// Mixes the rows of `array` from `first` on into `hashes`. With a `stride` of 1 each row has its own hash. With 0
/// they all go into the first hash, as the elements of one list do.
struct RowHasher<'a, A: HashAlgorithm> {
    array: &'a ArrayRef,
    first: usize,
    hashes: &'a mut [A::Hash],
    stride: usize,
}

impl<A: HashAlgorithm> RowHasher<'_, A> {
    fn mix(mut self, count: usize) -> Result<()> {
        let array = self.array;
        match array.data_type() {
            DataType::Int8 => self.numbers(count, |value: i8| i32::from(value).to_le_bytes()),
            DataType::Int16 => self.numbers(count, |value: i16| i32::from(value).to_le_bytes()),
            DataType::Int32 => self.numbers(count, i32::to_le_bytes),
            DataType::Int64 => self.numbers(count, i64::to_le_bytes),
            DataType::Float32 => self.numbers(count, |value: f32| value.normal().to_le_bytes()),
            DataType::Float64 => self.numbers(count, |value: f64| value.normal().to_le_bytes()),
            DataType::Boolean => {
                let values = array.as_boolean();
                self.each(count, |row, seed| A::bytes(&i32::from(values.value(row)).to_le_bytes(), seed));
            }
            DataType::Decimal128(..) => {
                let values = i128::values(array);
                self.each(count, |row, seed| A::bytes(minimal_bytes(&values[row].to_be_bytes()), seed));
            }
            DataType::BinaryView => {
                let values = array.as_binary_view();
                self.each(count, |row, seed| A::bytes(values.value(row), seed));
            }
            DataType::Struct(_) | DataType::List(_) => self.nested(count)?,
            other => return exec_err!("cannot hash {other}"),
        }
        Ok(())
    }

    fn each(&mut self, count: usize, hash: impl Fn(usize, A::Hash) -> A::Hash) {
        let nulls = self.array.nulls();
        for index in 0..count {
            if nulls.is_none_or(|nulls| nulls.is_valid(self.first + index)) {
                let target = &mut self.hashes[index * self.stride];
                *target = hash(self.first + index, *target);
            }
        }
    }

    fn numbers<T: Primitive, const N: usize>(&mut self, count: usize, bytes: impl Fn(T) -> [u8; N]) {
        let values = T::values(self.array);
        if self.stride == 0 || self.array.null_count() > 0 {
            return self.each(count, |row, seed| A::bytes(&bytes(values[row]), seed));
        }
        for (hash, value) in self.hashes.iter_mut().zip(&values[self.first..][..count]) {
            *hash = A::bytes(&bytes(*value), *hash);
        }
    }

    fn nested(&mut self, count: usize) -> Result<()> {
        for index in (0..count).filter(|index| self.array.is_valid(self.first + index)) {
            let (row, hashes) = (self.first + index, &mut self.hashes[index * self.stride..]);
            if let Some(lists) = self.array.as_list_opt::<i32>() {
                let (array, first) = (lists.values(), lists.offsets()[row] as usize);
                RowHasher::<A> { array, first, hashes, stride: 0 }.mix(lists.value_length(row) as usize)?;
            } else {
                for array in self.array.as_struct().columns() {
                    RowHasher::<A> { array, first: row, hashes, stride: 0 }.mix(1)?;
                }
            }
        }
        Ok(())
    }
}

/// MurmurHash3 (x86, 32 bits) in Spark's variant, which sign-extends each trailing byte and mixes it in as a whole
/// word.
pub struct Murmur3;

impl HashAlgorithm for Murmur3 {
    type Hash = i32;

    #[inline]
    fn bytes(bytes: &[u8], seed: i32) -> i32 {
        let (words, rest) = bytes.as_chunks();
        let words = words.iter().map(|word| u32::from_le_bytes(*word));
        let rest = rest.iter().map(|byte| *byte as i8 as u32);
        let mix_word = |hash: u32, word: u32| {
            let word = word.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
            (hash ^ word).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64)
        };
        let mut hash = rest.fold(words.fold(seed as u32, mix_word), mix_word) ^ bytes.len() as u32;
        // The finalizer, which the reference implementation calls `fmix32`.
        hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
        hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
        (hash ^ hash >> 16) as i32
    }
}

struct XxHash64;

impl HashAlgorithm for XxHash64 {
    type Hash = i64;

    #[inline]
    fn bytes(bytes: &[u8], seed: i64) -> i64 {
        twox_hash::XxHash64::oneshot(seed as u64, bytes) as i64
    }
}
