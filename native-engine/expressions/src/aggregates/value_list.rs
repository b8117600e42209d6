//! The values of one group, as a list of byte strings that can also serve as an interner.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use datafusion_common::Result;
use hashbrown::{DefaultHashBuilder, HashTable};

use super::value_bytes::too_large;

static HASHER: LazyLock<DefaultHashBuilder> = LazyLock::new(DefaultHashBuilder::default);

/// Values in the encoding of `ValueBytes`, end to end in their order of arrival.
#[derive(Clone, Default)]
pub struct ValueList {
    bytes: Vec<u8>,
    ends: Vec<u32>,
    /// The positions of the values by hash. Only `intern` fills it.
    index: HashTable<u32>,
}

impl ValueList {
    /// Up to this many values, a linear search is as fast as a hash index and takes no memory.
    const MAX_UNINDEXED: usize = 8;

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn get(&self, position: usize) -> &[u8] {
        value_at(&self.bytes, &self.ends, position as u32)
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).map(|position| self.get(position))
    }

    #[inline]
    pub fn push(&mut self, value: &[u8]) -> Result<()> {
        self.ends.push(u32::try_from(self.bytes.len() + value.len()).map_err(|_| too_large())?);
        self.bytes.extend_from_slice(value);
        Ok(())
    }

    /// Adds a value unless the list already has it, and returns its position.
    #[inline]
    pub fn intern(&mut self, new: &[u8]) -> Result<usize> {
        let count = self.len();
        let found = if count <= Self::MAX_UNINDEXED {
            self.iter().position(|old| old == new)
        } else {
            let Self { bytes, ends, index } = self;
            let hash = |position: &u32| HASHER.hash_one(value_at(bytes, ends, *position));
            if index.is_empty() {
                index.reserve(3 * Self::MAX_UNINDEXED, hash);
            }
            for position in index.len() as u32..count as u32 {
                index.insert_unique(hash(&position), position, hash);
            }
            index.find(HASHER.hash_one(new), |old| value_at(bytes, ends, *old) == new).map(|old| *old as usize)
        };
        found.map_or_else(|| self.push(new).map(|()| count), Ok)
    }

    pub fn heap_bytes(&self) -> usize {
        self.bytes.capacity() + 4 * self.ends.capacity() + 5 * self.index.capacity()
    }
}

#[inline]
fn value_at<'a>(bytes: &'a [u8], ends: &[u32], position: u32) -> &'a [u8] {
    let start = position.checked_sub(1).map_or(0, |before| ends[before as usize]);
    &bytes[start as usize..ends[position as usize] as usize]
}

/// Reads a little-endian signed integer of any width.
pub fn read_integer(bytes: &[u8]) -> i128 {
    let sign = -i128::from(bytes.last().is_some_and(|byte| *byte >= 0x80));
    bytes.iter().rev().fold(sign, |value, byte| value << 8 | i128::from(*byte))
}
