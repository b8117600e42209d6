//! Turns an aggregate whose state grows with its input into an `Accumulator`.
//!
//! Unlike a `Fold`, a summary prepares each batch once, accounts for its memory exactly, and never
//! has its state copied.

use std::ops::Range;

use arrow::array::ArrayRef;
use arrow::buffer::NullBuffer;
use datafusion_common::Result;

use super::{Accumulator, Targets};
use crate::functions::nested::lists::{pick, pool};

pub trait Summary: Send + Sized + 'static {
    type State: Default + Send;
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

    fn accumulator(self) -> Box<dyn Accumulator> {
        Box::new(Summarising { summary: self, states: Vec::new(), heap_bytes: 0, window: None })
    }
}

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
    frames: Vec<Range<usize>>,
    /// The rows that the one state has seen.
    held: Option<Range<usize>>,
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
        let Some(mut window) = self.window.take() else { return form(&self.summary, &mut self.states[groups]) };
        let columns = self.output_frames(&mut window, groups, form);
        self.window = Some(window);
        columns
    }

    /// A frame that only extends the one before it goes on from that one's state, as in Spark.
    fn output_frames(&mut self, window: &mut Window<S>, groups: Range<usize>, form: Form<S>) -> Result<Vec<ArrayRef>> {
        let Window { input, counted, frames, held } = window;
        let (mut finished, mut places) = (vec![form(&self.summary, &mut [])?], Vec::new());
        for (index, same) in frames[groups].chunk_by(PartialEq::eq).enumerate() {
            let frame = &same[0];
            let kept = held.replace(frame.clone()).filter(|held| held.start == frame.start && held.end <= frame.end);
            if kept.is_none() {
                (self.states, self.heap_bytes) = (vec![S::State::default()], 0);
            }
            let added =
                Targets { rows: kept.map_or(frame.start, |kept| kept.end)..frame.end, groups: None, active: None };
            self.change(&added, counted.as_ref(), |summary, state, row| summary.add(state, input, row))?;
            finished.push(form(&self.summary, &mut self.states)?);
            places.extend(std::iter::repeat_n(index as u32, same.len()));
        }
        let column = |index: usize| pick(&pool(finished.iter().map(|columns| &columns[index]))?.0, &places);
        (0..finished[0].len()).map(column).collect()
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
        self.window = Some(Window { input, counted, frames: frames.to_vec(), held: None });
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
