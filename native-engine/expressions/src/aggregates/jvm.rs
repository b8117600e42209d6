//! Aggregates without a kernel: Spark's own code keeps the state, and gets a call per batch.

use std::ops::Range;

use arrow::array::ArrayRef;
use datafusion_common::Result;

use super::{Accumulator, Definition, Targets};
use crate::primitive::Primitive;
use crate::rows::RowWriter;
use crate::{Request, SparkType};

/// Spark sorts instead of holding many such states, so the heap has no room set aside for them.
const MAX_HEAP_BYTES: usize = 64 << 20;
const BYTES_PER_GROUP: usize = 256;

pub fn accumulator(definition: Definition) -> Box<dyn Accumulator> {
    Box::new(OnJvm { definition, groups: 0, bytes_sent: 0 })
}

struct OnJvm {
    definition: Definition,
    groups: usize,
    bytes_sent: usize,
}

impl OnJvm {
    /// The active rows, each after a number.
    fn numbered(
        columns: &[ArrayRef],
        types: &[SparkType],
        targets: &Targets,
        number: impl Fn(usize) -> usize,
    ) -> Result<Vec<u8>> {
        let numbers = i32::array((0..targets.rows.end).map(|row| number(row) as i32).collect(), None);
        let columns = [&[numbers], columns].concat();
        let writer = RowWriter::new(&columns, [&SparkType::Int].into_iter().chain(types))?;
        writer.chunk(targets.rows.clone().filter(|row| targets.active.is_none_or(|a| a.value(*row))))
    }

    fn add(&mut self, request: Request, columns: &[ArrayRef], targets: &Targets) -> Result<()> {
        let Definition { arguments, buffers, peer, .. } = &self.definition;
        let types = if let Request::Merge = request { buffers } else { arguments };
        let group = |row: usize| targets.groups.map_or(0, |groups| groups[row]);
        let chunk = Self::numbered(columns, types, targets, group)?;
        self.bytes_sent += chunk.len();
        peer.send(request, &chunk).map(drop)
    }

    fn ranges(ranges: &[Range<usize>]) -> Result<Vec<u8>> {
        let column =
            |end: fn(&Range<usize>) -> usize| i32::array(ranges.iter().map(|range| end(range) as i32).collect(), None);
        let columns = [column(|range| range.start), column(|range| range.end)];
        RowWriter::new(&columns, [&SparkType::Int; 2])?.chunk(0..ranges.len())
    }
}

impl Accumulator for OnJvm {
    fn grow(&mut self, groups: usize) {
        self.groups = groups;
    }

    fn update(&mut self, arguments: &[ArrayRef], targets: &Targets) -> Result<()> {
        self.add(Request::Update, arguments, targets)
    }

    fn merge(&mut self, buffers: &[ArrayRef], targets: &Targets) -> Result<()> {
        self.add(Request::Merge, buffers, targets)
    }

    fn frames(&mut self, arguments: &[ArrayRef], rows: &Targets, frames: &[Range<usize>]) -> Result<()> {
        let Definition { arguments: types, peer, .. } = &self.definition;
        peer.send(Request::FrameInput, &Self::numbered(arguments, types, rows, |row| row)?)?;
        peer.send(Request::FrameBounds, &Self::ranges(frames)?).map(drop)
    }

    fn buffers(&mut self, groups: Range<usize>) -> Result<Vec<ArrayRef>> {
        let Definition { peer, buffers, .. } = &self.definition;
        peer.exchange(Request::Buffers, &Self::ranges(&[groups])?, buffers)
    }

    fn finish(&mut self, groups: Range<usize>) -> Result<Vec<ArrayRef>> {
        let Definition { peer, result, .. } = &self.definition;
        peer.exchange(Request::Results, &Self::ranges(&[groups])?, std::slice::from_ref(result))
    }

    fn reset(&mut self) -> Result<()> {
        (self.groups, self.bytes_sent) = (0, 0);
        self.definition.peer.send(Request::Reset, &[]).map(drop)
    }

    fn size(&self) -> usize {
        0
    }

    fn crowds_heap(&self) -> bool {
        self.groups > 1 && self.groups * BYTES_PER_GROUP + self.bytes_sent > MAX_HEAP_BYTES
    }
}
