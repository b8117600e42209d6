//! The Parquet scan. A split that it cannot read exactly as Spark would is read by Spark's reader.

mod file;
mod prune;
mod shape;

use arrow::array::{ArrayRef, RecordBatch};
use datafusion_common::Result;
use firesteel_expressions::{Peer, Request, SparkType, Value, rows};

use self::file::Reader;
pub use self::prune::Bound;
use crate::Metric;
use crate::node::{Node, Operator, Plan};

pub struct Split {
    /// Empty for a file that is not on the local file system.
    pub path: String,
    pub bytes: std::ops::Range<u64>,
    /// A row chunk of one row.
    pub partition_values: Vec<u8>,
}

pub struct ParquetScan {
    pub peer: Peer,
    pub decode_split: fn(&[u8]) -> Result<Split>,
    /// The data columns and then the partition columns.
    pub types: Vec<SparkType>,
    /// Of the data columns.
    pub names: Vec<String>,
    pub bounds: Vec<Bound>,
    pub case_sensitive: bool,
    /// A column that a file lacks is not simply null.
    pub has_defaults: bool,
    /// Files that do not say which calendar they use are taken as Gregorian.
    pub gregorian_datetimes: bool,
    pub gregorian_int96: bool,
}

impl ParquetScan {
    pub fn plan(self, node: Node) -> Result<Plan> {
        node.run("ParquetScan", |node, []| Ok(Scanning { node, how: self, state: State::BetweenSplits }))
    }
}

struct Scanning {
    node: Node,
    how: ParquetScan,
    state: State,
}

enum State {
    BetweenSplits,
    Native(Box<Reader>, Vec<ArrayRef>),
    OnSpark,
}

impl Scanning {
    fn open(&self, split: Split) -> Result<State> {
        match Reader::open(&self.how, &split, &self.node.metrics) {
            Ok(reader) => {
                let (values, _) = rows::read(split.partition_values, &self.how.types[self.how.names.len()..])?;
                Ok(State::Native(Box::new(reader), values))
            }
            Err(reason) => {
                log::debug!("Spark reads the split {:?} of {:?}: {reason}", split.bytes, split.path);
                self.node.metrics.add(Metric::SplitsReadBySpark, 1);
                Ok(State::OnSpark)
            }
        }
    }

    fn read(&mut self) -> Result<Option<(Vec<ArrayRef>, usize)>> {
        let ParquetScan { peer, types, .. } = &self.how;
        match &mut self.state {
            State::BetweenSplits => Ok(None),
            State::OnSpark => peer.send(Request::ReadSplit, &[])?.map(|chunk| rows::read(chunk, types)).transpose(),
            State::Native(reader, partition_values) => {
                let read = reader.next();
                if read.is_err() && !reader.started {
                    self.node.metrics.add(Metric::SplitsReadBySpark, 1);
                    self.state = State::OnSpark;
                    return self.read();
                } else if read.is_err() {
                    // If Spark fails on this file too, its error is the one to raise.
                    while peer.send(Request::ReadSplit, &[])?.is_some() {}
                }
                let Some((mut columns, count)) = read? else { return Ok(None) };
                for value in partition_values {
                    columns.push(Value { array: value.clone(), scalar: true }.expand(count)?);
                }
                Ok(Some((columns, count)))
            }
        }
    }
}

impl Operator for Scanning {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some((columns, count)) = self.read()? {
                return self.node.assemble(columns, count).map(Some);
            }
            let Some(split) = self.how.peer.send(Request::Next, &[])? else { return Ok(None) };
            self.state = self.open((self.how.decode_split)(&split)?)?;
        }
    }
}
