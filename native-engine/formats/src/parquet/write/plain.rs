//! Converts values to their Parquet physical type, and writes them in the plain encoding.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray};
use arrow::buffer::Buffer;
use datafusion_common::{Result, internal_err};
use firesteel_columns::primitive::{Integer, Primitive};
use firesteel_columns::{StringView, with_integer};
use firesteel_jvm::rebase::Rebase;
use firesteel_proto::ParquetLeaf;
use firesteel_proto::parquet_leaf::Storage as Physical;

use crate::java_strings::all_mended;

const MICROS_PER_DAY: i64 = 86_400_000_000;
const JULIAN_DAY_OF_EPOCH: i64 = 2_440_588;

/// The size of each value in bytes, or `None` for strings, which have a length prefix.
pub type Width = Option<usize>;

pub enum PhysicalValues {
    /// Booleans take a byte each until their page is finished.
    Fixed {
        bytes: Buffer,
        width: usize,
    },
    Strings(BinaryViewArray),
}

impl PhysicalValues {
    pub fn count(&self) -> usize {
        match self {
            Self::Fixed { bytes, width } => bytes.len() / width,
            Self::Strings(strings) => strings.len(),
        }
    }

    pub fn plain_size(&self, range: Range<usize>) -> usize {
        match self {
            Self::Fixed { width, .. } => range.len() * width,
            Self::Strings(strings) => strings.views()[range].iter().map(|view| 4 + StringView(*view).length()).sum(),
        }
    }

    pub fn append_plain(&self, range: Range<usize>, out: &mut Vec<u8>) {
        match self {
            Self::Fixed { bytes, width } => out.extend_from_slice(&bytes[range.start * width..range.end * width]),
            Self::Strings(strings) => range.for_each(|index| append_string(strings.value(index), out)),
        }
    }
}

#[inline]
pub fn append_string(string: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&(string.len() as u32).to_le_bytes());
    out.extend_from_slice(string);
}

/// Iterates over plain-encoded values. Strings come without their length prefix.
pub fn each_value(mut plain: &[u8], width: Width) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = match width {
            Some(width) => width,
            None => u32::from_le_bytes(*plain.split_off(..4)?.first_chunk()?) as usize,
        };
        plain.split_off(..length)
    })
}

/// Converts the values of one leaf column to their physical type.
pub struct LeafEncoder {
    physical: Physical,
    decimal_width: usize,
    is_coarse: bool,
    mends_strings: bool,
    rebase: Option<Rebase>,
}

impl LeafEncoder {
    pub fn new(leaf: &ParquetLeaf, rebase: Option<Rebase>) -> Self {
        Self {
            physical: leaf.storage(),
            decimal_width: leaf.width as usize,
            is_coarse: leaf.is_coarse,
            mends_strings: leaf.mends_strings,
            rebase,
        }
    }

    pub fn width(&self) -> Width {
        match self.physical {
            Physical::Boolean => Some(1),
            Physical::Int32 | Physical::Float => Some(4),
            Physical::Int64 | Physical::Double => Some(8),
            Physical::Int96 => Some(12),
            Physical::FixedLenByteArray => Some(self.decimal_width),
            Physical::Binary => None,
        }
    }

    /// The array must have no nulls.
    pub fn encode(&self, array: &ArrayRef) -> Result<PhysicalValues> {
        let Some(width) = self.width() else {
            let strings = array.as_binary_view();
            return Ok(PhysicalValues::Strings(if self.mends_strings { all_mended(strings) } else { strings.clone() }));
        };
        let array = self.rebase.as_ref().map_or_else(|| Ok(Arc::clone(array)), |rebase| rebase.apply(array))?;
        let bytes = match self.physical {
            Physical::Boolean => Buffer::from_vec(array.as_boolean().values().iter().map(u8::from).collect()),
            Physical::Int96 => Buffer::from_vec(i64::values(&array).iter().flat_map(|micros| int96(*micros)).collect()),
            Physical::Int64 if self.is_coarse => i64::values(&array).iter().map(|time| time.div_euclid(1000)).collect(),
            Physical::FixedLenByteArray => with_integer!(
                array.data_type(),
                T => big_endian(T::values(&array), width),
                return internal_err!("{} is no decimal", array.data_type())
            ),
            _ if array.data_type().primitive_width() == Some(width) => {
                let data = array.to_data();
                data.buffers()[0].slice_with_length(data.offset() * width, data.len() * width)
            }
            _ => with_integer!(
                array.data_type(),
                T => as_int32(T::values(&array)),
                return internal_err!("cannot store {} as {:?}", array.data_type(), self.physical)
            ),
        };
        Ok(PhysicalValues::Fixed { bytes, width })
    }
}

fn as_int32<T: Integer>(values: &[T]) -> Buffer {
    values.iter().map(|value| i32::truncate((*value).into())).collect()
}

fn big_endian<T: Integer>(unscaled: &[T], width: usize) -> Buffer {
    let mut bytes = Vec::with_capacity(unscaled.len() * width);
    for value in unscaled {
        bytes.extend_from_slice(&Into::<i128>::into(*value).to_be_bytes()[16 - width..]);
    }
    Buffer::from_vec(bytes)
}

/// An INT96 timestamp: the nanoseconds within the day, and then the Julian day. As in Spark, both are negative for a
/// time before Julian day 0.
fn int96(micros: i64) -> [u8; 12] {
    let since_day_zero = micros.wrapping_add(JULIAN_DAY_OF_EPOCH * MICROS_PER_DAY);
    let mut bytes = [0; 12];
    bytes[..8].copy_from_slice(&(since_day_zero % MICROS_PER_DAY * 1000).to_le_bytes());
    bytes[8..].copy_from_slice(&((since_day_zero / MICROS_PER_DAY) as i32).to_le_bytes());
    bytes
}
