//! Aggregates without a kernel: Spark's own code keeps the state, and gets a call per batch.

use std::ops::Range;

use arrow::array::ArrayRef;
use datafusion_common::{Result, internal_datafusion_err};
use firesteel_columns::primitive::Primitive;
use firesteel_columns::rows::RowWriter;
use firesteel_columns::{SparkType, allowance, rows};
use firesteel_jvm::Request;

use super::{Accumulator, Definition, Targets};
use crate::functions::nested::lists::pool;
use crate::pace::Repetition;

/// The limit for the states on the JVM's heap. Spark itself would sort rather than hold many such states, so
/// the heap has no room set aside for them.
const MAX_HEAP_BYTES: usize = 64 << 20;
const BYTES_PER_GROUP: usize = 256;

pub fn accumulator(definition: Definition) -> Box<dyn Accumulator> {
    Box::new(JvmAccumulator { definition, groups: 0, bytes_sent: 0 })
}

struct JvmAccumulator {
    definition: Definition,
    groups: usize,
    bytes_sent: usize,
}

impl JvmAccumulator {
    /// Sends the active rows, each with `number(row)` as an extra first column: its group, or for a window its
    /// index.
    fn send(
        &mut self,
        request: Request,
        columns: &[ArrayRef],
        targets: &Targets,
        number: impl Fn(usize) -> usize,
    ) -> Result<()> {
        let Definition { arguments, buffers, callback, .. } = &self.definition;
        let types = if let Request::Merge = request { buffers } else { arguments };
        let numbers = i32::array((0..targets.rows.end).map(|row| number(row) as i32).collect(), None);
        let columns = [&[numbers], columns].concat();
        let writer = RowWriter::new(&columns, [&SparkType::Int].into_iter().chain(types))?;
        let mut rows = targets.rows.clone().filter(|row| targets.active.is_none_or(|active| active.value(*row)));
        loop {
            let chunk = writer.bounded_chunk(&mut rows)?;
            if chunk.is_empty() {
                return Ok(());
            }
            self.bytes_sent += chunk.len();
            callback.send(request, &chunk)?;
        }
    }

    fn add(&mut self, request: Request, columns: &[ArrayRef], targets: &Targets) -> Result<()> {
        self.send(request, columns, targets, |row| targets.groups.map_or(0, |groups| groups[row]))
    }

    /// If values are large, the JVM answers for only the first of the groups, so this asks until it has all.
    fn fetch(&self, request: Request, mut groups: Range<usize>, types: &[SparkType]) -> Result<Vec<ArrayRef>> {
        let mut parts = Vec::new();
        while parts.is_empty() || !groups.is_empty() {
            let answer = self.definition.callback.send(request, &Self::ranges(std::slice::from_ref(&groups))?)?;
            let answer = answer.ok_or_else(|| internal_datafusion_err!("no answer to {request:?}"))?;
            allowance::spend(answer.len())?;
            let (columns, count) = rows::read(answer, types)?;
            groups.start += count;
            parts.push(columns);
        }
        (0..types.len()).map(|index| Ok(pool(parts.iter().map(|columns| &columns[index]))?.0)).collect()
    }

    /// A chunk with a row of start and end for each range.
    fn ranges(ranges: &[Range<usize>]) -> Result<Vec<u8>> {
        let column =
            |end: fn(&Range<usize>) -> usize| i32::array(ranges.iter().map(|range| end(range) as i32).collect(), None);
        let columns = [column(|range| range.start), column(|range| range.end)];
        RowWriter::new(&columns, [&SparkType::Int; 2])?.chunk(0..ranges.len())
    }
}

impl Accumulator for JvmAccumulator {
    fn grow(&mut self, groups: usize) {
        self.groups = groups;
    }

    fn update(&mut self, arguments: &[ArrayRef], targets: &Targets) -> Result<()> {
        self.add(Request::Update, arguments, targets)
    }

    fn merge(&mut self, buffers: &[ArrayRef], targets: &Targets) -> Result<()> {
        self.add(Request::Merge, buffers, targets)
    }

    fn set_window_frames(&mut self, arguments: &[ArrayRef], rows: &Targets, frames: &[Range<usize>]) -> Result<()> {
        self.send(Request::FrameInput, arguments, rows, |row| row)?;
        self.definition.callback.send(Request::FrameBounds, &Self::ranges(frames)?).map(drop)
    }

    fn buffers(&mut self, groups: Range<usize>) -> Result<Vec<ArrayRef>> {
        self.fetch(Request::Buffers, groups, &self.definition.buffers)
    }

    fn finish(&mut self, groups: Range<usize>) -> Result<Vec<ArrayRef>> {
        self.fetch(Request::Results, groups, std::slice::from_ref(&self.definition.result))
    }

    fn reset(&mut self) -> Result<()> {
        self.groups = 0;
        self.bytes_sent = 0;
        self.definition.callback.send(Request::Reset, &[]).map(drop)
    }

    fn size(&self) -> usize {
        0
    }

    /// The JVM replaces a group's state when it serializes its buffer, so it cannot be asked twice.
    fn repetition(&self) -> Repetition {
        Repetition::Forbidden
    }

    fn exceeds_heap_share(&self) -> bool {
        self.groups > 1 && self.groups * BYTES_PER_GROUP + self.bytes_sent > MAX_HEAP_BYTES
    }
}
