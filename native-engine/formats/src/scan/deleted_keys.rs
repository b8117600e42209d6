//! Equality deletes: drops the rows whose values in some columns match a key that the table has deleted.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::BuildHasher;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use arrow::row::{RowConverter, Rows, SortField};
use datafusion_common::Result;
use firesteel_columns::rows;
use firesteel_proto::{FileSplit, file_split};
use firesteel_runtime::memory::Reservation;
use hashbrown::{DefaultHashBuilder, HashTable};

use super::columns::{ColumnSource, find_stored};
use super::failure::ReadFailure;

pub struct DeletedKeys {
    sets: Vec<KeySet>,
    _held: Reservation,
}

/// The key columns of a run of rows, by their index among the scan's columns.
pub type KeyColumns = HashMap<usize, ArrayRef>;

impl DeletedKeys {
    pub fn load(split: &FileSplit, columns: &[ColumnSource], mut reservation: Reservation) -> Result<Self> {
        let sets: Vec<_> = split.deleted_keys.iter().map(|keys| KeySet::new(keys, columns)).collect::<Result<_>>()?;
        if !sets.is_empty() && !reservation.resize(sets.iter().map(KeySet::size).sum())? {
            return Err(ReadFailure::Declined("its deleted keys do not fit into native memory".into()).into());
        }
        Ok(Self { sets, _held: reservation })
    }

    /// Calls `read` once for each column that is part of any key.
    pub fn read_columns(&self, mut read: impl FnMut(usize) -> Result<ArrayRef>) -> Result<KeyColumns> {
        let mut columns = KeyColumns::new();
        for column in self.sets.iter().flat_map(|set| &set.columns) {
            if let Entry::Vacant(entry) = columns.entry(*column) {
                entry.insert(read(*column)?);
            }
        }
        Ok(columns)
    }

    pub fn remove_from(&self, rows: BooleanBuffer, columns: &KeyColumns) -> Result<BooleanBuffer> {
        self.sets.iter().try_fold(rows, |rows, set| Ok(&rows & &set.not_deleted(columns)?))
    }
}

struct KeySet {
    columns: Vec<usize>,
    converter: RowConverter,
    keys: Rows,
    hasher: DefaultHashBuilder,
    /// A hash set of row indexes into `keys`.
    table: HashTable<usize>,
}

impl KeySet {
    fn new(deleted: &file_split::DeletedKeys, all: &[ColumnSource]) -> Result<Self> {
        let (columns, types): (Vec<_>, Vec<_>) =
            deleted.columns.iter().map(|index| find_stored(all, *index)).collect::<Result<_>>()?;
        let converter = RowConverter::new(types.iter().map(|of| SortField::new(of.arrow())).collect())?;
        let keys = converter.convert_columns(&rows::read(deleted.rows.clone(), &types)?.0)?;
        let hasher = DefaultHashBuilder::default();
        let mut table = HashTable::with_capacity(keys.num_rows());
        let hash = |key_index: &usize| hasher.hash_one(keys.row(*key_index));
        for key_index in 0..keys.num_rows() {
            table.insert_unique(hash(&key_index), key_index, hash);
        }
        Ok(Self { columns, converter, keys, hasher, table })
    }

    fn not_deleted(&self, all: &KeyColumns) -> Result<BooleanBuffer> {
        let columns: Vec<_> = self.columns.iter().map(|column| all[column].clone()).collect();
        let rows = self.converter.convert_columns(&columns)?;
        Ok(BooleanBuffer::collect_bool(rows.num_rows(), |index| {
            let row = rows.row(index);
            let hash = self.hasher.hash_one(row);
            self.table.find(hash, |key_index| self.keys.row(*key_index) == row).is_none()
        }))
    }

    fn size(&self) -> usize {
        self.keys.size() + self.table.allocation_size()
    }
}
