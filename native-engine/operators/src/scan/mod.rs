//! The Parquet scan. A split that it cannot read exactly as Spark would is read by Spark's reader.

mod bytes;
mod file;
mod flat;
mod group;
mod prune;
mod shape;
mod sieve;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use datafusion_common::{DataFusionError, Result, exec_datafusion_err};
use firesteel_expressions::{Peer, Request, SparkType, Value, rows};

use self::file::Layout;
use self::group::{GroupReader, pick};
pub use self::prune::Bound;
pub use self::sieve::{Check, Inlet, Sieve};
use crate::Metric;
use crate::coalesce::Coalesced;
use crate::node::{Node, Operator, Plan};

pub struct Split {
    /// Empty for a file that is not on the local file system, which is read through the peer.
    pub path: String,
    pub bytes: std::ops::Range<u64>,
    /// A row chunk of one row.
    pub partition_values: Vec<u8>,
    pub file_size: u64,
}

pub struct ParquetScan {
    pub peer: Arc<Peer>,
    pub decode_split: fn(&[u8]) -> Result<Split>,
    /// The data columns and then the partition columns.
    pub types: Vec<SparkType>,
    /// Of the data columns.
    pub names: Vec<String>,
    pub bounds: Vec<Bound>,
    pub sieve: Sieve,
    pub case_sensitive: bool,
    /// A column that a file lacks is not simply null.
    pub has_defaults: bool,
    /// Files that do not say which calendar they use are taken as Gregorian.
    pub gregorian_datetimes: bool,
    pub gregorian_int96: bool,
}

impl ParquetScan {
    pub fn plan(self, node: Node) -> Result<Plan> {
        let wanted = node.schema.fields().iter().map(|field| !field.data_type().is_null()).collect();
        node.run("ParquetScan", |node, []| {
            let schema = Arc::clone(&node.schema);
            Ok(Coalesced::new(schema, Scanning { node, how: self, wanted, state: State::BetweenSplits }))
        })
    }
}

struct Scanning {
    node: Node,
    how: ParquetScan,
    wanted: Vec<bool>,
    state: State,
}

enum State {
    BetweenSplits,
    Native(Box<Reading>),
    OnSpark,
}

struct Reading {
    layout: Arc<Layout>,
    partition_values: Vec<ArrayRef>,
    groups: std::ops::Range<usize>,
    group: Option<GroupReader>,
    /// Some rows have been output.
    started: bool,
}

type Columns = (Vec<ArrayRef>, usize);

/// The Parquet library panics on some damaged files, which Spark should then have its say on.
fn surviving<T, E: From<DataFusionError>>(read: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    catch_unwind(AssertUnwindSafe(read))
        .unwrap_or_else(|_| Err(exec_datafusion_err!("a Parquet file is damaged").into()))
}

impl Reading {
    fn next(&mut self, sieve: &Sieve, wanted: &[bool]) -> Result<Option<Columns>> {
        loop {
            if let Some(group) = &mut self.group
                && let count @ 1.. = group.advance()?
            {
                let mut decode =
                    |index: usize, rows: Option<&[u32]>| match index.checked_sub(self.layout.columns.0.len()) {
                        None => group.column(index, rows),
                        Some(index) => Value { array: self.partition_values[index].clone(), scalar: true }
                            .expand(rows.map_or(count, <[u32]>::len)),
                    };
                let passed = sieve.apply(count, wanted, &mut decode)?;
                self.started |= passed.1 > 0;
                return Ok(Some(passed));
            }
            let Some(index) = self.groups.next() else { return Ok(None) };
            self.group = Some(GroupReader::open(&self.layout, index)?);
        }
    }
}

impl Scanning {
    fn open(&self, split: Split) -> Result<State> {
        match surviving(|| Layout::of(&self.how, &split, &self.node.metrics)) {
            Ok(layout) => {
                let (partition_values, _) =
                    rows::read(split.partition_values, &self.how.types[self.how.names.len()..])?;
                let (groups, layout) = (0..layout.footer.metadata().num_row_groups(), Arc::new(layout));
                Ok(State::Native(Box::new(Reading { layout, partition_values, groups, group: None, started: false })))
            }
            Err(reason) => {
                log::debug!("Spark reads the split {:?} of {:?}: {reason}", split.bytes, split.path);
                self.node.metrics.add(Metric::SplitsReadBySpark, 1);
                Ok(State::OnSpark)
            }
        }
    }

    fn read(&mut self) -> Result<Option<Columns>> {
        let ParquetScan { peer, types, sieve, .. } = &self.how;
        match &mut self.state {
            State::BetweenSplits => Ok(None),
            State::OnSpark => {
                let Some(chunk) = peer.send(Request::ReadSplit, &[])? else { return Ok(None) };
                let (columns, count) = rows::read(chunk, types)?;
                sieve.apply(count, &self.wanted, &mut |index, rows| pick(&columns[index], rows)).map(Some)
            }
            State::Native(reading) => {
                let read = surviving(|| reading.next(sieve, &self.wanted));
                if read.is_err() && !reading.started {
                    self.node.metrics.add(Metric::SplitsReadBySpark, 1);
                    self.state = State::OnSpark;
                    return self.read();
                } else if read.is_err() {
                    // If Spark fails on this file too, its error is the one to raise.
                    while peer.send(Request::ReadSplit, &[])?.is_some() {}
                }
                read
            }
        }
    }
}

impl Operator for Scanning {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            match self.read()? {
                Some((_, 0)) => return Ok(Some(RecordBatch::new_empty(Arc::clone(&self.node.schema)))),
                Some((columns, count)) => return self.node.assemble(columns, count).map(Some),
                None => {}
            }
            let Some(split) = self.how.peer.send(Request::Next, &[])? else { return Ok(None) };
            self.state = self.open((self.how.decode_split)(&split)?)?;
        }
    }
}
