//! An aggregate that divides each group's rows as Spark's object hash aggregate does.
//!
//! A sketch's estimate depends on which rows were summarised together before the summaries were merged.
//! Spark hashes rows until it has a fixed number of groups, and sets those groups' buffers aside. It
//! sorts the rest of the input, aggregates each group's rows anew, and merges the earlier buffer last.
//! Doing the same also bounds memory, so no buffer is spilled. A spill would split a group's rows in another way.

use std::collections::VecDeque;

use arrow::array::RecordBatch;
use arrow::row::{self, OwnedRow};
use datafusion_common::Result;
use firesteel_expressions::Rows;
use firesteel_expressions::order::{KeyEncoder, SortKey};
use firesteel_jvm::interrupt;
use firesteel_runtime::batch::{assemble, evaluate};
use firesteel_runtime::paced::Paced;
use firesteel_runtime::{Node, Operator, Source};

use super::groups::GroupTable;
use super::{Grouping, columns_of};
use crate::sort;

pub struct SortFallback {
    /// The rest of the input is sorted once there are this many groups.
    pub after_groups: usize,
    /// Both are the aggregate's keys, ascending and with nulls first.
    pub sort_keys: Vec<SortKey>,
    pub encoder: KeyEncoder,
}

impl SortFallback {
    pub(super) fn start(self, grouping: Grouping, input: Paced, source: Source) -> Result<impl Operator> {
        Ok(HashThenSort {
            grouping,
            input,
            encoder: self.encoder,
            after_groups: self.after_groups,
            unsorted: Some((source, self.sort_keys)),
            sorted: None,
            set_aside: VecDeque::new(),
            current: None,
            latest_key: None,
            is_output_due: false,
        })
    }
}

struct HashThenSort {
    grouping: Grouping,
    input: Paced,
    encoder: KeyEncoder,
    after_groups: usize,
    /// The input, until the hashing starts.
    unsorted: Option<(Source, Vec<SortKey>)>,
    /// The rest of the input, until its end.
    sorted: Option<Source>,
    /// A row of keys and buffers for each hashed group that is still to be merged, in the order of the keys.
    set_aside: VecDeque<(OwnedRow, RecordBatch)>,
    current: Option<SortedRows>,
    /// The key of the row that was added last.
    latest_key: Option<OwnedRow>,
    /// A batch has ended, so the groups are to be output as soon as a row has another key.
    is_output_due: bool,
}

struct SortedRows {
    batch: RecordBatch,
    keys: row::Rows,
    next: usize,
}

impl HashThenSort {
    fn add(&mut self, batch: RecordBatch) -> Result<()> {
        self.input.refill(Some(batch));
        while self.input.work(|rows| self.grouping.add(rows))?.is_some() {
            interrupt::check()?;
        }
        self.grouping.is_full().map(drop)
    }

    /// Adds rows up to the first one of the last hashed group. Gives the next rows, if any follow.
    async fn hash_first_groups(&mut self, source: &mut Source) -> Result<Option<RecordBatch>> {
        if self.after_groups == 0 {
            return source.next().await;
        }
        let mut counted = None;
        while let Some(batch) = source.next().await? {
            let keys = evaluate(&self.grouping.how.keys, &Rows::of(&batch))?;
            let groups = match &mut counted {
                Some(groups) => groups,
                none => none.insert(GroupTable::new(&keys)?),
            };
            let ids = groups.find(&keys, batch.num_rows())?;
            let Some(last) = ids.iter().position(|id| id + 1 == self.after_groups) else {
                self.add(batch)?;
                continue;
            };
            self.add(batch.slice(0, last + 1))?;
            let rest = batch.slice(last + 1, ids.len() - last - 1);
            return if rest.num_rows() > 0 { Ok(Some(rest)) } else { source.next().await };
        }
        Ok(None)
    }

    fn set_groups_aside(&mut self) -> Result<()> {
        let (count, keys) = (self.grouping.groups, self.grouping.take_keys()?);
        if count == 0 {
            return Ok(());
        }
        let calls = &mut self.grouping.how.calls;
        let columns = columns_of(0..count, &keys, calls, |call, groups| call.accumulator.buffers(groups))?;
        let states = assemble(&self.grouping.state_schema, columns, count)?;
        let encoded = self.encoder.encode(&keys)?;
        self.set_aside.extend((0..count).map(|group| (encoded.row(group).owned(), states.slice(group, 1))));
        self.set_aside.make_contiguous().sort_by(|one, other| one.0.cmp(&other.0));
        self.grouping.reset()
    }

    /// Takes one step with the next sorted rows, and keeps those that it does not add.
    fn advance(&mut self, mut rows: SortedRows) -> Result<()> {
        let key = rows.keys.row(rows.next);
        if let Some((_, state)) = self.set_aside.pop_front_if(|(earlier, _)| earlier.row() < key) {
            self.grouping.add_spilled(&state)?;
        } else if self.is_output_due && self.latest_key.as_ref().is_none_or(|latest| latest.row() != key) {
            self.is_output_due = false;
            self.grouping.end_input(0)?;
        } else {
            let last_key =
                if self.is_output_due { Some(key) } else { self.set_aside.front().map(|(key, _)| key.row()) };
            let is_added = |row: &usize| last_key.is_none_or(|last_key| rows.keys.row(*row) <= last_key);
            let count = (rows.next..rows.batch.num_rows()).take_while(is_added).count();
            self.add(rows.batch.slice(rows.next, count))?;
            rows.next += count;
            self.latest_key = Some(rows.keys.row(rows.next - 1).owned());
        }
        self.is_output_due |= rows.next == rows.batch.num_rows();
        self.current = (rows.next < rows.batch.num_rows()).then_some(rows);
        Ok(())
    }

    fn end_input(&mut self) -> Result<()> {
        self.sorted = None;
        self.set_aside.drain(..).try_for_each(|(_, state)| self.grouping.add_spilled(&state))?;
        self.grouping.end_input(0).map(drop)
    }
}

impl Operator for HashThenSort {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        if let Some((mut source, sort_keys)) = self.unsorted.take() {
            match self.hash_first_groups(&mut source).await? {
                Some(first) => {
                    self.set_groups_aside()?;
                    self.sorted = Some(sort_rest(&self.grouping.node, first, source, sort_keys)?);
                }
                None => self.end_input()?,
            }
        }
        loop {
            if let Some((keys, left)) = self.grouping.draining.take() {
                return self.grouping.drain(keys, left).map(Some);
            } else if let Some(rows) = self.current.take() {
                self.advance(rows)?;
                continue;
            }
            let Some(sorted) = &mut self.sorted else { return Ok(None) };
            match sorted.next().await? {
                Some(batch) => {
                    let keys = self.encoder.evaluate(&Rows::of(&batch))?;
                    self.current = Some(SortedRows { batch, keys, next: 0 });
                }
                None => self.end_input()?,
            }
        }
    }
}

fn sort_rest(node: &Node, first: RecordBatch, later: Source, keys: Vec<SortKey>) -> Result<Source> {
    let schema = later.schema.clone();
    let rest = Source::of(schema.clone(), Unhashed { first: Some(first), later });
    Ok(Source::of(schema.clone(), sort::sorted(node.helper(schema), rest, keys)?))
}

struct Unhashed {
    first: Option<RecordBatch>,
    later: Source,
}

impl Operator for Unhashed {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        match self.first.take() {
            None => self.later.next().await,
            first => Ok(first),
        }
    }
}
