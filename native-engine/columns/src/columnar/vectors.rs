//! The vectors of Spark's `ColumnarBatch`, as `VectorChunks.scala` writes them.
//!
//! A chunk has its number of rows and then each column. Counts are little-endian and of 32 bits.
//!
//! ```text
//! flat column     1 if it has nulls | then a byte per row, 1 for a null | values
//! values          a byte per boolean; numbers at their own width; each string's length, then all their bytes
//! other column    size | a row chunk with one field
//! ```

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray, BooleanArray, make_view};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow::datatypes::DataType;
use datafusion_common::{Result, internal_datafusion_err, internal_err};

use crate::primitive::Primitive;
use crate::{SparkType, rows, with_type};

/// The columns of a chunk, and its number of rows.
pub fn read(chunk: Vec<u8>, types: &[SparkType]) -> Result<(Vec<ArrayRef>, usize)> {
    let mut chunk = VectorChunkReader(Buffer::from_vec(chunk));
    let rows = chunk.count()?;
    let columns = types.iter().map(|of| chunk.column(of, rows)).collect::<Result<_>>()?;
    Ok((columns, rows))
}

/// The part of a chunk that has not been read yet.
struct VectorChunkReader(Buffer);

impl VectorChunkReader {
    fn take(&mut self, length: usize) -> Result<Buffer> {
        if length > self.0.len() {
            return internal_err!("a chunk of vectors is cut short");
        }
        let front = self.0.slice_with_length(0, length);
        self.0.advance(length);
        Ok(front)
    }

    fn count(&mut self) -> Result<usize> {
        let bytes = self.take(4)?;
        bytes
            .first_chunk()
            .map(|count| u32::from_le_bytes(*count) as usize)
            .ok_or_else(|| internal_datafusion_err!("no count"))
    }

    fn flags(&mut self, rows: usize) -> Result<BooleanBuffer> {
        let bytes = self.take(rows)?;
        Ok(BooleanBuffer::collect_bool(rows, |row| bytes[row] != 0))
    }

    fn column(&mut self, of: &SparkType, rows: usize) -> Result<ArrayRef> {
        use DataType as D;
        use SparkType as S;
        if matches!(of, S::Null | S::Opaque | S::Array(_) | S::Map(..) | S::Struct(_)) {
            let size = self.count()?;
            let (mut columns, _) = rows::read(self.take(size)?.to_vec(), std::slice::from_ref(of))?;
            return Ok(columns.remove(0));
        }
        let has_nulls = self.take(1)?[0] != 0;
        let nulls = if has_nulls { Some(NullBuffer::new(!&self.flags(rows)?)) } else { None };
        match of.arrow() {
            D::Boolean => Ok(Arc::new(BooleanArray::new(self.flags(rows)?, nulls))),
            D::BinaryView => self.strings(rows, nulls),
            number => with_type!(
                number,
                [D::Int8 => i8, D::Int16 => i16, D::Int32 => i32, D::Int64 => i64, D::Decimal128(..) => i128,
                    D::Float32 => f32, D::Float64 => f64],
                T => {
                    let bytes = self.take(rows * size_of::<T>())?;
                    Ok(T::array(bytes.as_chunks().0.iter().map(|value| T::from_le_bytes(*value)).collect(), nulls))
                },
                internal_err!("no vector holds {of:?}")
            ),
        }
    }

    fn strings(&mut self, rows: usize, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let lengths = self.take(4 * rows)?;
        let lengths = lengths.as_chunks().0.iter().map(|length| u32::from_le_bytes(*length) as usize);
        let bytes = self.take(lengths.clone().sum())?;
        let mut end = 0;
        let views = lengths.map(|length| {
            end += length;
            make_view(&bytes[end - length..end], 0, (end - length) as u32)
        });
        Ok(Arc::new(BinaryViewArray::try_new(views.collect(), vec![bytes.clone()], nulls)?))
    }
}
