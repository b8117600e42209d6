//! Turns an aggregate whose state grows with its input into an `Accumulator`.
//!
//! Unlike a `Fold`, a summary prepares each batch once, accounts for its memory exactly, and has its
//! state copied only while that is small.

use std::ops::Range;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::buffer::NullBuffer;
use datafusion_common::{Result, internal_err};
use firesteel_columns::rows::estimated_size;
use firesteel_columns::{allowance, repeated};
use firesteel_jvm::interrupt;
use firesteel_jvm::interrupt::Steps;

use super::{Accumulator, Frames, Targets};
use crate::functions::nested::lists::pool;

pub trait Summary: Send + Sized + 'static {
    type State: Clone + Default + Send;
    /// A batch of arguments or buffers.
    type Input: Send;

    /// Also gives the rows that count.
    fn arguments(&self, arguments: &[ArrayRef]) -> Result<(Self::Input, Option<NullBuffer>)>;

    fn add(&self, state: &mut Self::State, input: &Self::Input, row: usize) -> Result<()>;

    fn partials(&self, buffers: &[ArrayRef]) -> Result<(Self::Input, Option<NullBuffer>)>;

    fn merge(&self, state: &mut Self::State, partials: &Self::Input, row: usize) -> Result<()>;

    fn buffers(&self, states: &mut [Self::State]) -> Result<Vec<ArrayRef>>;

    /// The columns that the final value is computed from.
    fn finish(&self, states: &mut [Self::State]) -> Result<Vec<ArrayRef>>;

    /// What a state holds outside itself.
    fn heap_bytes(state: &Self::State) -> usize;

    /// If this is the same before and after rows are added, so is the value.
    fn stamp(_: &Self::State) -> Option<(usize, usize)> {
        None
    }

    fn accumulator(self) -> Box<dyn Accumulator> {
        Box::new(Summarising { summary: self, states: Vec::new(), heap_bytes: 0, window: None })
    }
}

/// Copying a state of this size costs less than making a column for it alone.
const SMALL_STATE: usize = 2 << 10;

/// `Summary::buffers` or `Summary::finish`.
type Form<S> = fn(&S, &mut [<S as Summary>::State]) -> Result<Vec<ArrayRef>>;

struct Summarising<S: Summary> {
    summary: S,
    states: Vec<S::State>,
    heap_bytes: usize,
    window: Option<Window<S>>,
}

/// Frames are computed only as they are asked for, since each value can be as large as the input.
struct Window<S: Summary> {
    input: S::Input,
    counted: Option<NullBuffer>,
    frames: Frames,
    /// The state before a frame's first row.
    start: S::State,
    steps: Steps,
}

impl<S: Summary> Summarising<S> {
    fn change(
        &mut self,
        targets: &Targets,
        counted: Option<&NullBuffer>,
        change: impl Fn(&S, &mut S::State, usize) -> Result<()>,
    ) -> Result<()> {
        let mut failure = None;
        targets.visit(&mut self.states, counted, |state, row| {
            let before = S::heap_bytes(state);
            if let Err(error) = change(&self.summary, state, row) {
                failure = Some(error);
            }
            self.heap_bytes = (self.heap_bytes + S::heap_bytes(state)).saturating_sub(before);
        });
        failure.map_or(Ok(()), Err)
    }

    fn output(&mut self, groups: Range<usize>, form: Form<S>) -> Result<Vec<ArrayRef>> {
        let Some(mut window) = self.window.take() else {
            let states = &mut self.states[groups];
            allowance::spend(states.iter().map(S::heap_bytes).sum())?;
            return form(&self.summary, states);
        };
        let columns = self.output_frames(&mut window, groups, form);
        self.window = Some(window);
        columns
    }

