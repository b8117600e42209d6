//! `approx_count_distinct`: HyperLogLog++ with Spark's hash, layout of registers and bias tables.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::NullBuffer;
use datafusion_common::Result;
use firesteel_columns::primitive::Primitive;

use super::summary::Summary;
use super::{Accumulator, Definition};
use crate::functions::hash::xxhash64;

/// A buffer is a long that holds this many registers.
const PER_WORD: usize = 10;
const REGISTER_BITS: usize = 6;
/// How many of the nearest measured estimates give the bias.
const NEIGHBOURS: usize = 6;

/// The constants are the bits of a register's number, the estimate up to which linear counting is
/// used, and the measured estimates with their biases.
pub fn cardinality(definition: &Definition) -> Result<Box<dyn Accumulator>> {
    let bits = i32::values(definition.constant(0)?.1)[0] as u32;
    let (threshold, words) = (f64::values(definition.constant(1)?.1)[0], definition.buffers.len());
    let (estimates, biases) = (definition.doubles(2)?, definition.doubles(3)?);
    Ok(Cardinality { bits, words, threshold, estimates, biases }.accumulator())
}

struct Cardinality {
    bits: u32,
    words: usize,
    threshold: f64,
    estimates: Vec<f64>,
    biases: Vec<f64>,
}

impl Cardinality {
    fn registers<'a>(&self, state: &'a mut Vec<u8>) -> &'a mut [u8] {
        state.resize(self.words * PER_WORD, 0);
        state
    }

    fn estimate(&self, registers: &[u8]) -> i64 {
        let Some(registers) = registers.get(..1 << self.bits) else { return 0 };
        let count = registers.len() as f64;
        let alpha = match self.bits {
            4 => 0.673,
            5 => 0.697,
            6 => 0.709,
            _ => 0.7213 / (1.0 + 1.079 / count),
        };
        let raw = alpha * count * count / registers.iter().map(|rank| 1.0 / (1u64 << rank) as f64).sum::<f64>();
        let empty = registers.iter().filter(|rank| **rank == 0).count() as f64;
        let linear = count * (count / empty).ln();
        let estimate = if empty > 0.0 && (linear <= self.threshold || raw <= 2.5 * count) {
            linear
        } else if raw < 5.0 * count {
            raw - self.bias(raw)
        } else {
            raw
        };
        (estimate + 0.5).floor() as i64
    }

    fn bias(&self, raw: f64) -> f64 {
        // Java's bisection, since the table is not quite sorted.
        let (mut low, mut high) = (0, self.estimates.len());
        while low < high {
            let middle = (low + high - 1) / 2;
            (low, high) = if self.estimates[middle] < raw { (middle + 1, high) } else { (low, middle) };
        }
        let start = (low + 1).saturating_sub(NEIGHBOURS);
        let mut nearest = start..self.estimates.len().min(start + NEIGHBOURS);
        let distance = |index: usize| (self.estimates[index] - raw).abs();
        while nearest.end < self.estimates.len() && distance(nearest.end) < distance(nearest.start) {
            nearest = nearest.start + 1..nearest.end + 1;
        }
        self.biases[nearest.clone()].iter().sum::<f64>() / nearest.len() as f64
    }
}

impl Summary for Cardinality {
    /// A byte for each register, or nothing before the first row.
    type State = Vec<u8>;
    /// The hashes, or each of the buffers.
    type Input = Vec<Vec<i64>>;

    fn arguments(&self, arguments: &[ArrayRef]) -> Result<(Self::Input, Option<NullBuffer>)> {
        Ok((vec![xxhash64(&arguments[0], 42)?], arguments[0].nulls().cloned()))
    }

    fn add(&self, state: &mut Vec<u8>, hashes: &Self::Input, row: usize) -> Result<()> {
        let hash = hashes[0][row] as u64;
        let rank = (hash << self.bits | 1 << (self.bits - 1)).leading_zeros() as u8 + 1;
        let register = &mut self.registers(state)[(hash >> (64 - self.bits)) as usize];
        *register = rank.max(*register);
        Ok(())
    }

    fn partials(&self, buffers: &[ArrayRef]) -> Result<(Self::Input, Option<NullBuffer>)> {
        Ok((buffers.iter().map(|words| i64::values(words).to_vec()).collect(), None))
    }

    fn merge(&self, state: &mut Vec<u8>, buffers: &Self::Input, row: usize) -> Result<()> {
        for (registers, words) in
            self.registers(state).chunks_mut(PER_WORD).zip(buffers).filter(|pair| pair.1[row] != 0)
        {
            for (index, register) in registers.iter_mut().enumerate() {
                *register = ((words[row] >> (index * REGISTER_BITS)) as u8 % (1 << REGISTER_BITS)).max(*register);
            }
        }
        Ok(())
    }

    fn buffers(&self, states: &mut [Vec<u8>]) -> Result<Vec<ArrayRef>> {
        let mut buffers = vec![vec![0; states.len()]; self.words];
        for (row, state) in states.iter().enumerate() {
            for (registers, words) in state.chunks(PER_WORD).zip(&mut buffers) {
                words[row] = registers.iter().rev().fold(0, |word, rank| word << REGISTER_BITS | i64::from(*rank));
            }
        }
        Ok(buffers.into_iter().map(|words| i64::array(words, None)).collect())
    }

    fn finish(&self, states: &mut [Vec<u8>]) -> Result<Vec<ArrayRef>> {
        Ok(vec![i64::array(states.iter().map(|state| self.estimate(state)).collect(), None)])
    }

    fn heap_bytes(state: &Vec<u8>) -> usize {
        state.capacity()
    }
}
