//! Opens the `parquet` crate's Arrow reader for the columns that [`super::flat`] cannot decode. It reads its pages
//! through [`super::pages`], so they pass our size checks too.

use std::iter::{Once, once};

use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelection};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::Result;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};

use super::file::SplitPlan;

/// Reads the selected rows of some leaves of one row group.
pub fn open(plan: &SplitPlan, index: usize, leaves: Vec<usize>) -> Result<ParquetRecordBatchReader> {
    let schema = plan.footer.parquet_schema();
    let group_plan = &plan.row_groups[index];
    let group = OneGroup { plan, index };
    let decoded_as = plan.footer.schema().fields();
    let levels = parquet_to_arrow_field_levels(schema, ProjectionMask::leaves(schema, leaves), Some(decoded_as))?;
    let skips_rows = group_plan.rows[0].len() < group.num_rows();
    let selection =
        skips_rows.then(|| RowSelection::from_consecutive_ranges(group_plan.rows.iter().cloned(), group.num_rows()));
    ParquetRecordBatchReader::try_new_with_row_groups(&levels, &group, group_plan.runs.rows, selection)
}

struct OneGroup<'a> {
    plan: &'a SplitPlan,
    index: usize,
}

impl RowGroups for OneGroup<'_> {
    fn num_rows(&self) -> usize {
        self.metadata().row_group(self.index).num_rows().max(0) as usize
    }

    fn column_chunks(&self, leaf: usize) -> Result<Box<dyn PageIterator>> {
        Ok(Box::new(OneChunk(once(self.plan.pages(self.index, leaf)))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(once(self.metadata().row_group(self.index)))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.plan.footer.metadata()
    }
}

struct OneChunk(Once<Result<Box<dyn PageReader>>>);

impl Iterator for OneChunk {
    type Item = Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next()
    }
}

impl PageIterator for OneChunk {}
