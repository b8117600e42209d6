//! A checksum of rows that does not depend on their order or on their batches.
//!
//! Spark compares it between the attempts of a map task, to notice a retry that gives other rows. It
//! is never compared with a checksum of Spark's own, so the hash function is free.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, ToByteSlice};
use datafusion_common::{Result, internal_err};
use firesteel_columns::primitive::Primitive;
use firesteel_columns::{repeated, with_primitive};
use firesteel_runtime::{Node, Operator, Plan, Source};

const SEED: u64 = 0x243F_6A88_85A3_08D3;
const MULTIPLIER: u64 = 0x9E37_79B9_7F4A_7C15;
/// What a null is hashed as, whatever its slot holds.
const NULL: u64 = 0xA409_3822_299F_31D0;

/// The sum of the hashes of the rows so far. Its clones share that sum.
#[derive(Clone, Default)]
pub struct RowChecksum(Arc<AtomicU64>);

impl RowChecksum {
    pub(crate) fn value(&self) -> u64 {
        self.0.load(Relaxed)
    }

    /// Adds each row, together with its partition if `partitions` has those.
    pub(crate) fn add(&self, batch: &RecordBatch, partitions: &[u32]) -> Result<()> {
        let mut hashes = hash_rows(batch.columns(), batch.num_rows())?;
        hashes.iter_mut().zip(partitions).for_each(|(hash, partition)| *hash = mix(*hash, (*partition).into()));
        let sum = hashes.into_iter().fold(0_u64, |sum, hash| sum.wrapping_add(mix(hash, 0)));
        self.0.fetch_add(sum, Relaxed);
        Ok(())
    }

    /// Passes its child's rows on, and adds them.
    pub fn plan(self, node: Node) -> Result<Plan> {
        node.run("RowChecksum", |_, [source]| Ok(Summing { checksum: self, source }))
    }
}

struct Summing {
    checksum: RowChecksum,
    source: Source,
}

impl Operator for Summing {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let Some(batch) = self.source.next_repeated().await? else { return Ok(None) };
        self.checksum.add(&batch, &[])?;
        Ok(Some(batch))
    }
}

/// A folded multiplication.
#[inline]
fn mix(hash: u64, word: u64) -> u64 {
    let product = u128::from(hash ^ word) * u128::from(MULTIPLIER);
    (product as u64 ^ (product >> 64) as u64).wrapping_add(SEED)
}

#[inline]
fn mix_bytes(hash: u64, bytes: &[u8]) -> u64 {
    let (words, rest) = bytes.as_chunks();
    let hash = words.iter().fold(hash, |hash, word| mix(hash, u64::from_le_bytes(*word)));
    if rest.is_empty() { hash } else { mix(hash, rest.iter().fold(0, |word, byte| word << 8 | u64::from(*byte))) }
}

fn hash_rows(columns: &[ArrayRef], rows: usize) -> Result<Vec<u64>> {
    let mut hashes = vec![SEED; rows];
    columns.iter().try_for_each(|column| mix_column(column, &mut hashes))?;
    Ok(hashes)
}

/// A repeated column gives the same hashes as a copy of it.
fn mix_column(column: &ArrayRef, hashes: &mut [u64]) -> Result<()> {
    match column.data_type() {
        DataType::Null => {}
        DataType::Boolean => {
            let flags = column.as_boolean();
            mix_each(column, hashes, |hash, row| mix(hash, flags.value(row).into()));
        }
        DataType::BinaryView => {
            let strings = column.as_binary_view();
            mix_each(column, hashes, |hash, row| {
                let string = strings.value(row);
                mix_bytes(mix(hash, string.len() as u64), string)
            });
        }
        DataType::List(_) | DataType::Struct(_) | DataType::Dictionary(..) => {
            let nested = hash_nested(column)?;
            mix_each(column, hashes, |hash, row| mix(hash, nested[row]));
        }
        other => with_primitive!(
            other,
            T => {
                let numbers = T::values(column);
                mix_each(column, hashes, |hash, row| mix_bytes(hash, numbers[row].to_byte_slice()));
            },
            return internal_err!("no checksum of {other}")
        ),
    }
    Ok(())
}

