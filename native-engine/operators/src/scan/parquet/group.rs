//! Reads one row group. Flat columns are decoded on demand, and the others by Arrow's reader.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use datafusion_common::{Result, exec_err};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder, RowSelection, RowSelectionPolicy,
};
use parquet::basic::Compression;
use parquet::column::page::PageReader;
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::properties::ReaderProperties;
use parquet::file::serialized_reader::SerializedPageReader;

use super::file::{Layout, Part};
use super::flat::{self, FlatColumn};
use super::headers::verify_pages;
use super::pages;
use super::shape::{Member, Shape};
use crate::scan::columns::pick;

pub struct GroupReader {
    layout: Arc<Layout>,
    /// For each data column.
    flat: Vec<Option<Box<dyn FlatColumn>>>,
    /// Where each of the file's wanted fields is in `batch`.
    places: Vec<usize>,
    others: Option<ParquetRecordBatchReader>,
    /// The latest batch of `others`, which may span several ranges, and its rows that are still to come.
    decoded: Option<RecordBatch>,
    unused: Range<usize>,
    /// The current rows of `decoded`.
    batch: Option<RecordBatch>,
    /// The current rows of the columns in which any value may be an error, wanted or not.
    checked: Vec<Option<ArrayRef>>,
    first_row: u64,
    batch_rows: usize,
    current: Range<usize>,
    remaining: VecDeque<Range<usize>>,
}

fn failure(error: ParquetError) -> datafusion_common::DataFusionError {
    arrow::error::ArrowError::from(error).into()
}

/// Spark takes LZ4 only in Hadoop's frames, while the library would try other forms as well.
fn check_framing(layout: &Layout, chunk: &ColumnChunkMetaData, rows: usize) -> Result<(), ParquetError> {
    if chunk.compression() == Compression::LZ4 {
        let strict = Arc::new(ReaderProperties::builder().set_backward_compatible_lz4(false).build());
        SerializedPageReader::new_with_properties(Arc::new(layout.file.clone()), chunk, rows, None, strict)?
            .get_next_page()?;
    }
    Ok(())
}

impl GroupReader {
    pub fn open(layout: &Arc<Layout>, index: usize) -> Result<Self> {
        let group = layout.footer.metadata().row_group(index);
        let rows = group.num_rows().max(0) as usize;
        let Part { first_row, rows: selected, bytes, batch_rows } = &layout.parts[index];
        let page_index = layout.footer.metadata().page_index_for_row_group(index);

        if layout.verifies_pages {
            bytes.iter().try_for_each(|pages| verify_pages(&layout.file, pages.clone())).map_err(failure)?;
        }
        for leaf in &layout.leaves {
            check_framing(layout, group.column(*leaf), rows).map_err(failure)?;
        }

        let (mut flat, mut leaves) = (Vec::new(), layout.leaves.clone());
        let mut places: Vec<_> = (0..layout.columns.0.len()).collect();
        for member in &layout.columns.0 {
            flat.push(match member {
                Member::Stored { position, shape: Shape::Leaf { index, .. } }
                    if flat::is_supported(group.column(*index)) =>
                {
                    leaves.retain(|leaf| leaf != index);
                    places[position + 1..].iter_mut().for_each(|place| *place -= 1);
                    let (chunk, locations) = (group.column(*index), page_index.page_locations(*index).cloned());
                    Some(flat::open(chunk, pages::open(&layout.file, chunk, rows, locations).map_err(failure)?))
                }
                _ => None,
            });
        }
        let others = (!leaves.is_empty()).then(|| {
            let mut reader =
                ParquetRecordBatchReaderBuilder::new_with_metadata(layout.file.clone(), layout.footer.clone())
                    .with_projection(ProjectionMask::leaves(layout.footer.parquet_schema(), leaves))
                    .with_row_groups(vec![index])
                    .with_batch_size(*batch_rows);
            if selected[0].len() < rows {
                // The other policy would decode pages between the ranges.
                reader = reader
                    .with_row_selection(RowSelection::from_consecutive_ranges(selected.iter().cloned(), rows))
                    .with_row_selection_policy(RowSelectionPolicy::Selectors);
            }
            reader.build()
        });
        Ok(Self {
            layout: Arc::clone(layout),
            flat,
            places,
            others: others.transpose().map_err(failure)?,
            batch: None,
            decoded: None,
            unused: 0..0,
            checked: vec![None; layout.columns.0.len()],
            first_row: *first_row,
            batch_rows: *batch_rows,
            current: 0..0,
            remaining: selected.iter().cloned().collect(),
        })
    }

    /// Moves on to the next run of rows, and returns their positions in the file.
    pub fn advance(&mut self) -> Result<Option<Range<u64>>> {
        let Some(range) = self.remaining.pop_front() else { return Ok(None) };
        let mut count = range.len().min(self.batch_rows);
        if let Some(others) = &mut self.others {
            if self.unused.is_empty() {
                (self.batch, self.decoded) = (None, None);
                self.decoded = others.next().transpose()?;
                self.unused = 0..self.decoded.as_ref().map_or(0, RecordBatch::num_rows);
            }
            let Some(decoded) = self.decoded.as_ref().filter(|_| !self.unused.is_empty()) else {
                return exec_err!("a column has not as many rows as its row group");
            };
            count = count.min(self.unused.len());
            self.batch = Some(if count == decoded.num_rows() {
                decoded.clone()
            } else {
                // A slice of a list would keep the elements of the other rows.
                let rows = self.unused.clone().take(count).map(|row| row as u32);
                take_record_batch(decoded, &UInt32Array::from_iter_values(rows))?
            });
            self.unused.start += count;
        }
        self.current = range.start..range.start + count;
        if count < range.len() {
            self.remaining.push_front(self.current.end..range.end);
        }
        for index in 0..self.checked.len() {
            if self.layout.columns.0[index].may_refuse_values() {
                self.checked[index] = self.decode(index, None)?;
            }
        }
        Ok(Some(self.first_row + self.current.start as u64..self.first_row + self.current.end as u64))
    }

    /// Gives none if the file lacks the column.
    pub fn column(&mut self, index: usize, wanted: Option<&[u32]>) -> Result<Option<ArrayRef>> {
        match &self.checked[index] {
            Some(all) => pick(all, wanted).map(Some),
            None => self.decode(index, wanted),
        }
    }

    fn decode(&mut self, index: usize, wanted: Option<&[u32]>) -> Result<Option<ArrayRef>> {
        let Member::Stored { position, shape } = &self.layout.columns.0[index] else { return Ok(None) };
        let decoded = match (&mut self.flat[index], &self.batch) {
            (Some(flat), _) => flat.read(self.current.start, self.current.len(), wanted).map_err(failure)?,
            (None, Some(batch)) => pick(batch.column(self.places[*position]), wanted)?,
            (None, None) => return exec_err!("a column was not decoded"),
        };
        shape.convert(&decoded).map(Some)
    }
}
