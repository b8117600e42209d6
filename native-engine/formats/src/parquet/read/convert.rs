//! Decides which Parquet types Spark can read as which Spark types, and converts the decoded values.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array};
use arrow::compute::cast;
use arrow::compute::kernels::numeric::mul;
use arrow::datatypes::{DataType, TimeUnit};
use datafusion_common::{Result, internal_err};
use firesteel_columns::primitive::{Integer, Primitive};
use firesteel_columns::{SparkType, with_integer};
use firesteel_jvm::rebase::JulianBefore;
use firesteel_proto::Calendar;
use firesteel_proto::parquet_read::Abilities;
use parquet::basic::Type as Physical;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::statistics::Statistics;

use super::{Parquet, hive};
use crate::error::declined;
use crate::scan::calendar::FileCalendar;

const MICROS_PER_DAY: i64 = 86_400_000_000;

/// How the values stored in a leaf column relate to the type that the scan asks for.
#[derive(Clone, Copy, PartialEq)]
pub enum StoredAs {
    Wanted,
    /// The same numbers, in a narrower type.
    Narrower,
    /// The values need no scaling, but the file declares another type, so a pushed filter's numbers are not compared
    /// with them.
    OtherType,
    Unsigned,
    /// The file has milliseconds where microseconds are wanted, or microseconds where nanoseconds are wanted.
    CoarserUnit,
    /// The file has dates, and timestamps are wanted.
    Days,
    /// The file has decimals whose scale is smaller by this many digits.
    SmallerScale(u8),
}

pub struct Conversion {
    pub stored: StoredAs,
    wanted: DataType,
    calendar: FileCalendar,
    /// The wanted type, if Hive's rules apply.
    for_hive: Option<SparkType>,
}

impl Conversion {
    pub fn find(
        format: &Parquet,
        footer: &ParquetMetaData,
        leaf: usize,
        stored: &DataType,
        wanted: &SparkType,
    ) -> Result<Self> {
        if format.how.has_hive_rules {
            if !hive::reads_unchanged(footer.file_metadata(), leaf, stored, wanted) {
                return Err(declined(format!("Hive reads {stored} as {wanted:?}")));
            }
            let (calendar, for_hive) = (FileCalendar::Gregorian, Some(wanted.clone()));
            return Ok(Self { stored: StoredAs::OtherType, wanted: wanted.arrow(), calendar, for_hive });
        }
        let spark = format.how.abilities.unwrap_or_default();
        let columns = footer.file_metadata().schema_descr().columns();
        let physical = columns.get(leaf).filter(|_| !stored.is_nested()).map(|column| column.physical_type());
        let found = physical.and_then(|physical| {
            always_accepted(stored, physical, wanted)
                .or_else(|| spark.widens.then(|| widened(stored, physical, wanted, spark)).flatten())
        });
        let Some(found) = found else { return Err(declined(format!("{stored} is read as {wanted:?}"))) };
        let has_calendar = matches!(wanted, SparkType::Date | SparkType::Timestamp) || found == StoredAs::Days;
        let may_be_julian = has_calendar && format.how.table_rules.is_none();
        let calendar = if may_be_julian { find_calendar(format, footer, leaf, found) } else { FileCalendar::Gregorian };
        Ok(Self { stored: found, wanted: wanted.arrow(), calendar, for_hive: None })
    }

    /// Whether `apply` declines the split when it meets an old date, because the file's calendar is unknown.
    pub fn may_refuse_values(&self) -> bool {
        matches!(self.calendar, FileCalendar::Unknown)
    }

    pub fn is_julian(&self) -> bool {
        matches!(self.calendar, FileCalendar::Julian(_))
    }

    /// Converts two bounds, if the values between them stay between the results.
    pub fn keeping_order(&self, bounds: &ArrayRef) -> Option<ArrayRef> {
        let keeps_numbers = matches!(self.stored, StoredAs::Wanted | StoredAs::Narrower)
            && matches!(self.calendar, FileCalendar::Gregorian);
        let converted = cast_truncating(keeps_numbers.then_some(bounds)?, &self.wanted).ok()?;
        let is_in_range = cast_truncating(&converted, bounds.data_type()).is_ok_and(|back| back == Arc::clone(bounds));
        is_in_range.then_some(converted)
    }

