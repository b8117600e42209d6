//! Cuts rows into the batches that Spark would make of them, where their ends can be seen.

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::concat_batches;
use datafusion_common::Result;

use crate::batch::compact;

/// What Spark counts for the rows of some columns.
pub type Measure = Box<dyn Fn(&[ArrayRef]) -> usize + Send>;

/// A batch ends at `max_rows`, or with the row that brings it to `max_bytes`.
pub struct Rebatcher {
    max_rows: usize,
    max_bytes: usize,
    measure: Measure,
    parts: Vec<RecordBatch>,
    rows: usize,
    /// About the measure of the parts.
    bytes: usize,
}

impl Rebatcher {
    pub fn new(max_rows: usize, max_bytes: usize, measure: Measure) -> Self {
        Self { max_rows: max_rows.max(1), max_bytes, measure, parts: Vec::new(), rows: 0, bytes: 0 }
    }

    pub fn held_bytes(&self) -> usize {
        self.bytes
    }

    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        if let [left_over] = self.parts.as_mut_slice() {
            *left_over = compact(left_over)?;
        }
        let may_wait_long = self.rows + 2 * batch.num_rows() < self.max_rows;
        self.parts.push(if may_wait_long { compact(batch)? } else { batch.clone() });
        self.rows += batch.num_rows();
        self.bytes += (self.measure)(batch.columns());
        Ok(())
    }

    /// The next full batch. If no more rows follow, the last one need not be full.
    pub fn next(&mut self, more_follow: bool) -> Result<Option<RecordBatch>> {
        if self.rows == 0 || more_follow && self.rows < self.max_rows && self.bytes < self.max_bytes {
            return Ok(None);
        }
        let all = concat_batches(self.parts[0].schema_ref(), &self.parts)?;
        let size = |rows: usize| (self.measure)(all.slice(0, rows).columns());
        let mut count = self.rows.min(self.max_rows);
        let mut bytes = size(count);
        if bytes >= self.max_bytes {
            count = Vec::from_iter(1..count).partition_point(|rows| size(*rows) < self.max_bytes) + 1;
            bytes = size(count);
        } else if more_follow && count < self.max_rows {
            (self.parts, self.bytes) = (vec![all], bytes);
            return Ok(None);
        }
        self.rows -= count;
        self.parts = Vec::from_iter((self.rows > 0).then(|| all.slice(count, self.rows)));
        self.bytes = if self.rows > 0 { self.bytes.saturating_sub(bytes) } else { 0 };
        Ok(Some(all.slice(0, count)))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::Int64Array;
    use firesteel_columns::primitive::Primitive;

    use super::*;
    use crate::testing;

    /// Each row weighs its value.
    fn cut(parts: &[&[i64]], max_rows: usize, max_bytes: usize) -> Vec<Vec<i64>> {
        let measure = |columns: &[ArrayRef]| i64::values(&columns[0]).iter().sum::<i64>() as usize;
        let mut batches = Rebatcher::new(max_rows, max_bytes, Box::new(measure));
        let mut found = Vec::new();
        for (index, part) in parts.iter().enumerate() {
            batches.push(&testing::batch(vec![Arc::new(Int64Array::from(part.to_vec()))])).unwrap();
            while let Some(batch) = batches.next(index + 1 < parts.len()).unwrap() {
                found.push(i64::values(batch.column(0)).to_vec());
            }
        }
        found
    }

    #[test]
    fn a_batch_ends_at_its_rows_however_they_arrive() {
        assert_eq!(cut(&[&[1], &[2, 3, 4, 5, 6, 7], &[8]], 3, 99), [vec![1, 2, 3], vec![4, 5, 6], vec![7, 8]]);
    }

    #[test]
    fn a_batch_ends_with_the_row_that_fills_it() {
        assert_eq!(cut(&[&[4, 5], &[1, 50, 2], &[9, 1]], 99, 10), [vec![4, 5, 1], vec![50], vec![2, 9], vec![1]]);
    }
}
