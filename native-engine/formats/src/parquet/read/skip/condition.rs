//! Conditions on one column, which can be tested against a single value or against min/max statistics.

use parquet::basic::Type as Physical;

use crate::scan::columns::from_big_endian;

/// A stored value, ordered as parquet-java orders it. For floats that is Java's total order: negative zero comes
/// before positive zero, and NaN comes last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum OrderedValue<'a> {
    Number(i128),
    Bytes(&'a [u8]),
}

const FLOAT_NAN: i128 = 0x7fc0_0000;
const DOUBLE_NAN: i128 = 0x7ff8_0000_0000_0000;

/// Maps the bits of a float to an integer that sorts in the same order. The mapping is its own inverse.
fn to_total_order(physical: Physical, bits: i128) -> i128 {
    match physical {
        Physical::FLOAT if bits < 0 => bits ^ i128::from(i32::MAX),
        Physical::DOUBLE if bits < 0 => bits ^ i128::from(i64::MAX),
        _ => bits,
    }
}

impl<'a> OrderedValue<'a> {
    /// Decodes a literal of a `PushedFilter`.
    pub fn of_literal(physical: Physical, bytes: &'a [u8]) -> Option<Self> {
        match physical {
            Physical::BYTE_ARRAY => Some(Self::Bytes(bytes)),
            _ => Some(Self::Number(to_total_order(physical, from_big_endian(bytes)?))),
        }
    }

    /// Decodes a value in Parquet's plain encoding. A string comes without its length prefix.
    pub fn of_plain(physical: Physical, bytes: &'a [u8]) -> Option<Self> {
        let number = match physical {
            Physical::BYTE_ARRAY => return Some(Self::Bytes(bytes)),
            Physical::INT96 => return None,
            Physical::BOOLEAN => (*bytes.first()?).into(),
            Physical::FIXED_LEN_BYTE_ARRAY => from_big_endian(bytes)?,
            Physical::FLOAT if f32::from_le_bytes(*bytes.first_chunk()?).is_nan() => FLOAT_NAN,
            Physical::DOUBLE if f64::from_le_bytes(*bytes.first_chunk()?).is_nan() => DOUBLE_NAN,
            Physical::INT32 | Physical::FLOAT => i32::from_le_bytes(*bytes.first_chunk()?).into(),
            Physical::INT64 | Physical::DOUBLE => i64::from_le_bytes(*bytes.first_chunk()?).into(),
        };
        Some(Self::Number(to_total_order(physical, number)))
    }

    /// The reverse of `of_plain`, for values of `width` bytes.
    pub fn to_plain(self, physical: Physical, width: usize) -> Vec<u8> {
        match self {
            Self::Bytes(bytes) => bytes.to_vec(),
            Self::Number(number) if physical == Physical::FIXED_LEN_BYTE_ARRAY => {
                number.to_be_bytes()[16 - width..].to_vec()
            }
            Self::Number(number) => to_total_order(physical, number).to_le_bytes()[..width].to_vec(),
        }
    }

    pub fn is_nan(self, physical: Physical) -> bool {
        matches!(
            (physical, self),
            (Physical::FLOAT, Self::Number(FLOAT_NAN)) | (Physical::DOUBLE, Self::Number(DOUBLE_NAN))
        )
    }

    fn truncated(self, length: usize) -> Self {
        match self {
            Self::Bytes(bytes) => Self::Bytes(&bytes[..length.min(bytes.len())]),
            number => number,
        }
    }
}

pub enum Condition<'a> {
    Null,
    NotNull,
    /// The column equals one of the sorted `values`. With `as_span`, statistics are compared only with the least and
    /// the greatest of them.
    In {
        values: Vec<OrderedValue<'a>>,
        as_span: bool,
    },
    /// As in Parquet, and unlike SQL, a null is unequal to every value.
    NotEqual(OrderedValue<'a>),
    Bound {
        value: OrderedValue<'a>,
        upper: bool,
        inclusive: bool,
    },
    Substring {
        pattern: &'a [u8],
        position: Position,
        negated: bool,
    },
}

/// Where a `Substring` condition looks for its pattern.
#[derive(Clone, Copy, PartialEq)]
pub enum Position {
    Start,
    End,
    Anywhere,
}

/// The statistics of a column in one row group or one page.
#[derive(Default)]
pub struct ValueStatistics<'a> {
    /// A lower and an upper bound on the values. The bounds themselves need not occur.
    pub bounds: Option<(OrderedValue<'a>, OrderedValue<'a>)>,
    pub has_nulls: Option<bool>,
    pub only_nulls: bool,
}

impl Condition<'_> {
    pub fn accepts(&self, key: OrderedValue) -> bool {
        match (self, key) {
            (Self::Null, _) => false,
            (Self::In { values, .. }, _) => values.binary_search_by(|value| value.cmp(&key)).is_ok(),
            (Self::NotEqual(value), _) => key != *value,
            (Self::Bound { value, inclusive, .. }, _) if key == *value => *inclusive,
            (Self::Bound { value, upper, .. }, _) => (key < *value) == *upper,
            (Self::Substring { pattern, position, negated }, OrderedValue::Bytes(text)) => {
                let holds = match position {
                    Position::Start => text.starts_with(pattern),
                    Position::End => text.ends_with(pattern),
                    Position::Anywhere => memchr::memmem::find(text, pattern).is_some(),
                };
                holds != *negated
            }
            (Self::NotNull | Self::Substring { .. }, _) => true,
        }
    }

    fn accepts_null(&self) -> bool {
        matches!(self, Self::Null | Self::NotEqual(_) | Self::Substring { negated: true, .. })
    }

    fn may_accept_between(&self, least: OrderedValue, greatest: OrderedValue) -> bool {
        match self {
            Self::Null => false,
            Self::In { values, as_span: true } => {
                values.first().is_some_and(|first| *first <= greatest)
                    && values.last().is_some_and(|last| *last >= least)
            }
            Self::In { values, .. } => {
                values.get(values.partition_point(|value| *value < least)).is_some_and(|value| *value <= greatest)
            }
            Self::NotEqual(value) => least != *value || greatest != *value,
            Self::Bound { upper, .. } => self.accepts(if *upper { least } else { greatest }),
            Self::Substring { pattern, position: Position::Start, negated } => {
                let (least, greatest) = (least.truncated(pattern.len()), greatest.truncated(pattern.len()));
                let prefix = OrderedValue::Bytes(pattern);
                if *negated { least != prefix || greatest != prefix } else { least <= prefix && prefix <= greatest }
            }
            Self::NotNull | Self::Substring { .. } => true,
        }
    }

    fn may_accept_values(&self, statistics: &ValueStatistics) -> bool {
        !statistics.only_nulls
            && statistics.bounds.is_none_or(|(least, greatest)| self.may_accept_between(least, greatest))
    }

    pub fn may_match_page(&self, page: &ValueStatistics) -> bool {
        match self {
            Self::Null => page.has_nulls != Some(false),
            _ => {
                self.accepts_null() && (page.only_nulls || page.has_nulls != Some(false))
                    || self.may_accept_values(page)
            }
        }
    }

    /// parquet-java treats nulls more strictly for a row group than for a page. An inequality keeps the group for its
    /// nulls only if it is known to have some, and a negated substring test only if it has nothing else.
    pub fn may_match_group(&self, group: &ValueStatistics) -> bool {
        match self {
            Self::Null => group.has_nulls != Some(false),
            Self::NotEqual(_) if group.has_nulls == Some(true) => true,
            _ => self.accepts_null() && group.only_nulls || self.may_accept_values(group),
        }
    }
}
