//! `hll_sketch_agg`. Its buffer and its value are the bytes that Spark's DataSketches library writes.

mod bytes;
mod sketch;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewBuilder};
use arrow::buffer::NullBuffer;
use datafusion_common::Result;
use firesteel_columns::primitive::Primitive;

use self::sketch::{Coupon, Sketch, SketchSize};
use super::summary::Summary;
use super::{Accumulator, Definition};

/// The constants are the two fields of [`SketchSize`].
pub fn sketches(definition: &Definition) -> Result<Box<dyn Accumulator>> {
    let bits = i32::values(definition.constant(0)?.1)[0] as u8;
    let first_estimate = f64::values(definition.constant(1)?.1)[0];
    Ok(Sketches(SketchSize { bits, first_estimate }).accumulator())
}

struct Sketches(SketchSize);

impl Summary for Sketches {
    type State = Sketch;
    type Batch = ArrayRef;

    fn prepare_arguments(&self, arguments: &[ArrayRef]) -> Result<(ArrayRef, Option<NullBuffer>)> {
        Ok((Arc::clone(&arguments[0]), arguments[0].nulls().cloned()))
    }

    /// The values are strings or longs. As in DataSketches, an empty string is ignored.
    fn add(&self, sketch: &mut Sketch, values: &ArrayRef, row: usize) -> Result<()> {
        match values.as_binary_view_opt().map(|strings| strings.value(row)) {
            Some([]) => {}
            Some(string) => sketch.add(Coupon::of(string), self.0),
            None => sketch.add(Coupon::of(&i64::values(values)[row].to_le_bytes()), self.0),
        }
        Ok(())
    }

    fn prepare_buffers(&self, buffers: &[ArrayRef]) -> Result<(ArrayRef, Option<NullBuffer>)> {
        self.prepare_arguments(buffers)
    }

    fn merge(&self, sketch: &mut Sketch, buffers: &ArrayRef, row: usize) -> Result<()> {
        sketch.merge(bytes::read(buffers.as_binary_view().value(row), self.0)?, self.0);
        Ok(())
    }

    fn buffers(&self, sketches: &mut [Sketch]) -> Result<Vec<ArrayRef>> {
        let (mut buffers, mut written) = (BinaryViewBuilder::with_capacity(sketches.len()), Vec::new());
        for sketch in sketches {
            written.clear();
            bytes::write(sketch, self.0, &mut written);
            buffers.try_append_value(&written)?;
        }
        Ok(vec![Arc::new(buffers.finish())])
    }

    fn finish(&self, sketches: &mut [Sketch]) -> Result<Vec<ArrayRef>> {
        self.buffers(sketches)
    }

    fn heap_bytes(sketch: &Sketch) -> usize {
        match sketch {
            Sketch::Sparse(coupons) => size_of_val(coupons.slots.as_slice()),
            Sketch::Dense(registers) => size_of_val(&**registers) + registers.ranks.len(),
        }
    }
}
