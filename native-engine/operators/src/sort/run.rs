//! Rows in memory, and the order in which they are output.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array, new_empty_array};
use arrow::compute::{concat, concat_batches};
use arrow::datatypes::SchemaRef;
use datafusion_common::Result;
use firesteel_runtime::batch::{BATCH_ROWS, assemble, footprint, gather};

/// If the order takes this many rows in a row from one batch on average, as it does with few distinct keys, the
/// batches are not concatenated first.
const LONG_STRETCH: usize = 64;

pub struct Run {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
    /// The number of rows up to the end of each batch.
    ends: Vec<u32>,
    /// The rows that are still to be output, counted over all batches.
    order: UInt32Array,
    /// The rows of an output batch, which then has about 2 MB.
    step: usize,
}

/// Some columns of all batches, each in one array.
pub fn concat_columns(schema: &SchemaRef, columns: &[usize], batches: &[RecordBatch]) -> Result<Vec<ArrayRef>> {
    let concatenated = |index: &usize| {
        let parts: Vec<_> = batches.iter().map(|batch| batch.column(*index).as_ref()).collect();
        Ok(if parts.is_empty() { new_empty_array(schema.field(*index).data_type()) } else { concat(&parts)? })
    };
    columns.iter().map(concatenated).collect()
}

impl Run {
    pub fn new(schema: &SchemaRef, batches: Vec<RecordBatch>, order: Vec<u32>) -> Result<Self> {
        let mut rows = 0;
        let ends = batches.iter().map(|batch| {
            rows += batch.num_rows();
            rows as u32
        });
        let ends = ends.collect();
        let step = (rows * (2 << 20) / batches.iter().map(footprint).sum::<usize>().max(1)).clamp(1, BATCH_ROWS);
        let mut run = Self { schema: Arc::clone(schema), batches, ends, order: order.into(), step };
        if run.stretches(run.order.values()).nth(rows / LONG_STRETCH).is_some() {
            run.batches = vec![concat_batches(schema, &run.batches)?];
            run.ends = vec![rows as u32];
        }
        Ok(run)
    }

    pub fn into_batch(self) -> Result<RecordBatch> {
        self.take(&self.order)
    }

    pub fn next(&mut self) -> Result<Option<RecordBatch>> {
        let count = self.step.min(self.order.len());
        let first = self.order.slice(0, count);
        self.order = self.order.slice(count, self.order.len() - count);
        (count > 0).then(|| self.take(&first)).transpose()
    }

    /// Cuts an order into stretches that lie in one batch. Gives each with its batch and that batch's start.
    fn stretches<'a>(&'a self, mut order: &'a [u32]) -> impl Iterator<Item = (&'a RecordBatch, u32, &'a [u32])> {
        std::iter::from_fn(move || {
            let first = *order.first()?;
            let index = self.ends.partition_point(|end| *end <= first);
            let batch = &self.batches[index];
            let rows = self.ends[index] - batch.num_rows() as u32..self.ends[index];
            let stretch = order.split_off(..order.iter().take_while(|row| rows.contains(row)).count())?;
            Some((batch, rows.start, stretch))
        })
    }

    fn take(&self, order: &UInt32Array) -> Result<RecordBatch> {
        let take = |batch: &RecordBatch, rows: UInt32Array| {
            assemble(&self.schema, gather(batch.columns(), &rows)?, rows.len())
        };
        if let [only] = self.batches.as_slice() {
            return take(only, order.clone());
        }
        let stretches = self.stretches(order.values());
        let parts =
            stretches.map(|(batch, start, stretch)| take(batch, stretch.iter().map(|row| row - start).collect()));
        Ok(concat_batches(&self.schema, &parts.collect::<Result<Vec<_>>>()?)?)
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{AsArray, Int32Array};
    use arrow::datatypes::{DataType, Int32Type};

    use super::*;

    #[test]
    fn outputs_rows_in_the_given_order_whether_or_not_it_unites_the_batches() {
        let schema = firesteel_runtime::schema(vec![DataType::Int32]);
        let batch = |rows: std::ops::Range<i32>| {
            assemble(&schema, vec![Arc::new(Int32Array::from_iter_values(rows.clone()))], rows.len()).unwrap()
        };
        for (keys, batches_kept) in [(1, 3), (7, 3), (5000, 1)] {
            let mut order: Vec<u32> = (0..20_000).collect();
            order.sort_by_key(|row| row % keys);
            let batches = vec![batch(0..8000), batch(8000..8001), batch(8001..20_000)];
            let mut run = Run::new(&schema, batches, order.clone()).unwrap();
            assert_eq!(run.batches.len(), batches_kept);
            let mut output = Vec::new();
            while let Some(batch) = run.next().unwrap() {
                output.extend(batch.column(0).as_primitive::<Int32Type>().values().iter().map(|row| *row as u32));
            }
            assert_eq!(output, order);
        }
    }
}
