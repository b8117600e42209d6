//! Window functions over one partition that is on disk, computed a block at a time.

mod aggregating;
mod picking;

use std::ops::Range;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::row;
use datafusion_common::Result;
use firesteel_expressions::Rows;
use firesteel_expressions::order::KeyEncoder;
use firesteel_expressions::pace::Pace;
use firesteel_runtime::spill::SpillFile;

use self::aggregating::BlockAggregates;
use self::picking::Counts;
use super::window_frame::RowPosition;
use super::{Edge, Function, WindowFrame};

pub struct SpilledPartition {
    file: SpillFile,
    /// The next row to output.
    row: usize,
    pace: Pace,
    progress: PartitionState,
}

/// What is carried from slice to slice.
struct PartitionState {
    peers: [KeyCursor; 2],
    /// Of the last row that was output.
    last: Option<RowPosition>,
    states: Vec<FunctionState>,
}

/// What one function carries from block to block.
#[derive(Default)]
struct FunctionState {
    edges: [KeyCursor; 2],
    counts: Counts,
    aggregates: BlockAggregates,
}

impl SpilledPartition {
    pub fn new(file: SpillFile, functions: usize, pace: Pace) -> Self {
        let states = (0..functions).map(|_| FunctionState::default()).collect();
        Self { file, row: 0, pace, progress: PartitionState { peers: Default::default(), last: None, states } }
    }

    /// The next rows of a block, and each function's values for them.
    pub fn next(
        &mut self,
        functions: &mut [Function],
        order: &KeyEncoder,
    ) -> Result<Option<(RecordBatch, Vec<ArrayRef>)>> {
        let Self { file, row, pace, progress } = self;
        if *row == file.rows() {
            return Ok(None);
        }
        let block = file.block_of(*row);
        let (all, rows) = (file.read(block)?, file.rows_of(block));
        let (output, count) = pace.run(rows.end - *row, |count| {
            let batch = all.slice(*row - rows.start, count);
            Ok((batch.clone(), progress.advance(file, Rows::of(&batch), *row, functions, order)?))
        })?;
        *row += count;
        Ok(Some(output))
    }
}

impl PartitionState {
    /// Each function's values for the rows from `first` on.
    fn advance(
        &mut self,
        file: &SpillFile,
        rows: Rows,
        first: usize,
        functions: &mut [Function],
        order: &KeyEncoder,
    ) -> Result<Vec<ArrayRef>> {
        let peers = if order.keys().is_empty() {
            vec![0..file.rows(); rows.len]
        } else {
            let (keys, [lower, upper]) = (order.evaluate(&rows)?, &mut self.peers);
            let (starts, ends) = (lower.seek(file, order, &keys, false)?, upper.seek(file, order, &keys, true)?);
            starts.into_iter().zip(ends).map(|(start, end)| start..end).collect()
        };
        let place = |(row, peers): (usize, Range<usize>)| {
            let dense_rank = self.last.as_ref().map_or(1, |last| last.dense_rank + usize::from(last.peers != peers));
            self.last.insert(RowPosition { row, partition: 0..file.rows(), peers, dense_rank }).clone()
        };
        let places: Vec<_> = (first..).zip(peers).map(place).collect();
        let block = SliceOfBlock { file, rows, places, order };
        functions.iter_mut().zip(&mut self.states).map(|(function, state)| block.evaluate(function, state)).collect()
    }
}

struct SliceOfBlock<'a> {
    file: &'a SpillFile,
    rows: Rows<'a>,
    places: Vec<RowPosition>,
    order: &'a KeyEncoder,
}

impl SliceOfBlock<'_> {
    fn evaluate(&self, function: &mut Function, state: &mut FunctionState) -> Result<ArrayRef> {
        match function {
            Function::Ranking(ranking) => Ok(ranking.evaluate(self.places.iter().cloned())),
            Function::Shift { input, default, offset, ignore_nulls } => {
                let counted = state.counts.of(self.file, input, *ignore_nulls && *offset != 0)?;
                let (step, offset) = if *offset > 0 { (1, *offset - 1) } else { (0, *offset) };
                let before = counted.before(self.places.iter().map(|place| place.row + step))?;
                let shifted =
                    |before: usize| before.checked_add_signed(offset as isize).filter(|n| *n < counted.total());
                let numbers: Vec<_> = before.into_iter().map(shifted).collect();
                let missing = numbers.iter().map(Option::is_none).collect();
                counted.pick(&numbers, &default.array(&self.rows.only(&missing))?)
            }
            Function::NthValue { input, number, ignore_nulls, frame } => {
                let frames = self.frames(frame, &mut state.edges)?;
                let counted = state.counts.of(self.file, input, *ignore_nulls)?;
                let starts = counted.before(frames.iter().map(|frame| frame.start))?;
                let ends = counted.before(frames.iter().map(|frame| frame.end))?;
                let nth = |(start, end): (usize, usize)| Some(start + *number - 1).filter(|nth| *nth < end);
                let nulls = arrow::array::new_null_array(&input.data_type().arrow(), self.rows.len);
                counted.pick(&starts.into_iter().zip(ends).map(nth).collect::<Vec<_>>(), &nulls)
            }
            Function::Aggregate(call, frame) => {
                state.aggregates.aggregate(self.file, call, &self.frames(frame, &mut state.edges)?)
            }
        }
    }

    fn frames(&self, frame: &WindowFrame, [lower, upper]: &mut [KeyCursor; 2]) -> Result<Vec<Range<usize>>> {
        let (starts, ends) = (self.positions(&frame.lower, lower, false)?, self.positions(&frame.upper, upper, true)?);
        Ok(starts.into_iter().zip(ends).map(|(start, end)| start..end.max(start)).collect())
    }

    fn positions(&self, edge: &Edge, cursor: &mut KeyCursor, upper: bool) -> Result<Vec<usize>> {
        match edge {
            Edge::Counted(edge) => Ok(self.places.iter().map(|place| edge.position(place, upper)).collect()),
            Edge::KeyValue(value) => {
                cursor.seek(self.file, self.order, &self.order.encode(&[value.array(&self.rows)?])?, upper)
            }
        }
    }
}

/// An edge that moves forwards through the order keys.
#[derive(Default)]
struct KeyCursor {
    position: usize,
    /// The first row and the keys of the block that was read last.
    block: Option<(usize, row::Rows)>,
}

impl KeyCursor {
    /// For each bound, the first row that is not less than it; or if `upper`, that is greater.
    fn seek(&mut self, file: &SpillFile, order: &KeyEncoder, bounds: &row::Rows, upper: bool) -> Result<Vec<usize>> {
        let mut positions = Vec::with_capacity(bounds.num_rows());
        for bound in bounds {
            while self.position < file.rows() {
                let current = self.block.as_ref().filter(|(first, keys)| self.position < first + keys.num_rows());
                let Some((first, keys)) = current else {
                    let batch = file.read(file.block_of(self.position))?;
                    self.block = Some((self.position, order.evaluate(&Rows::of(&batch))?));
                    continue;
                };
                let key = keys.row(self.position - first);
                if key > bound || (!upper && key == bound) {
                    break;
                }
                self.position += 1;
            }
            positions.push(self.position);
        }
        Ok(positions)
    }
}
