//! Turns an aggregate with a small state, such as a sum or a minimum, into an [`Accumulator`].

use std::ops::Range;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use datafusion_common::Result;
use firesteel_columns::allowance;
use firesteel_jvm::interrupt::Steps;

use super::{Accumulator, Targets, WindowFrames};

/// The arithmetic of one aggregate, over a slice that has a state for each group.
pub trait Fold: Send + Sized + 'static {
    type State: Clone + Default + Send;

    fn update(&mut self, states: &mut [Self::State], arguments: &[ArrayRef], targets: &Targets) -> Result<()>;

    fn merge(&mut self, states: &mut [Self::State], buffers: &[ArrayRef], targets: &Targets) -> Result<()>;

    /// The states as Spark's buffers. `is_partial` says that a later stage will merge them, rather than that
    /// the final value is computed from them.
    fn buffers(&self, states: &[Self::State], is_partial: bool) -> Vec<ArrayRef>;

    /// The bytes that a state has allocated on the heap.
    fn heap_bytes(_: &Self::State) -> usize {
        0
    }

    /// By how much `heap_bytes` has grown over all states since the last call.
    fn take_heap_growth(&mut self) -> isize {
        0
    }

    fn accumulator(self) -> Box<dyn Accumulator> {
        Box::new(FoldAccumulator { fold: self, states: Vec::new(), heap_bytes: 0, window: None })
    }
}

struct FoldAccumulator<F: Fold> {
    fold: F,
    states: Vec<F::State>,
    heap_bytes: usize,
    window: Option<FoldWindow<F>>,
}

/// The input of a window aggregate, and the single state that moves from one window frame to the next.
struct FoldWindow<F: Fold> {
    arguments: Vec<ArrayRef>,
    active: Option<BooleanBuffer>,
    frames: WindowFrames,
    state: [F::State; 1],
}

impl<F: Fold> FoldAccumulator<F> {
    /// For window frames, rows are added in Spark's order and never subtracted, so that rounding and overflow
    /// agree with Spark's.
    fn output(&mut self, groups: Range<usize>, is_partial: bool) -> Result<Vec<ArrayRef>> {
        let Some(FoldWindow { arguments, active, frames, state }) = &mut self.window else {
            allowance::spend(self.states[groups.clone()].iter().map(F::heap_bytes).sum())?;
            return Ok(self.fold.buffers(&self.states[groups], is_partial));
        };
        let mut states = Vec::with_capacity(groups.len());
        let mut steps = Steps::default();
        for group in groups {
            let frame = frames.all[group].clone();
            let (rows, must_reset) = frames.rows_to_add(&frame);
            if must_reset {
                *state = [F::State::default()];
            }
            steps.take(rows.len())?;
            if !rows.is_empty() {
                self.fold.update(state, arguments, &Targets { rows, groups: None, active: active.as_ref() })?;
            }
            frames.covered = Some(frame);
            if let bytes @ 1.. = F::heap_bytes(&state[0]) {
                allowance::spend(bytes)?;
            }
            states.push(state[0].clone());
        }
        // The window's state is not one of `self.states`, so its growth must not be counted in their size.
        self.fold.take_heap_growth();
        Ok(self.fold.buffers(&states, is_partial))
    }

    fn count_heap_growth(&mut self) {
        self.heap_bytes = self.heap_bytes.saturating_add_signed(self.fold.take_heap_growth());
    }
}

impl<F: Fold> Accumulator for FoldAccumulator<F> {
    fn grow(&mut self, groups: usize) {
        self.states.resize(groups, F::State::default());
    }

    fn update(&mut self, arguments: &[ArrayRef], targets: &Targets) -> Result<()> {
        self.fold.update(&mut self.states, arguments, targets).map(|()| self.count_heap_growth())
    }

    fn merge(&mut self, buffers: &[ArrayRef], targets: &Targets) -> Result<()> {
        self.fold.merge(&mut self.states, buffers, targets).map(|()| self.count_heap_growth())
    }

    fn set_window_frames(&mut self, arguments: &[ArrayRef], rows: &Targets, frames: &[Range<usize>]) -> Result<()> {
        let (arguments, active) = (arguments.to_vec(), rows.active.cloned());
        self.window =
            Some(FoldWindow { arguments, active, frames: WindowFrames::new(frames), state: [F::State::default()] });
        Ok(())
    }

    fn buffers(&mut self, groups: Range<usize>) -> Result<Vec<ArrayRef>> {
        self.output(groups, true)
    }

    fn finish(&mut self, groups: Range<usize>) -> Result<Vec<ArrayRef>> {
        self.output(groups, false)
    }

    fn reset(&mut self) -> Result<()> {
        self.states = Vec::new();
        self.heap_bytes = 0;
        self.window = None;
        Ok(())
    }

    fn size(&self) -> usize {
        self.states.capacity() * size_of::<F::State>() + self.heap_bytes
    }
}
