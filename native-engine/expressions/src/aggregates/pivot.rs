//! The second step of `PIVOT`, Spark's `PivotFirst`. Each output column has a buffer, which keeps the last
//! value that is not null.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::NullBuffer;
use datafusion_common::Result;
use firesteel_columns::SparkType;
use firesteel_columns::primitive::Primitive;

use super::summary::Summary;
use super::value_bytes::{ValueBytes, column, lists};
use super::{Accumulator, Definition};

/// The first argument is the value, a boolean or a number. The second is its output column counted from 1, or 0
/// if the row belongs to none.
pub fn pivot(definition: &Definition) -> Box<dyn Accumulator> {
    Pivot { of: definition.buffers[0].clone(), columns: definition.buffers.len() }.accumulator()
}

struct Pivot {
    of: SparkType,
    columns: usize,
}

/// One byte of length, which is 0 for null, followed by a value of up to 16 bytes.
type InlineValue = [u8; 17];

struct PivotBatch {
    values: Vec<(ValueBytes, Option<NullBuffer>)>,
    /// The second argument. Empty for a batch of buffers.
    positions: Vec<i64>,
}

impl Pivot {
    fn prepare(&self, columns: &[ArrayRef], positions: Vec<i64>) -> Result<PivotBatch> {
        let encode = |values: &ArrayRef| Ok((ValueBytes::new(values, &self.of)?, values.nulls().cloned()));
        Ok(PivotBatch { values: columns.iter().map(encode).collect::<Result<_>>()?, positions })
    }

    fn keep(
        &self,
        state: &mut Vec<InlineValue>,
        position: usize,
        (values, nulls): &(ValueBytes, Option<NullBuffer>),
        row: usize,
    ) {
        state.resize(self.columns, InlineValue::default());
        if let Some(stored) = state.get_mut(position).filter(|_| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)))
        {
            let value = values.get(row);
            stored[0] = value.len() as u8;
            stored[1..][..value.len()].copy_from_slice(value);
        }
    }
}

fn value_at(state: &[InlineValue], position: usize) -> Option<&[u8]> {
    state.get(position).filter(|stored| stored[0] > 0).map(|stored| &stored[1..][..stored[0].into()])
}

impl Summary for Pivot {
    type State = Vec<InlineValue>;
    type Batch = PivotBatch;

    fn prepare_arguments(&self, arguments: &[ArrayRef]) -> Result<(PivotBatch, Option<NullBuffer>)> {
        Ok((self.prepare(&arguments[..1], i64::values(&arguments[1]).to_vec())?, None))
    }

    fn add(&self, state: &mut Vec<InlineValue>, batch: &PivotBatch, row: usize) -> Result<()> {
        self.keep(state, (batch.positions[row] - 1) as usize, &batch.values[0], row);
        Ok(())
    }

    fn prepare_buffers(&self, buffers: &[ArrayRef]) -> Result<(PivotBatch, Option<NullBuffer>)> {
        Ok((self.prepare(buffers, Vec::new())?, None))
    }

    fn merge(&self, state: &mut Vec<InlineValue>, partials: &PivotBatch, row: usize) -> Result<()> {
        partials.values.iter().enumerate().for_each(|(position, values)| self.keep(state, position, values, row));
        Ok(())
    }

    fn buffers(&self, states: &mut [Vec<InlineValue>]) -> Result<Vec<ArrayRef>> {
        (0..self.columns)
            .map(|position| column(states.iter().map(|state| value_at(state, position)), &self.of))
            .collect()
    }

    fn finish(&self, states: &mut [Vec<InlineValue>]) -> Result<Vec<ArrayRef>> {
        let values = states.iter().flat_map(|state| (0..self.columns).map(|position| value_at(state, position)));
        Ok(vec![lists(states.iter().map(|_| Some(self.columns)), column(values, &self.of)?)?])
    }

    fn heap_bytes(state: &Vec<InlineValue>) -> usize {
        state.capacity() * size_of::<InlineValue>()
    }
}
