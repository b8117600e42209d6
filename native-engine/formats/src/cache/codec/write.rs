//! Encodes arrays as cached columns, byte for byte as Spark's `ColumnBuilder` writes them.

use std::slice;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::{filter, is_not_null};
use arrow::datatypes::DataType;
use datafusion_common::{Result, internal_err};
use firesteel_columns::primitive::Primitive;
use firesteel_columns::rows::{RowWriter, minimal_bytes, unshared_size};
use firesteel_columns::{SparkType, with_primitive};

use super::compress::{self, Bytes, EncodableValue, Number, Schemes};
use super::{INT_DELTAS, LONG_DELTAS, PLAIN};

/// In an `UnsafeRow` with one field, a nested value starts after 8 bytes of null bits and the field's 8-byte slot.
const ROW_HEADER: usize = 16;

pub struct Written {
    pub data: Vec<u8>,
    /// The size before compression, which Spark plans with.
    pub size: usize,
}

pub fn write(column: &ArrayRef, of: &SparkType, compresses: bool) -> Result<Written> {
    let mut data = (column.null_count() as u32).to_le_bytes().to_vec();
    if let Some(nulls) = column.nulls() {
        data.extend((!nulls.inner()).set_indices_u32().flat_map(u32::to_le_bytes));
    }
    let values = if column.null_count() > 0 { &filter(column, &is_not_null(column)?)? } else { column };
    let size = 4 * column.null_count() + write_values(values, of, compresses, &mut data)?;
    Ok(Written { data, size })
}

/// Equals [`Written::size`], except that it is only an estimate for nested values.
pub fn estimated_size(column: &ArrayRef) -> usize {
    let values = column.len() - column.null_count();
    let of_values = match column.data_type() {
        DataType::BinaryView => {
            let lengths = column.as_binary_view().lengths().enumerate().filter(|(row, _)| column.is_valid(*row));
            4 * values + lengths.map(|(_, length)| length as usize).sum::<usize>()
        }
        nested if nested.is_nested() => 4 * values + unshared_size(column),
        flat => values * flat.primitive_width().unwrap_or(1).min(8),
    };
    4 * column.null_count() + of_values
}

/// Writes the non-null values, and returns their size before compression.
fn write_values(values: &ArrayRef, of: &SparkType, compresses: bool, out: &mut Vec<u8>) -> Result<usize> {
    let allowed = |schemes: Schemes| if compresses { schemes } else { Schemes::default() };
    let runs = Schemes { run_lengths: true, ..Schemes::default() };
    let repeats = Schemes { dictionary: true, ..runs };
    let strings = || values.as_binary_view().iter().flatten().map(Bytes);
    Ok(match (of, of.arrow()) {
        (SparkType::Null, _) => 0,
        (SparkType::String, _) => compress::write(&Vec::from_iter(strings()), allowed(repeats), out),
        (SparkType::Binary, _) => strings().map(|value| value.write(out)).sum(),
        (_, DataType::Decimal128(..)) => {
            for value in i128::values(values) {
                Bytes(minimal_bytes(&value.to_be_bytes())).write(out);
            }
            8 * values.len()
        }
        (_, DataType::List(_) | DataType::Struct(_)) => write_nested(values, of, out)?,
        (SparkType::Decimal { .. } | SparkType::Float | SparkType::Double, physical) => {
            out.extend(PLAIN.to_le_bytes());
            let bytes: &[u8] = with_primitive!(
                physical,
                T => values.as_primitive::<<T as Primitive>::Arrow>().values().inner(),
                return internal_err!("{of:?} is no number")
            );
            out.extend(bytes);
            bytes.len()
        }
        (_, DataType::Boolean) => {
            let flags = values.as_boolean().values().iter().map(|flag| Number::<1>(flag.into()));
            compress::write(&Vec::from_iter(flags), allowed(Schemes { bit_set: true, ..runs }), out)
        }
        (_, DataType::Int8) => compress::write(&numbers::<i8, 1>(values), allowed(runs), out),
        (_, DataType::Int16) => compress::write(&numbers::<i16, 2>(values), allowed(runs), out),
        (_, DataType::Int32) => {
            compress::write(&numbers::<i32, 4>(values), allowed(Schemes { deltas: Some(INT_DELTAS), ..repeats }), out)
        }
        (_, DataType::Int64) => {
            compress::write(&numbers::<i64, 8>(values), allowed(Schemes { deltas: Some(LONG_DELTAS), ..repeats }), out)
        }
        _ => return internal_err!("{of:?} is cached only by Spark"),
    })
}

fn numbers<T: Primitive + Into<i64>, const WIDTH: usize>(values: &ArrayRef) -> Vec<Number<WIDTH>> {
    T::values(values).iter().map(|value| Number((*value).into())).collect()
}

fn write_nested(values: &ArrayRef, of: &SparkType, out: &mut Vec<u8>) -> Result<usize> {
    let writer = RowWriter::new(slice::from_ref(values), [of])?;
    let (mut row, mut size) = (Vec::new(), 0);
    for index in 0..values.len() {
        row.clear();
        writer.append(&mut row, index)?;
        size += Bytes(&row[ROW_HEADER..]).write(out);
    }
    Ok(size)
}
