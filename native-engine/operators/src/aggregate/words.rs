//! Turns the values of a key column into words, and back. Equal values get equal words.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{Array, ArrayBuilder, ArrayRef, AsArray, BinaryViewArray, BinaryViewBuilder, BooleanArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use datafusion_common::{Result, internal_err};
use firesteel_expressions::primitive::{Integer, Primitive};
use firesteel_expressions::with_integer;
use hashbrown::{DefaultHashBuilder, HashTable};

/// A string of up to seven bytes is its own word, with its length in the lowest byte. A longer one
/// has this there, and its number above.
const LISTED: u64 = 0xff;
const RECENT_VIEWS: usize = 1024;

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
            Self::Strings(listing) => listing.encode(column.as_binary_view(), words, stride),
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
            Self::Strings(mut listing) => {
                let listed = listing.strings.finish();
                let view = |word: u64| match word & 0xff {
                    LISTED => listed.views()[(word >> 8) as usize],
                    length => u128::from(word >> 8) << 32 | u128::from(length),
                };
                let (views, buffers) = (values.map(view).collect(), listed.data_buffers().to_vec());
                // SAFETY: each view is one of `listed`, or a short one that `encode` took apart.
                Arc::new(unsafe { BinaryViewArray::new_unchecked(views, buffers.into(), nulls) })
            }
            Self::Nested(converter, mut listing) => {
                let null = converter.convert_columns(&[arrow::array::new_null_array(&nested_type(&converter)?, 1)])?;
                let (listed, parser) = (listing.strings.finish(), converter.parser());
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

/// Distinct strings, numbered.
#[derive(Default)]
pub struct Listing {
    strings: BinaryViewBuilder,
    bytes: usize,
    /// Part of each string's hash, and its number.
    table: HashTable<(u32, u32)>,
    hasher: DefaultHashBuilder,
    /// Views of this batch and their words. Strings from a dictionary or a join repeat their views.
    recent: Vec<(u128, u64)>,
}

impl Listing {
    fn size(&self) -> usize {
        self.bytes + 32 * self.strings.len() + self.table.allocation_size()
    }

    fn number(&mut self, string: &[u8]) -> u32 {
        let spread = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        let hash = self.hasher.hash_one(string) as u32;
        let is_it = |(known, number): &(u32, u32)| *known == hash && self.strings.get_value(*number as usize) == string;
        if let Some((_, number)) = self.table.find(spread(hash), is_it) {
            return *number;
        }
        let number = self.strings.len() as u32;
        self.table.insert_unique(spread(hash), (hash, number), |(known, _)| spread(*known));
        self.strings.append_value(string);
        self.bytes += string.len();
        number
    }

    fn encode(&mut self, strings: &BinaryViewArray, words: &mut [u64], stride: usize) {
        let short = |view: u128| ((view >> 32) as u64) << 8 | u64::from(view as u8);
        let views = strings.views();
        if views.iter().fold(0, |lengths, view| lengths | *view as u32) < 8 {
            return fill(words, stride, views.iter().map(|view| short(*view)));
        }
        self.recent.clear();
        self.recent.resize(RECENT_VIEWS, (0, 0));
        let word = |(row, view): (usize, &u128)| {
            if (*view as u32) < 8 || strings.is_null(row) {
                return short(*view);
            }
            let mixed = (*view as u64 ^ (*view >> 64) as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
            let place = (mixed >> (64 - RECENT_VIEWS.trailing_zeros())) as usize;
            if self.recent[place].0 != *view {
                self.recent[place] = (*view, u64::from(self.number(strings.value(row))) << 8 | LISTED);
            }
            self.recent[place].1
        };
        fill(words, stride, views.iter().enumerate().map(word));
    }
}
