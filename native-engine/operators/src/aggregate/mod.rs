//! Hash aggregation, which stands in for all three of Spark's aggregate operators.

mod effort;
mod groups;
mod words;

use std::ops::Range;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;
use datafusion_common::Result;
use firesteel_expressions::aggregates::{Accumulator, Targets};
use firesteel_expressions::{Expr, Rows, SparkType};

use self::effort::Effort;
use self::groups::Groups;
use crate::batch::{BATCH_ROWS, assemble, evaluate};
use crate::memory::Reservation;
use crate::node::{Node, Operator, Plan, Source};
use crate::schema;
use crate::spill::{Divided, MAX_DEPTH};

pub struct AggregateCall {
    pub accumulator: Box<dyn Accumulator>,
    pub arguments: Vec<Expr>,
    /// The arguments are buffers of an earlier stage.
    pub merges: bool,
    pub filter: Option<Expr>,
    pub buffers: Vec<SparkType>,
    /// The final value, over what `Accumulator::finish` returns. Without it, the buffers are output.
    pub value: Option<Expr>,
}

impl AggregateCall {
    /// The arguments, and the rows that pass the filter.
    pub(crate) fn inputs(&self, rows: &Rows) -> Result<(Vec<ArrayRef>, Option<BooleanBuffer>)> {
        let active = self.filter.as_ref().map(|filter| filter.holds(rows)).transpose()?;
        Ok((evaluate(&self.arguments, &Rows { active: active.clone(), ..*rows })?, active))
    }

    /// Starts anew with one group for each range of rows.
    pub(crate) fn frames(&mut self, rows: &Rows, frames: &[Range<usize>]) -> Result<()> {
        let (arguments, active) = self.inputs(rows)?;
        self.accumulator.frames(
            &arguments,
            &Targets { rows: 0..rows.len, groups: None, active: active.as_ref() },
            frames,
        )
    }

    pub(crate) fn output(&mut self, groups: Range<usize>) -> Result<Vec<ArrayRef>> {
        let Some(value) = &self.value else { return self.accumulator.buffers(groups) };
        let columns = self.accumulator.finish(groups.clone())?;
        Ok(vec![value.array(&Rows::new(&columns, groups.len()))?])
    }
}

pub struct Aggregate {
    pub keys: Vec<Expr>,
    pub calls: Vec<AggregateCall>,
    /// A later stage merges again, so a group may be output more than once.
    pub may_repeat_groups: bool,
}

impl Aggregate {
    pub fn plan(self, node: Node) -> Result<Plan> {
        let key_types = || self.keys.iter().map(|key| key.data_type().arrow());
        let buffer_types = self.calls.iter().flat_map(|call| &call.buffers).map(SparkType::arrow);
        let (key_schema, state_schema) = (schema(key_types()), schema(key_types().chain(buffer_types)));
        node.run("Aggregate", |node, [source]| {
            Ok(Aggregating {
                memory: node.reservation(),
                node,
                effort: self.may_repeat_groups.then(Effort::new),
                how: self,
                key_schema,
                state_schema,
                work: vec![(source, 0)],
                table: None,
                groups: 0,
                spill: None,
                draining: None,
            })
        })
    }
}

struct Aggregating {
    node: Node,
    how: Aggregate,
    key_schema: SchemaRef,
    /// The keys and buffers, as they are spilled.
    state_schema: SchemaRef,
    /// Inputs still to read, with how often their rows were spilled. The last one is current.
    work: Vec<(Source, u32)>,
    table: Option<Groups>,
    groups: usize,
    /// Only a partial aggregate has a choice.
    effort: Option<Effort>,
    memory: Reservation,
    spill: Option<Divided>,
    /// The keys of all groups, and the groups not output yet.
    draining: Option<(Vec<ArrayRef>, Range<usize>)>,
}

