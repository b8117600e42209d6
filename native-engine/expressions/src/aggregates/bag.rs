//! The values of one group, and the orders in which the JVM's hash tables would list them.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use datafusion_common::Result;
use firesteel_columns::SparkType;
use hashbrown::{DefaultHashBuilder, HashTable};

use super::value_bytes::too_large;
use crate::functions::hash::{Algorithm, Murmur3};

static HASHER: LazyLock<DefaultHashBuilder> = LazyLock::new(DefaultHashBuilder::default);

/// ValueBytes in the order in which they came.
#[derive(Clone, Default)]
pub struct Bag {
    bytes: Vec<u8>,
    ends: Vec<u32>,
    index: HashTable<u32>,
}

impl Bag {
    /// Up to this many cells, a scan is as fast as an index and much smaller.
    const FEW: usize = 8;

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn get(&self, position: usize) -> &[u8] {
        cell(&self.bytes, &self.ends, position as u32)
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).map(|position| self.get(position))
    }

    #[inline]
    pub fn push(&mut self, cell: &[u8]) -> Result<()> {
        self.ends.push(u32::try_from(self.bytes.len() + cell.len()).map_err(|_| too_large())?);
        self.bytes.extend_from_slice(cell);
        Ok(())
    }

    /// Adds a cell unless it is there, and returns its position.
    #[inline]
    pub fn intern(&mut self, new: &[u8]) -> Result<usize> {
        let count = self.len();
        let found = if count <= Self::FEW {
            self.iter().position(|old| old == new)
        } else {
            let Self { bytes, ends, index } = self;
            let hash = |position: &u32| HASHER.hash_one(cell(bytes, ends, *position));
            if index.is_empty() {
                index.reserve(3 * Self::FEW, hash);
            }
            for position in index.len() as u32..count as u32 {
                index.insert_unique(hash(&position), position, hash);
            }
            index.find(HASHER.hash_one(new), |old| cell(bytes, ends, *old) == new).map(|old| *old as usize)
        };
        found.map_or_else(|| self.push(new).map(|()| count), Ok)
    }

    pub fn heap_bytes(&self) -> usize {
        self.bytes.capacity() + 4 * self.ends.capacity() + 5 * self.index.capacity()
    }

    /// The positions in the order of Spark's `OpenHashMap`, which probes quadratically.
    pub fn in_map_order(&self, of: &SparkType) -> Vec<usize> {
        let place = |table: &mut [Option<usize>], position: usize| {
            let mut slot = Murmur3::bytes(&hash_code(self.get(position), of).to_le_bytes(), 0) as usize;
            for stride in 1.. {
                slot &= table.len() - 1;
                if *table[slot].get_or_insert(position) == position {
                    break;
                }
                slot += stride;
            }
        };
        let mut table = vec![None; 64];
        for position in 0..self.len() {
            place(&mut table, position);
            if position + 1 > (0.7 * table.len() as f64) as usize {
                let larger = vec![None; 2 * table.len()];
                std::mem::replace(&mut table, larger).into_iter().flatten().for_each(|old| place(&mut table, old));
            }
        }
        table.into_iter().flatten().collect()
    }
}

/// The order in which Scala's `HashSet` would list the cells of a growing bag.
#[derive(Clone, Default)]
pub struct SetOrder {
    slots: usize,
    /// Each cell's hash and position.
    cells: Vec<(i32, u32)>,
}

impl SetOrder {
    /// Takes in the cells that are new, and returns the positions of all.
    pub fn update(&mut self, bag: &Bag, of: &SparkType, slots: usize) -> Vec<u32> {
        let hashed = |position: usize| {
            let cell = bag.get(position);
            // Scala gives equal numbers of all types the same hash.
            let hash = match <[u8; 8]>::try_from(cell).map(i64::from_le_bytes).map(i32::try_from) {
                Ok(Ok(small)) if *of != SparkType::String => small,
                _ => hash_code(cell, of),
            };
            (hash ^ (hash as u32 >> 16) as i32, position as u32)
        };
        let place = |(hash, position): &(i32, u32)| (*hash as usize & (slots - 1), *hash, *position);
        let known = self.cells.len();
        if slots == self.slots && bag.len() == known + 1 {
            let new = hashed(known);
            self.cells.insert(self.cells.partition_point(|old| place(old) < place(&new)), new);
        } else {
            self.cells.extend((known..bag.len()).map(hashed));
            self.cells.sort_unstable_by_key(place);
            self.slots = slots;
        }
        self.cells.iter().map(|(_, position)| *position).collect()
    }
}

#[inline]
fn cell<'a>(bytes: &'a [u8], ends: &[u32], position: u32) -> &'a [u8] {
    let start = position.checked_sub(1).map_or(0, |before| ends[before as usize]);
    &bytes[start as usize..ends[position as usize] as usize]
}

/// A cell of any integer type.
pub fn integer(cell: &[u8]) -> i128 {
    let sign = -i128::from(cell.last().is_some_and(|byte| *byte >= 0x80));
    cell.iter().rev().fold(sign, |value, byte| value << 8 | i128::from(*byte))
}

/// Java's `hashCode` of a string, a boolean or an integer.
fn hash_code(cell: &[u8], of: &SparkType) -> i32 {
    match of {
        SparkType::String => Murmur3::bytes(cell, 42),
        SparkType::Boolean if cell == [0] => 1237,
        SparkType::Boolean => 1231,
        _ if cell.len() < 8 => integer(cell) as i32,
        _ => (integer(cell) ^ integer(cell) >> 32) as i32,
    }
}
