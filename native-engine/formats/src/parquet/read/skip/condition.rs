//! Conditions on one column, judged by a value or by the statistics of many.

use parquet::basic::Type as Physical;

use crate::scan::columns::from_big_endian;

/// A stored value, ordered as Parquet orders it. For floats that is Java's order: the negative zero
/// comes before the other, and NaN last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key<'a> {
    Number(i128),
    Bytes(&'a [u8]),
}

const SINGLE_NAN: i128 = 0x7fc0_0000;
const DOUBLE_NAN: i128 = 0x7ff8_0000_0000_0000;

/// Turns the bits of a float into a number of the same order, and back.
fn reorder(physical: Physical, bits: i128) -> i128 {
    match physical {
        Physical::FLOAT if bits < 0 => bits ^ i128::from(i32::MAX),
        Physical::DOUBLE if bits < 0 => bits ^ i128::from(i64::MAX),
        _ => bits,
    }
}

impl<'a> Key<'a> {
    /// From a value of a `PushedFilter`.
    pub fn of_literal(physical: Physical, bytes: &'a [u8]) -> Option<Self> {
        match physical {
            Physical::BYTE_ARRAY => Some(Self::Bytes(bytes)),
            _ => Some(Self::Number(reorder(physical, from_big_endian(bytes)?))),
        }
    }

    /// From Parquet's plain encoding, without the length of a string.
    pub fn of_plain(physical: Physical, bytes: &'a [u8]) -> Option<Self> {
        let number = match physical {
            Physical::BYTE_ARRAY => return Some(Self::Bytes(bytes)),
            Physical::INT96 => return None,
            Physical::BOOLEAN => (*bytes.first()?).into(),
            Physical::FIXED_LEN_BYTE_ARRAY => from_big_endian(bytes)?,
            Physical::FLOAT if f32::from_le_bytes(*bytes.first_chunk()?).is_nan() => SINGLE_NAN,
            Physical::DOUBLE if f64::from_le_bytes(*bytes.first_chunk()?).is_nan() => DOUBLE_NAN,
            Physical::INT32 | Physical::FLOAT => i32::from_le_bytes(*bytes.first_chunk()?).into(),
            Physical::INT64 | Physical::DOUBLE => i64::from_le_bytes(*bytes.first_chunk()?).into(),
        };
        Some(Self::Number(reorder(physical, number)))
    }

    /// The reverse of `of_plain`, for values of `width` bytes.
    pub fn to_plain(self, physical: Physical, width: usize) -> Vec<u8> {
        match self {
            Self::Bytes(bytes) => bytes.to_vec(),
            Self::Number(number) if physical == Physical::FIXED_LEN_BYTE_ARRAY => {
                number.to_be_bytes()[16 - width..].to_vec()
            }
            Self::Number(number) => reorder(physical, number).to_le_bytes()[..width].to_vec(),
        }
    }

    pub fn is_nan(self, physical: Physical) -> bool {
        matches!(
            (physical, self),
            (Physical::FLOAT, Self::Number(SINGLE_NAN)) | (Physical::DOUBLE, Self::Number(DOUBLE_NAN))
        )
    }

    fn cut(self, length: usize) -> Self {
        match self {
            Self::Bytes(bytes) => Self::Bytes(&bytes[..length.min(bytes.len())]),
            number => number,
        }
    }
}

pub enum Condition<'a> {
    Null,
    NotNull,
    /// The values are sorted. Statistics are compared with each, or else only with their whole span.
    Among {
        values: Vec<Key<'a>>,
        as_span: bool,
    },
    /// As in Parquet, and unlike SQL, a null is unequal to every value.
    Unequal(Key<'a>),
    Limit {
        value: Key<'a>,
        upper: bool,
        inclusive: bool,
    },
    Holds {
        part: &'a [u8],
        position: Position,
        negated: bool,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Position {
    Start,
    End,
    Anywhere,
}

/// What is known of a row group's or a page's values.
#[derive(Default)]
pub struct Summary<'a> {
    /// No value is less than the first or greater than the second, though neither need occur.
    pub bounds: Option<(Key<'a>, Key<'a>)>,
    pub has_nulls: Option<bool>,
    pub only_nulls: bool,
}

impl Condition<'_> {
    pub fn accepts(&self, key: Key) -> bool {
        match (self, key) {
            (Self::Null, _) => false,
            (Self::Among { values, .. }, _) => values.binary_search_by(|value| value.cmp(&key)).is_ok(),
            (Self::Unequal(value), _) => key != *value,
            (Self::Limit { value, inclusive, .. }, _) if key == *value => *inclusive,
            (Self::Limit { value, upper, .. }, _) => (key < *value) == *upper,
            (Self::Holds { part, position, negated }, Key::Bytes(text)) => {
                let holds = match position {
                    Position::Start => text.starts_with(part),
                    Position::End => text.ends_with(part),
                    Position::Anywhere => memchr::memmem::find(text, part).is_some(),
                };
                holds != *negated
            }
            (Self::NotNull | Self::Holds { .. }, _) => true,
        }
    }

    fn accepts_null(&self) -> bool {
        matches!(self, Self::Null | Self::Unequal(_) | Self::Holds { negated: true, .. })
    }

    fn may_accept_between(&self, least: Key, greatest: Key) -> bool {
        match self {
            Self::Null => false,
            Self::Among { values, as_span: true } => {
                values.first().is_some_and(|first| *first <= greatest)
                    && values.last().is_some_and(|last| *last >= least)
            }
            Self::Among { values, .. } => {
                values.get(values.partition_point(|value| *value < least)).is_some_and(|value| *value <= greatest)
            }
            Self::Unequal(value) => least != *value || greatest != *value,
            Self::Limit { upper, .. } => self.accepts(if *upper { least } else { greatest }),
            Self::Holds { part, position: Position::Start, negated } => {
                let (least, greatest) = (least.cut(part.len()), greatest.cut(part.len()));
                let prefix = Key::Bytes(part);
                if *negated { least != prefix || greatest != prefix } else { least <= prefix && prefix <= greatest }
            }
            Self::NotNull | Self::Holds { .. } => true,
        }
    }

    fn may_accept_values(&self, summary: &Summary) -> bool {
        !summary.only_nulls && summary.bounds.is_none_or(|(least, greatest)| self.may_accept_between(least, greatest))
    }

    pub fn may_match_page(&self, page: &Summary) -> bool {
        match self {
            Self::Null => page.has_nulls != Some(false),
            _ => {
                self.accepts_null() && (page.only_nulls || page.has_nulls != Some(false))
                    || self.may_accept_values(page)
            }
        }
    }

    /// Parquet gives nulls less benefit of the doubt here than in a page.
    pub fn may_match_group(&self, group: &Summary) -> bool {
        match self {
            Self::Null => group.has_nulls != Some(false),
            Self::Unequal(_) if group.has_nulls == Some(true) => true,
            _ => self.accepts_null() && group.only_nulls || self.may_accept_values(group),
        }
    }
}
