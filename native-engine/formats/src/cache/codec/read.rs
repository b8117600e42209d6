//! Decodes cached columns into arrays.

use std::iter::repeat_n;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray, BooleanArray, BooleanBufferBuilder, make_view, new_null_array};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow::datatypes::DataType;
use datafusion_common::{DataFusionError, Result, exec_datafusion_err};
use firesteel_columns::primitive::Primitive;
use firesteel_columns::{SparkType, rows, with_type};

use super::{BIT_SET, DICTIONARY, INT_DELTAS, LONG_DELTAS, NO_DELTA, PLAIN, RUN_LENGTHS};

/// The columns of a chunk, and its number of rows.
pub fn read(chunk: Vec<u8>, types: &[SparkType]) -> Result<(Vec<ArrayRef>, usize)> {
    let chunk = Buffer::from_vec(chunk);
    let mut cursor = CacheCursor { bytes: &chunk, at: 0 };
    let rows = cursor.count()?;
    let mut column = |of| {
        let size = cursor.count()?;
        cursor.take(size)?;
        read_column(&chunk.slice_with_length(cursor.at - size, size), of, rows)
    };
    Ok((types.iter().map(&mut column).collect::<Result<_>>()?, rows))
}

fn read_column(data: &Buffer, of: &SparkType, rows: usize) -> Result<ArrayRef> {
    use DataType as D;
    let mut cursor = CacheCursor { bytes: data, at: 0 };
    let nulls = cursor.nulls(rows)?;
    let valid = nulls.as_ref();
    let count = rows - valid.map_or(0, NullBuffer::null_count);
    Ok(match of.arrow() {
        physical if count == 0 => new_null_array(&physical, rows),
        D::Boolean => {
            let flags = scatter(cursor.compressed::<i8>(count)?, valid);
            Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(rows, |row| flags[row] != 0), nulls))
        }
        D::BinaryView => {
            let views = if *of == SparkType::String { cursor.compressed(count)? } else { cursor.plain(count)? };
            let views = scatter::<u128>(views, valid).into();
            // SAFETY: each view was made from bytes of `data`, or is the default, an empty string.
            Arc::new(unsafe { BinaryViewArray::new_unchecked(views, vec![data.clone()].into(), nulls) })
        }
        D::Decimal128(..) => {
            let numbers = (0..count).map(|_| cursor.length_prefixed().map(rows::from_minimal_bytes));
            i128::array(scatter(numbers.collect::<Result<_>>()?, valid), nulls)
        }
        D::List(_) | D::Struct(_) => {
            let mut start = || cursor.length_prefixed().map(|value| Some((cursor.at - value.len()) as u32));
            let starts = (0..count).map(|_| start()).collect::<Result<_>>()?;
            rows::read_nested(data.clone(), &scatter(starts, valid), of)?
        }
        number => with_type!(
            number,
            [D::Int8 => i8, D::Int16 => i16, D::Int32 => i32, D::Int64 => i64, D::Float32 => f32, D::Float64 => f64],
            T => T::array(scatter(cursor.compressed(count)?, valid), nulls),
            return Err(damaged())
        ),
    })
}

/// Scatters the values to the rows that are not null. Null rows get the default value.
fn scatter<T: Copy + Default>(values: Vec<T>, valid: Option<&NullBuffer>) -> Vec<T> {
    let Some(valid) = valid else { return values };
    let mut all = vec![T::default(); valid.len()];
    valid.valid_indices().zip(values).for_each(|(row, value)| all[row] = value);
    all
}

#[cold]
fn damaged() -> DataFusionError {
    exec_datafusion_err!("a cached column is damaged")
}

