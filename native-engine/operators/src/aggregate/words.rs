//! Turns the values of a key column into words, and back. Equal values get equal words.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{Array, ArrayBuilder, ArrayRef, AsArray, BinaryViewArray, BinaryViewBuilder, BooleanArray};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use datafusion_common::{Result, internal_err};
use firesteel_expressions::primitive::{Integer, Primitive};
use firesteel_expressions::with_integer;
use hashbrown::{DefaultHashBuilder, HashTable};

/// A string of up to seven bytes is its own word, with its length in the lowest byte. A longer one
/// has this there, and its number above.
const LISTED: u64 = 0xff;
/// The least and the most views whose words are remembered.
const RECENT_VIEWS: (usize, usize) = (1 << 10, 1 << 17);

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
    /// Views into `buffers`, and their words. Strings from a dictionary or a join repeat their views.
    recent: Vec<([u64; 2], u64)>,
    buffers: Option<Arc<[Buffer]>>,
    /// The latest column and its words. Grouping sets bring the same column several times over.
    column: Option<ArrayRef>,
    words: Vec<u64>,
}

impl Listing {
    fn size(&self) -> usize {
        self.bytes + 32 * self.strings.len() + size_of_val(&*self.recent) + self.table.allocation_size()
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

    /// All batches from one join table share its buffers, so what is known of their views still holds.
    fn expect_views_into(&mut self, buffers: &Arc<[Buffer]>) {
        let (least, most) = RECENT_VIEWS;
        let same = self.buffers.as_ref().is_some_and(|known| Arc::ptr_eq(known, buffers));
        let size = if same { (4 * self.strings.len()).next_power_of_two().clamp(least, most) } else { least };
        if !same || size != self.recent.len() {
            self.recent.clear();
            self.recent.resize(size, Default::default());
            self.buffers = Some(Arc::clone(buffers));
        }
    }

    fn words_of(&mut self, column: &ArrayRef) -> &[u64] {
        if !self.column.as_ref().is_some_and(|known| Arc::ptr_eq(known, column)) {
            (self.words, self.column) = (self.encode(column.as_binary_view()), Some(Arc::clone(column)));
        }
        &self.words
    }

    fn encode(&mut self, strings: &BinaryViewArray) -> Vec<u64> {
        let short = |view: u128| ((view >> 32) as u64) << 8 | u64::from(view as u8);
        let views = strings.views();
        if views.iter().fold(0, |lengths, view| lengths | *view as u32) < 8 {
            return views.iter().map(|view| short(*view)).collect();
        }
        self.expect_views_into(strings.data_buffers());
        let shift = 64 - self.recent.len().trailing_zeros();
        let word = |(row, view): (usize, &u128)| {
            if (*view as u32) < 8 || strings.is_null(row) {
                return short(*view);
            }
            let halves = [*view as u64, (*view >> 64) as u64];
            let mixed = (halves[0] ^ halves[1].rotate_left(32)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
            let place = (mixed >> shift) as usize;
            if self.recent[place].0 != halves {
                self.recent[place] = (halves, u64::from(self.number(strings.value(row))) << 8 | LISTED);
            }
            self.recent[place].1
        };
        views.iter().enumerate().map(word).collect()
    }
}
