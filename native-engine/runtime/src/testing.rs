//! Operators' surroundings for tests that need no JVM.
#![allow(clippy::unwrap_used, reason = "a test's helpers")]

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::concat_batches;
use datafusion_common::Result;
use firesteel_columns::rows::RowWriter;
use firesteel_columns::{SparkType, rows};
use firesteel_jvm::{Jvm, JvmCallback, Request};
use futures::TryStreamExt;

use crate::{Node, Plan, Task, input, schema};

/// Gives its answers in order, whatever the request, and then none.
struct Script(Mutex<VecDeque<Option<Vec<u8>>>>);

impl Jvm for Script {
    fn open(&self, _: u64) -> Result<i32> {
        Ok(0)
    }

    fn send(&self, _: i32, _: Request, _: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(self.0.lock().unwrap().pop_front().flatten())
    }

    fn check_alive(&self) -> Result<()> {
        Ok(())
    }
}

pub fn jvm(answers: Vec<Option<Vec<u8>>>) -> Arc<dyn Jvm> {
    Arc::new(Script(Mutex::new(answers.into())))
}

pub fn callback(answers: Vec<Option<Vec<u8>>>) -> JvmCallback {
    JvmCallback::new(&jvm(answers), 1)
}

pub fn node(encrypts_spills: bool) -> Node {
    let task = Task { encrypts_spills, ..Task::standalone(jvm(Vec::new()), 4 << 30) };
    Node { task: Arc::new(task), ..node_over(&[], Vec::new()) }
}

pub fn node_over(output: &[SparkType], children: Vec<Plan>) -> Node {
    Node::standalone(jvm(Vec::new()), output, children)
}

pub fn batch(columns: Vec<ArrayRef>) -> RecordBatch {
    RecordBatch::try_new(schema(columns.iter().map(|column| column.data_type().clone())), columns).unwrap()
}

/// Outputs the columns in batches of so many rows.
pub fn source(columns: &[ArrayRef], types: &[SparkType], batch_rows: usize) -> Plan {
    let (writer, count) = (RowWriter::new(columns, types).unwrap(), columns[0].len());
    let chunk = |first: usize| Some(writer.chunk(first..count.min(first + batch_rows)).unwrap());
    let chunks = callback((0..count).step_by(batch_rows).map(chunk).collect());
    input::chunks(node_over(types, Vec::new()), chunks, types.to_vec(), rows::read).unwrap()
}

pub fn collect(plan: &Plan) -> Result<RecordBatch> {
    let batches: Vec<_> = futures::executor::block_on(plan.execute(0, Arc::default())?.try_collect())?;
    Ok(concat_batches(&plan.schema(), &batches)?)
}
