//! The form of a frame that has only a few rows. Each row is its values, one after another.
//!
//! ```text
//! value    a number, or the mark for a null
//! string   its length | bytes
//! list     its length | elements
//! struct   zero | fields, even after a null
//! ```
//!
//! A number is a prefix varint of one more than itself, so that zero is left to mark a null. The lowest set
//! bit of its first byte gives its length. A first byte of zero is followed by all 64 bits as they are.
//! Integers are zigzag-encoded, those of 128 bits as two, and floats are their bits.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, RecordBatch};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::DataType;
use datafusion_common::{Result, internal_err};
use firesteel_columns::primitive::Primitive;
use firesteel_columns::varint::{unzigzag, zigzag};
use firesteel_columns::{StringView, prefetch};

use super::{BY_ROWS, write_frame};
use crate::batch::BATCH_ROWS;

const NULL: u8 = 1;
const UNPACKED: u8 = 0;
/// A varint of eight bytes holds the numbers below this.
const PACKED_END: u64 = (1 << 56) - 1;

/// Room for all rows is reserved by the size of the first ones, which saves copying them as they grow.
const SAMPLE_ROWS: usize = 128;
const MOST_RESERVED: usize = 32 << 20;

/// A frame ends with the row that brings it to this size.
const FRAME_BYTES: usize = 256 << 10;

#[inline(always)]
fn write_number(number: u64, out: &mut Vec<u8>) {
    if number >= PACKED_END {
        out.push(UNPACKED);
        return out.extend_from_slice(&number.to_le_bytes());
    }
    let length = (number + 1).ilog2() as usize / 7 + 1;
    // A copy of fixed size is much faster than one of the exact size.
    out.extend_from_slice(&(((number + 1) << length) | 1 << (length - 1)).to_le_bytes());
    out.truncate(out.len() - 8 + length);
}

/// The outer option is none if the bytes end too soon, and the inner one for a null.
#[inline(always)]
pub fn read_number(rest: &mut &[u8]) -> Option<Option<u64>> {
    let word = rest.first_chunk().map_or_else(|| last_word(rest), |bytes| u64::from_le_bytes(*bytes));
    if word as u8 == UNPACKED {
        return Some(Some(u64::from_le_bytes(*rest.split_off(..9)?.last_chunk()?)));
    }
    let length = word.trailing_zeros() as usize + 1;
    rest.split_off(..length)?;
    let unused_bits = 64 - 8 * length;
    Some((word << unused_bits >> (unused_bits + length)).checked_sub(1))
}

#[cold]
fn last_word(bytes: &[u8]) -> u64 {
    super::little_endian(bytes) as u64
}

/// Reads the rest of an integer that starts with this number.
#[inline(always)]
pub fn read_integer(number: u64, width: usize, rest: &mut &[u8]) -> Option<i128> {
    let high = if width > 8 { unzigzag(read_number(rest)??) } else { 0 };
    Some((i128::from(high) << 64).wrapping_add(unzigzag(number).into()))
}

struct ColumnWriter<'a> {
    nulls: Option<&'a NullBuffer>,
    values: ColumnValues<'a>,
}

