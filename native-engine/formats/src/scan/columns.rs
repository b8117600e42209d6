//! Where each column of a scan comes from.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray, BooleanBufferBuilder, Int64Array, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::numeric::add;
use arrow::compute::kernels::zip::zip;
use arrow::compute::{is_null, take};
use datafusion_common::{Result, internal_datafusion_err};
use firesteel_columns::{SparkType, repeated, rows, slot_bytes};
use firesteel_expressions::Value;
use firesteel_proto::FileSplit;
use firesteel_proto::file_split::substitute::Rows;

/// See `ScanColumn` in `scan.proto`.
pub enum Column {
    Stored {
        of: SparkType,
        /// Has one row, with the value for a file that lacks the column.
        default: ArrayRef,
    },
    Constant(SparkType),
    RowIndex,
    FileName,
    SplitStart,
    SplitLength,
}

impl Column {
    /// What it takes for each row, even if the file stores nothing.
    pub fn least_row_bytes(&self) -> usize {
        match self {
            Self::Stored { default, .. } => repeated::copied_size(default, 0..1),
            Self::Constant(of) => slot_bytes(&of.arrow()),
            Self::FileName => slot_bytes(&SparkType::String.arrow()),
            Self::RowIndex | Self::SplitStart | Self::SplitLength => size_of::<i64>(),
        }
    }
}

/// A column within one split.
pub enum Origin {
    Stored {
        index: usize,
        default: ArrayRef,
        for_nulls: Option<NullSubstitute>,
    },
    /// Has one row.
    Constant(ArrayRef),
    RowIndex,
}

pub struct NullSubstitute {
    /// Has one row.
    value: ArrayRef,
    adds_row_index: bool,
}

impl NullSubstitute {
    pub fn fill(&self, stored: &ArrayRef, run: &Range<u64>, rows: Option<&[u32]>) -> Result<ArrayRef> {
        let mut values = repeat(&self.value, stored.len())?;
        if self.adds_row_index {
            values = add(&values, &row_indexes(run, rows))?;
        }
        Ok(zip(&is_null(stored)?, &values, stored)?)
    }
}

/// The place among all columns, and the type, of the stored column that a split refers to.
pub fn find_stored(columns: &[Column], index: u32) -> Result<(usize, SparkType)> {
    let mut stored = columns.iter().enumerate().filter_map(|(place, column)| match column {
        Column::Stored { of, .. } => Some((place, of.clone())),
        _ => None,
    });
    stored.nth(index as usize).ok_or_else(|| internal_datafusion_err!("the scan has no stored column {index}"))
}

pub fn origins(columns: &[Column], split: &FileSplit) -> Result<Vec<Origin>> {
    let constant_type = |column: &Column| if let Column::Constant(of) = column { Some(of.clone()) } else { None };
    let types: Vec<_> = columns.iter().filter_map(constant_type).collect();
    let mut constants = rows::read(split.constants.clone(), &types)?.0.into_iter();
    let number = |value: u64| Origin::Constant(Arc::new(Int64Array::from(vec![value as i64])));

    let mut origins = Vec::new();
    let mut stored = 0..;
    for column in columns {
        origins.extend(match column {
            Column::Stored { default, .. } => {
                stored.next().map(|index| Origin::Stored { index, default: default.clone(), for_nulls: None })
            }
            Column::Constant(_) => constants.next().map(Origin::Constant),
            Column::RowIndex => Some(Origin::RowIndex),
            Column::FileName => Some(Origin::Constant(Arc::new(BinaryViewArray::from_iter_values([&split.name])))),
            Column::SplitStart => Some(number(split.start)),
            Column::SplitLength => Some(number(split.length)),
        });
    }
    for substitute in &split.substitutes {
        let (column, of) = find_stored(columns, substitute.column)?;
        let value = rows::read(substitute.value.clone(), &[of])?.0.remove(0);
        match (substitute.rows(), &mut origins[column]) {
            (rows @ (Rows::Nulls | Rows::NullsCounting), Origin::Stored { for_nulls, .. }) => {
                *for_nulls = Some(NullSubstitute { value, adds_row_index: rows == Rows::NullsCounting });
            }
            (_, origin) => *origin = Origin::Constant(value),
        }
    }
    Ok(origins)
}

pub fn repeat(value: &ArrayRef, rows: usize) -> Result<ArrayRef> {
    Value { array: Arc::clone(value), scalar: true }.expand(rows)
}

/// As `repeat`, but gives the `latest` result again if it has as many rows.
pub fn repeat_again(value: &ArrayRef, rows: usize, latest: &mut Option<ArrayRef>) -> Result<ArrayRef> {
    let column = latest.take().filter(|column| column.len() == rows).map_or_else(|| repeat(value, rows), Ok)?;
    Ok(Arc::clone(latest.insert(column)))
}

pub fn pick(all: &ArrayRef, rows: Option<&[u32]>) -> Result<ArrayRef> {
    rows.map_or_else(|| Ok(Arc::clone(all)), |rows| Ok(take(all, &UInt32Array::from(rows.to_vec()), None)?))
}

pub fn row_indexes(run: &Range<u64>, rows: Option<&[u32]>) -> ArrayRef {
    Arc::new(match rows {
        Some(rows) => Int64Array::from_iter_values(rows.iter().map(|row| run.start as i64 + i64::from(*row))),
        None => Int64Array::from_iter_values(run.start as i64..run.end as i64),
    })
}

/// The rows of a run that are not deleted. The bitmap may end before the file does.
pub fn surviving(split: &FileSplit, run: &Range<u64>) -> BooleanBuffer {
    let unmarked = unmarked(&split.deleted, run);
    if split.keeps_marked_rows { !&unmarked } else { unmarked }
}

fn unmarked(deleted: &[u8], run: &Range<u64>) -> BooleanBuffer {
    let count = (run.end - run.start) as usize;
    let known = (run.start as usize).min(8 * deleted.len())..(run.end as usize).min(8 * deleted.len());
    if known.is_empty() {
        return BooleanBuffer::new_set(count);
    }
    let mut flags = BooleanBufferBuilder::new(count);
    flags.append_packed_range(known, deleted);
    flags.resize(count);
    !&flags.finish()
}

/// An unscaled decimal, as files store it.
#[inline]
pub fn from_big_endian(bytes: &[u8]) -> Option<i128> {
    let (sign, rest) = bytes.split_first().filter(|_| bytes.len() <= 16)?;
    Some(rest.iter().fold(i128::from(*sign as i8), |number, byte| number << 8 | i128::from(*byte)))
}
