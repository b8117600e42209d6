//! Columns that repeat arrays and maps without copying them.
//!
//! A join, a generator, a window or a lambda may give thousands of rows the same large array. Such
//! a column is an Arrow dictionary: for each row, an index into the original column. A row is null
//! exactly where its index is. Strings need none of this, since they are views already.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DictionaryArray, UInt32Array, new_null_array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::{interleave, take};
use arrow::datatypes::{DataType, UInt32Type};
use datafusion_common::Result;

use crate::allowance;

/// Up to this size, copying costs less than handling a repeated column would.
const CHEAP_COPY_BYTES: usize = 256 << 10;

pub fn holds_lists(of: &DataType) -> bool {
    match of {
        DataType::List(_) | DataType::Dictionary(..) => true,
        DataType::Struct(fields) => fields.iter().any(|field| holds_lists(field.data_type())),
        _ => false,
    }
}

pub fn is_repeated(column: &ArrayRef) -> bool {
    matches!(column.data_type(), DataType::Dictionary(..))
}

/// The indices and the original column.
pub fn parts(column: &dyn Array) -> Option<(&UInt32Array, &ArrayRef)> {
    column.as_dictionary_opt::<UInt32Type>().map(|repeated| (repeated.keys(), repeated.values()))
}

/// The bytes that a copy of some rows takes. Copying a string copies only its 16-byte view.
pub fn copied_size(column: &dyn Array, rows: Range<usize>) -> usize {
    match column.data_type() {
        DataType::List(_) => {
            let list = column.as_list::<i32>();
            let elements = list.offsets()[rows.start] as usize..list.offsets()[rows.end] as usize;
            4 * rows.len() + copied_size(list.values(), elements)
        }
        DataType::Struct(_) => column.as_struct().columns().iter().map(|field| copied_size(field, rows.clone())).sum(),
        DataType::BinaryView => 16 * rows.len(),
        DataType::Dictionary(..) => 4 * rows.len(),
        other => other.primitive_width().unwrap_or(1) * rows.len(),
    }
}

fn size_of_copy(source: &ArrayRef, indices: &UInt32Array) -> usize {
    match holds_lists(source.data_type()) {
        _ if source.is_empty() => 0,
        true => indices.iter().flatten().map(|row| copied_size(source, row as usize..row as usize + 1)).sum(),
        false => copied_size(source, 0..1) * indices.len(),
    }
}

/// Copies some rows into an ordinary column, and charges the allowance for them.
pub fn copy(source: &ArrayRef, indices: &UInt32Array) -> Result<ArrayRef> {
    if is_repeated(source) {
        return flatten(&take(source, indices, None)?);
    }
    let size = size_of_copy(source, indices);
    allowance::spend(size)?;
    // Arrow's `take` reserves room for an array of average length for each index, even for a null. Where that
    // is far more than the rows need, `interleave` is used instead.
    let reserved = copied_size(source, 0..source.len()) / source.len().max(1) * indices.len();
    if reserved <= 2 * size + CHEAP_COPY_BYTES {
        return Ok(take(source, indices, None)?);
    }
    let sources: Vec<_> = indices.iter().map(|index| index.map_or((1, 0), |index| (0, index as usize))).collect();
    Ok(interleave(&[source, &new_null_array(source.data_type(), 1)], &sources)?)
}

/// Takes some rows of a column. The result is a repeated column if the source is one, or if a copy would be
/// large.
pub fn repeat(source: &ArrayRef, indices: &UInt32Array) -> Result<ArrayRef> {
    let is_costly = || holds_lists(source.data_type()) && size_of_copy(source, indices) > CHEAP_COPY_BYTES;
    if is_repeated(source) || is_costly() { refer(source, indices) } else { copy(source, indices) }
}

