//! The rules of Hive's reader. Whatever it would convert in a way of its own is left to it, from that row on.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::DataType;
use datafusion_common::Result;
use firesteel_columns::SparkType;
use firesteel_jvm::rebase::JulianBefore;
use parquet::basic::Type as Physical;
use parquet::file::metadata::{FileMetaData, RowGroupMetaData};

use crate::error::declined;
use crate::java_strings::all_mended;

/// Whether Hive gives the stored values of this leaf column unchanged, unless `finish` objects.
pub fn reads_unchanged(file: &FileMetaData, leaf: usize, stored: &DataType, wanted: &SparkType) -> bool {
    use DataType as D;
    use SparkType as S;
    let Some(column) = file.schema_descr().columns().get(leaf) else { return false };
    // Hive finds the fields of a list's elements only below a repeated group with one of these names.
    let (groups, physical) = (column.path().parts().split_last().map_or(&[][..], |it| it.1), column.physical_type());
    let usual_lists = groups.iter().skip(1).filter(|name| *name == "bag" || *name == "list").count();
    usual_lists == column.max_rep_level() as usize
        && match (stored, wanted) {
            (D::Boolean, S::Boolean) | (D::Float32, S::Float) | (D::Float64, S::Double) | (D::Date32, S::Date) => true,
            (D::Int8, S::Byte) | (D::Int16, S::Short) | (D::Int8 | D::Int16 | D::Int32, S::Int | S::Long) => true,
            (D::Int64, S::Long) | (D::Utf8 | D::Binary, S::String) | (D::Binary, S::Binary) => true,
            (D::Decimal128(precision, scale), _) => {
                *wanted == S::Decimal { precision: *precision, scale: *scale as u8 }
                    && physical == Physical::FIXED_LEN_BYTE_ARRAY
            }
            // The timestamps of any other writer are taken to be in local time.
            (_, S::Timestamp) => {
                physical == Physical::INT96 && file.created_by().is_some_and(|name| name.starts_with("parquet-mr"))
            }
            _ => false,
        }
}

pub fn finish(values: ArrayRef, of: &SparkType) -> Result<ArrayRef> {
    match of {
        SparkType::Date | SparkType::Timestamp if JulianBefore::any_of(&values) => Err(declined("a date is old")),
        SparkType::String => Ok(Arc::new(all_mended(values.as_binary_view()))),
        _ => Ok(values),
    }
}

/// The split that contains this byte reads the row group.
pub fn position_of(group: &RowGroupMetaData) -> u64 {
    group.columns().first().map_or(0, |first| first.data_page_offset() as u64)
}
