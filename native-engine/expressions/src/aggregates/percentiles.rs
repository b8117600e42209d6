//! Exact percentiles of numbers that fit a word. Values are sorted in bulk, and never hashed.
//!
//! The buffer is that of `frequency.rs`, in which each value may appear only once.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryViewBuilder};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use datafusion_common::{Result, internal_err};
use firesteel_columns::primitive::Primitive;
use firesteel_columns::{SparkType, with_type};

use super::ranks::{Wanted, decimal_as_double};
use super::summary::Summary;
use super::value_bytes::{cut_short, next};

/// The size of an UnsafeRow with a value and a count.
const ENTRY_BYTES: i32 = 24;
/// Fewer new values than this are not worth sorting.
const LEAST_UNSORTED: usize = 256;

pub struct WordPercentiles {
    pub of: SparkType,
    /// Of each row.
    pub weight: i64,
    pub wanted: Wanted,
}

/// A value is held as a *key*: an integer with the same order.
#[derive(Clone, Default)]
pub struct Keys {
    new: Vec<i64>,
    counted: Vec<(i64, i64)>,
    /// The length of `counted` when it was last in order and without repeats.
    settled: usize,
}

impl Keys {
    /// Repeats are merged often enough that they never outnumber the distinct values by much.
    #[inline]
    fn settle_if_due(&mut self, weight: i64) {
        if self.new.len() + self.counted.len() > LEAST_UNSORTED + 8 * self.settled {
            self.settle(weight);
        }
    }

    fn settle(&mut self, weight: i64) {
        self.new.sort_unstable();
        let runs = self.new.chunk_by(PartialEq::eq);
        self.counted.extend(runs.map(|run| (run[0], weight.wrapping_mul(run.len() as i64))));
        self.new = Vec::new();
        // This sort merges the runs that are in order already.
        self.counted.sort_by_key(|(key, _)| *key);
        self.counted.dedup_by(|later, kept| {
            let is_same = later.0 == kept.0;
            if is_same {
                kept.1 = kept.1.wrapping_add(later.1);
            }
            is_same
        });
        self.settled = self.counted.len();
    }
}

pub enum Input {
    Keys(Vec<i64>),
    Buffers(ArrayRef),
}

/// Turns the bits of a float into a key, and back.
fn flip_negative(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

/// Java takes all NaNs for one value, and the two zeros for two.
fn key_of_float(value: f64) -> i64 {
    flip_negative(if value.is_nan() { f64::NAN } else { value }.to_bits() as i64)
}

impl WordPercentiles {
    fn number(&self, key: i64) -> Result<f64> {
        match self.of {
            SparkType::Float | SparkType::Double => Ok(f64::from_bits(flip_negative(key) as u64)),
            SparkType::Decimal { scale, .. } => decimal_as_double(key.into(), scale),
            _ => Ok(key as f64),
        }
    }

    /// The slot of an UnsafeRow has a narrow value in its low bytes, and zeros above.
    fn slot(key: i64, of: &DataType) -> u64 {
        match of {
            DataType::Float64 => flip_negative(key) as u64,
            DataType::Float32 => (f64::from_bits(flip_negative(key) as u64) as f32).to_bits().into(),
            DataType::Int32 => (key as u32).into(),
            DataType::Int16 => (key as u16).into(),
            DataType::Int8 => (key as u8).into(),
            _ => key as u64,
        }
    }

    fn key(slot: u64, of: &DataType) -> i64 {
        match of {
            DataType::Float64 => key_of_float(f64::from_bits(slot)),
            DataType::Float32 => key_of_float(f32::from_bits(slot as u32).into()),
            DataType::Int32 => (slot as i32).into(),
            DataType::Int16 => (slot as i16).into(),
            DataType::Int8 => (slot as i8).into(),
            _ => slot as i64,
        }
    }
}

impl Summary for WordPercentiles {
    type State = Keys;
    type Input = Input;

    fn arguments(&self, arguments: &[ArrayRef]) -> Result<(Input, Option<NullBuffer>)> {
        use DataType as D;
        let values = &arguments[0];
        let keys = match values.data_type() {
            D::Float64 => f64::values(values).iter().map(|value| key_of_float(*value)).collect(),
            D::Float32 => f32::values(values).iter().map(|value| key_of_float((*value).into())).collect(),
            D::Int64 => i64::values(values).to_vec(),
            other => with_type!(
                other,
                [D::Int8 => i8, D::Int16 => i16, D::Int32 => i32],
                T => T::values(values).iter().map(|value| i64::from(*value)).collect(),
                return internal_err!("a percentile of {other}")
            ),
        };
        Ok((Input::Keys(keys), values.nulls().cloned()))
    }

    #[inline]
    fn add(&self, state: &mut Keys, input: &Input, row: usize) -> Result<()> {
        let Input::Keys(keys) = input else { return internal_err!("buffers are merged, not added") };
        state.new.push(keys[row]);
        state.settle_if_due(self.weight);
        Ok(())
    }

    fn partials(&self, buffers: &[ArrayRef]) -> Result<(Input, Option<NullBuffer>)> {
        Ok((Input::Buffers(Arc::clone(&buffers[0])), None))
    }

    fn merge(&self, state: &mut Keys, partials: &Input, row: usize) -> Result<()> {
        let Input::Buffers(buffers) = partials else { return internal_err!("values are added, not merged") };
        let (mut buffer, of) = (buffers.as_binary_view().value(row), self.of.arrow());
        state.counted.reserve(buffer.len() / (4 + ENTRY_BYTES as usize));
        loop {
            match i32::from_be_bytes(next(&mut buffer)?) {
                ENTRY_BYTES => {}
                ..0 => break,
                _ => return Err(cut_short()),
            }
            let [_null_flags, slot, count] = [next(&mut buffer)?, next(&mut buffer)?, next(&mut buffer)?];
            state.counted.push((Self::key(u64::from_le_bytes(slot), &of), i64::from_le_bytes(count)));
        }
        state.settle_if_due(self.weight);
        Ok(())
    }

    fn buffers(&self, states: &mut [Keys]) -> Result<Vec<ArrayRef>> {
        let (mut buffers, mut bytes) = (BinaryViewBuilder::with_capacity(states.len()), Vec::new());
        let of = self.of.arrow();
        for state in states {
            state.settle(self.weight);
            bytes.clear();
            for (key, count) in &state.counted {
                bytes.extend(ENTRY_BYTES.to_be_bytes());
                bytes.extend([0, Self::slot(*key, &of), *count as u64].map(u64::to_le_bytes).as_flattened());
            }
            bytes.extend((-1i32).to_be_bytes());
            buffers.try_append_value(&bytes)?;
        }
        Ok(vec![Arc::new(buffers.finish())])
    }

    fn finish(&self, states: &mut [Keys]) -> Result<Vec<ArrayRef>> {
        let ascending = states.iter_mut().map(|state| {
            state.settle(self.weight);
            state.counted.iter().map(|(key, count)| Ok((self.number(*key)?, *count))).collect()
        });
        Ok(vec![self.wanted.of_each(ascending)?])
    }

    fn heap_bytes(state: &Keys) -> usize {
        8 * state.new.capacity() + 16 * state.counted.capacity()
    }
}
