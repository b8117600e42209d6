//! Reads one row group. Flat columns are decoded on demand, and the others by Arrow's reader.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array, new_null_array};
use arrow::compute::take;
use datafusion_common::{Result, exec_err};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::basic::Compression;
use parquet::column::page::PageReader;
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::properties::ReaderProperties;
use parquet::file::serialized_reader::SerializedPageReader;

use super::file::Layout;
use super::flat::{self, FlatColumn};
use super::shape::Shape;
use crate::batch::BATCH_ROWS;

/// Wide rows are read fewer at a time.
const BATCH_BYTES: usize = 4 << 20;

pub struct GroupReader {
    layout: Arc<Layout>,
    /// For each data column.
    flat: Vec<Option<Box<dyn FlatColumn>>>,
    /// Where each of the file's wanted fields is in `batch`.
    places: Vec<usize>,
    others: Option<ParquetRecordBatchReader>,
    batch: Option<RecordBatch>,
    rows: usize,
    batch_rows: usize,
    current: std::ops::Range<usize>,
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
        let size = |chunk: &ColumnChunkMetaData| chunk.uncompressed_size().max(8 * chunk.num_values()) as usize;
        let bytes: usize = layout.leaves.iter().map(|leaf| size(group.column(*leaf))).sum();
        let batch_rows = (BATCH_BYTES / (bytes / rows.max(1)).max(1)).clamp(1, BATCH_ROWS);

        for leaf in &layout.leaves {
            check_framing(layout, group.column(*leaf), rows).map_err(failure)?;
        }

        let (mut flat, mut leaves) = (Vec::new(), layout.leaves.clone());
        let mut places: Vec<_> = (0..layout.columns.0.len()).collect();
        for member in &layout.columns.0 {
            flat.push(match member {
                Ok((position, Shape::Leaf { index, .. })) if flat::is_supported(group.column(*index)) => {
                    leaves.retain(|leaf| leaf != index);
                    places[position + 1..].iter_mut().for_each(|place| *place -= 1);
                    let pages =
                        SerializedPageReader::new(Arc::new(layout.file.clone()), group.column(*index), rows, None);
                    Some(flat::open(group.column(*index), Box::new(pages.map_err(failure)?)))
                }
                _ => None,
            });
        }
        let others = (!leaves.is_empty()).then(|| {
            ParquetRecordBatchReaderBuilder::new_with_metadata(layout.file.clone(), layout.footer.clone())
                .with_projection(ProjectionMask::leaves(layout.footer.parquet_schema(), leaves))
                .with_row_groups(vec![index])
                .with_batch_size(batch_rows)
                .build()
        });
        let (layout, others) = (Arc::clone(layout), others.transpose().map_err(failure)?);
        Ok(Self { layout, flat, places, others, batch: None, rows, batch_rows, current: 0..0 })
    }

    /// Moves on to the next batch, and returns its number of rows, which is zero at the end.
    pub fn advance(&mut self) -> Result<usize> {
        self.current = self.current.end..self.rows.min(self.current.end + self.batch_rows);
        if let Some(others) = self.others.as_mut().filter(|_| !self.current.is_empty()) {
            self.batch = others.next().transpose()?;
            if self.batch.as_ref().map(RecordBatch::num_rows) != Some(self.current.len()) {
                return exec_err!("a column has not as many rows as its row group");
            }
        }
        Ok(self.current.len())
    }

    pub fn column(&mut self, index: usize, wanted: Option<&[u32]>) -> Result<ArrayRef> {
        match (&self.layout.columns.0[index], &mut self.flat[index], &self.batch) {
            (Err(missing), ..) => Ok(new_null_array(missing, wanted.map_or(self.current.len(), <[u32]>::len))),
            (Ok((_, shape)), Some(flat), _) => {
                shape.convert(&flat.read(self.current.start, self.current.len(), wanted).map_err(failure)?)
            }
            (Ok((position, shape)), None, Some(batch)) => {
                shape.convert(&pick(batch.column(self.places[*position]), wanted)?)
            }
            _ => exec_err!("a column was not decoded"),
        }
    }
}

pub fn pick(all: &ArrayRef, wanted: Option<&[u32]>) -> Result<ArrayRef> {
    wanted.map_or_else(|| Ok(Arc::clone(all)), |rows| Ok(take(all, &UInt32Array::from(rows.to_vec()), None)?))
}