    fn output_frames(&mut self, window: &mut Window<S>, groups: Range<usize>, form: Form<S>) -> Result<Vec<ArrayRef>> {
        // The distinct values so far: first as columns, and then as copies of small states.
        let (mut formed, mut copies, mut count) = (Vec::new(), Vec::new(), 0);
        let mut places = Vec::with_capacity(groups.len());
        for group in groups {
            if self.move_to(window, group)? || count == 0 {
                count += 1;
                if self.heap_bytes <= SMALL_STATE {
                    allowance::spend(self.heap_bytes)?;
                    copies.push(self.states[0].clone());
                } else {
                    if !copies.is_empty() {
                        formed.push(form(&self.summary, &mut std::mem::take(&mut copies))?);
                    }
                    let columns = form(&self.summary, &mut self.states)?;
                    allowance::spend(estimated_size(&columns, 1))?;
                    interrupt::check()?;
                    formed.push(columns);
                }
            }
            places.push(count - 1);
        }
        formed.push(form(&self.summary, &mut copies)?);
        let places = UInt32Array::from(places);
        let column = |index: usize| {
            let (values, _) = pool(formed.iter().map(|columns| &columns[index]))?;
            if values.len() == places.len() { Ok(values) } else { repeated::repeat(&values, &places) }
        };
        (0..formed[0].len()).map(column).collect()
    }

    /// Makes the one state that of a frame. Returns false if its value is still the same.
    fn move_to(&mut self, window: &mut Window<S>, frame: usize) -> Result<bool> {
        let Window { input, counted, frames, start, steps } = window;
        let frame = frames.all[frame].clone();
        let (rows, anew) = frames.missing(&frame);
        if anew {
            (self.states, self.heap_bytes) = (vec![start.clone()], S::heap_bytes(start));
        }
        steps.take(rows.len())?;
        let before = S::stamp(&self.states[0]);
        let added = Targets { rows, groups: None, active: None };
        self.change(&added, counted.as_ref(), |summary, state, row| summary.add(state, input, row))?;
        frames.held = Some(frame);
        let is_same = added.rows.is_empty() || before.is_some() && before == S::stamp(&self.states[0]);
        Ok(anew || !is_same)
    }
}

impl<S: Summary> Accumulator for Summarising<S> {
    fn grow(&mut self, groups: usize) {
        self.states.resize_with(groups, S::State::default);
    }

    fn update(&mut self, arguments: &[ArrayRef], targets: &Targets) -> Result<()> {
        let (input, counted) = self.summary.arguments(arguments)?;
        self.change(targets, counted.as_ref(), |summary, state, row| summary.add(state, &input, row))
    }

    fn merge(&mut self, buffers: &[ArrayRef], targets: &Targets) -> Result<()> {
        let (partials, counted) = self.summary.partials(buffers)?;
        self.change(targets, counted.as_ref(), |summary, state, row| summary.merge(state, &partials, row))
    }

    fn frames(&mut self, arguments: &[ArrayRef], rows: &Targets, frames: &[Range<usize>]) -> Result<()> {
        let (input, counted) = self.summary.arguments(arguments)?;
        let counted = NullBuffer::union(counted.as_ref(), rows.active.cloned().map(NullBuffer::new).as_ref());
        let (frames, start, steps) = (Frames::new(frames), S::State::default(), Steps::default());
        self.window = Some(Window { input, counted, frames, start, steps });
        Ok(())
    }

    fn can_start_frames(&self) -> bool {
        true
    }

    fn start_frames_from(&mut self, buffers: &[ArrayRef]) -> Result<()> {
        let Some(window) = &mut self.window else { return internal_err!("there are no frames to start") };
        let (partials, counted) = self.summary.partials(buffers)?;
        if counted.is_none_or(|counted| counted.is_valid(0)) {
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
        (self.states, self.heap_bytes, self.window) = (Vec::new(), 0, None);
        Ok(())
    }

    fn size(&self) -> usize {
        self.states.capacity() * size_of::<S::State>() + self.heap_bytes
    }
}
