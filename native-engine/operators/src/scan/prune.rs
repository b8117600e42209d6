//! Skips row groups by their statistics.

use std::cmp::Ordering;

use arrow::array::{Array, ArrayRef, AsArray};
use firesteel_expressions::primitive::Integer;
use firesteel_expressions::with_integer;
use parquet::basic::ConvertedType;
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::statistics::{Statistics, ValueStatistics};

use super::shape::{Members, Shape, Stored};

/// A condition that every wanted row meets.
pub struct Bound {
    pub column: usize,
    pub value: ArrayRef,
    pub upper: bool,
    pub inclusive: bool,
}

fn first<T: Integer>(values: &ArrayRef) -> i128 {
    T::values(values)[0].into()
}

impl Bound {
    pub(super) fn excludes(&self, group: &RowGroupMetaData, columns: &Members) -> bool {
        let Ok((_, Shape::Leaf { index, stored: Stored::AsWanted, .. })) = &columns.0[self.column] else {
            return false;
        };
        let chunk = group.column(*index);
        let Some(statistics) = chunk.statistics() else { return false };
        if statistics.null_count_opt() == Some(group.num_rows() as u64) {
            return true;
        }
        let integer = with_integer!(self.value.data_type(), T => Some(first::<T>(&self.value)), None);
        let is_decimal = chunk.column_descr().converted_type() == ConvertedType::DECIMAL;
        let order = match (statistics, integer) {
            (Statistics::Int32(range), Some(bound)) => self.nearest(range).map(|value| i128::from(*value).cmp(&bound)),
            (Statistics::Int64(range), Some(bound)) => self.nearest(range).map(|value| i128::from(*value).cmp(&bound)),
            // The deprecated statistics compare bytes as signed.
            (Statistics::ByteArray(range), None) if !statistics.is_min_max_deprecated() && !is_decimal => {
                self.nearest(range).map(|value| value.data().cmp(self.value.as_binary_view().value(0)))
            }
            _ => None,
        };
        let outside = if self.upper { Ordering::Greater } else { Ordering::Less };
        order.is_some_and(|order| order == outside || (order.is_eq() && !self.inclusive))
    }

    /// The value of a row group that comes nearest to meeting this bound.
    fn nearest<'a, T>(&self, range: &'a ValueStatistics<T>) -> Option<&'a T> {
        if self.upper { range.min_opt() } else { range.max_opt() }
    }
}