    pub fn apply(&self, decoded: &ArrayRef) -> Result<ArrayRef> {
        if let Some(wanted) = &self.for_hive {
            return hive::finish(cast_truncating(decoded, &self.wanted)?, wanted);
        }
        let nulls = || decoded.nulls().cloned();
        match self.stored {
            StoredAs::Wanted | StoredAs::Narrower | StoredAs::OtherType => {
                self.calendar.apply(cast_truncating(decoded, &self.wanted)?)
            }
            StoredAs::CoarserUnit => self.calendar.apply(mul(decoded, &Int64Array::new_scalar(1000))?),
            StoredAs::Days => {
                let days = cast_truncating(&self.calendar.apply(Arc::clone(decoded))?, &DataType::Int64)?;
                Ok(mul(&days, &Int64Array::new_scalar(MICROS_PER_DAY))?)
            }
            StoredAs::Unsigned if *decoded.data_type() == DataType::Int32 => {
                Ok(i64::array(i32::values(decoded).iter().map(|bits| (*bits as u32).into()).collect(), nulls()))
            }
            StoredAs::Unsigned => {
                Ok(i128::array(i64::values(decoded).iter().map(|bits| (*bits as u64).into()).collect(), nulls()))
            }
            StoredAs::SmallerScale(digits) => {
                let factor = 10_i128.pow(digits.into());
                let wide = cast_truncating(decoded, &SparkType::Decimal { precision: 38, scale: 0 }.arrow())?;
                let scaled = i128::values(&wide).iter().map(|value| value.wrapping_mul(factor)).collect();
                cast_truncating(&i128::array(scaled, nulls()), &self.wanted)
            }
        }
    }
}

/// The conversions that Spark's vectorised and row-based readers both accept, in every version.
fn always_accepted(stored: &DataType, physical: Physical, wanted: &SparkType) -> Option<StoredAs> {
    use DataType as D;
    use SparkType as S;
    use TimeUnit as U;
    let is_same_decimal = |precision: u8, scale: i8| *wanted == S::Decimal { precision, scale: scale as u8 };
    Some(match (stored, wanted) {
        (D::Boolean, S::Boolean) | (D::Float32, S::Float) | (D::Float64, S::Double) => StoredAs::Wanted,
        (D::Int8, S::Byte) | (D::Int16 | D::UInt8, S::Short) | (D::Int8 | D::Int16 | D::UInt16, S::Int) => {
            StoredAs::Wanted
        }
        (D::Int32, S::Int | S::YearMonthInterval) | (D::Int64, S::Long | S::DayTimeInterval) => StoredAs::Wanted,
        (D::Utf8 | D::Binary, S::String | S::Binary) | (D::Date32, S::Date) => StoredAs::Wanted,
        (D::Decimal128(precision, scale), _) if is_same_decimal(*precision, *scale) => StoredAs::Wanted,
        (D::UInt32, S::Long) | (D::UInt64, S::Decimal { precision: 20, scale: 0 }) => StoredAs::Unsigned,
        (D::Timestamp(U::Microsecond, _), S::Timestamp) | (D::Timestamp(U::Microsecond, None), S::TimestampNtz) => {
            StoredAs::Wanted
        }
        (D::Timestamp(U::Millisecond, _), S::Timestamp) | (D::Timestamp(U::Millisecond, None), S::TimestampNtz) => {
            StoredAs::CoarserUnit
        }
        (D::Time64(U::Microsecond), S::Time) => StoredAs::CoarserUnit,
        (_, S::Timestamp) if physical == Physical::INT96 => StoredAs::Wanted,
        (D::FixedSizeBinary(_), S::Binary) | (D::Null, S::Null) => StoredAs::OtherType,
        (D::Null, S::Int) if physical == Physical::INT32 => StoredAs::OtherType,
        (D::Timestamp(U::Nanosecond, _), S::Long) if physical == Physical::INT64 => StoredAs::OtherType,
        _ => return None,
    })
}

