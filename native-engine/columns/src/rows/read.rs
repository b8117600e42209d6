//! UnsafeRows to arrays, one column at a time.

use std::cell::Cell;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray, BooleanArray, make_view};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::DataType;
use datafusion_common::{Result, exec_err};

use super::{element_width, null_bits_size};
use crate::primitive::Primitive;
use crate::{SparkType, list_array, struct_array, with_type};

/// The columns of a chunk, and its number of rows.
pub fn read(chunk: Vec<u8>, types: &[SparkType]) -> Result<(Vec<ArrayRef>, usize)> {
    let chunk = RowChunkReader::new(Buffer::from_vec(chunk));
    let mut rows = Vec::new();
    let mut at = 0;
    while at < chunk.data.len() {
        rows.push(Some(at as u32 + 4));
        at += 4 + u32::from_le_bytes(chunk.bytes(at)) as usize;
    }
    chunk.unless_damaged((chunk.fields(&rows, types.iter())?, rows.len()))
}

/// Reads the structs, arrays or maps that start at these offsets. `None` gives a null.
pub fn read_nested(bytes: Buffer, starts: &[Option<u32>], of: &SparkType) -> Result<ArrayRef> {
    let chunk = RowChunkReader::new(bytes);
    chunk.unless_damaged(chunk.nested(starts, of, nulls_where(starts.len(), |row| starts[row].is_some()))?)
}

/// The number that Java's `BigInteger` makes of these bytes.
#[inline]
pub fn from_minimal_bytes(big_endian: &[u8]) -> i128 {
    let sign = -i128::from(big_endian.first().is_some_and(|byte| *byte >= 0x80));
    big_endian.iter().fold(sign, |value, byte| value << 8 | i128::from(*byte))
}

fn nulls_where(rows: usize, is_valid: impl Fn(usize) -> bool) -> Option<NullBuffer> {
    Some(NullBuffer::new(BooleanBuffer::collect_bool(rows, is_valid))).filter(|nulls| nulls.null_count() > 0)
}

/// Where a field of a row, or an element of an array, has its fixed-width part.
#[derive(Clone, Copy, Default)]
struct ValueSlot {
    /// Where the row or array that has this slot starts.
    base: u32,
    at: u32,
    valid: bool,
}

/// A read outside the chunk gives zeros and sets `is_damaged`, which is checked once at the end. So the loops
/// over values need no error handling.
struct RowChunkReader {
    data: Buffer,
    is_damaged: Cell<bool>,
}

impl RowChunkReader {
    fn new(data: Buffer) -> Self {
        Self { data, is_damaged: Cell::new(false) }
    }

    fn unless_damaged<T>(&self, read: T) -> Result<T> {
        if self.is_damaged.get() { exec_err!("a chunk of rows is damaged") } else { Ok(read) }
    }

    #[cold]
    fn damaged<T>(&self, substitute: T) -> T {
        self.is_damaged.set(true);
        substitute
    }

    fn bytes<const N: usize>(&self, at: usize) -> [u8; N] {
        self.data.get(at..at + N).and_then(<[u8]>::first_chunk).copied().unwrap_or_else(|| self.damaged([0; N]))
    }

    fn long_at(&self, at: usize) -> usize {
        u64::from_le_bytes(self.bytes(at)) as usize
    }

    fn slot(&self, base: usize, null_bits: usize, index: usize, at: usize) -> ValueSlot {
        let [null_byte] = self.bytes(null_bits + index / 8);
        let valid = null_byte >> (index % 8) & 1 == 0;
        ValueSlot { base: base as u32, at: at as u32, valid }
    }

    /// Where a slot's variable-length value starts in the chunk, unless it is null.
    fn start(&self, slot: &ValueSlot) -> Option<u32> {
        slot.valid.then(|| slot.base.saturating_add((self.long_at(slot.at as usize) >> 32) as u32))
    }

    fn variable_bytes(&self, slot: &ValueSlot) -> (u32, &[u8]) {
        self.start(slot).map_or((0, &[]), |start| {
            let size = self.long_at(slot.at as usize) as u32;
            let end = start as usize + size as usize;
            (start, self.data.get(start as usize..end).unwrap_or_else(|| self.damaged(&[])))
        })
    }

