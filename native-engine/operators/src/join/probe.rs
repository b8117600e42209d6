//! Streams one side of a join past the table of the other. The streamed rows keep their order.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, NullArray, RecordBatch, UInt32Array, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::take;
use datafusion_common::Result;
use firesteel_expressions::Rows;

use super::index::Hit;
use super::{Join, Kind, LEFT, RIGHT, Side, Table, starting_with};
use crate::batch::{BATCH_ROWS, evaluate, keep};
use crate::node::{Node, Operator};

impl Kind {
    fn outputs_pairs(self) -> bool {
        matches!(self, Self::Inner | Self::LeftOuter | Self::RightOuter | Self::FullOuter)
    }

    /// Whether the output depends on which rows of this side have a match.
    fn tracks(self, side: usize) -> bool {
        match self {
            Self::Inner => false,
            Self::FullOuter => true,
            Self::RightOuter => side == RIGHT,
            _ => side == LEFT,
        }
    }

    pub(super) fn outputs_unmatched(self, side: usize) -> bool {
        self.tracks(side) && self != Self::LeftSemi
    }
}

pub struct Probe {
    node: Node,
    how: Arc<Join>,
    table: Arc<Table>,
    build: usize,
    streamed: Side,
    current: Option<Progress>,
    /// Which build rows have a match, if that matters.
    matched: Vec<bool>,
    /// How many build rows have been dealt with after the streamed side's end.
    finished: usize,
    pub pass: Option<Pass>,
}

/// One of several passes of the same streamed rows, each past a part of the build side.
pub struct Pass {
    /// Which streamed rows have a match so far.
    pub matched: Vec<bool>,
    /// The first row of the current batch.
    pub position: usize,
    pub last: bool,
}

struct Progress {
    batch: RecordBatch,
    hits: Vec<Hit>,
    next_hit: usize,
    /// How many of the next hit's build rows have been paired already.
    paired: usize,
    matched: Vec<bool>,
    /// The rows before this one are fully output.
    finished: usize,
}

#[derive(Default)]
struct Pairs {
    streamed: Vec<u32>,
    built: Vec<u32>,
}

impl Probe {
    pub fn new(node: &Node, how: &Arc<Join>, table: Arc<Table>, build: usize, streamed: Side) -> Self {
        let matched = vec![false; if how.kind.tracks(build) { table.rows.num_rows() } else { 0 }];
        Self {
            node: node.clone(),
            how: Arc::clone(how),
            table,
            build,
            streamed,
            current: None,
            matched,
            finished: 0,
            pass: None,
        }
    }

    fn start(&self, batch: RecordBatch) -> Result<Progress> {
        let keys = evaluate(&self.how.keys[1 - self.build], &Rows::of(&batch))?;
        let hits = self.table.index.find(&keys, batch.num_rows())?;
        let mut matched = match &self.pass {
            Some(pass) => pass.matched[pass.position..][..batch.num_rows()].to_vec(),
            None => vec![false; batch.num_rows()],
        };
        if self.how.kind == Kind::NullAwareAnti && self.table.rows.num_rows() > 0 {
            matched = (0..batch.num_rows()).map(|row| self.table.index.has_null_key || keys[0].is_null(row)).collect();
        }
        Ok(Progress { batch, hits, next_hit: 0, paired: 0, matched, finished: 0 })
    }

