//! The statistics of a column in a row group or a stripe, by which readers skip rows.

use std::cmp::{max_by, min_by};

use arrow::array::BinaryViewArray;
use firesteel_columns::SparkType;
use firesteel_expressions::functions::cast::digits::push_decimal;
use firesteel_proto::OrcFloats;

use super::metadata::*;

/// A longer string is recorded as a bound.
const RECORDED_BYTES: usize = 1024;
/// A timestamp is counted in microseconds here.
const MICROS_PER_MILLI: i128 = 1000;

#[derive(Clone)]
pub struct Statistics {
    /// Of the values that are not null.
    pub count: usize,
    pub has_null: bool,
    kind: Kind,
    /// Of whatever is counted in integers, such as dates, true values and the lengths of lists.
    integers: Option<(i128, i128)>,
    /// `None` after an overflow.
    integer_sum: Option<i128>,
    floats: Option<(f64, f64)>,
    float_sum: f64,
    /// As `floats`, which a first NaN spoils, but without NaN and with -0.0 before 0.0.
    ordered_floats: Option<(f64, f64)>,
    nans: usize,
    /// Each is cut off after one byte more than can be recorded.
    strings: Option<(Vec<u8>, Vec<u8>)>,
}

#[derive(Clone, Copy)]
enum Kind {
    Boolean,
    Integer,
    Float,
    Decimal { scale: u8 },
    Date,
    Timestamp,
    String,
    Binary,
    Collection,
    Struct,
}

impl Statistics {
    pub fn new(of: &SparkType) -> Self {
        Self::of_kind(match *of {
            SparkType::Boolean => Kind::Boolean,
            SparkType::Float | SparkType::Double => Kind::Float,
            SparkType::Decimal { scale, .. } => Kind::Decimal { scale },
            SparkType::Date => Kind::Date,
            SparkType::Timestamp => Kind::Timestamp,
            SparkType::String => Kind::String,
            SparkType::Binary => Kind::Binary,
            SparkType::Array(_) | SparkType::Map(..) => Kind::Collection,
            SparkType::Struct(_) => Kind::Struct,
            _ => Kind::Integer,
        })
    }

    fn of_kind(kind: Kind) -> Self {
        let integer_sum = Some(0);
        Self {
            count: 0,
            has_null: false,
            kind,
            integers: None,
            integer_sum,
            floats: None,
            float_sum: 0.0,
            ordered_floats: None,
            nans: 0,
            strings: None,
        }
    }

