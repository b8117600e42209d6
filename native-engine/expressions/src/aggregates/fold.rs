//! Turns the arithmetic of a native aggregate into an `Accumulator`.

use std::ops::Range;

use arrow::array::ArrayRef;
use datafusion_common::Result;

use super::{Accumulator, Targets};

pub trait Fold: Send + Sized + 'static {
    type State: Clone + Default + Send;

    fn update(&mut self, states: &mut [Self::State], arguments: &[ArrayRef], targets: &Targets) -> Result<()>;

    fn merge(&mut self, states: &mut [Self::State], buffers: &[ArrayRef], targets: &Targets) -> Result<()>;

    /// `shipped` buffers go to another stage, and the others to the final value.
    fn buffers(&self, states: &[Self::State], shipped: bool) -> Vec<ArrayRef>;

    /// What a state holds outside itself, on average.
    fn extra_bytes(&self) -> usize {
        0
    }

    fn accumulator(self) -> Box<dyn Accumulator> {
        Box::new(Folding { fold: self, states: Vec::new() })
    }
}

struct Folding<F: Fold> {
    fold: F,
    states: Vec<F::State>,
}

impl<F: Fold> Accumulator for Folding<F> {
    fn grow(&mut self, groups: usize) {
        self.states.resize(groups, F::State::default());
    }

    fn update(&mut self, arguments: &[ArrayRef], targets: &Targets) -> Result<()> {
        self.fold.update(&mut self.states, arguments, targets)
    }

    fn merge(&mut self, buffers: &[ArrayRef], targets: &Targets) -> Result<()> {
        self.fold.merge(&mut self.states, buffers, targets)
    }

    /// Rows are added in Spark's order and never subtracted, so that rounding and overflow agree.
    fn frames(&mut self, arguments: &[ArrayRef], rows: &Targets, frames: &[Range<usize>]) -> Result<()> {
        self.states.clear();
        let (mut state, mut held) = ([F::State::default()], 0..0);
        for frame in frames {
            if frame.start != held.start || frame.end < held.end {
                (state, held) = ([F::State::default()], frame.start..frame.start);
            }
            if frame.end > held.end {
                let added = Targets { rows: held.end..frame.end, ..*rows };
                self.fold.update(&mut state, arguments, &added)?;
                held.end = frame.end;
            }
            self.states.push(state[0].clone());
        }
        Ok(())
    }

    fn buffers(&mut self, groups: Range<usize>) -> Result<Vec<ArrayRef>> {
        Ok(self.fold.buffers(&self.states[groups], true))
    }

    fn finish(&mut self, groups: Range<usize>) -> Result<Vec<ArrayRef>> {
        Ok(self.fold.buffers(&self.states[groups], false))
    }

    fn reset(&mut self) -> Result<()> {
        self.states = Vec::new();
        Ok(())
    }

    fn size(&self) -> usize {
        self.states.capacity() * size_of::<F::State>() + self.states.len() * self.fold.extra_bytes()
    }
}
