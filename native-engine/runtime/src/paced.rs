//! An input that is worked on in slices, at a [`Pace`].

use arrow::array::RecordBatch;
use datafusion_common::Result;
use firesteel_expressions::pace::Pace;

use crate::Source;

pub struct Paced {
    pace: Pace,
    /// What is left of the latest batch.
    rest: Option<RecordBatch>,
}

impl Paced {
    pub fn new(pace: Pace) -> Self {
        Self { pace, rest: None }
    }

    pub fn is_empty(&self) -> bool {
        self.rest.is_none()
    }

    /// Only while it is empty.
    pub fn refill(&mut self, batch: Option<RecordBatch>) {
        self.rest = batch;
    }

    /// Refills it if it is empty. The batch may have repeated columns.
    pub async fn read(&mut self, source: &mut Source) -> Result<()> {
        if self.is_empty() {
            self.rest = source.next_repeated().await?;
        }
        Ok(())
    }

    /// Has `work` done for the next slice, if there is one. It may be called again with fewer rows.
    pub fn work<T>(&mut self, work: impl FnMut(&RecordBatch) -> Result<T>) -> Result<Option<T>> {
        self.work_on_at_most(usize::MAX, work)
    }

    pub fn work_on_at_most<T>(
        &mut self,
        most: usize,
        mut work: impl FnMut(&RecordBatch) -> Result<T>,
    ) -> Result<Option<T>> {
        let Some(batch) = self.rest.take() else { return Ok(None) };
        let rows = batch.num_rows();
        let first = |count| if count == rows { work(&batch) } else { work(&batch.slice(0, count)) };
        let (result, count) = self.pace.run(rows.min(most), first)?;
        self.rest = (count < rows).then(|| batch.slice(count, rows - count));
        Ok(Some(result))
    }
}
