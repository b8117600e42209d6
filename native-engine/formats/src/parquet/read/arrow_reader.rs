//! Arrow's reader, for the columns that have no decoder of our own. It is given our checked pages.

use std::iter::{Once, once};

use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelection};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::Result;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};

use super::file::Layout;

/// Reads the selected rows of some leaves of one row group.
pub fn open(layout: &Layout, index: usize, leaves: Vec<usize>) -> Result<ParquetRecordBatchReader> {
    let (schema, part, group) = (layout.footer.parquet_schema(), &layout.parts[index], OneGroup { layout, index });
    let decoded_as = layout.footer.schema().fields();
    let levels = parquet_to_arrow_field_levels(schema, ProjectionMask::leaves(schema, leaves), Some(decoded_as))?;
    let selection = (part.rows[0].len() < group.num_rows())
        .then(|| RowSelection::from_consecutive_ranges(part.rows.iter().cloned(), group.num_rows()));
    ParquetRecordBatchReader::try_new_with_row_groups(&levels, &group, part.runs.rows, selection)
}

struct OneGroup<'a> {
    layout: &'a Layout,
    index: usize,
}

impl RowGroups for OneGroup<'_> {
    fn num_rows(&self) -> usize {
        self.metadata().row_group(self.index).num_rows().max(0) as usize
    }

    fn column_chunks(&self, leaf: usize) -> Result<Box<dyn PageIterator>> {
        Ok(Box::new(OneChunk(once(self.layout.pages(self.index, leaf)))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(once(self.metadata().row_group(self.index)))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.layout.footer.metadata()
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
