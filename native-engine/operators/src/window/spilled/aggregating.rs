//! Aggregates the window frames of a partition on disk. One that spans several blocks is merged from three
//! buffers: those of its rows in the first block, of the whole blocks between, and of its rows in the last.

use std::ops::Range;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::concat;
use datafusion_common::Result;
use firesteel_columns::repeated;
use firesteel_expressions::Rows;
use firesteel_expressions::aggregates::Targets;
use firesteel_runtime::aggregate_call::AggregateCall;
use firesteel_runtime::batch::gather;
use firesteel_runtime::spill::SpillFile;

use crate::window::window_frame::distinct;

type Buffers = Vec<ArrayRef>;

#[derive(Default)]
pub struct BlockAggregates {
    /// The buffers of the first few blocks, one row each.
    blocks: Vec<Buffers>,
    /// Those of the latest run of blocks, which the next frame may extend.
    middle: Option<(Range<usize>, Buffers)>,
    /// The value for the whole partition.
    whole: Option<ArrayRef>,
}

impl BlockAggregates {
    pub fn aggregate(
        &mut self,
        file: &SpillFile,
        call: &mut AggregateCall,
        frames: &[Range<usize>],
    ) -> Result<ArrayRef> {
        let (frames, frame_of) = distinct(frames.iter().cloned());
        let blocks = |frame: &Range<usize>| {
            (!frame.is_empty()).then(|| [frame.start, frame.end - 1].map(|row| file.block_of(row)))
        };
        let (mut parts, mut later) = (Vec::new(), frames.as_slice());
        while let Some(ends) = later.first().map(blocks) {
            let is_alike = |frame: &&Range<usize>| match ends {
                Some([first, last]) if !frame.is_empty() => {
                    file.rows_of(first).contains(&frame.start) && file.rows_of(last).contains(&(frame.end - 1))
                }
                _ => ends.is_none() && frame.is_empty(),
            };
            let frames;
            (frames, later) = later.split_at(later.iter().take_while(is_alike).count());
            parts.push(match ends {
                _ if frames.len() == 1 && frames[0].len() == file.rows() => self.whole(file, call)?,
                Some([first, last]) if first < last => match self.running(file, call, frames, last)? {
                    Some(values) => values,
                    None => self.spanning(file, call, frames, first, last)?,
                },
                one_block => {
                    let groups = within(file, call, one_block.map_or(0, |[block, _]| block), frames)?;
                    finish_within(call, &groups)?
                }
            });
        }
        if parts.len() > 1 {
            let flat: Vec<_> = parts.iter().map(repeated::flatten).collect::<Result<_>>()?;
            parts = vec![concat(&flat.iter().map(AsRef::as_ref).collect::<Vec<_>>())?];
        }
        repeated::repeat(&parts[0], &frame_of)
    }

    /// Needs no merging, so it is exact for any aggregate.
    fn whole(&mut self, file: &SpillFile, call: &mut AggregateCall) -> Result<ArrayRef> {
        if let Some(value) = &self.whole {
            return Ok(value.clone());
        }
        call.accumulator.grow(1);
        for block in 0..file.blocks() {
            let batch = file.read(block)?;
            let (arguments, active) = call.inputs(&Rows::of(&batch))?;
            let all = Targets { rows: 0..batch.num_rows(), groups: None, active: active.as_ref() };
            call.accumulator.update(&arguments, &all)?;
        }
        Ok(self.whole.insert(finish(call, 1)?).clone())
    }

    /// For running totals: starts from the buffers of all blocks before `last`, and adds the rows of that block.
    /// Gives none for other window frames, and for a function that cannot start from a buffer.
    fn running(
        &mut self,
        file: &SpillFile,
        call: &mut AggregateCall,
        frames: &[Range<usize>],
        last: usize,
    ) -> Result<Option<ArrayRef>> {
        if frames.iter().any(|frame| frame.start > 0) || !call.accumulator.can_seed_window_frames() {
            return Ok(None);
        }
        let before = self.middle(file, call, 0..last)?;
        let groups = within(file, call, last, frames)?;
        call.accumulator.seed_window_frames(&before)?;
        finish_within(call, &groups).map(Some)
    }

    fn spanning(
        &mut self,
        file: &SpillFile,
        call: &mut AggregateCall,
        frames: &[Range<usize>],
        first: usize,
        last: usize,
    ) -> Result<ArrayRef> {
        let mut parts = vec![buffers_within(file, call, first, frames)?];
        if first + 1 < last {
            let middle = self.middle(file, call, first + 1..last)?;
            parts.push(gather(&middle, &vec![0; frames.len()].into())?);
        }
        parts.push(buffers_within(file, call, last, frames)?);
        let groups: Vec<_> = (0..frames.len()).collect();
        call.accumulator.grow(frames.len());
        for part in parts {
            call.accumulator.merge(&part, &Targets { rows: 0..frames.len(), groups: Some(&groups), active: None })?;
        }
        finish(call, frames.len())
    }

    fn middle(&mut self, file: &SpillFile, call: &mut AggregateCall, blocks: Range<usize>) -> Result<Buffers> {
        while self.blocks.len() < blocks.end {
            let block = self.blocks.len();
            // Frames only move forwards, so none will need the blocks before this run.
            let rows = if block < blocks.start { 0..0 } else { file.rows_of(block) };
            self.blocks.push(buffers_within(file, call, block, &[rows])?);
        }
        let known = self.middle.take().filter(|(known, _)| known.start == blocks.start && known.end <= blocks.end);
        let rest = &self.blocks[known.as_ref().map_or(blocks.start, |(known, _)| known.end)..blocks.end];
        call.accumulator.grow(1);
        for part in known.iter().map(|(_, buffers)| buffers).chain(rest) {
            call.accumulator.merge(part, &Targets { rows: 0..1, groups: None, active: None })?;
        }
        let buffers = call.accumulator.buffers(0..1)?;
        call.accumulator.reset()?;
        self.middle = Some((blocks, buffers.clone()));
        Ok(buffers)
    }
}

/// Aggregates the rows that each frame has in one block, and returns each frame's group.
fn within(file: &SpillFile, call: &mut AggregateCall, block: usize, frames: &[Range<usize>]) -> Result<UInt32Array> {
    let (batch, rows) = (file.read(block)?, file.rows_of(block));
    let local = |row: usize| row.clamp(rows.start, rows.end) - rows.start;
    let (frames, groups) = distinct(frames.iter().map(|frame| local(frame.start)..local(frame.end)));
    call.set_window_frames(&Rows::of(&batch), &frames)?;
    Ok(groups)
}

fn buffers_within(
    file: &SpillFile,
    call: &mut AggregateCall,
    block: usize,
    frames: &[Range<usize>],
) -> Result<Buffers> {
    let groups = within(file, call, block, frames)?;
    let buffers = call.accumulator.buffers(0..groups.value(groups.len() - 1) as usize + 1)?;
    call.accumulator.reset()?;
    buffers.iter().map(|buffer| repeated::copy(buffer, &groups)).collect()
}

fn finish(call: &mut AggregateCall, groups: usize) -> Result<ArrayRef> {
    let values = call.output(0..groups)?.swap_remove(0);
    call.accumulator.reset()?;
    Ok(values)
}

/// The value of each frame's group, after `within`.
fn finish_within(call: &mut AggregateCall, groups: &UInt32Array) -> Result<ArrayRef> {
    repeated::repeat(&finish(call, groups.value(groups.len() - 1) as usize + 1)?, groups)
}
