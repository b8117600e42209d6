//! The two ends of a Python worker.

use datafusion_common::Result;
use firesteel_operators::python::{PythonInput, PythonResults};
use firesteel_runtime::Plan;

use crate::{Planner, Wanted, proto};

impl Planner {
    pub fn python_input(&mut self, at: Wanted, how: &proto::PythonInput) -> Result<Plan> {
        let input = PythonInput {
            types: at.types()?,
            held_columns: how.held_columns.map(|count| count as usize),
            key_columns: how.key_columns.map(|count| count as usize),
            arrow: how.arrow,
        };
        input.plan(self.node(at, at.columns)?)
    }

    pub fn python_results(&mut self, at: Wanted, how: &proto::PythonResults) -> Result<Plan> {
        let results = PythonResults {
            callback: self.callback(how.callback),
            types: at.types()?,
            held_columns: how.held_columns.map(|count| count as usize),
            large_offsets: how.large_offsets,
        };
        results.plan(self.node(at, &[])?)
    }
}