    /// Returns these statistics, and starts anew.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::of_kind(self.kind))
    }

    pub fn add_integers<T: Copy + Ord + Into<i128>>(&mut self, values: &[T]) {
        let Some(first) = values.first() else { return };
        let widen = |(least, greatest): (T, T), value: &T| (least.min(*value), greatest.max(*value));
        let (least, greatest) = values.iter().fold((*first, *first), widen);
        self.widen_integers(least.into(), greatest.into());
        let mut values = values.iter().map(|value| (*value).into());
        self.add_to_sum(if size_of::<T>() < size_of::<i128>() {
            Some(values.sum())
        } else {
            values.try_fold(0, i128::checked_add)
        });
    }

    fn widen_integers(&mut self, least: i128, greatest: i128) {
        self.integers = Some(self.integers.map_or((least, greatest), |own| (own.0.min(least), own.1.max(greatest))));
    }

    pub fn add_to_sum(&mut self, amount: Option<i128>) {
        self.integer_sum = self.integer_sum.zip(amount).and_then(|(sum, amount)| sum.checked_add(amount));
    }

    /// A NaN makes the sum NaN, which tells readers to distrust the bounds.
    pub fn add_floats(&mut self, values: impl Iterator<Item = f64>) {
        for value in values {
            self.widen_floats(value, value);
            self.float_sum += value;
            if value.is_nan() {
                self.nans += 1;
            } else {
                self.widen_ordered_floats(value, value);
            }
        }
    }

    #[inline]
    fn widen_ordered_floats(&mut self, least: f64, greatest: f64) {
        let own = self.ordered_floats.get_or_insert((least, greatest));
        *own = (min_by(own.0, least, f64::total_cmp), max_by(own.1, greatest, f64::total_cmp));
    }

    /// Returns `None` for a column of another type.
    pub fn floats_of(&self, id: u32) -> Option<OrcFloats> {
        let bounds = self.ordered_floats.into_iter().flat_map(<[f64; 2]>::from).collect();
        matches!(self.kind, Kind::Float).then_some(OrcFloats { id, nans: self.nans as u64, bounds })
    }

    #[inline]
    fn widen_floats(&mut self, least: f64, greatest: f64) {
        let own = self.floats.get_or_insert((least, greatest));
        *own = (if least < own.0 { least } else { own.0 }, if greatest > own.1 { greatest } else { own.1 });
    }

    pub fn add_strings(&mut self, strings: &BinaryViewArray) {
        self.add_to_sum(Some(strings.lengths().map(i128::from).sum()));
        if matches!(self.kind, Kind::String)
            && let Some((least, greatest)) = string_extremes(strings)
        {
            self.widen_strings(least, greatest);
        }
    }

    fn widen_strings(&mut self, least: &[u8], greatest: &[u8]) {
        let cut = |string: &[u8]| string[..string.len().min(RECORDED_BYTES + 1)].to_vec();
        let (least, greatest) = (cut(least), cut(greatest));
        self.strings = Some(match self.strings.take() {
            Some(own) => (own.0.min(least), own.1.max(greatest)),
            None => (least, greatest),
        });
    }

    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.has_null |= other.has_null;
        self.add_to_sum(other.integer_sum);
        self.float_sum += other.float_sum;
        other.integers.into_iter().for_each(|(least, greatest)| self.widen_integers(least, greatest));
        other.floats.into_iter().for_each(|(least, greatest)| self.widen_floats(least, greatest));
        self.nans += other.nans;
        other.ordered_floats.into_iter().for_each(|(least, greatest)| self.widen_ordered_floats(least, greatest));
        other.strings.iter().for_each(|(least, greatest)| self.widen_strings(least, greatest));
    }

    pub fn to_proto(&self) -> ColumnStatistics {
        fn narrow<T: TryFrom<i128>>(number: Option<i128>) -> Option<T> {
            number?.try_into().ok()
        }
        let ((least, greatest), sum) = (self.integers.unzip(), self.integer_sum);
        let mut message =
            ColumnStatistics { values: Some(self.count as u64), has_null: Some(self.has_null), ..Default::default() };
        match self.kind {
            Kind::Boolean => {
                message.booleans = Some(BooleanStatistics { true_count: narrow(sum).into_iter().collect() })
            }
            Kind::Integer => {
                message.integers =
                    Some(IntegerStatistics { minimum: narrow(least), maximum: narrow(greatest), sum: narrow(sum) });
            }
            Kind::Float => {
                let (minimum, maximum) = self.floats.unzip();
                message.floats = Some(FloatStatistics { minimum, maximum, sum: Some(self.float_sum) });
            }
            Kind::Decimal { scale } => {
                let text = |unscaled: Option<i128>| decimal_text(unscaled?, scale);
                message.decimals =
                    Some(DecimalStatistics { minimum: text(least), maximum: text(greatest), sum: text(sum) });
            }
            Kind::Date => message.dates = Some(DateStatistics { minimum: narrow(least), maximum: narrow(greatest) }),
            Kind::Timestamp => {
                let millis = |micros: Option<i128>| narrow(micros.map(|micros| micros.div_euclid(MICROS_PER_MILLI)));
                let nanos =
                    |micros: Option<i128>| narrow(micros.map(|micros| micros.rem_euclid(MICROS_PER_MILLI) * 1000 + 1));
                message.timestamps = Some(TimestampStatistics {
                    minimum_millis: millis(least),
                    maximum_millis: millis(greatest),
                    minimum_nanos: nanos(least),
                    maximum_nanos: nanos(greatest),
                });
            }
            Kind::String => message.strings = Some(self.string_statistics(narrow(sum))),
            Kind::Binary => message.binary = Some(BinaryStatistics { total_bytes: narrow(sum) }),
            Kind::Collection => {
                message.collections =
                    Some(CollectionStatistics { minimum: narrow(least), maximum: narrow(greatest), sum: narrow(sum) });
            }
            Kind::Struct => {}
        }
        message
    }

    fn string_statistics(&self, total_bytes: Option<i64>) -> StringStatistics {
        let Some((least, greatest)) = &self.strings else { return StringStatistics::default() };
        let whole =
            |string: &[u8]| (string.len() <= RECORDED_BYTES).then(|| String::from_utf8_lossy(string).into_owned());
        let (minimum, maximum) = (whole(least), whole(greatest));
        StringStatistics {
            lower_bound: minimum.is_none().then(|| recorded_prefix(least)),
            upper_bound: maximum.is_none().then(|| successor(recorded_prefix(greatest))),
            minimum,
            maximum,
            total_bytes,
        }
    }
}

/// Most strings are ruled out by their first four bytes, which their views hold.
fn string_extremes(strings: &BinaryViewArray) -> Option<(&[u8], &[u8])> {
    let views = strings.views();
    let prefix = |view: u128| ((view >> 32) as u32).swap_bytes();
    let (mut least, mut greatest) = (0, 0);
    let (mut least_view, mut greatest_view) = (*views.first()?, *views.first()?);
    for (row, view) in views.iter().copied().enumerate() {
        if (prefix(view) <= prefix(least_view)) & (view != least_view) && strings.value(row) < strings.value(least) {
            (least, least_view) = (row, view);
        }
        if (prefix(view) >= prefix(greatest_view)) & (view != greatest_view)
            && strings.value(row) > strings.value(greatest)
        {
            (greatest, greatest_view) = (row, view);
        }
    }
    Some((strings.value(least), strings.value(greatest)))
}

/// The whole characters that can be recorded of a longer string.
fn recorded_prefix(string: &[u8]) -> String {
    let end = (0..=RECORDED_BYTES).rfind(|index| string[*index] & 0xC0 != 0x80).unwrap_or(RECORDED_BYTES);
    String::from_utf8_lossy(&string[..end]).into_owned()
}

/// A string that is greater than any that starts with this one.
fn successor(mut prefix: String) -> String {
    while let Some(last) = prefix.pop() {
        if let Some(next) = (last..=char::MAX).nth(1) {
            prefix.push(next);
            return prefix;
        }
    }
    char::MAX.to_string().repeat(RECORDED_BYTES)
}

/// `None` for a sum of more than 38 digits.
fn decimal_text(unscaled: i128, scale: u8) -> Option<String> {
    let mut text = Vec::new();
    push_decimal(&mut text, Some(unscaled).filter(|digits| digits.unsigned_abs() < 10_u128.pow(38))?, scale, true);
    String::from_utf8(text).ok()
}
