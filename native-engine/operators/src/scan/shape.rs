//! Matches a file's schema with the types that Spark asks for, and converts what is decoded.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, new_null_array};
use arrow::compute::cast;
use arrow::compute::kernels::numeric::mul;
use arrow::datatypes::{DataType, Fields, TimeUnit};
use datafusion_common::{Result, internal_err, not_impl_err};
use firesteel_expressions::primitive::{Integer, Primitive};
use firesteel_expressions::{SparkType, list_array, struct_array, with_integer};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::Type as Physical;
use parquet::file::metadata::{FileMetaData, ParquetMetaData};
use parquet::file::statistics::Statistics;

use super::ParquetScan;

/// From these moments on, Spark reads the Julian and the Gregorian calendar alike.
const SAME_DAYS: i64 = -141_427;
const SAME_MILLIS: i64 = -2_208_988_800_000;

pub enum Shape {
    Leaf { index: usize, wanted: DataType, stored: Stored },
    List(Box<Shape>),
    Struct(Members),
}

/// What a leaf's bare values stand for.
#[derive(Clone, Copy, PartialEq)]
pub enum Stored {
    AsWanted,
    Millis,
    Unsigned,
}

/// For each wanted field, its position among the decoded ones and its shape; or else its type.
pub struct Members(pub Vec<std::result::Result<(usize, Shape), DataType>>);

pub struct Matcher<'a> {
    scan: &'a ParquetScan,
    footer: &'a ParquetMetaData,
    file: &'a FileMetaData,
    /// The leaf columns to decode.
    pub leaves: Vec<usize>,
}

impl<'a> Matcher<'a> {
    pub fn new(scan: &'a ParquetScan, footer: &'a ParquetMetaData) -> Self {
        Self { scan, footer, file: footer.file_metadata(), leaves: Vec::new() }
    }

    pub fn root(&mut self) -> Result<Members> {
        let stored = parquet_to_arrow_schema(self.file.schema_descr(), None).map_err(arrow::error::ArrowError::from)?;
        let wanted: Vec<_> = self.scan.names.iter().cloned().zip(self.scan.types.iter().cloned()).collect();
        self.members(stored.fields(), &wanted, 0)
    }

    fn members(&mut self, stored: &Fields, wanted: &[(String, SparkType)], first_leaf: usize) -> Result<Members> {
        let fold = |name: &str| if self.scan.case_sensitive { name.to_owned() } else { name.to_lowercase() };
        let names: Vec<_> = stored.iter().map(|field| fold(field.name())).collect();
        let position = |(name, _): &(String, _)| {
            let name = fold(name);
            match (names.iter().position(|other| *other == name), names.iter().rposition(|other| *other == name)) {
                (first, last) if first != last => not_impl_err!("several fields are called {name}"),
                (None, _) if self.scan.has_defaults => not_impl_err!("{name} is missing and may have a default"),
                (found, _) => Ok(found),
            }
        };
        let positions: Vec<_> = wanted.iter().map(position).collect::<Result<_>>()?;
        let decoded: std::collections::BTreeSet<_> = positions.iter().flatten().copied().collect();
        if decoded.len() < positions.iter().flatten().count() {
            return not_impl_err!("a field is asked for twice");
        }
        let member = |(position, (_, of)): (&Option<usize>, &(String, SparkType))| {
            let Some(position) = *position else { return Ok(Err(of.arrow())) };
            let leaf = first_leaf + stored[..position].iter().map(|field| leaf_count(field.data_type())).sum::<usize>();
            Ok(Ok((decoded.range(..position).count(), self.shape(stored[position].data_type(), of, leaf)?)))
        };
        positions.iter().zip(wanted).map(member).collect::<Result<_>>().map(Members)
    }

    fn shape(&mut self, stored: &DataType, wanted: &SparkType, leaf: usize) -> Result<Shape> {
        Ok(match (stored, wanted) {
            (DataType::Struct(stored), SparkType::Struct(wanted)) => {
                let members = self.members(stored, wanted, leaf)?;
                if members.0.iter().all(|member| member.is_err()) {
                    return not_impl_err!("a struct has none of the wanted fields");
                }
                Shape::Struct(members)
            }
            (DataType::List(stored), SparkType::Array(wanted)) => {
                Shape::List(Box::new(self.shape(stored.data_type(), wanted, leaf)?))
            }
            (DataType::Map(entry, _), SparkType::Map(key, value)) => {
                let DataType::Struct(halves) = entry.data_type() else { return internal_err!("a map without entries") };
                let key = self.shape(halves[0].data_type(), key, leaf)?;
                let value = self.shape(halves[1].data_type(), value, leaf + leaf_count(halves[0].data_type()))?;
                Shape::List(Box::new(Shape::Struct(Members(vec![Ok((0, key)), Ok((1, value))]))))
            }
            _ if self.reads(stored, wanted, leaf) => {
                self.leaves.push(leaf);
                let stored = match stored {
                    DataType::Timestamp(TimeUnit::Millisecond, _) => Stored::Millis,
                    DataType::UInt32 | DataType::UInt64 => Stored::Unsigned,
                    _ => Stored::AsWanted,
                };
                Shape::Leaf { index: leaf, wanted: wanted.arrow(), stored }
            }
            _ => return not_impl_err!("{stored} is read as {wanted:?}, or is in the Julian calendar"),
        })
    }

