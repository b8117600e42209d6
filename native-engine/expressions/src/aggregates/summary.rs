//! Turns an aggregate whose state grows with its input into an `Accumulator`.
//!
//! Unlike a `Fold`, a summary decodes each batch once and then takes one row at a time. Its memory is counted
//! after each row, and for window frames its state is copied only while it is small.

use std::ops::Range;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::buffer::NullBuffer;
use datafusion_common::{Result, internal_err};
use firesteel_columns::rows::estimated_size;
use firesteel_columns::{allowance, repeated};
use firesteel_jvm::interrupt;
use firesteel_jvm::interrupt::Steps;

use super::{Accumulator, Targets, WindowFrames};
use crate::functions::nested::lists::pool;

pub trait Summary: Send + Sized + 'static {
    type State: Clone + Default + Send;
    /// A batch of arguments or buffers, in the form that `add` and `merge` read.
    type Batch: Send;

    /// Also returns a validity mask of the rows to aggregate. `None` stands for all rows.
    fn prepare_arguments(&self, arguments: &[ArrayRef]) -> Result<(Self::Batch, Option<NullBuffer>)>;

    fn add(&self, state: &mut Self::State, input: &Self::Batch, row: usize) -> Result<()>;

    /// As `prepare_arguments`, for the buffers of partial aggregates.
    fn prepare_buffers(&self, buffers: &[ArrayRef]) -> Result<(Self::Batch, Option<NullBuffer>)>;

    fn merge(&self, state: &mut Self::State, partials: &Self::Batch, row: usize) -> Result<()>;

    fn buffers(&self, states: &mut [Self::State]) -> Result<Vec<ArrayRef>>;

    /// The columns that the final value is computed from.
    fn finish(&self, states: &mut [Self::State]) -> Result<Vec<ArrayRef>>;

    /// The bytes that a state has allocated on the heap.
    fn heap_bytes(state: &Self::State) -> usize;

    /// A cheap test for change: if adding rows leaves the fingerprint the same, the final value is the same
    /// too. `None` says that the aggregate has no such test.
    fn fingerprint(_: &Self::State) -> Option<(usize, usize)> {
        None
    }

    fn accumulator(self) -> Box<dyn Accumulator> {
        Box::new(SummaryAccumulator { summary: self, states: Vec::new(), heap_bytes: 0, window: None })
    }
}

/// Copying a state of this size costs less than making a column for it alone.
const SMALL_STATE_BYTES: usize = 2 << 10;

/// `Summary::buffers` or `Summary::finish`.
type EmitFn<S> = fn(&S, &mut [<S as Summary>::State]) -> Result<Vec<ArrayRef>>;

struct SummaryAccumulator<S: Summary> {
    summary: S,
    states: Vec<S::State>,
    heap_bytes: usize,
    window: Option<SummaryWindow<S>>,
}

/// The input of a window aggregate. Window frames are computed only when they are asked for, since each one's
/// value can be as large as the input.
struct SummaryWindow<S: Summary> {
    input: S::Batch,
    included: Option<NullBuffer>,
    frames: WindowFrames,
    /// The state before a window frame's first row.
    start: S::State,
    steps: Steps,
}

impl<S: Summary> SummaryAccumulator<S> {
    fn apply_to_rows(
        &mut self,
        targets: &Targets,
        included: Option<&NullBuffer>,
        change: impl Fn(&S, &mut S::State, usize) -> Result<()>,
    ) -> Result<()> {
        let mut failure = None;
        targets.visit(&mut self.states, included, |state, row| {
            let before = S::heap_bytes(state);
            if let Err(error) = change(&self.summary, state, row) {
                failure = Some(error);
            }
            self.heap_bytes = (self.heap_bytes + S::heap_bytes(state)).saturating_sub(before);
        });
        failure.map_or(Ok(()), Err)
    }

    fn output(&mut self, groups: Range<usize>, emit: EmitFn<S>) -> Result<Vec<ArrayRef>> {
        let Some(mut window) = self.window.take() else {
            let states = &mut self.states[groups];
            allowance::spend(states.iter().map(S::heap_bytes).sum())?;
            return emit(&self.summary, states);
        };
        let columns = self.output_window_frames(&mut window, groups, emit);
        self.window = Some(window);
        columns
    }

