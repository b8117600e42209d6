//! The two ends of a Python worker.

use datafusion_common::Result;
use firesteel_operators::python::{PythonInput, PythonResults};
use firesteel_runtime::Plan;

use crate::{NodeRequest, Planner, proto};

impl Planner {
    pub fn python_input(&mut self, request: NodeRequest, spec: &proto::PythonInput) -> Result<Plan> {
        let input = PythonInput {
            types: request.types()?,
            held_columns: spec.held_columns.map(|count| count as usize),
            key_columns: spec.key_columns.map(|count| count as usize),
            arrow: spec.arrow,
        };
        input.plan(self.node(request, request.columns)?)
    }

    pub fn python_results(&mut self, request: NodeRequest, spec: &proto::PythonResults) -> Result<Plan> {
        let results = PythonResults {
            callback: self.callback(spec.callback),
            types: request.types()?,
            held_columns: spec.held_columns.map(|count| count as usize),
            large_offsets: spec.large_offsets,
        };
        results.plan(self.node(request, &[])?)
    }
}
