//! Turns the values of a key column into words, and back. Equal values get equal words.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use datafusion_common::{Result, internal_err};
use firesteel_expressions::primitive::{Integer, Primitive};
use firesteel_expressions::with_integer;

use super::listing::{LISTED, Listing};

pub enum Coder {
    Fixed(DataType),
    Strings(Box<Listing>),
    Nested(RowConverter, Box<Listing>),
}

fn fill(words: &mut [u64], stride: usize, values: impl Iterator<Item = u64>) {
    words.chunks_mut(stride).zip(values).for_each(|(key, value)| key[0] = value);
}

impl Coder {
    pub fn new(of: &DataType) -> Result<Self> {
        Ok(match of {
            DataType::BinaryView => Self::Strings(Box::default()),
            _ if of.is_nested() => Self::Nested(RowConverter::new(vec![SortField::new(of.clone())])?, Box::default()),
            _ => Self::Fixed(of.clone()),
        })
    }

    pub fn width(&self) -> usize {
        if matches!(self, Self::Fixed(DataType::Decimal128(..))) { 2 } else { 1 }
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Fixed(_) => 0,
            Self::Strings(listing) | Self::Nested(_, listing) => listing.size(),
        }
    }

    /// Writes a row's words every `stride` words. Those of a null are arbitrary.
    pub fn encode(&mut self, column: &ArrayRef, words: &mut [u64], stride: usize) -> Result<()> {
        match self {
            Self::Fixed(DataType::Boolean) => fill(words, stride, column.as_boolean().values().iter().map(u64::from)),
            Self::Fixed(DataType::Float32) => {
                fill(words, stride, f32::values(column).iter().map(|n| n.to_bits().into()))
            }
            Self::Fixed(DataType::Float64) => fill(words, stride, f64::values(column).iter().map(|n| n.to_bits())),
            Self::Fixed(DataType::Decimal128(..)) => {
                fill(words, stride, i128::values(column).iter().map(|n| *n as u64));
                fill(&mut words[1..], stride, i128::values(column).iter().map(|n| (n >> 64) as u64));
            }
            Self::Fixed(of) => with_integer!(
                of,
                T => fill(words, stride, T::values(column).iter().map(|n| Into::<i128>::into(*n) as u64)),
                return internal_err!("a key of type {of}")
            ),
            Self::Strings(listing) => fill(words, stride, listing.words_of(column).iter().copied()),
            Self::Nested(converter, listing) => {
                let rows = converter.convert_columns(std::slice::from_ref(column))?;
                fill(words, stride, rows.iter().map(|row| listing.number(row.data()).into()));
            }
        }
        Ok(())
    }

    pub fn decode(self, words: &[u64], stride: usize, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let (keys, values) = (words.chunks(stride), words.iter().step_by(stride).copied());
        Ok(match self {
            Self::Fixed(DataType::Boolean) => {
                Arc::new(BooleanArray::new(values.map(|word| word == 1).collect(), nulls))
            }
            Self::Fixed(DataType::Float32) => {
                f32::array(values.map(|word| f32::from_bits(word as u32)).collect(), nulls)
            }
            Self::Fixed(DataType::Float64) => f64::array(values.map(f64::from_bits).collect(), nulls),
            Self::Fixed(DataType::Decimal128(..)) => {
                i128::array(keys.map(|key| i128::from(key[1]) << 64 | i128::from(key[0])).collect(), nulls)
            }
            Self::Fixed(of) => with_integer!(
                of,
                T => T::array(values.map(|word| T::truncate(word.into())).collect(), nulls),
                return internal_err!("a key of type {of}")
            ),
            Self::Strings(listing) => {
                let listed = listing.into_strings();
                let view = |word: u64| match word & 0xff {
                    LISTED => listed.views()[(word >> 8) as usize],
                    length => u128::from(word >> 8) << 32 | u128::from(length),
                };
                let (views, buffers) = (values.map(view).collect(), listed.data_buffers().to_vec());
                // SAFETY: each view is one of `listed`, or a short one that `encode` took apart.
                Arc::new(unsafe { BinaryViewArray::new_unchecked(views, buffers.into(), nulls) })
            }
            Self::Nested(converter, listing) => {
                let null = converter.convert_columns(&[arrow::array::new_null_array(&nested_type(&converter)?, 1)])?;
                let (listed, parser) = (listing.into_strings(), converter.parser());
                let row = |(row, word): (usize, u64)| match &nulls {
                    Some(nulls) if nulls.is_null(row) => null.row(0),
                    _ => parser.parse(listed.value(word as usize)),
                };
                converter.convert_rows(values.enumerate().map(row))?.swap_remove(0)
            }
        })
    }
}

fn nested_type(converter: &RowConverter) -> Result<DataType> {
    Ok(converter.convert_rows([])?[0].data_type().clone())
}
