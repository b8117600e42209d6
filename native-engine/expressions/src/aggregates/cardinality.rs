//! `approx_count_distinct`: HyperLogLog++ with Spark's hash, layout of registers and bias tables.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::NullBuffer;
use datafusion_common::Result;
use firesteel_columns::primitive::Primitive;

use super::summary::Summary;
use super::{Accumulator, Definition};
use crate::functions::hash::xxhash64;

/// Spark packs this many registers into each of its buffers, which are longs.
const REGISTERS_PER_LONG: usize = 10;
const REGISTER_BITS: usize = 6;
/// The bias of a raw estimate is the mean bias of this many nearest entries of the bias table.
const NEIGHBOURS: usize = 6;

/// The constants are the precision (there are `2^precision` registers), the estimate up to which linear
/// counting is used, and the two columns of the bias table: raw estimates and their biases.
pub fn cardinality(definition: &Definition) -> Result<Box<dyn Accumulator>> {
    let precision = i32::values(definition.constant(0)?.1)[0] as u32;
    let threshold = f64::values(definition.constant(1)?.1)[0];
    let buffer_count = definition.buffers.len();
    let (estimates, biases) = (definition.doubles(2)?, definition.doubles(3)?);
    Ok(Cardinality { precision, buffer_count, threshold, estimates, biases }.accumulator())
}

struct Cardinality {
    precision: u32,
    buffer_count: usize,
    threshold: f64,
    estimates: Vec<f64>,
    biases: Vec<f64>,
}

impl Cardinality {
    fn registers<'a>(&self, state: &'a mut Vec<u8>) -> &'a mut [u8] {
        state.resize(self.buffer_count * REGISTERS_PER_LONG, 0);
        state
    }

    fn estimate(&self, registers: &[u8]) -> i64 {
        let Some(registers) = registers.get(..1 << self.precision) else { return 0 };
        let count = registers.len() as f64;
        let alpha = match self.precision {
            4 => 0.673,
            5 => 0.697,
            6 => 0.709,
            _ => 0.7213 / (1.0 + 1.079 / count),
        };
        let harmonic_sum = registers.iter().map(|rank| 1.0 / (1u64 << rank) as f64).sum::<f64>();
        let raw = alpha * count * count / harmonic_sum;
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
        // The table is not quite sorted, so this binary search must probe the same entries as Java's.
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
    /// For arguments, one column of hashes. For buffers, one column for each buffer.
    type Batch = Vec<Vec<i64>>;

    fn prepare_arguments(&self, arguments: &[ArrayRef]) -> Result<(Self::Batch, Option<NullBuffer>)> {
        Ok((vec![xxhash64(&arguments[0], 42)?], arguments[0].nulls().cloned()))
    }

    fn add(&self, state: &mut Vec<u8>, hashes: &Self::Batch, row: usize) -> Result<()> {
        let hash = hashes[0][row] as u64;
        // The top bits choose the register, and the leading zeros of the rest give the rank.
        let stop_bit = 1 << (self.precision - 1);
        let rank = (hash << self.precision | stop_bit).leading_zeros() as u8 + 1;
        let register = &mut self.registers(state)[(hash >> (64 - self.precision)) as usize];
        *register = rank.max(*register);
        Ok(())
    }

    fn prepare_buffers(&self, buffers: &[ArrayRef]) -> Result<(Self::Batch, Option<NullBuffer>)> {
        Ok((buffers.iter().map(|longs| i64::values(longs).to_vec()).collect(), None))
    }

    fn merge(&self, state: &mut Vec<u8>, buffers: &Self::Batch, row: usize) -> Result<()> {
        for (registers, longs) in
            self.registers(state).chunks_mut(REGISTERS_PER_LONG).zip(buffers).filter(|(_, longs)| longs[row] != 0)
        {
            for (index, register) in registers.iter_mut().enumerate() {
                let rank = (longs[row] >> (index * REGISTER_BITS)) as u8 % (1 << REGISTER_BITS);
                *register = rank.max(*register);
            }
        }
        Ok(())
    }

    fn buffers(&self, states: &mut [Vec<u8>]) -> Result<Vec<ArrayRef>> {
        let mut buffers = vec![vec![0; states.len()]; self.buffer_count];
        for (row, state) in states.iter().enumerate() {
            for (registers, longs) in state.chunks(REGISTERS_PER_LONG).zip(&mut buffers) {
                longs[row] = registers.iter().rev().fold(0, |packed, rank| packed << REGISTER_BITS | i64::from(*rank));
            }
        }
        Ok(buffers.into_iter().map(|longs| i64::array(longs, None)).collect())
    }

    fn finish(&self, states: &mut [Vec<u8>]) -> Result<Vec<ArrayRef>> {
        Ok(vec![i64::array(states.iter().map(|state| self.estimate(state)).collect(), None)])
    }

    fn heap_bytes(state: &Vec<u8>) -> usize {
        state.capacity()
    }
}