    fn output_window_frames(
        &mut self,
        window: &mut SummaryWindow<S>,
        groups: Range<usize>,
        emit: EmitFn<S>,
    ) -> Result<Vec<ArrayRef>> {
        // Adjacent window frames with the same value share one result. The earlier results are already columns,
        // and the later ones are still copies of small states, which are turned into columns together.
        let mut emitted = Vec::new();
        let mut copies = Vec::new();
        let mut result_count = 0;
        let mut result_indices = Vec::with_capacity(groups.len());
        for group in groups {
            if self.move_to(window, group)? || result_count == 0 {
                result_count += 1;
                if self.heap_bytes <= SMALL_STATE_BYTES {
                    allowance::spend(self.heap_bytes)?;
                    copies.push(self.states[0].clone());
                } else {
                    if !copies.is_empty() {
                        emitted.push(emit(&self.summary, &mut std::mem::take(&mut copies))?);
                    }
                    let columns = emit(&self.summary, &mut self.states)?;
                    allowance::spend(estimated_size(&columns, 1))?;
                    interrupt::check()?;
                    emitted.push(columns);
                }
            }
            result_indices.push(result_count - 1);
        }
        emitted.push(emit(&self.summary, &mut copies)?);
        let result_indices = UInt32Array::from(result_indices);
        let column = |index: usize| {
            let (values, _) = pool(emitted.iter().map(|columns| &columns[index]))?;
            if values.len() == result_indices.len() { Ok(values) } else { repeated::repeat(&values, &result_indices) }
        };
        (0..emitted[0].len()).map(column).collect()
    }

    /// Moves the single state to a window frame. Returns false if its value is known to be the same as before.
    fn move_to(&mut self, window: &mut SummaryWindow<S>, frame: usize) -> Result<bool> {
        let SummaryWindow { input, included, frames, start, steps } = window;
        let frame = frames.all[frame].clone();
        let (rows, must_reset) = frames.rows_to_add(&frame);
        if must_reset {
            self.states = vec![start.clone()];
            self.heap_bytes = S::heap_bytes(start);
        }
        steps.take(rows.len())?;
        let before = S::fingerprint(&self.states[0]);
        let added = Targets { rows, groups: None, active: None };
        self.apply_to_rows(&added, included.as_ref(), |summary, state, row| summary.add(state, input, row))?;
        frames.covered = Some(frame);
        let is_same = added.rows.is_empty() || before.is_some() && before == S::fingerprint(&self.states[0]);
        Ok(must_reset || !is_same)
    }
}

impl<S: Summary> Accumulator for SummaryAccumulator<S> {
    fn grow(&mut self, groups: usize) {
        self.states.resize_with(groups, S::State::default);
    }

    fn update(&mut self, arguments: &[ArrayRef], targets: &Targets) -> Result<()> {
        let (input, included) = self.summary.prepare_arguments(arguments)?;
        self.apply_to_rows(targets, included.as_ref(), |summary, state, row| summary.add(state, &input, row))
    }

    fn merge(&mut self, buffers: &[ArrayRef], targets: &Targets) -> Result<()> {
        let (partials, included) = self.summary.prepare_buffers(buffers)?;
        self.apply_to_rows(targets, included.as_ref(), |summary, state, row| summary.merge(state, &partials, row))
    }

    fn set_window_frames(&mut self, arguments: &[ArrayRef], rows: &Targets, frames: &[Range<usize>]) -> Result<()> {
        let (input, included) = self.summary.prepare_arguments(arguments)?;
        let included = NullBuffer::union(included.as_ref(), rows.active.cloned().map(NullBuffer::new).as_ref());
        let frames = WindowFrames::new(frames);
        self.window =
            Some(SummaryWindow { input, included, frames, start: S::State::default(), steps: Steps::default() });
        Ok(())
    }

    fn can_seed_window_frames(&self) -> bool {
        true
    }

    fn seed_window_frames(&mut self, buffers: &[ArrayRef]) -> Result<()> {
        let Some(window) = &mut self.window else { return internal_err!("there are no frames to start") };
        let (partials, included) = self.summary.prepare_buffers(buffers)?;
        if included.is_none_or(|included| included.is_valid(0)) {
            self.summary.merge(&mut window.start, &partials, 0)?;
        }
        Ok(())
    }

    fn buffers(&mut self, groups: Range<usize>) -> Result<Vec<ArrayRef>> {
        self.output(groups, S::buffers)
    }

    fn finish(&mut self, groups: Range<usize>) -> Result<Vec<ArrayRef>> {
        self.output(groups, S::finish)
    }

    fn reset(&mut self) -> Result<()> {
        self.states = Vec::new();
        self.heap_bytes = 0;
        self.window = None;
        Ok(())
    }

    fn size(&self) -> usize {
        self.states.capacity() * size_of::<S::State>() + self.heap_bytes
    }
}
