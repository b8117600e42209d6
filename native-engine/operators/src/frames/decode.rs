use std::mem::take;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryViewArray, BooleanArray, BooleanBufferBuilder, NullArray, NullBufferBuilder, RecordBatch, make_view,
};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, SchemaRef};
use datafusion_common::{DataFusionError, Result, exec_datafusion_err, internal_err};
use firesteel_expressions::primitive::{Integer, Primitive};
use firesteel_expressions::{list_array, struct_array, with_integer};

use crate::batch::{BATCH_ROWS, assemble};

/// Joins frames into batches.
pub struct Decoder {
    schema: SchemaRef,
    columns: Vec<Column>,
    rows: usize,
    bytes: usize,
}

impl Decoder {
    pub fn new(schema: SchemaRef) -> Result<Self> {
        let columns = schema.fields().iter().map(|field| Column::new(field.data_type())).collect::<Result<_>>()?;
        Ok(Self { schema, columns, rows: 0, bytes: 0 })
    }

    pub fn is_full(&self) -> bool {
        self.rows > BATCH_ROWS / 2 || self.bytes > 8 << 20
    }

    /// Reads the first frame, and returns its size.
    pub fn append(&mut self, frames: &[u8]) -> Result<usize> {
        let mut rest = frames;
        let rows = little_endian(next(&mut rest, 4)?) as usize;
        if rows > BATCH_ROWS {
            return Err(damaged());
        }
        self.columns.iter_mut().try_for_each(|column| column.append(&mut rest, rows))?;
        let size = (frames.len() - rest.len()).next_multiple_of(8);
        (self.rows, self.bytes) = (self.rows + rows, self.bytes + size);
        Ok(size)
    }

    pub fn finish(&mut self) -> Result<RecordBatch> {
        self.bytes = 0;
        assemble(
            &self.schema,
            self.columns.iter_mut().map(Column::finish).collect::<Result<_>>()?,
            take(&mut self.rows),
        )
    }
}

fn next<'a>(rest: &mut &'a [u8], size: usize) -> Result<&'a [u8]> {
    rest.split_off(..size).ok_or_else(damaged)
}

fn damaged() -> DataFusionError {
    exec_datafusion_err!("a frame of shuffled or spilled rows is damaged")
}

#[inline]
fn little_endian(bytes: &[u8]) -> i128 {
    let mut wide = [0; 16];
    wide[..bytes.len()].copy_from_slice(bytes);
    i128::from_le_bytes(wide)
}

fn bits(rest: &mut &[u8], count: usize) -> Result<BooleanBuffer> {
    Ok(BooleanBuffer::new(Buffer::from(next(rest, count.div_ceil(8))?), 0, count))
}

struct Column {
    nulls: NullBufferBuilder,
    values: Box<dyn Values>,
}

impl Column {
    fn new(of: &DataType) -> Result<Self> {
        let values: Box<dyn Values> = match of {
            DataType::Null => Box::new(Nulls(0)),
            DataType::Boolean => Box::new(BooleanBufferBuilder::new(0)),
            DataType::Float32 => Box::new(Floats(Vec::new(), f32::from_le_bytes)),
            DataType::Float64 => Box::new(Floats(Vec::new(), f64::from_le_bytes)),
            DataType::BinaryView => Box::new(Strings::default()),
            DataType::Struct(fields) => {
                Box::new(Fields(fields.iter().map(|field| Self::new(field.data_type())).collect::<Result<_>>()?))
            }
            DataType::List(element) => Box::new(Lists(Integers(Vec::new()), Self::new(element.data_type())?)),
            other => {
                with_integer!(other, T => Box::new(Integers::<T>(Vec::new())), return internal_err!("{other} in a frame"))
            }
        };
        Ok(Self { nulls: NullBufferBuilder::new(0), values })
    }

    fn append(&mut self, rest: &mut &[u8], count: usize) -> Result<()> {
        match next(rest, 1)? {
            [0] => self.nulls.append_n_non_nulls(count),
            _ => self.nulls.append_buffer(&NullBuffer::new(bits(rest, count)?)),
        }
        self.values.read(rest, count)
    }

    fn finish(&mut self) -> Result<ArrayRef> {
        self.values.array(self.nulls.finish())
    }
}

trait Values: Send {
    fn read(&mut self, rest: &mut &[u8], count: usize) -> Result<()>;

    fn array(&mut self, nulls: Option<NullBuffer>) -> Result<ArrayRef>;
}

struct Nulls(usize);

impl Values for Nulls {
    fn read(&mut self, _: &mut &[u8], count: usize) -> Result<()> {
        self.0 += count;
        Ok(())
    }

    fn array(&mut self, _: Option<NullBuffer>) -> Result<ArrayRef> {
        Ok(Arc::new(NullArray::new(take(&mut self.0))))
    }
}