/// The type widenings that Spark accepts since 4.0.
fn widened(stored: &DataType, physical: Physical, wanted: &SparkType, spark: Abilities) -> Option<StoredAs> {
    use DataType as D;
    use SparkType as S;
    use TimeUnit as U;
    let as_decimal = |digits: u8, stored_scale: u8| match *wanted {
        S::Decimal { precision, scale } if scale >= stored_scale && precision - scale >= digits - stored_scale => {
            Some(if scale == stored_scale { StoredAs::Narrower } else { StoredAs::SmallerScale(scale - stored_scale) })
        }
        _ => None,
    };
    match (stored, wanted) {
        (D::Int8, S::Short) | (D::Int8 | D::Int16 | D::Int32, S::Long) => Some(StoredAs::Narrower),
        (D::Int8 | D::Int16 | D::Int32 | D::Float32, S::Double) => Some(StoredAs::OtherType),
        (D::Date32, S::TimestampNtz) => Some(StoredAs::Days),
        (D::Decimal128(precision, scale), _) => as_decimal(*precision, u8::try_from(*scale).ok()?),
        _ if !spark.is_vectorised => None,
        (D::Int8 | D::Int16 | D::Int32 | D::Int64, _) => {
            let found = as_decimal(if physical == Physical::INT32 { 10 } else { 20 }, 0)?;
            Some(if found == StoredAs::Narrower { StoredAs::OtherType } else { found })
        }
        (D::Timestamp(U::Microsecond, _), S::TimestampNtz) => Some(StoredAs::OtherType),
        (D::Timestamp(U::Millisecond, _), S::TimestampNtz) => Some(StoredAs::CoarserUnit),
        (_, S::TimestampNtz) if physical == Physical::INT96 => Some(StoredAs::OtherType),
        _ => None,
    }
}

/// Finds a column's calendar from the metadata that Spark writes into the footer, or else from the scan's settings.
fn find_calendar(format: &Parquet, footer: &ParquetMetaData, leaf: usize, stored: StoredAs) -> FileCalendar {
    let file_metadata = footer.file_metadata();
    let entry = |key: &str| file_metadata.key_value_metadata()?.iter().find(|entry| entry.key == key);
    let text = |key: &str| entry(key).and_then(|entry| entry.value.as_deref());
    let (gregorian_since, julian_mark, if_unmarked) = match file_metadata.schema_descr().column(leaf).physical_type() {
        Physical::INT96 => ("3.1.0", "org.apache.spark.legacyINT96", format.how.int96_calendar()),
        _ => ("3.0.0", "org.apache.spark.legacyDateTime", format.how.datetime_calendar()),
    };
    let declared = match text("org.apache.spark.version") {
        // Spark also compares the versions as strings, not as numbers.
        Some(version) if version < gregorian_since || entry(julian_mark).is_some() => Calendar::Julian,
        Some(_) => Calendar::Gregorian,
        None => if_unmarked,
    };
    if declared == Calendar::Unknown && has_no_old_dates(footer, leaf, stored) {
        return FileCalendar::Gregorian;
    }
    FileCalendar::new(declared, text("org.apache.spark.timeZone").unwrap_or_default(), &format.rebase_callback)
}

/// Whether the statistics show that no value is old enough for the Julian and Gregorian calendars to differ.
fn has_no_old_dates(footer: &ParquetMetaData, leaf: usize, stored: StoredAs) -> bool {
    let first_moment = if stored == StoredAs::CoarserUnit { JulianBefore::MICROS / 1000 } else { JulianBefore::MICROS };
    footer.row_groups().iter().all(|group| match group.column(leaf).statistics() {
        Some(Statistics::Int32(days)) => days.min_opt().is_some_and(|least| *least >= JulianBefore::DAYS),
        Some(Statistics::Int64(moments)) => moments.min_opt().is_some_and(|least| *least >= first_moment),
        _ => false,
    })
}

/// Casts to another type. An integer that does not fit is truncated to its low bits.
fn cast_truncating(decoded: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    if decoded.data_type() == to {
        return Ok(Arc::clone(decoded));
    } else if to.is_floating() {
        return Ok(cast(decoded, to)?);
    }
    with_integer!(
        decoded.data_type(),
        A => with_integer!(to, B => Ok(truncated::<A, B>(decoded)), internal_err!("integers as {to}")),
        Ok(cast(decoded, to)?)
    )
}

fn truncated<A: Integer, B: Integer>(decoded: &ArrayRef) -> ArrayRef {
    B::array(A::values(decoded).iter().map(|value| B::truncate((*value).into())).collect(), decoded.nulls().cloned())
}