impl Aggregating {
    fn add(&mut self, batch: &RecordBatch, spilled: bool) -> Result<()> {
        let rows = Rows::of(batch);
        let (mut ids, mut first_buffer) = (Vec::new(), self.how.keys.len());
        let keys = if spilled { batch.columns()[..first_buffer].to_vec() } else { evaluate(&self.how.keys, &rows)? };
        if keys.is_empty() {
            self.groups = 1;
        } else if self.effort.as_mut().is_none_or(|effort| effort.groups_batch(rows.len)) {
            let table = match &mut self.table {
                Some(table) => table,
                empty => empty.insert(Groups::new(&self.key_schema)?),
            };
            ids = table.find(&keys, rows.len)?;
            self.groups = table.len();
            if let Some(effort) = &mut self.effort {
                effort.observe(&ids, self.groups);
            }
        } else {
            ids.extend(0..rows.len);
            self.groups = rows.len;
            self.draining = Some((keys, 0..rows.len));
        }
        let all = Targets { rows: 0..rows.len, groups: (!ids.is_empty()).then_some(&ids), active: None };
        for call in &mut self.how.calls {
            call.accumulator.grow(self.groups);
            if spilled {
                call.accumulator.merge(&batch.columns()[first_buffer..][..call.buffers.len()], &all)?;
                first_buffer += call.buffers.len();
            } else if call.merges {
                call.accumulator.merge(&evaluate(&call.arguments, &rows)?, &all)?;
            } else {
                let (arguments, active) = call.inputs(&rows)?;
                call.accumulator.update(&arguments, &Targets { active: active.as_ref(), ..all.clone() })?;
            }
        }
        Ok(())
    }

    fn make_room(&mut self, depth: u32) -> Result<()> {
        let Some(table) = &self.table else { return Ok(()) };
        let size = table.size() + self.how.calls.iter().map(|call| call.accumulator.size()).sum::<usize>();
        let full = !self.memory.resize(size)? || self.how.calls.iter().any(|c| c.accumulator.crowds_heap());
        if let Some(effort) = &mut self.effort {
            if effort.outputs_table(full) {
                self.draining = Some((self.take_keys()?, 0..self.groups));
            }
        } else if full && depth < MAX_DEPTH && self.groups > 1 {
            self.spill_table(depth)?;
        }
        Ok(())
    }

    fn take_keys(&mut self) -> Result<Vec<ArrayRef>> {
        self.table.take().map_or(Ok(Vec::new()), Groups::into_keys)
    }

    fn spill_table(&mut self, depth: u32) -> Result<()> {
        let keys = self.take_keys()?;
        let spill = match &mut self.spill {
            Some(spill) => spill,
            none => none.insert(Divided::new(&self.node, &self.state_schema, depth)?),
        };
        for start in (0..self.groups).step_by(BATCH_ROWS) {
            let groups = start..self.groups.min(start + BATCH_ROWS);
            let mut columns: Vec<_> = keys.iter().map(|key| key.slice(start, groups.len())).collect();
            for call in &mut self.how.calls {
                columns.extend(call.accumulator.buffers(groups.clone())?);
            }
            let batch = assemble(&self.state_schema, columns, groups.len())?;
            spill.write(&batch, &batch.columns()[..keys.len()])?;
        }
        self.reset()
    }

    fn reset(&mut self) -> Result<()> {
        self.groups = 0;
        self.memory.free()?;
        self.how.calls.iter_mut().try_for_each(|call| call.accumulator.reset())
    }

    fn end_input(&mut self, depth: u32) -> Result<()> {
        self.work.pop();
        if self.spill.is_some() {
            self.spill_table(depth)?;
        }
        if let Some(spill) = self.spill.take() {
            self.work.extend(spill.finish().into_iter().map(|part| (part, depth + 1)));
            return Ok(());
        }
        if self.how.keys.is_empty() {
            self.groups = 1;
            self.how.calls.iter_mut().for_each(|call| call.accumulator.grow(1));
        }
        if self.groups > 0 {
            self.draining = Some((self.take_keys()?, 0..self.groups));
        }
        Ok(())
    }

    fn drain(&mut self, keys: Vec<ArrayRef>, left: Range<usize>) -> Result<RecordBatch> {
        let groups = left.start..left.end.min(left.start + BATCH_ROWS);
        let mut columns: Vec<_> = keys.iter().map(|key| key.slice(groups.start, groups.len())).collect();
        for call in &mut self.how.calls {
            columns.extend(call.output(groups.clone())?);
        }
        if groups.end < left.end {
            self.draining = Some((keys, groups.end..left.end));
        } else {
            self.reset()?;
        }
        self.node.assemble(columns, groups.len())
    }
}

impl Operator for Aggregating {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some((keys, left)) = self.draining.take() {
                return self.drain(keys, left).map(Some);
            }
            let Some((source, depth)) = self.work.last_mut() else { return Ok(None) };
            let depth = *depth;
            match source.next().await? {
                Some(batch) => {
                    self.add(&batch, depth > 0)?;
                    self.make_room(depth)?;
                }
                None => self.end_input(depth)?,
            }
        }
    }
}
