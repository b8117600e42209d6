//! Cuts two sides that are sorted by their keys into pairs that cover the same range of keys.
//!
//! A range holds at most one batch of build rows, or else a single key. So joining the pairs in turn
//! keeps the order of the keys, and reads and pairs little more than a limit above asks for.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::row;
use datafusion_common::Result;
use firesteel_expressions::Rows;
use firesteel_expressions::order::{KeyEncoder, SortKey};
use firesteel_runtime::{Operator, Source};
use futures::lock::Mutex;

use super::{Kind, Side, starting_with};

/// The end of a range.
#[derive(Clone)]
enum RangeEnd {
    Before(Vec<u8>),
    After(Vec<u8>),
    Open,
}

impl RangeEnd {
    fn admits(&self, key: &[u8]) -> bool {
        match self {
            Self::Before(end) => key < end.as_slice(),
            Self::After(end) => key <= end.as_slice(),
            Self::Open => true,
        }
    }
}

struct SortedSide {
    side: Side,
    encoder: KeyEncoder,
    current: Option<(RecordBatch, row::Rows)>,
    /// The rows of the current batch before this one have been taken.
    position: usize,
}

impl SortedSide {
    async fn fill(&mut self) -> Result<()> {
        if self.current.as_ref().is_none_or(|(batch, _)| self.position == batch.num_rows()) {
            self.position = 0;
            self.current = None;
            if let Some(batch) = self.side.next().await? {
                let keys = self.encoder.evaluate(&Rows::of(&batch))?;
                self.current = Some((batch, keys));
            }
        }
        Ok(())
    }

    /// The first and the last key of the rows that are at hand, or none at the end.
    async fn span(&mut self) -> Result<Option<[Vec<u8>; 2]>> {
        self.fill().await?;
        let keys = self.current.as_ref().map(|(_, keys)| keys);
        Ok(keys.map(|keys| [self.position, keys.num_rows() - 1].map(|row| keys.row(row).data().to_vec())))
    }

    async fn take(&mut self, end: &RangeEnd) -> Result<Option<RecordBatch>> {
        self.fill().await?;
        let Some((batch, keys)) = &self.current else { return Ok(None) };
        let start = self.position;
        let count = (start..keys.num_rows()).take_while(|row| end.admits(keys.row(*row).data())).count();
        self.position += count;
        Ok((count > 0).then(|| batch.slice(start, count)))
    }
}

/// One side's rows in a range.
struct RowsInRange {
    cursor: Arc<Mutex<SortedSide>>,
    end: RangeEnd,
}

impl Operator for RowsInRange {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        self.cursor.lock().await.take(&self.end).await
    }
}

pub struct KeyRanges {
    cursors: [(SchemaRef, Arc<Mutex<SortedSide>>); 2],
    previous: Option<RangeEnd>,
}

impl KeyRanges {
    pub fn new([left, right]: [Side; 2], [left_keys, right_keys]: [Vec<SortKey>; 2]) -> Result<Self> {
        let cursor = |side: Side, keys| -> Result<_> {
            let schema = side.schema();
            let cursor = SortedSide { side, encoder: KeyEncoder::new(keys)?, current: None, position: 0 };
            Ok((schema, Arc::new(Mutex::new(cursor))))
        };
        Ok(Self { cursors: [cursor(left, left_keys)?, cursor(right, right_keys)?], previous: None })
    }

    pub async fn next(&mut self, kind: Kind, build: usize) -> Result<Option<[Side; 2]>> {
        let Some(end) = self.next_end(kind, build).await? else { return Ok(None) };
        let sides = self.cursors.each_ref().map(|(schema, cursor)| {
            Side::new(Source::of(Arc::clone(schema), RowsInRange { cursor: Arc::clone(cursor), end: end.clone() }))
        });
        self.previous = Some(end);
        Ok(Some(sides))
    }

    async fn next_end(&self, kind: Kind, build: usize) -> Result<Option<RangeEnd>> {
        let [(_, built), (_, streamed)] = starting_with(build, self.cursors.each_ref());
        let (mut built, mut streamed) = (built.lock().await, streamed.lock().await);
        if let Some(end) = &self.previous {
            // A probe leaves the streamed rows unread if none of them can be output.
            while streamed.take(end).await?.is_some() {}
        }
        Ok(match (streamed.span().await?, built.span().await?) {
            (None, None) => None,
            (None, Some(_)) if !kind.outputs_unmatched(build) => None,
            (Some(_), None) => kind.outputs_unmatched(1 - build).then_some(RangeEnd::Open),
            // The last key may go on in the next batch.
            (_, Some([first, last])) if first < last => Some(RangeEnd::Before(last)),
            (Some([waiting, _]), Some([_, last])) if waiting < last => Some(RangeEnd::Before(last)),
            (_, Some([_, last])) => Some(RangeEnd::After(last)),
        })
    }
}
