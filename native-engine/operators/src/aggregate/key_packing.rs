//! Turns the values of a key column into words, and back. Equal values get equal words.

use std::slice::Chunks;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use datafusion_common::{Result, internal_err};
use firesteel_columns::primitive::{Integer, Primitive};
use firesteel_columns::with_integer;

use super::interner::{LISTED, Listing};

pub enum Coder {
    Fixed(DataType),
    /// One word: a string of up to seven bytes, or a listed one's number.
    Strings(Box<Listing>),
    /// Two words: the view of a string of up to twelve bytes, or a listed one's number.
    Views(Box<Listing>),
    Nested(RowConverter, Box<Listing>),
}

fn fill(words: &mut [u64], stride: usize, values: impl Iterator<Item = u64>) {
    words.chunks_mut(stride).zip(values).for_each(|(key, value)| key[0] = value);
}

const IN_WORD: u32 = 7;
const IN_VIEW: u32 = 12;

fn mostly_fit_only_a_view(strings: &BinaryViewArray) -> bool {
    2 * strings.lengths().filter(|length| (IN_WORD + 1..=IN_VIEW).contains(length)).count() > strings.len()
}

impl Coder {
    /// Any coder takes all values of its type. The `sample` only picks the quickest.
    pub fn new(sample: &ArrayRef) -> Result<Self> {
        let of = sample.data_type();
        Ok(match of {
            DataType::BinaryView if mostly_fit_only_a_view(sample.as_binary_view()) => {
                Self::Views(Listing::from_length(IN_VIEW + 1))
            }
            DataType::BinaryView => Self::Strings(Listing::from_length(IN_WORD + 1)),
            _ if of.is_nested() => Self::Nested(RowConverter::new(vec![SortField::new(of.clone())])?, Box::default()),
            _ => Self::Fixed(of.clone()),
        })
    }

    pub fn width(&self) -> usize {
        if matches!(self, Self::Fixed(DataType::Decimal128(..)) | Self::Views(_)) { 2 } else { 1 }
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Fixed(_) => 0,
            Self::Strings(listing) | Self::Views(listing) | Self::Nested(_, listing) => listing.size(),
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
            Self::Views(listing) => {
                let rows = column.as_binary_view().views().iter().zip(listing.words_of(column));
                for (key, (view, word)) in words.chunks_mut(stride).zip(rows) {
                    let both = if *view as u32 <= IN_VIEW { *view } else { u128::from(*word) };
                    (key[0], key[1]) = (both as u64, (both >> 64) as u64);
                }
            }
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
                let short = |key: &[u64]| u128::from(key[0] >> 8) << 32 | u128::from(key[0] & 0xff);
                strings(*listing, keys, short, nulls)
            }
            Self::Views(listing) => strings(*listing, keys, |key| u128::from(key[1]) << 64 | u128::from(key[0]), nulls),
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

/// `short` gives the view of a string that is not listed.
fn strings(listing: Listing, keys: Chunks<u64>, short: impl Fn(&[u64]) -> u128, nulls: Option<NullBuffer>) -> ArrayRef {
    let listed = listing.into_strings();
    let view = |key: &[u64]| if key[0] & 0xff == LISTED { listed.views()[(key[0] >> 8) as usize] } else { short(key) };
    let (views, buffers) = (keys.map(view).collect(), listed.data_buffers().to_vec());
    // SAFETY: each view is one of `listed`, or a short one that `encode` took apart.
    Arc::new(unsafe { BinaryViewArray::new_unchecked(views, buffers.into(), nulls) })
}

fn nested_type(converter: &RowConverter) -> Result<DataType> {
    Ok(converter.convert_rows([])?[0].data_type().clone())
}
