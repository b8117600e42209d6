//! Turns the arithmetic of a native aggregate into an `Accumulator`.

use std::ops::Range;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use datafusion_common::Result;
use firesteel_columns::allowance;
use firesteel_jvm::interrupt::Steps;

use super::{Accumulator, Frames, Targets};

pub trait Fold: Send + Sized + 'static {
    type State: Clone + Default + Send;

    fn update(&mut self, states: &mut [Self::State], arguments: &[ArrayRef], targets: &Targets) -> Result<()>;

    fn merge(&mut self, states: &mut [Self::State], buffers: &[ArrayRef], targets: &Targets) -> Result<()>;

    /// `shipped` buffers go to another stage, and the others to the final value.
    fn buffers(&self, states: &[Self::State], shipped: bool) -> Vec<ArrayRef>;

    /// What a state holds outside itself.
    fn heap_bytes(_: &Self::State) -> usize {
        0
    }

    /// By how much that has grown in all states since the last call.
    fn take_heap_growth(&mut self) -> isize {
        0
    }

    fn accumulator(self) -> Box<dyn Accumulator> {
        Box::new(Folding { fold: self, states: Vec::new(), heap_bytes: 0, window: None })
    }
}

struct Folding<F: Fold> {
    fold: F,
    states: Vec<F::State>,
    heap_bytes: usize,
    window: Option<Window<F>>,
}

struct Window<F: Fold> {
    arguments: Vec<ArrayRef>,
    active: Option<BooleanBuffer>,
    frames: Frames,
    state: [F::State; 1],
}

impl<F: Fold> Folding<F> {
    /// Rows are added in Spark's order and never subtracted, so that rounding and overflow agree.
    fn output(&mut self, groups: Range<usize>, shipped: bool) -> Result<Vec<ArrayRef>> {
        let Some(Window { arguments, active, frames, state }) = &mut self.window else {
            allowance::spend(self.states[groups.clone()].iter().map(F::heap_bytes).sum())?;
            return Ok(self.fold.buffers(&self.states[groups], shipped));
        };
        let (mut states, mut steps) = (Vec::with_capacity(groups.len()), Steps::default());
        for group in groups {
            let frame = frames.all[group].clone();
            let (rows, anew) = frames.missing(&frame);
            if anew {
                *state = [F::State::default()];
            }
            steps.take(rows.len())?;
            if !rows.is_empty() {
                self.fold.update(state, arguments, &Targets { rows, groups: None, active: active.as_ref() })?;
            }
            frames.held = Some(frame);
            if let bytes @ 1.. = F::heap_bytes(&state[0]) {
                allowance::spend(bytes)?;
            }
            states.push(state[0].clone());
        }
        // The frames' one state is not among the groups'.
        self.fold.take_heap_growth();
        Ok(self.fold.buffers(&states, shipped))
    }

    fn count_heap_growth(&mut self) {
        self.heap_bytes = self.heap_bytes.saturating_add_signed(self.fold.take_heap_growth());
    }
}

impl<F: Fold> Accumulator for Folding<F> {
    fn grow(&mut self, groups: usize) {
        self.states.resize(groups, F::State::default());
    }

    fn update(&mut self, arguments: &[ArrayRef], targets: &Targets) -> Result<()> {
        self.fold.update(&mut self.states, arguments, targets).map(|()| self.count_heap_growth())
    }

    fn merge(&mut self, buffers: &[ArrayRef], targets: &Targets) -> Result<()> {
        self.fold.merge(&mut self.states, buffers, targets).map(|()| self.count_heap_growth())
    }

    fn frames(&mut self, arguments: &[ArrayRef], rows: &Targets, frames: &[Range<usize>]) -> Result<()> {
        let (arguments, active) = (arguments.to_vec(), rows.active.cloned());
        self.window = Some(Window { arguments, active, frames: Frames::new(frames), state: [F::State::default()] });
        Ok(())
    }

    fn buffers(&mut self, groups: Range<usize>) -> Result<Vec<ArrayRef>> {
        self.output(groups, true)
    }

    fn finish(&mut self, groups: Range<usize>) -> Result<Vec<ArrayRef>> {
        self.output(groups, false)
    }

    fn reset(&mut self) -> Result<()> {
        (self.states, self.heap_bytes, self.window) = (Vec::new(), 0, None);
        Ok(())
    }

    fn size(&self) -> usize {
        self.states.capacity() * size_of::<F::State>() + self.heap_bytes
    }
}
