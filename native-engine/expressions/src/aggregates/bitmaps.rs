//! `bitmap_construct_agg`, `bitmap_or_agg` and `bitmap_and_agg`. The buffer is the bitmap itself.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewBuilder};
use arrow::buffer::NullBuffer;
use datafusion_common::Result;
use firesteel_columns::allowance;
use firesteel_columns::primitive::Primitive;

use super::Accumulator;
use super::summary::Summary;

const BITMAP_BYTES: usize = 4 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum BitmapOperation {
    /// Each argument is the position of a bit to set, and is already known to lie within the bitmap.
    SetBits,
    Union,
    Intersection,
}

pub fn bitmaps(operation: BitmapOperation) -> Box<dyn Accumulator> {
    Bitmaps { operation }.accumulator()
}

struct Bitmaps {
    operation: BitmapOperation,
}

impl Bitmaps {
    fn initialized<'a>(&self, state: &'a mut Vec<u8>) -> &'a mut [u8] {
        state.resize(BITMAP_BYTES, if self.operation == BitmapOperation::Intersection { u8::MAX } else { 0 });
        state
    }
}

impl Summary for Bitmaps {
    /// Empty before the first row.
    type State = Vec<u8>;
    type Batch = ArrayRef;

    fn prepare_arguments(&self, arguments: &[ArrayRef]) -> Result<(ArrayRef, Option<NullBuffer>)> {
        Ok((Arc::clone(&arguments[0]), arguments[0].nulls().cloned()))
    }

    fn add(&self, state: &mut Vec<u8>, values: &ArrayRef, row: usize) -> Result<()> {
        if self.operation != BitmapOperation::SetBits {
            return self.merge(state, values, row);
        }
        let position = i64::values(values)[row] as usize;
        self.initialized(state)[position / 8] |= 1 << (position % 8);
        Ok(())
    }

    fn prepare_buffers(&self, buffers: &[ArrayRef]) -> Result<(ArrayRef, Option<NullBuffer>)> {
        self.prepare_arguments(buffers)
    }

    /// A longer bitmap is cut off, and a shorter one is treated as if it were padded with zeros.
    fn merge(&self, state: &mut Vec<u8>, bitmaps: &ArrayRef, row: usize) -> Result<()> {
        let other = bitmaps.as_binary_view().value(row);
        let (shared, beyond) = self.initialized(state).split_at_mut(other.len().min(BITMAP_BYTES));
        if self.operation == BitmapOperation::Intersection {
            shared.iter_mut().zip(other).for_each(|(byte, other)| *byte &= other);
            beyond.fill(0);
        } else {
            shared.iter_mut().zip(other).for_each(|(byte, other)| *byte |= other);
        }
        Ok(())
    }

    fn buffers(&self, states: &mut [Vec<u8>]) -> Result<Vec<ArrayRef>> {
        allowance::spend(BITMAP_BYTES * states.iter().filter(|state| state.is_empty()).count())?;
        let (mut bitmaps, mut untouched) = (BinaryViewBuilder::with_capacity(states.len()), Vec::new());
        for state in states {
            bitmaps.try_append_value(self.initialized(if state.is_empty() { &mut untouched } else { state }))?;
        }
        Ok(vec![Arc::new(bitmaps.finish())])
    }

    fn finish(&self, states: &mut [Vec<u8>]) -> Result<Vec<ArrayRef>> {
        self.buffers(states)
    }

    fn heap_bytes(state: &Vec<u8>) -> usize {
        state.capacity()
    }
}