struct CacheCursor<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> CacheCursor<'a> {
    #[inline]
    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        let taken = self.bytes.get(self.at..self.at + length).ok_or_else(damaged)?;
        self.at += length;
        Ok(taken)
    }

    #[inline]
    fn count(&mut self) -> Result<usize> {
        Ok(i32::read(self)? as u32 as usize)
    }

    #[inline]
    fn length_prefixed(&mut self) -> Result<&'a [u8]> {
        let length = self.count()?;
        self.take(length)
    }

    fn nulls(&mut self, rows: usize) -> Result<Option<NullBuffer>> {
        let count = self.count()?;
        if count == 0 {
            return Ok(None);
        }
        let mut valid = BooleanBufferBuilder::new(rows);
        valid.append_n(rows, true);
        for row in self.plain::<i32>(count)? {
            valid.set_bit(Some(row as usize).filter(|row| *row < rows).ok_or_else(damaged)?, false);
        }
        Ok(Some(NullBuffer::new(valid.finish())))
    }

    fn plain<T: DecodableValue>(&mut self, count: usize) -> Result<Vec<T>> {
        T::read_many(self, count)
    }

    /// Reads a scheme and then `count` values.
    fn compressed<T: DecodableValue>(&mut self, count: usize) -> Result<Vec<T>> {
        match self.count()? as u32 {
            PLAIN => self.plain(count),
            RUN_LENGTHS => self.run_lengths(count),
            DICTIONARY => self.dictionary(count),
            BIT_SET => {
                self.count()?;
                let bits = self.take(count.div_ceil(8))?;
                let bit_at = |index: usize| (bits[index / 8] >> (index % 8) & 1) as i8;
                Ok((0..count).map(|index| T::default().plus(bit_at(index))).collect())
            }
            INT_DELTAS | LONG_DELTAS => self.deltas(count),
            _ => Err(damaged()),
        }
    }

    fn run_lengths<T: DecodableValue>(&mut self, count: usize) -> Result<Vec<T>> {
        let mut values = Vec::with_capacity(count);
        while values.len() < count {
            let value = T::read(self)?;
            values.extend(repeat_n(value, self.count()?.min(count - values.len())));
        }
        Ok(values)
    }

    fn dictionary<T: DecodableValue>(&mut self, count: usize) -> Result<Vec<T>> {
        let size = self.count()?;
        let dictionary = self.plain::<T>(size)?;
        let indices = self.take(2 * count)?.as_chunks().0.iter().map(|index| usize::from(u16::from_le_bytes(*index)));
        if indices.clone().fold(0, usize::max) >= size {
            return Err(damaged());
        }
        Ok(indices.map(|index| dictionary[index]).collect())
    }

    fn deltas<T: DecodableValue>(&mut self, count: usize) -> Result<Vec<T>> {
        let mut values = vec![T::default(); count];
        let mut last = T::default();
        for value in &mut values {
            let delta = i8::read(self)?;
            last = if delta == NO_DELTA { T::read(self)? } else { last.plus(delta) };
            *value = last;
        }
        Ok(values)
    }
}

trait DecodableValue: Copy + Default {
    fn read(cursor: &mut CacheCursor) -> Result<Self>;

    fn read_many(cursor: &mut CacheCursor, count: usize) -> Result<Vec<Self>>;

    /// Adds a delta. This does nothing for the types that have neither a delta nor a bit set scheme.
    fn plus(self, _delta: i8) -> Self {
        self
    }
}

macro_rules! numbers {
    ($($number:ty $(: $add:ident)?),*) => {$(
        impl DecodableValue for $number {
            #[inline]
            fn read(cursor: &mut CacheCursor) -> Result<Self> {
                let bytes = cursor.take(size_of::<Self>())?.first_chunk().ok_or_else(damaged)?;
                Ok(Self::from_le_bytes(*bytes))
            }

            fn read_many(cursor: &mut CacheCursor, count: usize) -> Result<Vec<Self>> {
                let values = cursor.take(count * size_of::<Self>())?.as_chunks().0;
                Ok(values.iter().map(|value| Self::from_le_bytes(*value)).collect())
            }

            $(#[inline]
            fn plus(self, delta: i8) -> Self {
                self.$add(delta.into())
            })?
        }
    )*};
}
numbers!(i8: wrapping_add, i16, i32: wrapping_add, i64: wrapping_add, f32, f64);

/// A string is read as an Arrow view into the column's bytes.
impl DecodableValue for u128 {
    #[inline]
    fn read(cursor: &mut CacheCursor) -> Result<Self> {
        let string = cursor.length_prefixed()?;
        Ok(make_view(string, 0, (cursor.at - string.len()) as u32))
    }

    fn read_many(cursor: &mut CacheCursor, count: usize) -> Result<Vec<Self>> {
        let mut views = Vec::with_capacity(count.min(cursor.bytes.len()));
        for _ in 0..count {
            views.push(Self::read(cursor)?);
        }
        Ok(views)
    }
}
