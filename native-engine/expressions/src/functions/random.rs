//! Spark's seeded random numbers, and other values that depend on a row's place in its partition.

use std::sync::{Mutex, PoisonError};

use arrow::array::{ArrayRef, AsArray, UInt32Array};
use arrow::compute::take;
use datafusion_common::Result;
use firesteel_columns::primitive::Primitive;
use rand_mt::Mt;

use super::hash::{HashAlgorithm, Murmur3};
use super::strict_math;
use super::string::encoding::{LOWERCASE_DIGITS, push_hex};
use super::string::output::lists;
use crate::catalog::Table;
use crate::kernel::{Args, Kernel, Signature, kernel};

pub const TABLE: Table = &[
    ("rand", |call| stateful(XorShift::new(seed(call)?), |random, args| args.each(|_| Ok(random.next_double())))),
    ("randn", randn),
    ("randstr", randstr),
    ("uuid", uuid),
    ("shuffle", shuffle),
    ("increasing_id", |call| {
        let first = i64::from(call.partition) << 33;
        stateful(first.., |ids, args| args.each(|_| Ok(ids.next().unwrap_or_default())))
    }),
    ("partition_id", |call| {
        let partition = call.partition;
        kernel(move |args| args.each(|_| Ok(partition)))
    }),
];

/// The sequence of Spark's `XORShiftRandom`.
pub struct XorShift(u64);

impl XorShift {
    pub fn new(seed: i64) -> Self {
        const SCALA_ARRAY_SEED: i32 = 0x3c07_4a61;
        let low = Murmur3::bytes(&seed.to_be_bytes(), SCALA_ARRAY_SEED);
        let high = Murmur3::bytes(&seed.to_be_bytes(), low);
        Self((high as u64) << 32 | u64::from(low as u32))
    }

    fn bits(&mut self, count: u32) -> u64 {
        self.0 ^= self.0 << 21;
        self.0 ^= self.0 >> 35;
        self.0 ^= self.0 << 4;
        self.0 & ((1 << count) - 1)
    }

    pub fn next_double(&mut self) -> f64 {
        let high = self.bits(26);
        let low = self.bits(27);
        ((high << 27) + low) as f64 / (1u64 << 53) as f64
    }

    pub fn next_below(&mut self, bound: u32) -> u32 {
        below(bound, || self.bits(31))
    }
}

/// As `java.util.Random.nextInt(bound)`, from a source of 31 bits.
fn below(bound: u32, mut draw: impl FnMut() -> u64) -> u32 {
    let bound = u64::from(bound);
    loop {
        let drawn = draw();
        if bound.is_power_of_two() {
            return ((bound * drawn) >> 31) as u32;
        }
        // Rejection sampling: a draw from the last, incomplete run of `bound` values would bias the result.
        if drawn - drawn % bound + bound <= 1 << 31 {
            return (drawn % bound) as u32;
        }
    }
}

/// The first argument is a seed, to which each partition adds its number.
fn seed(call: &Signature) -> Result<i64> {
    Ok(i64::values(call.literal(0)?)[0].wrapping_add(call.partition.into()))
}

fn mersenne_twister(call: &Signature) -> Result<Mt> {
    seed(call).map(|seed| Mt::new_with_key([(seed >> 32) as u32, seed as u32]))
}

fn stateful<S: Send + 'static>(
    state: S,
    run: impl Fn(&mut S, &mut Args) -> Result<ArrayRef> + Send + Sync + 'static,
) -> Result<Kernel> {
    let state = Mutex::new(state);
    kernel(move |args| run(&mut state.lock().unwrap_or_else(PoisonError::into_inner), args))
}

/// Marsaglia's polar method, which gives two numbers at a time. The second is kept for the next row.
fn randn(call: &Signature) -> Result<Kernel> {
    stateful((XorShift::new(seed(call)?), None), |(random, spare), args| {
        args.each(|_| {
            while spare.is_none() {
                let [x, y] = [(); 2].map(|()| 2.0 * random.next_double() - 1.0);
                let square = x * x + y * y;
                if 0.0 < square && square < 1.0 {
                    let factor = (-2.0 * strict_math::log(square) / square).sqrt();
                    *spare = Some(y * factor);
                    return Ok(x * factor);
                }
            }
            Ok(spare.take().unwrap_or_default())
        })
    })
}

fn randstr(call: &Signature) -> Result<Kernel> {
    const ALPHABET: &[u8; 62] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    let length = i32::values(call.literal(1)?)[0];
    stateful(XorShift::new(seed(call)?), move |random, args| {
        args.each_string(|_, out| {
            out.extend((0..length).map(|_| ALPHABET[(random.bits(32) as i32 % 62).unsigned_abs() as usize]));
            Ok(())
        })
    })
}

/// Version 4, with the variant of RFC 4122.
fn uuid(call: &Signature) -> Result<Kernel> {
    const VERSION_4: u8 = 0x40;
    const RFC_4122_VARIANT: u8 = 0x80;
    stateful(mersenne_twister(call)?, |random, args| {
        args.each_string(|_, out| {
            let mut bytes = (0..4).fold(0, |bits, _| bits << 32 | u128::from(random.next_u32())).to_be_bytes();
            bytes[6] = bytes[6] & 0x0F | VERSION_4;
            bytes[8] = bytes[8] & 0x3F | RFC_4122_VARIANT;
            for group in [0..4, 4..6, 6..8, 8..10, 10..16] {
                out.extend((group.start > 0).then_some(b'-'));
                push_hex(out, &bytes[group], LOWERCASE_DIGITS);
            }
            Ok(())
        })
    })
}

/// The inside-out form of the Fisher-Yates shuffle.
fn shuffle(call: &Signature) -> Result<Kernel> {
    stateful(mersenne_twister(call)?, |random, args| {
        let (input, mut order) = (args.array(1)?, Vec::new());
        let input = input.as_list::<i32>();
        let lengths = args.each(|row| {
            let first = order.len();
            for index in 0..input.value_length(row) as u32 {
                order.push(input.value_offsets()[row] as u32 + index);
                let other = below(index + 1, || (random.next_u32() >> 1).into());
                order.swap(first + index as usize, first + other as usize);
            }
            Ok(input.value_length(row))
        })?;
        lists(&lengths, take(input.values(), &UInt32Array::from(order), None)?)
    })
}
