//! Which stored types Spark reads as which of its own, and how their values change on the way.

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

use super::Parquet;
use crate::error::declined;
use crate::scan::calendar::FileCalendar;

const MICROS_PER_DAY: i64 = 86_400_000_000;

/// What a leaf's bare values stand for.
#[derive(Clone, Copy, PartialEq)]
pub enum Stored {
    AsWanted,
    /// The same numbers, in a narrower type.
    Narrower,
    /// The same numbers, but Spark's filters take them for something else.
    Relabelled,
    Unsigned,
    /// Milliseconds for microseconds, or microseconds for nanoseconds.
    Coarser,
    /// Days for microseconds.
    Days,
    /// Decimals with this many digits fewer after the point.
    FewerDigits(u8),
}

pub struct Conversion {
    pub stored: Stored,
    wanted: DataType,
    dating: FileCalendar,
}

impl Conversion {
    pub fn find(
        format: &Parquet,
        footer: &ParquetMetaData,
        leaf: usize,
        stored: &DataType,
        wanted: &SparkType,
    ) -> Result<Self> {
        let spark = format.how.abilities.unwrap_or_default();
        let columns = footer.file_metadata().schema_descr().columns();
        let physical = columns.get(leaf).filter(|_| !stored.is_nested()).map(|column| column.physical_type());
        let found = physical.and_then(|physical| {
            in_any_reader(stored, physical, wanted)
                .or_else(|| spark.widens.then(|| widened(stored, physical, wanted, spark)).flatten())
        });
        let Some(found) = found else { return Err(declined(format!("{stored} is read as {wanted:?}"))) };
        let has_calendar = matches!(wanted, SparkType::Date | SparkType::Timestamp) || found == Stored::Days;
        let may_be_julian = has_calendar && format.how.table_rules.is_none();
        let dating = if may_be_julian { dating(format, footer, leaf, found) } else { FileCalendar::Gregorian };
        Ok(Self { stored: found, wanted: wanted.arrow(), dating })
    }

    pub fn may_refuse_values(&self) -> bool {
        matches!(self.dating, FileCalendar::Unknown)
    }

    pub fn is_julian(&self) -> bool {
        matches!(self.dating, FileCalendar::Julian(_))
    }

    pub fn apply(&self, decoded: &ArrayRef) -> Result<ArrayRef> {
        let nulls = || decoded.nulls().cloned();
        match self.stored {
            Stored::AsWanted | Stored::Narrower | Stored::Relabelled => {
                self.dating.apply(resized(decoded, &self.wanted)?)
            }
            Stored::Coarser => self.dating.apply(mul(decoded, &Int64Array::new_scalar(1000))?),
            Stored::Days => {
                let days = resized(&self.dating.apply(Arc::clone(decoded))?, &DataType::Int64)?;
                Ok(mul(&days, &Int64Array::new_scalar(MICROS_PER_DAY))?)
            }
            Stored::Unsigned if *decoded.data_type() == DataType::Int32 => {
                Ok(i64::array(i32::values(decoded).iter().map(|bits| (*bits as u32).into()).collect(), nulls()))
            }
            Stored::Unsigned => {
                Ok(i128::array(i64::values(decoded).iter().map(|bits| (*bits as u64).into()).collect(), nulls()))
            }
            Stored::FewerDigits(digits) => {
                let factor = 10_i128.pow(digits.into());
                let wide = resized(decoded, &SparkType::Decimal { precision: 38, scale: 0 }.arrow())?;
                let scaled = i128::values(&wide).iter().map(|value| value.wrapping_mul(factor)).collect();
                resized(&i128::array(scaled, nulls()), &self.wanted)
            }
        }
    }
}

