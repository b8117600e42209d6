//! The root of a plan whose records are what a Python worker is sent.

use std::collections::VecDeque;
use std::ops::Range;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::SortOptions;
use arrow::datatypes::DataType;
use datafusion_common::Result;
use firesteel_columns::SparkType;
use firesteel_columns::rows::RowWriter;
use firesteel_expressions::order::SortKey;
use firesteel_expressions::{Expr, Rows};
use firesteel_proto::{PythonRecordKind, python_input};
use firesteel_runtime::memory::Reservation;
use firesteel_runtime::output::Records;
use firesteel_runtime::rebatch::Rebatcher;
use firesteel_runtime::{Node, Operator, Plan, Source, frames, schema};

use super::ipc;
use crate::runs::Runs;

/// The JVM is given about this much at a time.
const OUTPUT_BYTES: usize = 256 << 10;

/// See `PythonInput` in `python.proto`.
pub struct PythonInput {
    pub types: Vec<SparkType>,
    pub held_columns: Option<usize>,
    pub key_columns: Option<usize>,
    pub arrow: Option<python_input::Arrow>,
}

impl PythonInput {
    pub fn plan(self, node: Node) -> Result<Plan> {
        let sent = self.held_columns.unwrap_or(0)..self.types.len() - self.key_columns.unwrap_or(0);
        let key = |index: usize| SortKey {
            expr: Expr::column(self.types[index].clone(), index),
            options: SortOptions::default(),
        };
        let groups =
            self.key_columns.map(|_| Runs::new((sent.end..self.types.len()).map(key).collect())).transpose()?;
        let arrow = self.arrow.map(|how| ArrowBatches::new(how, &self.types[sent.clone()])).transpose()?;
        node.helper(schema([DataType::Binary])).run("PythonInput", move |node, [source]| {
            let reservation = node.reservation();
            Ok(Sending {
                node,
                source,
                how: self,
                sent,
                groups,
                arrow,
                reservation,
                runs: VecDeque::new(),
                done: false,
            })
        })
    }
}

struct ArrowBatches {
    waiting: Rebatcher,
    encoder: ipc::Encoder,
}

impl ArrowBatches {
    fn new(how: python_input::Arrow, types: &[SparkType]) -> Result<Self> {
        let fields = ipc::fields(types, how.large_offsets)?;
        let encoder = ipc::Encoder::new(fields.clone(), how.as_struct)?;
        let measure = move |columns: &[ArrayRef]| {
            let struct_flags = columns.first().filter(|_| how.as_struct).map_or(0, |first| first.len().div_ceil(8));
            struct_flags + ipc::java_size_of_all(columns, &fields)
        };
        Ok(Self { waiting: Rebatcher::new(how.max_rows as usize, how.max_bytes as usize, Box::new(measure)), encoder })
    }
}

/// Rows that have the same keys.
struct KeyGroup {
    rows: RecordBatch,
    starts_group: bool,
}

struct Sending {
    node: Node,
    source: Source,
    how: PythonInput,
    sent: Range<usize>,
    groups: Option<Runs>,
    arrow: Option<ArrowBatches>,
    reservation: Reservation,
    runs: VecDeque<KeyGroup>,
    done: bool,
}

fn end_record(records: &mut Records, kind: PythonRecordKind) -> Result<()> {
    records.bytes.push(kind as u8);
    records.end_record()
}

impl Sending {
    fn take_in(&mut self, batch: RecordBatch, records: &mut Records) -> Result<()> {
        if let Some(held) = self.how.held_columns {
            frames::encode(&batch.project(&Vec::from_iter(0..held))?, &mut records.bytes)?;
            end_record(records, PythonRecordKind::HeldFrame)?;
        }
        let Some(groups) = &mut self.groups else {
            self.runs.push_back(KeyGroup { rows: batch, starts_group: false });
            return Ok(());
        };
        let starts = groups.starts(&Rows::of(&batch))?;
        let mut first = 0;
        for end in starts.set_indices().filter(|start| *start > 0).chain([batch.num_rows()]) {
            self.runs.push_back(KeyGroup { rows: batch.slice(first, end - first), starts_group: starts.value(first) });
            first = end;
        }
        Ok(())
    }

    fn send(&mut self, run: &KeyGroup, records: &mut Records) -> Result<()> {
        let (columns, types) = (run.rows.columns(), &self.how.types);
        if run.starts_group {
            let keys = RowWriter::new(&columns[self.sent.end..], &types[self.sent.end..])?.chunk([0])?;
            self.send_waiting(false, records)?;
            records.bytes.extend(keys);
            end_record(records, PythonRecordKind::GroupStart)?;
        }
        if let Some(arrow) = &mut self.arrow {
            arrow.waiting.push(&run.rows.project(&Vec::from_iter(self.sent.clone()))?)?;
            return self.send_waiting(true, records);
        }
        let writer = RowWriter::new(&columns[self.sent.clone()], &self.how.types[self.sent.clone()])?;
        let mut rows = 0..run.rows.num_rows();
        while !rows.is_empty() {
            records.bytes.extend(writer.bounded_chunk(&mut rows)?);
            end_record(records, PythonRecordKind::RowChunk)?;
        }
        Ok(())
    }

    fn send_waiting(&mut self, more_follow: bool, records: &mut Records) -> Result<()> {
        let Some(arrow) = &mut self.arrow else { return Ok(()) };
        while let Some(batch) = arrow.waiting.next(more_follow)? {
            arrow.encoder.append(&batch, &mut records.bytes)?;
            end_record(records, PythonRecordKind::ArrowBatch)?;
        }
        // Spark's batch limits decide how much is held here. It cannot spill, so only other operators react.
        self.reservation.resize(arrow.waiting.held_bytes())?;
        Ok(())
    }
}

impl Operator for Sending {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let mut records = Records::default();
        while !self.done && records.bytes.len() < OUTPUT_BYTES {
            if let Some(run) = self.runs.pop_front() {
                self.send(&run, &mut records)?;
            } else if !records.bytes.is_empty() {
                break;
            } else if let Some(batch) = self.source.next().await? {
                self.take_in(batch, &mut records)?;
            } else {
                self.send_waiting(false, &mut records)?;
                self.done = true;
            }
        }
        (!records.bytes.is_empty()).then(|| records.finish(&self.node)).transpose()
    }
}
