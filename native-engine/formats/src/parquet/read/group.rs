//! Reads one row group. Flat columns are decoded on demand, and the others by Arrow's reader.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use datafusion_common::{Result, exec_err};
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use parquet::basic::Compression;
use parquet::errors::ParquetError;

use super::arrow_reader;
use super::file::{Layout, Part};
use super::flat::{self, FlatColumn};
use super::headers::verify_pages;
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
    /// That of the row group among those of the layout.
    index: usize,
    current: Range<usize>,
    remaining: VecDeque<Range<usize>>,
}

fn failure(error: ParquetError) -> datafusion_common::DataFusionError {
    arrow::error::ArrowError::from(error).into()
}

impl GroupReader {
    pub fn open(layout: &Arc<Layout>, index: usize) -> Result<Self> {
        let group = layout.footer.metadata().row_group(index);
        let Part { rows: selected, bytes, .. } = &layout.parts[index];

        if layout.verifies_pages {
            bytes.iter().try_for_each(|pages| verify_pages(&layout.file, pages.clone())).map_err(failure)?;
        }
        // LZ4 in other frames than Hadoop's must fail before any row is output.
        for leaf in layout.leaves.iter().filter(|leaf| group.column(**leaf).compression() == Compression::LZ4) {
            layout.pages(index, *leaf).and_then(|mut pages| pages.get_next_page()).map_err(failure)?;
        }

        let (mut flat, mut leaves) = (Vec::new(), layout.leaves.clone());
        let mut places: Vec<_> = (0..layout.columns.0.len()).collect();
        for member in &layout.columns.0 {
            flat.push(match member {
                Member::Stored { position, shape: Shape::Leaf { index: leaf, .. } }
                    if flat::is_supported(group.column(*leaf)) =>
                {
                    leaves.retain(|other| other != leaf);
                    places[position + 1..].iter_mut().for_each(|place| *place -= 1);
                    Some(flat::open(group.column(*leaf), layout.pages(index, *leaf).map_err(failure)?))
                }
                _ => None,
            });
        }
        let others = (!leaves.is_empty()).then(|| arrow_reader::open(layout, index, leaves));
        Ok(Self {
            layout: Arc::clone(layout),
            flat,
            places,
            others: others.transpose().map_err(failure)?,
            batch: None,
            decoded: None,
            unused: 0..0,
            checked: vec![None; layout.columns.0.len()],
            index,
            current: 0..0,
            remaining: selected.iter().cloned().collect(),
        })
    }

    /// Moves on to the next run of rows, and returns their positions in the file.
    pub fn advance(&mut self) -> Result<Option<Range<u64>>> {
        let Some(range) = self.remaining.pop_front() else { return Ok(None) };
        let Part { first_row, ref runs, .. } = self.layout.parts[self.index];
        let next_cut = runs.cuts.get(runs.cuts.partition_point(|cut| *cut <= range.start));
        let mut count = range.len().min(runs.rows).min(next_cut.map_or(usize::MAX, |cut| cut - range.start));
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
        Ok(Some(first_row + self.current.start as u64..first_row + self.current.end as u64))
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