/// What all versions of both of Spark's readers accept.
fn in_any_reader(stored: &DataType, physical: Physical, wanted: &SparkType) -> Option<Stored> {
    use DataType as D;
    use SparkType as S;
    use TimeUnit as U;
    let is_same_decimal = |precision: u8, scale: i8| *wanted == S::Decimal { precision, scale: scale as u8 };
    Some(match (stored, wanted) {
        (D::Boolean, S::Boolean) | (D::Float32, S::Float) | (D::Float64, S::Double) => Stored::AsWanted,
        (D::Int8, S::Byte) | (D::Int16 | D::UInt8, S::Short) | (D::Int8 | D::Int16 | D::UInt16, S::Int) => {
            Stored::AsWanted
        }
        (D::Int32, S::Int | S::YearMonthInterval) | (D::Int64, S::Long | S::DayTimeInterval) => Stored::AsWanted,
        (D::Utf8 | D::Binary, S::String | S::Binary) | (D::Date32, S::Date) => Stored::AsWanted,
        (D::Decimal128(precision, scale), _) if is_same_decimal(*precision, *scale) => Stored::AsWanted,
        (D::UInt32, S::Long) | (D::UInt64, S::Decimal { precision: 20, scale: 0 }) => Stored::Unsigned,
        (D::Timestamp(U::Microsecond, _), S::Timestamp) | (D::Timestamp(U::Microsecond, None), S::TimestampNtz) => {
            Stored::AsWanted
        }
        (D::Timestamp(U::Millisecond, _), S::Timestamp) | (D::Timestamp(U::Millisecond, None), S::TimestampNtz) => {
            Stored::Coarser
        }
        (D::Time64(U::Microsecond), S::Time) => Stored::Coarser,
        (_, S::Timestamp) if physical == Physical::INT96 => Stored::AsWanted,
        (D::FixedSizeBinary(_), S::Binary) | (D::Null, S::Null) => Stored::Relabelled,
        (D::Null, S::Int) if physical == Physical::INT32 => Stored::Relabelled,
        (D::Timestamp(U::Nanosecond, _), S::Long) if physical == Physical::INT64 => Stored::Relabelled,
        _ => return None,
    })
}

/// What Spark accepts since 4.0.
fn widened(stored: &DataType, physical: Physical, wanted: &SparkType, spark: Abilities) -> Option<Stored> {
    use DataType as D;
    use SparkType as S;
    use TimeUnit as U;
    let as_decimal = |digits: u8, stored_scale: u8| match *wanted {
        S::Decimal { precision, scale } if scale >= stored_scale && precision - scale >= digits - stored_scale => {
            Some(if scale == stored_scale { Stored::Narrower } else { Stored::FewerDigits(scale - stored_scale) })
        }
        _ => None,
    };
    match (stored, wanted) {
        (D::Int8, S::Short) | (D::Int8 | D::Int16 | D::Int32, S::Long) => Some(Stored::Narrower),
        (D::Int8 | D::Int16 | D::Int32 | D::Float32, S::Double) => Some(Stored::Relabelled),
        (D::Date32, S::TimestampNtz) => Some(Stored::Days),
        (D::Decimal128(precision, scale), _) => as_decimal(*precision, u8::try_from(*scale).ok()?),
        _ if !spark.is_vectorised => None,
        (D::Int8 | D::Int16 | D::Int32 | D::Int64, _) => {
            let found = as_decimal(if physical == Physical::INT32 { 10 } else { 20 }, 0)?;
            Some(if found == Stored::Narrower { Stored::Relabelled } else { found })
        }
        (D::Timestamp(U::Microsecond, _), S::TimestampNtz) => Some(Stored::Relabelled),
        (D::Timestamp(U::Millisecond, _), S::TimestampNtz) => Some(Stored::Coarser),
        (_, S::TimestampNtz) if physical == Physical::INT96 => Some(Stored::Relabelled),
        _ => None,
    }
}

fn dating(format: &Parquet, footer: &ParquetMetaData, leaf: usize, stored: Stored) -> FileCalendar {
    let about = footer.file_metadata();
    let entry = |key: &str| about.key_value_metadata()?.iter().find(|entry| entry.key == key);
    let text = |key: &str| entry(key).and_then(|entry| entry.value.as_deref());
    let (gregorian_since, julian_mark, if_unmarked) = match about.schema_descr().column(leaf).physical_type() {
        Physical::INT96 => ("3.1.0", "org.apache.spark.legacyINT96", format.how.int96_calendar()),
        _ => ("3.0.0", "org.apache.spark.legacyDateTime", format.how.datetime_calendar()),
    };
    let calendar = match text("org.apache.spark.version") {
        // Spark compares the versions as text too.
        Some(version) if version < gregorian_since || entry(julian_mark).is_some() => Calendar::Julian,
        Some(_) => Calendar::Gregorian,
        None => if_unmarked,
    };
    if calendar == Calendar::Unknown && is_all_modern(footer, leaf, stored) {
        return FileCalendar::Gregorian;
    }
    FileCalendar::new(calendar, text("org.apache.spark.timeZone").unwrap_or_default(), &format.rebase_callback)
}

fn is_all_modern(footer: &ParquetMetaData, leaf: usize, stored: Stored) -> bool {
    let first_moment = if stored == Stored::Coarser { JulianBefore::MICROS / 1000 } else { JulianBefore::MICROS };
    footer.row_groups().iter().all(|group| match group.column(leaf).statistics() {
        Some(Statistics::Int32(days)) => days.min_opt().is_some_and(|least| *least >= JulianBefore::DAYS),
        Some(Statistics::Int64(moments)) => moments.min_opt().is_some_and(|least| *least >= first_moment),
        _ => false,
    })
}

/// The same values in another type. Integers keep their low bits.
fn resized(decoded: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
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