    fn reads(&self, stored: &DataType, wanted: &SparkType, leaf: usize) -> bool {
        use {DataType as D, SparkType as S};
        let gregorian = |same_from: i64| {
            self.is_gregorian("3.0.0", "org.apache.spark.legacyDateTime", self.scan.gregorian_datetimes)
                || self.is_at_least(leaf, same_from)
        };
        match (stored, wanted) {
            (D::Boolean, S::Boolean) | (D::Float32, S::Float) | (D::Float64, S::Double) => true,
            (D::Int8, S::Byte) | (D::Int16, S::Short) | (D::Int32, S::Int | S::YearMonthInterval) => true,
            (D::Int64, S::Long | S::DayTimeInterval) | (D::Utf8 | D::Binary, S::String | S::Binary) => true,
            (D::Decimal128(p, s), S::Decimal { precision, scale }) => p == precision && *s as u8 == *scale,
            (D::UInt8, S::Short) | (D::Int8 | D::Int16 | D::UInt16, S::Int) | (D::UInt32, S::Long) => true,
            (D::UInt64, S::Decimal { precision: 20, scale: 0 }) => true,
            (D::Date32, S::Date) => gregorian(SAME_DAYS),
            (D::Timestamp(TimeUnit::Millisecond | TimeUnit::Microsecond, None), _) => *wanted == S::TimestampNtz,
            (D::Timestamp(TimeUnit::Millisecond, _), S::Timestamp) => gregorian(SAME_MILLIS),
            (D::Timestamp(TimeUnit::Microsecond, _), S::Timestamp) => gregorian(SAME_MILLIS * 1000),
            (D::Timestamp(..), S::Timestamp) => {
                self.file.schema_descr().column(leaf).physical_type() == Physical::INT96
                    && self.is_gregorian("3.1.0", "org.apache.spark.legacyINT96", self.scan.gregorian_int96)
            }
            _ => false,
        }
    }

    fn is_at_least(&self, leaf: usize, bound: i64) -> bool {
        self.footer.row_groups().iter().all(|group| match group.column(leaf).statistics() {
            Some(Statistics::Int32(range)) => range.min_opt().is_some_and(|least| i64::from(*least) >= bound),
            Some(Statistics::Int64(range)) => range.min_opt().is_some_and(|least| *least >= bound),
            _ => false,
        })
    }

    /// Spark compares the versions as text too.
    fn is_gregorian(&self, since_version: &str, legacy_mark: &str, if_unmarked: bool) -> bool {
        let entry = |key: &str| self.file.key_value_metadata()?.iter().find(|entry| entry.key == key);
        match entry("org.apache.spark.version").and_then(|entry| entry.value.as_deref()) {
            Some(version) => version >= since_version && entry(legacy_mark).is_none(),
            None => if_unmarked,
        }
    }
}

fn leaf_count(of: &DataType) -> usize {
    match of {
        DataType::List(child) | DataType::Map(child, _) => leaf_count(child.data_type()),
        DataType::Struct(fields) => fields.iter().map(|field| leaf_count(field.data_type())).sum(),
        _ => 1,
    }
}

impl Members {
    fn convert(&self, decoded: &[ArrayRef], rows: usize) -> Result<Vec<ArrayRef>> {
        let convert = |member: &std::result::Result<(usize, Shape), DataType>| match member {
            Ok((position, shape)) => shape.convert(&decoded[*position]),
            Err(missing) => Ok(new_null_array(missing, rows)),
        };
        self.0.iter().map(convert).collect()
    }
}

impl Shape {
    pub fn convert(&self, decoded: &ArrayRef) -> Result<ArrayRef> {
        let nulls = decoded.nulls().cloned();
        match self {
            Self::Struct(members) => {
                struct_array(members.convert(decoded.as_struct().columns(), decoded.len())?, nulls)
            }
            Self::List(element) => {
                let (offsets, elements): (_, ArrayRef) = match decoded.as_map_opt() {
                    Some(map) => (map.offsets(), Arc::new(map.entries().clone())),
                    None => (decoded.as_list().offsets(), Arc::clone(decoded.as_list::<i32>().values())),
                };
                list_array(offsets.clone(), element.convert(&elements)?, nulls)
            }
            Self::Leaf { stored: Stored::Millis, .. } => Ok(mul(decoded, &Int64Array::new_scalar(1000))?),
            Self::Leaf { stored: Stored::Unsigned, .. } => Ok(match decoded.data_type() {
                DataType::Int32 => i64::array(i32::values(decoded).iter().map(|n| (*n as u32).into()).collect(), nulls),
                _ => i128::array(i64::values(decoded).iter().map(|n| (*n as u64).into()).collect(), nulls),
            }),
            Self::Leaf { wanted, .. } if wanted == decoded.data_type() => Ok(Arc::clone(decoded)),
            Self::Leaf { wanted, .. } => with_integer!(
                decoded.data_type(),
                A => with_integer!(wanted, B => Ok(resize::<A, B>(decoded)), internal_err!("integers as {wanted}")),
                Ok(cast(decoded, wanted)?)
            ),
        }
    }
}

fn resize<A: Integer, B: Integer>(decoded: &ArrayRef) -> ArrayRef {
    B::array(A::values(decoded).iter().map(|value| B::truncate((*value).into())).collect(), decoded.nulls().cloned())
}
