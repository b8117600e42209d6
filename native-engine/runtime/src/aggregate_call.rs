//! One aggregate function with its expressions, in an aggregate or a window.

use std::ops::Range;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use datafusion_common::Result;
use firesteel_columns::SparkType;
use firesteel_expressions::aggregates::{Accumulator, Gate, Targets};
use firesteel_expressions::pace::Repetition;
use firesteel_expressions::{Expr, Rows};

use crate::batch::evaluate_to_copy;

pub struct AggregateCall {
    pub accumulator: Box<dyn Accumulator>,
    pub arguments: Vec<Expr>,
    /// Decides for which rows the arguments are evaluated, if that is not all.
    pub gate: Option<Gate>,
    /// The arguments are buffers of an earlier stage.
    pub merges: bool,
    pub filter: Option<Expr>,
    pub buffers: Vec<SparkType>,
    /// The final value, over what `Accumulator::finish` returns. Without it, the buffers are output.
    pub value: Option<Expr>,
}

/// The arguments, and the rows that pass the filter.
pub type Inputs = (Vec<ArrayRef>, Option<BooleanBuffer>);

impl AggregateCall {
    /// The arguments of a call with a gate are left to `add`.
    pub fn inputs(&self, rows: &Rows) -> Result<Inputs> {
        let active = self.filter.as_ref().map(|filter| filter.holds(rows)).transpose()?;
        let arguments = if self.gate.is_some() { &[] } else { self.arguments.as_slice() };
        Ok((evaluate_to_copy(arguments, &Rows { active: active.clone(), ..*rows })?, active))
    }

    /// Adds rows to their groups, of which there are `count` in all.
    pub fn add(&mut self, rows: &Rows, inputs: Inputs, groups: Option<&[usize]>, count: usize) -> Result<()> {
        let (mut arguments, mut active) = inputs;
        if let Some(gate) = &mut self.gate {
            let (values, admitted) = gate.admit(&self.arguments, &Rows { active, ..*rows }, groups, count)?;
            (arguments, active) = (values, Some(admitted));
        }
        let targets = Targets { rows: 0..rows.len, groups, active: active.as_ref() };
        self.accumulator.grow(count);
        if self.merges {
            self.accumulator.merge(&arguments, &targets)
        } else {
            self.accumulator.update(&arguments, &targets)
        }
    }

    /// Starts anew with one group for each window frame.
    pub fn set_window_frames(&mut self, rows: &Rows, frames: &[Range<usize>]) -> Result<()> {
        let (arguments, active) = self.inputs(rows)?;
        let all = Targets { rows: 0..rows.len, groups: None, active: active.as_ref() };
        self.accumulator.set_window_frames(&arguments, &all, frames)
    }

    /// The columns may be repeated ones.
    pub fn output(&mut self, groups: Range<usize>) -> Result<Vec<ArrayRef>> {
        let Some(value) = &self.value else { return self.accumulator.buffers(groups) };
        let columns = self.accumulator.finish(groups.clone())?;
        Ok(vec![value.repeated(&Rows::new(&columns, groups.len()))?])
    }

    pub fn input_repetition(&self) -> Repetition {
        // Behind a gate the arguments are evaluated in `add`, which cannot be retried. So slices start small.
        let least = if self.gate.is_some() { Repetition::Tolerated } else { Repetition::Unnoticed };
        Expr::repetition(self.arguments.iter().chain(&self.filter)).max(least)
    }

    pub fn output_repetition(&self) -> Repetition {
        Expr::repetition(&self.value).max(self.accumulator.repetition())
    }

    pub fn size(&self) -> usize {
        self.accumulator.size() + self.gate.as_ref().map_or(0, Gate::size)
    }

    pub fn reset(&mut self) -> Result<()> {
        self.gate.iter_mut().for_each(Gate::reset);
        self.accumulator.reset()
    }
}