    fn candidates(&self, at: &mut Progress) -> Pairs {
        let index = &self.table.index;
        if index.is_unique() {
            at.next_hit = at.hits.len();
            let built = at.hits.iter().map(|(_, key)| index.rows[*key as usize]).collect();
            return Pairs { streamed: at.hits.iter().map(|(row, _)| *row).collect(), built };
        }
        let first_match_suffices = !self.how.kind.outputs_pairs() && self.build == RIGHT;
        let mut pairs = Pairs { streamed: Vec::with_capacity(BATCH_ROWS), built: Vec::with_capacity(BATCH_ROWS) };
        while let Some((row, key)) = at.hits.get(at.next_hit) {
            if !(first_match_suffices && at.matched[*row as usize]) {
                let left = &index.rows[index.places(*key)][at.paired..];
                let count = left.len().min(BATCH_ROWS - pairs.built.len());
                for built in &left[..count] {
                    pairs.streamed.push(*row);
                    pairs.built.push(*built);
                }
                if count < left.len() {
                    at.paired += count;
                    break;
                }
            }
            (at.next_hit, at.paired) = (at.next_hit + 1, 0);
        }
        pairs
    }

    /// The left and right columns of some pairs, as far as they are `wanted`.
    fn gather(
        &self,
        batch: &RecordBatch,
        streamed: &UInt32Array,
        built: &UInt32Array,
        wanted: impl Fn(usize) -> bool,
    ) -> Result<Vec<ArrayRef>> {
        let unchanged =
            streamed.len() == batch.num_rows() && streamed.values().iter().copied().eq(0..streamed.len() as u32);
        let sides =
            starting_with(self.build, [(&self.table.rows, Some(built)), (batch, (!unchanged).then_some(streamed))]);
        let columns = sides.into_iter().flat_map(|(batch, rows)| batch.columns().iter().map(move |c| (c, rows)));
        let column = |(index, (column, rows)): (usize, (&ArrayRef, Option<&UInt32Array>))| -> Result<ArrayRef> {
            Ok(match rows {
                _ if !wanted(index) => Arc::new(NullArray::new(built.len())),
                Some(rows) if column.is_empty() => new_null_array(column.data_type(), rows.len()),
                Some(rows) => take(column, rows, None)?,
                None => Arc::clone(column),
            })
        };
        columns.enumerate().map(column).collect()
    }

    fn matches(&self, batch: &RecordBatch, pairs: Pairs) -> Result<Pairs> {
        let Some(condition) = self.how.condition.as_ref().filter(|_| !pairs.built.is_empty()) else { return Ok(pairs) };
        let mut used = vec![false; batch.num_columns() + self.table.rows.num_columns()];
        condition.mark_columns(&mut used);
        let (streamed, built) = (UInt32Array::from(pairs.streamed), UInt32Array::from(pairs.built));
        let columns = self.gather(batch, &streamed, &built, |index| used[index])?;
        let holds = condition.holds(&Rows::new(&columns, built.len()))?;
        let (streamed, built) = holds.set_indices().map(|pair| (streamed.value(pair), built.value(pair))).unzip();
        Ok(Pairs { streamed, built })
    }

    /// Marks the rows that have a match, where no condition makes it necessary to pair them.
    fn mark_by_key(&mut self, at: &mut Progress) {
        let index = &self.table.index;
        for (row, key) in &at.hits {
            at.matched[*row as usize] = true;
            if self.build == LEFT {
                let rows = &index.rows[index.places(*key)];
                if !self.matched[rows[0] as usize] {
                    rows.iter().for_each(|row| self.matched[*row as usize] = true);
                }
            }
        }
        at.next_hit = at.hits.len();
    }