    fn fields<'a>(
        &self,
        rows: &[Option<u32>],
        types: impl ExactSizeIterator<Item = &'a SparkType>,
    ) -> Result<Vec<ArrayRef>> {
        let header = null_bits_size(types.len());
        let field = |(index, of)| {
            let slot = |row: u32| {
                let row = row as usize;
                self.slot(row, row, index, row + header + 8 * index)
            };
            let slots: Vec<_> = rows.iter().map(|row| row.map(slot).unwrap_or_default()).collect();
            self.column(&slots, of)
        };
        types.enumerate().map(field).collect()
    }

    fn elements(
        &self,
        arrays: impl Iterator<Item = Option<u32>>,
        of: &SparkType,
    ) -> Result<(OffsetBuffer<i32>, ArrayRef)> {
        let width = element_width(of);
        let (mut slots, mut lengths) = (Vec::new(), Vec::new());
        for array in arrays {
            let count = array.map_or(0, |start| self.long_at(start as usize));
            // The arrays of one column never overlap, so all their elements together must fit in the chunk.
            if count > self.data.len() / width - slots.len() {
                return exec_err!("a chunk of rows is too short for its arrays");
            }
            let base = array.unwrap_or(0) as usize;
            let first = base + 8 + null_bits_size(count);
            slots.extend((0..count).map(|i| self.slot(base, base + 8, i, first + i * width)));
            lengths.push(count);
        }
        Ok((OffsetBuffer::from_lengths(lengths), self.column(&slots, of)?))
    }

    fn column(&self, slots: &[ValueSlot], of: &SparkType) -> Result<ArrayRef> {
        let nulls = nulls_where(slots.len(), |row| slots[row].valid);
        match of.arrow() {
            physical if physical.is_nested() => {
                self.nested(&slots.iter().map(|slot| self.start(slot)).collect::<Vec<_>>(), of, nulls)
            }
            physical => self.atomic(slots, &physical, nulls),
        }
    }

    fn nested(&self, values: &[Option<u32>], of: &SparkType, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let starts = || values.iter().copied();
        match of {
            SparkType::Struct(fields) => struct_array(self.fields(values, fields.iter().map(|field| &field.1))?, nulls),
            SparkType::Array(element) => {
                let (offsets, elements) = self.elements(starts(), element)?;
                list_array(offsets, elements, nulls)
            }
            SparkType::Map(key, value) => {
                let keys_start = |map: u32| map.saturating_add(8);
                let values_start = |map: u32| keys_start(map).saturating_add(self.long_at(map as usize) as u32);
                let (offsets, keys) = self.elements(starts().map(|map| map.map(keys_start)), key)?;
                let (_, values) = self.elements(starts().map(|map| map.map(values_start)), value)?;
                list_array(offsets, struct_array(vec![keys, values], None)?, nulls)
            }
            _ => exec_err!("{of:?} has no parts"),
        }
    }

    fn atomic(&self, slots: &[ValueSlot], of: &DataType, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        use DataType as D;
        Ok(match of {
            D::Boolean => {
                let value = |row: usize| self.bytes(slots[row].at as usize) != [0];
                Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(slots.len(), value), nulls))
            }
            D::Decimal128(..) => {
                let value = |slot| from_minimal_bytes(self.variable_bytes(slot).1);
                i128::array(slots.iter().map(value).collect(), nulls)
            }
            D::BinaryView => {
                let view = |slot| {
                    let (start, bytes) = self.variable_bytes(slot);
                    make_view(bytes, 0, start)
                };
                let views = slots.iter().map(view).collect();
                Arc::new(BinaryViewArray::try_new(views, vec![self.data.clone()], nulls)?)
            }
            _ => with_type!(
                of,
                [D::Int8 => i8, D::Int16 => i16, D::Int32 => i32, D::Int64 => i64,
                    D::Float32 => f32, D::Float64 => f64],
                T => {
                    let value = |slot: &ValueSlot| T::from_le_bytes(self.bytes(slot.at as usize));
                    T::array(slots.iter().map(value).collect(), nulls)
                },
                return exec_err!("cannot read {of} from a row")
            ),
        })
    }
}
