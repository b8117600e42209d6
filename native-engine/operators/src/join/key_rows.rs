//! The rows that have a join key. A row with a null in any key column has none, and matches nothing.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::NullBuffer;

/// A row, and the id of its key.
pub type Hit = (u32, u32);

pub fn any_null(keys: &[ArrayRef]) -> Option<NullBuffer> {
    keys.iter().fold(None, |all, key| NullBuffer::union(all.as_ref(), key.nulls())).filter(|all| all.null_count() > 0)
}

pub fn valid_rows(keys: &[ArrayRef], count: usize) -> impl Iterator<Item = usize> {
    let nulls = any_null(keys);
    (0..count).filter(move |row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*row)))
}
