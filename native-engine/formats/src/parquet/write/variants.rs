//! Encodes files that have variants. Their columns may depend on the first rows of each file.

use std::sync::Arc;

use arrow::array::ArrayRef;
use datafusion_common::{DataFusionError, Result};
use firesteel_columns::columnar::Field;
use firesteel_columns::rows::RowWriter;
use firesteel_columns::{SparkType, rows};
use firesteel_jvm::Jvm;
use firesteel_proto::parquet_segment::Kind;
use firesteel_proto::{ParquetLeaf, ParquetWrite};

use super::{ParquetEncoder, segment};
use crate::variant::{Shredder, TooManyCells};
use crate::write::{FileEncoder, Segments};

/// Spark infers from this many rows, or from those up to the one that exceeds this size.
const SAMPLE_ROWS: usize = 4096;
const SAMPLE_BYTES: usize = 64 << 20;
/// What a row chunk has before each row.
const ROW_HEADER_BYTES: usize = 4;

/// Fewer rows are shredded at once if they need more cells than this.
const USUAL_CELLS: usize = 1 << 20;
const MOST_CELLS_OF_A_ROW: usize = 64 << 20;

/// See `ParquetLayout` in `parquet.proto`.
#[derive(Clone)]
pub struct Layout {
    pub fields: Vec<Field>,
    pub leaves: Vec<ParquetLeaf>,
    pub shredding_schema: Option<String>,
}

/// Gives the layout of a file, given a row chunk of its first rows.
pub type Inference = Box<dyn Fn(&[u8]) -> Result<Layout> + Send>;

pub enum LayOut {
    Fixed(Layout),
    Inferred(Inference),
}

pub struct VariantEncoder {
    how: ParquetWrite,
    types: Vec<SparkType>,
    jvm: Arc<dyn Jvm>,
    lay_out: LayOut,
    sample: Vec<u8>,
    sample_rows: usize,
    /// The encoder of the current file and the types of its columns, once they are known.
    file: Option<(ParquetEncoder, Vec<SparkType>)>,
    rows_at_once: usize,
}

impl VariantEncoder {
    pub fn new(how: &ParquetWrite, types: Vec<SparkType>, jvm: &Arc<dyn Jvm>, lay_out: LayOut) -> Self {
        let (how, jvm) = (how.clone(), Arc::clone(jvm));
        Self { how, types, jvm, lay_out, sample: Vec::new(), sample_rows: 0, file: None, rows_at_once: usize::MAX }
    }

    fn is_sample_complete(&self) -> bool {
        let bytes = self.sample.len() - ROW_HEADER_BYTES * self.sample_rows;
        matches!(self.lay_out, LayOut::Fixed(_)) || self.sample_rows == SAMPLE_ROWS || bytes > SAMPLE_BYTES
    }

    fn start_file(&mut self, out: &mut Segments) -> Result<()> {
        let Layout { fields, leaves, shredding_schema } = match &self.lay_out {
            LayOut::Fixed(layout) => layout.clone(),
            LayOut::Inferred(infer) => infer(&self.sample)?,
        };
        out.extend(shredding_schema.map(|schema| segment(0, Kind::ShreddingSchema(schema))));
        let stored = fields.iter().map(|field| field.of.clone()).collect();
        self.file =
            Some((ParquetEncoder::new(&ParquetWrite { leaves, ..self.how.clone() }, fields, &self.jvm)?, stored));
        self.sample_rows = 0;
        let (columns, count) = rows::read(std::mem::take(&mut self.sample), &self.types)?;
        in_parts(&columns, count, |part, rows| self.write(part, rows, out))
    }
}

/// Offers the rows that are left until all have been taken.
fn in_parts(
    columns: &[ArrayRef],
    rows: usize,
    mut take: impl FnMut(&[ArrayRef], usize) -> Result<usize>,
) -> Result<()> {
    let mut start = 0;
    while start < rows {
        let rest: Vec<_> = columns.iter().map(|column| column.slice(start, rows - start)).collect();
        start += take(&rest, rows - start)?;
    }
    Ok(())
}

impl FileEncoder for VariantEncoder {
    fn write(&mut self, columns: &[ArrayRef], rows: usize, out: &mut Segments) -> Result<usize> {
        let Some((encoder, stored)) = &mut self.file else {
            let (writer, mut taken) = (RowWriter::new(columns, &self.types)?, 0);
            while taken < rows && !self.is_sample_complete() {
                self.sample.extend(writer.chunk([taken])?);
                self.sample_rows += 1;
                taken += 1;
            }
            if self.is_sample_complete() {
                self.start_file(out)?;
            }
            return if taken == 0 { self.write(columns, rows, out) } else { Ok(taken) };
        };
        loop {
            let rows = rows.min(self.rows_at_once);
            let most_cells = if rows == 1 { MOST_CELLS_OF_A_ROW } else { USUAL_CELLS };
            let mut shredder = Shredder { cells_left: most_cells };
            let parts = columns.iter().zip(&self.types).zip(stored.iter());
            let shredded = parts.map(|((column, of), stored)| shredder.column(&column.slice(0, rows), of, stored));
            match shredded.collect::<Result<Vec<_>>>() {
                Err(DataFusionError::External(cause)) if rows > 1 && cause.is::<TooManyCells>() => {
                    self.rows_at_once = rows / 2
                }
                shredded => {
                    if most_cells - shredder.cells_left < USUAL_CELLS / 4 {
                        self.rows_at_once = self.rows_at_once.max(2 * rows);
                    }
                    return in_parts(&shredded?, rows, |part, rows| encoder.write(part, rows, out)).map(|()| rows);
                }
            }
        }
    }

    /// A sample is kept whole, since the layout affects what is read back, such as the scale of a number.
    fn flush(&mut self, out: &mut Segments) -> Result<()> {
        self.file.as_mut().map_or(Ok(()), |(encoder, _)| encoder.flush(out))
    }

    fn end_file(&mut self, out: &mut Segments) -> Result<()> {
        if self.file.is_none() {
            self.start_file(out)?;
        }
        self.flush(out)?;
        self.file = None;
        Ok(())
    }

    fn held_bytes(&self) -> usize {
        self.sample.capacity() + self.file.as_ref().map_or(0, |(encoder, _)| encoder.held_bytes())
    }

    fn encoded_bytes(&self) -> usize {
        self.sample.len() + self.file.as_ref().map_or(0, |(encoder, _)| encoder.encoded_bytes())
    }
}
