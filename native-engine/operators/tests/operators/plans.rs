//! Builds and runs small plans over columns of longs.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::SortOptions;
use firesteel_columns::SparkType::{self, Long};
use firesteel_expressions::aggregates::{Definition, accumulator};
use firesteel_expressions::order::SortKey;
use firesteel_expressions::{Expr, Mode, XorShift};
use firesteel_runtime::aggregate_call::AggregateCall;
use firesteel_runtime::testing::{callback, collect, jvm, node_over};
use firesteel_runtime::{Metric, Node, Plan, Task};

pub const AMPLE_MEMORY: usize = 4 << 30;
/// Each operator then gets only the least that it is always allowed.
pub const NO_MEMORY: usize = 0;

pub struct Outcome {
    pub rows: RecordBatch,
    pub has_spilled: bool,
}

pub fn run(input: Plan, output: &[SparkType], limit: usize, plan: impl FnOnce(Node) -> Plan) -> Outcome {
    let node = Node { task: Arc::new(Task::standalone(jvm(Vec::new()), limit)), ..node_over(output, vec![input]) };
    let metrics = Arc::clone(&node.metrics);
    let rows = collect(&plan(node)).unwrap();
    Outcome { rows, has_spilled: metrics.drain().any(|(metric, _)| metric == Metric::SpilledBytes as usize) }
}

pub fn long(column: usize) -> Expr {
    Expr::column(Long, column)
}

/// With nulls first.
pub fn ascending(expr: Expr) -> SortKey {
    SortKey { expr, options: SortOptions::default() }
}

/// One in five is null.
pub fn any_long(random: &mut XorShift, distinct: u32) -> Option<i64> {
    (random.next_below(5) > 0).then(|| i64::from(random.next_below(distinct)) - i64::from(distinct / 2))
}

/// Functions whose one buffer is a long, and is their value too.
pub const FUNCTIONS: [&str; 4] = ["count", "sum", "min", "max"];

pub fn expected_value(function: &str, values: &[Option<i64>]) -> Option<i64> {
    let present = values.iter().flatten().copied();
    match function {
        "count" => Some(present.count() as i64),
        "sum" => present.reduce(|sum, value| sum + value),
        "min" => present.min(),
        _ => present.max(),
    }
}

pub fn call(function: &str, column: usize, merges: bool) -> AggregateCall {
    let definition = Definition {
        name: function.to_owned(),
        callback: callback(Vec::new()),
        mode: Mode::Legacy,
        arguments: vec![Long],
        buffers: vec![Long],
        result: Long,
        bounded_buffers: false,
        constants: Vec::new(),
    };
    AggregateCall {
        accumulator: accumulator(definition).unwrap(),
        arguments: vec![long(column)],
        gate: None,
        merges,
        filter: None,
        buffers: vec![Long],
        value: Some(long(0)),
    }
}
