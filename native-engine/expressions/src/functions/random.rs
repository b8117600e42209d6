//! Spark's seeded random numbers.

use std::sync::{Mutex, PoisonError};

use datafusion_common::Result;

use super::Table;
use super::hash::{Algorithm, Murmur3};
use crate::kernel::{Kernel, Signature, kernel};
use crate::primitive::Primitive;

pub const TABLE: Table = &[("rand", rand)];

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
        ((self.bits(26) << 27) + self.bits(27)) as f64 / (1u64 << 53) as f64
    }

    /// As `java.util.Random.nextInt(bound)`.
    pub fn next_below(&mut self, bound: u32) -> u32 {
        let bound = u64::from(bound);
        loop {
            let drawn = self.bits(31);
            if bound.is_power_of_two() {
                return ((bound * drawn) >> 31) as u32;
            }
            if drawn - drawn % bound + bound <= 1 << 31 {
                return (drawn % bound) as u32;
            }
        }
    }
}

fn rand(call: &Signature) -> Result<Kernel> {
    let seed = i64::values(call.literal(0)?)[0].wrapping_add(call.partition.into());
    let random = Mutex::new(XorShift::new(seed));
    kernel(move |args| {
        let mut random = random.lock().unwrap_or_else(PoisonError::into_inner);
        args.each(|_| Ok(random.next_double()))
    })
}
