//! Variance and standard deviation, by Welford's method with Spark's order of operations.

use arrow::array::{Array, ArrayRef};
use datafusion_common::Result;

use super::fold::Fold;
use super::{Accumulator, Targets};
use crate::primitive::Primitive;

pub fn variance() -> Box<dyn Accumulator> {
    Variance.accumulator()
}

struct Variance;

impl Fold for Variance {
    /// The count, the mean, and the sum of squared distances from the mean.
    type State = [f64; 3];

    fn update(&mut self, states: &mut [[f64; 3]], arguments: &[ArrayRef], targets: &Targets) -> Result<()> {
        let values = f64::values(&arguments[0]);
        targets.visit(states, arguments[0].nulls(), |[count, mean, squares], row| {
            *count += 1.0;
            let distance = values[row] - *mean;
            let shift = distance / *count;
            *mean += shift;
            *squares += distance * (distance - shift);
        });
        Ok(())
    }

    fn merge(&mut self, states: &mut [[f64; 3]], buffers: &[ArrayRef], targets: &Targets) -> Result<()> {
        let [counts, means, all_squares] = [0, 1, 2].map(|index| f64::values(&buffers[index]));
        targets.visit(states, None, |[count, mean, squares], row| {
            let total = *count + counts[row];
            let distance = means[row] - *mean;
            let shift = if total == 0.0 { 0.0 } else { distance / total };
            *mean += shift * counts[row];
            *squares = *squares + all_squares[row] + distance * shift * *count * counts[row];
            *count = total;
        });
        Ok(())
    }

    fn buffers(&self, states: &[[f64; 3]], _: bool) -> Vec<ArrayRef> {
        (0..3).map(|index| f64::array(states.iter().map(|state| state[index]).collect(), None)).collect()
    }
}
