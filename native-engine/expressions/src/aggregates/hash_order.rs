//! The orders in which the JVM's hash tables would list a group's values. They show in the results of
//! `collect_set` and `mode`.

use firesteel_columns::SparkType;

use super::value_list::{ValueList, read_integer};
use crate::functions::hash::{HashAlgorithm, Murmur3};

const OPEN_HASH_MAP_FIRST_SLOTS: usize = 64;
const OPEN_HASH_MAP_LOAD_FACTOR: f64 = 0.7;

/// The positions of the values in the order of Spark's `OpenHashMap`. That is a table with quadratic probing,
/// which is rebuilt here one insertion at a time.
pub fn open_hash_map_order(values: &ValueList, of: &SparkType) -> Vec<usize> {
    let insert = |table: &mut [Option<usize>], position: usize| {
        let mut slot = Murmur3::bytes(&hash_code(values.get(position), of).to_le_bytes(), 0) as usize;
        for stride in 1.. {
            slot &= table.len() - 1;
            if *table[slot].get_or_insert(position) == position {
                break;
            }
            slot += stride;
        }
    };
    let mut table = vec![None; OPEN_HASH_MAP_FIRST_SLOTS];
    for position in 0..values.len() {
        insert(&mut table, position);
        if position + 1 > (OPEN_HASH_MAP_LOAD_FACTOR * table.len() as f64) as usize {
            let larger = vec![None; 2 * table.len()];
            let smaller = std::mem::replace(&mut table, larger);
            smaller.into_iter().flatten().for_each(|old| insert(&mut table, old));
        }
    }
    table.into_iter().flatten().collect()
}

/// The order in which Scala's `HashSet` would list the values of a growing list: by bucket, then by hash, and
/// then by arrival.
#[derive(Clone, Default)]
pub struct HashSetOrder {
    buckets: usize,
    /// Each value's hash and position.
    entries: Vec<(i32, u32)>,
}

impl HashSetOrder {
    /// Sorts in the values that were added since the last call, and returns the positions of all values.
    pub fn update(&mut self, values: &ValueList, of: &SparkType, buckets: usize) -> Vec<u32> {
        let entry = |position: usize| {
            let value = values.get(position);
            // Scala gives equal numbers of all types the same hash, so a long that fits an int hashes as that int.
            let hash = match <[u8; 8]>::try_from(value).map(i64::from_le_bytes).map(i32::try_from) {
                Ok(Ok(small)) if *of != SparkType::String => small,
                _ => hash_code(value, of),
            };
            let high_half = (hash as u32 >> 16) as i32;
            (hash ^ high_half, position as u32)
        };
        let sort_key = |(hash, position): &(i32, u32)| (*hash as usize & (buckets - 1), *hash, *position);
        let known = self.entries.len();
        if buckets == self.buckets && values.len() == known + 1 {
            let new = entry(known);
            self.entries.insert(self.entries.partition_point(|old| sort_key(old) < sort_key(&new)), new);
        } else {
            self.entries.extend((known..values.len()).map(entry));
            self.entries.sort_unstable_by_key(sort_key);
            self.buckets = buckets;
        }
        self.entries.iter().map(|(_, position)| *position).collect()
    }
}

/// Java's `hashCode` of a string, a boolean or an integer.
fn hash_code(value: &[u8], of: &SparkType) -> i32 {
    match of {
        SparkType::String => Murmur3::bytes(value, 42),
        SparkType::Boolean if value == [0] => 1237,
        SparkType::Boolean => 1231,
        _ if value.len() < 8 => read_integer(value) as i32,
        _ => (read_integer(value) ^ read_integer(value) >> 32) as i32,
    }
}