enum ColumnValues<'a> {
    Unread,
    Booleans(&'a BooleanBuffer),
    Bytes(&'a [i8]),
    Shorts(&'a [i16]),
    Ints(&'a [i32]),
    Longs(&'a [i64]),
    WideDecimals(&'a [i128]),
    Floats(&'a [f32]),
    Doubles(&'a [f64]),
    Strings(&'a BinaryViewArray),
    Lists(&'a [i32], Box<ColumnWriter<'a>>),
    Structs(Vec<ColumnWriter<'a>>),
}

impl<'a> ColumnWriter<'a> {
    fn all(columns: &'a [ArrayRef]) -> Result<Vec<Self>> {
        columns.iter().map(Self::new).collect()
    }

    fn new(array: &'a ArrayRef) -> Result<Self> {
        let values = match array.data_type() {
            DataType::Null => ColumnValues::Unread,
            DataType::Boolean => ColumnValues::Booleans(array.as_boolean().values()),
            DataType::Int8 => ColumnValues::Bytes(i8::values(array)),
            DataType::Int16 => ColumnValues::Shorts(i16::values(array)),
            DataType::Int32 => ColumnValues::Ints(i32::values(array)),
            DataType::Int64 => ColumnValues::Longs(i64::values(array)),
            DataType::Decimal128(..) => ColumnValues::WideDecimals(i128::values(array)),
            DataType::Float32 => ColumnValues::Floats(f32::values(array)),
            DataType::Float64 => ColumnValues::Doubles(f64::values(array)),
            DataType::BinaryView => ColumnValues::Strings(array.as_binary_view()),
            DataType::List(_) => {
                let list = array.as_list::<i32>();
                ColumnValues::Lists(list.value_offsets(), Self::new(list.values())?.into())
            }
            DataType::Struct(_) => ColumnValues::Structs(Self::all(array.as_struct().columns())?),
            other => return internal_err!("{other} in a frame"),
        };
        Ok(Self { nulls: array.nulls().filter(|nulls| nulls.null_count() > 0), values })
    }

    #[inline(always)]
    fn write(&self, row: usize, out: &mut Vec<u8>) {
        let is_null = self.nulls.is_some_and(|nulls| nulls.is_null(row));
        match &self.values {
            ColumnValues::Structs(fields) => {
                if is_null {
                    out.push(NULL)
                } else {
                    write_number(0, out)
                }
                write_row(fields, row, out);
            }
            _ if is_null => out.push(NULL),
            ColumnValues::Unread => out.push(NULL),
            ColumnValues::Booleans(values) => write_number(values.value(row).into(), out),
            ColumnValues::Bytes(values) => write_number(zigzag(values[row]), out),
            ColumnValues::Shorts(values) => write_number(zigzag(values[row]), out),
            ColumnValues::Ints(values) => write_number(zigzag(values[row]), out),
            ColumnValues::Longs(values) => write_number(zigzag(values[row]), out),
            ColumnValues::WideDecimals(values) => {
                let low = values[row] as i64;
                write_number(zigzag(low), out);
                write_number(zigzag((values[row].wrapping_sub(low.into()) >> 64) as i64), out);
            }
            ColumnValues::Floats(values) => write_number(values[row].to_bits().into(), out),
            ColumnValues::Doubles(values) => write_number(values[row].to_bits(), out),
            ColumnValues::Strings(values) => write_string(values, row, out),
            ColumnValues::Lists(offsets, elements) => {
                elements.write_list(offsets[row] as usize..offsets[row + 1] as usize, out)
            }
        }
    }

    fn write_list(&self, elements: Range<usize>, out: &mut Vec<u8>) {
        write_number(elements.len() as u64, out);
        elements.for_each(|element| self.write(element, out));
    }
}

#[inline(always)]
fn write_string(strings: &BinaryViewArray, row: usize, out: &mut Vec<u8>) {
    let view = StringView::at(strings, row);
    // A wide row has more columns than the processor's own prefetcher can follow.
    prefetch(strings.views(), row + 4);
    write_number(view.length() as u64, out);
    if view.is_inline() {
        view.append_inline(out);
    } else {
        out.extend_from_slice(strings.value(row));
    }
}

fn write_row(columns: &[ColumnWriter], row: usize, out: &mut Vec<u8>) {
    columns.iter().for_each(|column| column.write(row, out));
}

/// Rows from which frames are put together in any order.
pub struct EncodedRows {
    bytes: Vec<u8>,
    /// Where each row starts, and the last one ends.
    offsets: Vec<usize>,
}

impl EncodedRows {
    pub fn new(batches: Vec<RecordBatch>) -> Result<Self> {
        let all_rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
        let (mut bytes, mut offsets) = (Vec::new(), Vec::with_capacity(all_rows + 1));
        offsets.push(0);
        for batch in batches {
            let columns = ColumnWriter::all(batch.columns())?;
            for row in 0..batch.num_rows() {
                write_row(&columns, row, &mut bytes);
                offsets.push(bytes.len());
                if offsets.len() == SAMPLE_ROWS {
                    let likely = (bytes.len() / SAMPLE_ROWS * all_rows).min(MOST_RESERVED);
                    bytes.reserve_exact(likely + likely / 16);
                }
            }
        }
        Ok(Self { bytes, offsets })
    }

    /// Writes a frame of the first of these rows, and returns how many it has.
    pub fn write_frame(&self, rows: &[u32], out: &mut Vec<u8>) -> usize {
        let bytes_of = |row: &u32| &self.bytes[self.offsets[*row as usize]..self.offsets[*row as usize + 1]];
        let mut size = 0;
        let has_room = |row: &&u32| {
            let size_before = size;
            size += bytes_of(row).len();
            size_before < FRAME_BYTES
        };
        let count = rows.iter().take(BATCH_ROWS).take_while(has_room).count();
        write_frame(out, count, BY_ROWS, |out| {
            rows[..count].iter().for_each(|row| out.extend_from_slice(bytes_of(row)))
        });
        count
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_every_length_come_back() {
        for number in (0..64).flat_map(|bit| [1u64 << bit, (1 << bit) - 1, (1u64 << bit).wrapping_sub(2)]) {
            let mut bytes = Vec::new();
            write_number(number, &mut bytes);
            bytes.push(NULL);
            let mut rest = bytes.as_slice();
            assert_eq!([(); 3].map(|()| read_number(&mut rest)), [Some(Some(number)), Some(None), None]);
        }
    }
}