impl Values for BooleanBufferBuilder {
    fn read(&mut self, rest: &mut &[u8], count: usize) -> Result<()> {
        self.append_packed_range(0..count, next(rest, count.div_ceil(8))?);
        Ok(())
    }

    fn array(&mut self, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        Ok(Arc::new(BooleanArray::new(self.finish(), nulls)))
    }
}

struct Floats<T, F, const WIDTH: usize>(Vec<T>, F)
where
    F: Fn([u8; WIDTH]) -> T;

impl<T: Primitive, F: Fn([u8; WIDTH]) -> T + Send, const WIDTH: usize> Values for Floats<T, F, WIDTH> {
    fn read(&mut self, rest: &mut &[u8], count: usize) -> Result<()> {
        self.0.extend(next(rest, WIDTH * count)?.as_chunks().0.iter().copied().map(&self.1));
        Ok(())
    }

    fn array(&mut self, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        Ok(T::array(take(&mut self.0), nulls))
    }
}

struct Integers<T>(Vec<T>);

impl<T: Integer> Integers<T> {
    fn unpack<const WIDTH: usize>(&mut self, packed: &[u8], least: T) {
        let value = |bytes: &[u8; WIDTH]| T::truncate(little_endian(bytes)).add_wrapping(least);
        self.0.extend(packed.as_chunks().0.iter().map(value));
    }
}

impl<T: Integer> Values for Integers<T> {
    fn read(&mut self, rest: &mut &[u8], count: usize) -> Result<()> {
        let width = next(rest, 1)?[0] as usize;
        let least = T::truncate(little_endian(next(rest, size_of::<T>())?));
        let packed = next(rest, width * count)?;
        match width {
            0 => self.0.resize(self.0.len() + count, least),
            1 => self.unpack::<1>(packed, least),
            2 => self.unpack::<2>(packed, least),
            4 => self.unpack::<4>(packed, least),
            8 => self.unpack::<8>(packed, least),
            16 => self.unpack::<16>(packed, least),
            _ => return Err(damaged()),
        }
        Ok(())
    }

    fn array(&mut self, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        Ok(T::array(take(&mut self.0), nulls))
    }
}

#[derive(Default)]
struct Strings {
    views: Vec<u128>,
    data: Vec<u8>,
}

impl Values for Strings {
    fn read(&mut self, rest: &mut &[u8], count: usize) -> Result<()> {
        let mut lengths = Integers::<i32>(Vec::new());
        lengths.read(rest, count)?;
        let bytes = next(rest, lengths.0.iter().map(|length| *length as u32 as usize).sum())?;
        let (base, mut start) = (self.data.len(), 0);
        if lengths.0.iter().any(|length| *length > 12) {
            self.data.extend_from_slice(bytes);
        }
        self.views.extend(lengths.0.iter().map(|length| {
            let (offset, length) = (start, *length as usize);
            start += length;
            match bytes[offset..].first_chunk() {
                Some(ahead) if length <= 12 => {
                    (u128::from_le_bytes(*ahead) & ((1 << (8 * length)) - 1)) << 32 | length as u128
                }
                _ => make_view(&bytes[offset..start], 0, (base + offset) as u32),
            }
        }));
        Ok(())
    }

    fn array(&mut self, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let (views, data) = (take(&mut self.views).into(), vec![Buffer::from_vec(take(&mut self.data))]);
        // SAFETY: `read` made each view from bytes that it holds inline or that it appended to `data`.
        Ok(Arc::new(unsafe { BinaryViewArray::new_unchecked(views, data.into(), nulls) }))
    }
}

struct Fields(Vec<Column>);

impl Values for Fields {
    fn read(&mut self, rest: &mut &[u8], count: usize) -> Result<()> {
        self.0.iter_mut().try_for_each(|field| field.append(rest, count))
    }

    fn array(&mut self, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        struct_array(self.0.iter_mut().map(Column::finish).collect::<Result<_>>()?, nulls)
    }
}

struct Lists(Integers<i32>, Column);

impl Values for Lists {
    fn read(&mut self, rest: &mut &[u8], count: usize) -> Result<()> {
        let Self(lengths, elements) = self;
        lengths.read(rest, count)?;
        let total: usize = lengths.0.iter().rev().take(count).map(|length| *length as u32 as usize).sum();
        // Equal elements take no room, so the encoder adds a bit for each, which bounds their count.
        next(rest, total / 8)?;
        elements.append(rest, total)
    }

    fn array(&mut self, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let Self(lengths, elements) = self;
        let offsets = OffsetBuffer::from_lengths(take(&mut lengths.0).into_iter().map(|length| length as usize));
        list_array(offsets, elements.finish()?, nulls)
    }
}