    fn advance(&mut self, at: &mut Progress) -> Result<RecordBatch> {
        let (kind, streamed_side) = (self.how.kind, 1 - self.build);
        let mut pairs = Pairs::default();
        if !kind.outputs_pairs() && self.how.condition.is_none() {
            self.mark_by_key(at);
        } else {
            let candidates = self.candidates(at);
            pairs = self.matches(&at.batch, candidates)?;
        }
        if kind.tracks(streamed_side) {
            pairs.streamed.iter().for_each(|row| at.matched[*row as usize] = true);
        }
        if kind.tracks(self.build) {
            pairs.built.iter().for_each(|row| self.matched[*row as usize] = true);
        }
        let settled = at.finished..at.hits.get(at.next_hit).map_or(at.batch.num_rows(), |(row, _)| *row as usize);
        at.finished = settled.end;
        let settled = if self.pass.as_ref().is_none_or(|pass| pass.last) { settled } else { 0..0 };
        if !kind.outputs_pairs() {
            let rows = if self.build == RIGHT {
                settled
            } else {
                return Ok(RecordBatch::new_empty(self.node.schema.clone()));
            };
            return self.left_rows(&at.batch.slice(rows.start, rows.len()), &at.matched[rows]);
        }
        let mut unmatched = settled.filter(|row| !at.matched[*row]).map(|row| row as u32).peekable();
        let (streamed, built): (UInt32Array, UInt32Array) = if kind.tracks(streamed_side) && unmatched.peek().is_some()
        {
            let (mut streamed, mut built) = (Vec::new(), UInt32Array::builder(BATCH_ROWS));
            for pair in pairs.streamed.into_iter().zip(pairs.built).map(Some).chain([None]) {
                while let Some(row) = unmatched.next_if(|row| pair.is_none_or(|(next, _)| *row < next)) {
                    streamed.push(row);
                    built.append_null();
                }
                if let Some((row, built_row)) = pair {
                    streamed.push(row);
                    built.append_value(built_row);
                }
            }
            (streamed.into(), built.finish())
        } else {
            (pairs.streamed.into(), pairs.built.into())
        };
        let wanted = |index| !self.node.schema.field(index).data_type().is_null();
        self.node.assemble(self.gather(&at.batch, &streamed, &built, wanted)?, built.len())
    }

    /// The output of a semi, anti or existence join for some left rows.
    fn left_rows(&self, rows: &RecordBatch, matched: &[bool]) -> Result<RecordBatch> {
        let (mut columns, matched) = (rows.columns().to_vec(), BooleanBuffer::from(matched));
        if self.how.kind == Kind::Existence {
            columns.push(Arc::new(BooleanArray::new(matched, None)));
            return self.node.assemble(columns, rows.num_rows());
        }
        keep(
            &self.node.assemble(columns, rows.num_rows())?,
            if self.how.kind == Kind::LeftSemi { matched } else { !&matched },
        )
    }

    fn needs_no_streamed_rows(&self) -> bool {
        self.table.index.rows.is_empty() && !self.how.kind.outputs_unmatched(1 - self.build) && self.pass.is_none()
    }

    /// The build rows whose output had to wait for the end of the streamed side.
    fn finish(&mut self) -> Result<Option<RecordBatch>> {
        let range = self.finished..self.matched.len().min(self.finished + BATCH_ROWS);
        if range.is_empty() {
            return Ok(None);
        }
        self.finished = range.end;
        let (rows, matched) = (self.table.rows.slice(range.start, range.len()), &self.matched[range]);
        if !self.how.kind.outputs_pairs() {
            return self.left_rows(&rows, matched).map(Some);
        }
        let rows = keep(&rows, !&BooleanBuffer::from(matched))?;
        let nulls =
            self.streamed.schema().fields().iter().map(|f| new_null_array(f.data_type(), rows.num_rows())).collect();
        self.node
            .assemble(starting_with(self.build, [rows.columns().to_vec(), nulls]).concat(), rows.num_rows())
            .map(Some)
    }
}

impl Operator for Probe {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let mut progress = match self.current.take() {
            Some(progress) => progress,
            None if self.needs_no_streamed_rows() => return self.finish(),
            None => match self.streamed.next().await? {
                Some(batch) => self.start(batch)?,
                None => return self.finish(),
            },
        };
        let batch = self.advance(&mut progress)?;
        if progress.next_hit < progress.hits.len() {
            self.current = Some(progress);
        } else if let Some(pass) = &mut self.pass {
            pass.matched[pass.position..][..progress.matched.len()].copy_from_slice(&progress.matched);
            pass.position += progress.matched.len();
        }
        Ok(Some(batch))
    }
}