/// A hash for each row. Those of nulls mean nothing.
fn hash_nested(column: &ArrayRef) -> Result<Vec<u64>> {
    let column = repeated::narrow(column)?;
    if let Some((indices, original)) = repeated::parts(&column) {
        let of_original = hash_nested(original)?;
        return Ok(indices.iter().map(|index| index.map_or(NULL, |index| of_original[index as usize])).collect());
    }
    let Some(lists) = column.as_list_opt::<i32>() else { return hash_rows(column.as_struct().columns(), column.len()) };
    let offsets = lists.offsets();
    let (first, end) = (offsets[0] as usize, offsets[lists.len()] as usize);
    let elements = hash_rows(&[lists.values().slice(first, end - first)], end - first)?;
    let of_list = |bounds: &[i32]| &elements[bounds[0] as usize - first..bounds[1] as usize - first];
    Ok(offsets.windows(2).map(|bounds| of_list(bounds).iter().copied().fold(SEED, mix)).collect())
}

#[inline]
fn mix_each(column: &ArrayRef, hashes: &mut [u64], mix_row: impl Fn(u64, usize) -> u64) {
    let rows = hashes.iter_mut().enumerate();
    match column.nulls() {
        None => rows.for_each(|(row, hash)| *hash = mix_row(*hash, row)),
        Some(nulls) => rows
            .for_each(|(row, hash)| *hash = if nulls.is_valid(row) { mix_row(*hash, row) } else { mix(*hash, NULL) }),
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{BinaryViewArray, ListArray, UInt32Array};
    use arrow::datatypes::Int32Type;
    use firesteel_columns::struct_array;
    use firesteel_runtime::batch::gather;
    use firesteel_runtime::testing::batch;

    use super::*;

    fn checksum(parts: &[Vec<ArrayRef>]) -> u64 {
        let checksum = RowChecksum::default();
        parts.iter().for_each(|columns| checksum.add(&batch(columns.clone()), &[]).unwrap());
        checksum.value()
    }

    fn lists(lists: &[Option<&[i32]>]) -> ArrayRef {
        let elements = |list: &Option<&[i32]>| list.map(|list| list.iter().copied().map(Some).collect::<Vec<_>>());
        Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists.iter().map(elements)))
    }

    fn strings(strings: &[&str]) -> ArrayRef {
        Arc::new(BinaryViewArray::from_iter_values(strings))
    }

    #[test]
    fn order_batches_and_encodings_make_no_difference() {
        let arrays = lists(&[Some(&[1, 2]), None, Some(&[]), Some(&[3])]);
        let numbers = |hidden| i64::array(vec![1, hidden, 3, 4], Some(vec![true, false, true, true].into()));
        let others =
            [strings(&["a", "", "a string of some length", "b"]), struct_array(vec![numbers(0)], None).unwrap()];
        let whole = [&[arrays.clone(), numbers(5)], &others[..]].concat();

        let part = |rows: Vec<u32>| {
            let rows = UInt32Array::from(rows);
            let rest = gather(&[&[numbers(6)], &others[..]].concat(), &rows).unwrap();
            [vec![repeated::refer(&arrays, &rows).unwrap()], rest].concat()
        };
        let sliced = |first, count| whole.iter().map(|column| column.slice(first, count)).collect();
        let expected = checksum(std::slice::from_ref(&whole));
        assert_eq!(checksum(&[part(vec![3, 0]), part(vec![1]), part(vec![2])]), expected);
        assert_eq!(checksum(&[sliced(2, 2), sliced(0, 2)]), expected);
    }

    #[test]
    fn other_rows_give_another_checksum() {
        let longs = |values: &[Option<i64>]| i64::collect(values.iter().copied());
        let tables = [
            vec![longs(&[])],
            vec![longs(&[None])],
            vec![longs(&[Some(0)])],
            vec![longs(&[Some(0), Some(0)])],
            vec![longs(&[Some(1), Some(2)]), longs(&[Some(3), Some(4)])],
            vec![longs(&[Some(1), Some(2)]), longs(&[Some(4), Some(3)])],
            vec![longs(&[Some(3), Some(4)]), longs(&[Some(1), Some(2)])],
            vec![strings(&["ab"]), strings(&["c"])],
            vec![strings(&["a"]), strings(&["bc"])],
            vec![strings(&["\0a"]), strings(&["bc"])],
            vec![lists(&[Some(&[1, 2]), Some(&[])])],
            vec![lists(&[Some(&[2, 1]), Some(&[])])],
            vec![lists(&[Some(&[1]), Some(&[2])])],
        ];
        let sums: std::collections::HashSet<_> = tables.chunks(1).map(checksum).collect();
        assert_eq!(sums.len(), tables.len());
    }
}