/// Takes some rows of a column. The result is a repeated column whenever they hold arrays or maps, however
/// small.
pub fn refer(source: &ArrayRef, indices: &UInt32Array) -> Result<ArrayRef> {
    if source.is_empty() {
        return Ok(new_null_array(flatten(source)?.data_type(), indices.len()));
    } else if is_repeated(source) || !holds_lists(source.data_type()) {
        return Ok(take(source, indices, None)?);
    }
    let index = |row: usize| if indices.is_valid(row) { indices.value(row) } else { 0 };
    let is_valid = |row: usize| indices.is_valid(row) && source.is_valid(index(row) as usize);
    let indices = match indices.null_count() + source.null_count() {
        0 => indices.clone(),
        _ => {
            let nulls = NullBuffer::new(BooleanBuffer::collect_bool(indices.len(), is_valid));
            UInt32Array::new((0..indices.len()).map(index).collect(), Some(nulls))
        }
    };
    Ok(Arc::new(DictionaryArray::try_new(indices, Arc::clone(source))?))
}

/// The same rows in an ordinary column. Flattening a repeated column charges the allowance.
pub fn flatten(column: &ArrayRef) -> Result<ArrayRef> {
    parts(column).map_or_else(|| Ok(Arc::clone(column)), |(indices, original)| copy(original, indices))
}

/// Makes the rows of a repeated column null where `rows` is false, so that they are never copied. An ordinary
/// column is returned as it is.
pub fn only(column: &ArrayRef, rows: &BooleanBuffer) -> Result<ArrayRef> {
    let Some((indices, original)) = parts(column) else { return Ok(Arc::clone(column)) };
    let nulls = NullBuffer::union(indices.nulls(), Some(&NullBuffer::new(rows.clone())));
    refer(original, &UInt32Array::new(indices.values().clone(), nulls))
}

/// The same rows of a repeated column, over an original column that has only the rows that they refer to.
pub fn narrow(column: &ArrayRef) -> Result<ArrayRef> {
    let Some((indices, original)) = parts(column) else { return Ok(Arc::clone(column)) };
    let mut used: Vec<u32> = indices.iter().flatten().collect();
    used.dedup();
    used.sort_unstable();
    used.dedup();
    let kept = match used[..] {
        [] => return flatten(column),
        [first, ..] if used[used.len() - 1] - first == used.len() as u32 - 1 => {
            original.slice(first as usize, used.len())
        }
        _ => copy(original, &used.clone().into())?,
    };
    refer(&kept, &indices.unary(|index| used.binary_search(&index).unwrap_or(0) as u32))
}

#[cfg(test)]
mod tests {
    use arrow::array::ListArray;
    use arrow::datatypes::Int32Type;
    use rand_mt::Mt;

    use super::*;

    fn lists(random: &mut Mt, rows: usize, longest: u32) -> ArrayRef {
        let list = |row: i32| {
            (!random.next_u32().is_multiple_of(5)).then(|| vec![Some(row); (random.next_u32() % longest) as usize])
        };
        Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>((0..rows as i32).map(list)))
    }

    #[test]
    fn indices_stand_for_the_rows_of_a_copy() {
        let mut random = Mt::new(1);
        for rows in [1, 2, 7, 300] {
            let source = lists(&mut random, rows, 6);
            let mut indices = |count: usize, below: usize| -> UInt32Array {
                (0..count)
                    .map(|_| (!random.next_u32().is_multiple_of(6)).then(|| random.next_u32() % below as u32))
                    .collect()
            };
            let (first, second) = (indices(40, rows), indices(25, 40));
            let copied = take(&take(&source, &first, None).unwrap(), &second, None).unwrap();
            let referred = refer(&refer(&source, &first).unwrap(), &second).unwrap();
            for column in [narrow(&referred).unwrap(), referred] {
                assert!((0..25).all(|row| column.is_null(row) == copied.is_null(row)));
                assert_eq!(&flatten(&column).unwrap(), &copied);
            }
        }
    }

    #[test]
    fn only_a_large_copy_is_avoided() {
        let source: ArrayRef = Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>([Some(vec![Some(1); 1000])]));
        assert!(!is_repeated(&repeat(&source, &vec![0; 10].into()).unwrap()));
        assert!(is_repeated(&repeat(&source, &vec![0; 1000].into()).unwrap()));
    }
}
