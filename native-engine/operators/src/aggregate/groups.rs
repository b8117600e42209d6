//! Numbers the distinct keys of an aggregate, in the order in which they first appear.
//!
//! Each key becomes a few words, so that hashing and comparing do not depend on its types.

use arrow::array::ArrayRef;
use arrow::buffer::{BooleanBuffer, NullBuffer};
use datafusion_common::{Result, exec_err};
use firesteel_columns::prefetch;

use super::interner::LISTED;
use super::key_packing::Coder;

/// How many rows ahead a slot is fetched from memory.
const LOOK_AHEAD: usize = 48;
/// A table with more slots than this does not stay in the cache.
const CACHED_SLOTS: usize = 1 << 15;

pub struct Groups {
    coders: Vec<Coder>,
    /// The words of a key. Words of null flags follow the values' once a null has appeared.
    width: usize,
    has_flags: bool,
    keys: Vec<u64>,
    /// The top half of a key's hash, and one more than its number. At least half are zero.
    slots: Vec<u64>,
    /// If the only key is a string: the group of each listed one. These have no slots.
    of_listed: Vec<u32>,
    batch: Vec<u64>,
    hashes: Vec<u32>,
}

/// Words of zero leave a hash as it is, so null flags can be added to the keys later.
#[inline]
fn hash(key: &[u64]) -> u32 {
    let mut sum = 0u64;
    for (index, word) in (0..).zip(key) {
        let product =
            u128::from(*word) * u128::from(0x9E37_79B9_7F4A_7C15u64.wrapping_mul(2 * index * 0x2545_F491 + 1));
        sum = sum.wrapping_add(product as u64 ^ (product >> 64) as u64);
    }
    ((sum ^ sum >> 32).wrapping_mul(0xD6E8_FEB8_6659_FD93) >> 32) as u32
}

/// A new key is added.
#[inline(always)]
fn number_of(key: &[u64], hash: u32, slots: &mut [u64], keys: &mut Vec<u64>) -> usize {
    let mut place = (hash >> (32 - slots.len().trailing_zeros())) as usize;
    loop {
        let slot = slots[place];
        let Some(known) = (slot as u32 as usize).checked_sub(1) else {
            keys.extend_from_slice(key);
            let count = keys.len() / key.len();
            slots[place] = u64::from(hash) << 32 | count as u64;
            return count - 1;
        };
        if (slot >> 32) as u32 == hash && keys[known * key.len()..][..key.len()].iter().zip(key).all(|(a, b)| a == b) {
            return known;
        }
        place = (place + 1) & (slots.len() - 1);
    }
}

impl Groups {
    pub fn new(sample: &[ArrayRef]) -> Result<Self> {
        let coders: Vec<_> = sample.iter().map(Coder::new).collect::<Result<_>>()?;
        let width = coders.iter().map(Coder::width).sum();
        let (keys, slots, batch, hashes) = (Vec::new(), vec![0; 1 << 10], Vec::new(), Vec::new());
        Ok(Self { coders, width, has_flags: false, keys, slots, of_listed: Vec::new(), batch, hashes })
    }

    pub fn len(&self) -> usize {
        self.keys.len() / self.width
    }

    pub fn size(&self) -> usize {
        let own = 8 * (self.keys.capacity() + self.slots.len()) + 4 * self.of_listed.capacity();
        own + self.coders.iter().map(Coder::size).sum::<usize>()
    }

    fn first_flag_word(&self) -> usize {
        self.width - self.coders.len().div_ceil(64)
    }

    /// Each row's group.
    pub fn find(&mut self, columns: &[ArrayRef], rows: usize) -> Result<Vec<usize>> {
        if !self.has_flags && columns.iter().any(|column| column.null_count() > 0) {
            self.add_flags();
        }
        self.batch.clear();
        self.batch.resize(rows * self.width, 0);
        let mut first = 0;
        for (index, column) in columns.iter().enumerate() {
            let (end, flags) = (first + self.coders[index].width(), self.first_flag_word() + index / 64);
            if column.null_count() == rows {
                self.batch.chunks_exact_mut(self.width).for_each(|key| key[flags] |= 1 << (index % 64));
            } else {
                self.coders[index].encode(column, &mut self.batch[first..], self.width)?;
                for row in column.nulls().map(|nulls| !nulls.inner()).iter().flat_map(BooleanBuffer::set_indices) {
                    let key = &mut self.batch[row * self.width..];
                    // A value has one word or two.
                    (key[first], key[end - 1]) = (0, 0);
                    key[flags] |= 1 << (index % 64);
                }
            }
            first = end;
        }
        self.make_room(rows)?;
        let mut numbers = vec![0; rows];
        match self.width {
            1 if self.follows_listing() => self.follow_listing(1, &mut numbers),
            2 if self.follows_listing() => self.follow_listing(2, &mut numbers),
            1 => self.probe(1, &mut numbers),
            2 => self.probe(2, &mut numbers),
            3 => self.probe(3, &mut numbers),
            4 => self.probe(4, &mut numbers),
            5 => self.probe(5, &mut numbers),
            6 => self.probe(6, &mut numbers),
            width => self.probe(width, &mut numbers),
        }
        Ok(numbers)
    }

    fn add_flags(&mut self) {
        let flags = vec![0; self.coders.len().div_ceil(64)];
        self.keys = self.keys.chunks(self.width).flat_map(|key| key.iter().chain(&flags)).copied().collect();
        (self.width, self.has_flags) = (self.width + flags.len(), true);
    }

    fn make_room(&mut self, rows: usize) -> Result<()> {
        let wanted = (2 * (self.len() - self.of_listed.len() + rows)).next_power_of_two();
        if self.len() + rows > 1 << 31 {
            return exec_err!("an aggregate cannot hold {} groups at once", self.len());
        } else if wanted <= self.slots.len() {
            return Ok(());
        }
        let old = std::mem::replace(&mut self.slots, vec![0; wanted]);
        for slot in old.into_iter().filter(|slot| *slot != 0) {
            let mut place = (slot >> (64 - wanted.trailing_zeros())) as usize;
            while self.slots[place] != 0 {
                place = (place + 1) & (wanted - 1);
            }
            self.slots[place] = slot;
        }
        Ok(())
    }

    /// Decided by the first batch, since a group is then found in one way only.
    fn follows_listing(&self) -> bool {
        let listed = || self.batch.iter().step_by(self.width).filter(|word| *word & 0xff == LISTED).count();
        let starts_so = || self.keys.is_empty() && 16 * listed() > self.batch.len() / self.width;
        matches!(self.coders[..], [Coder::Strings(_)]) && (!self.of_listed.is_empty() || starts_so())
    }

    /// The listing has numbered its strings in the order of the rows, so they need no second search.
    #[inline(always)]
    fn follow_listing(&mut self, width: usize, numbers: &mut [usize]) {
        let Self { keys, slots, of_listed, batch, .. } = self;
        for (row, (key, number)) in batch.chunks_exact(width).zip(numbers).enumerate() {
            if let Some(later) = batch.get((row + LOOK_AHEAD) * width).filter(|word| *word & 0xff == LISTED) {
                prefetch(of_listed, (later >> 8) as usize);
            }
            if key[0] & 0xff != LISTED {
                *number = number_of(key, hash(key), slots, keys);
                continue;
            }
            let listed = (key[0] >> 8) as usize;
            if listed == of_listed.len() {
                of_listed.push((keys.len() / width) as u32);
                keys.extend_from_slice(key);
            }
            *number = of_listed[listed] as usize;
        }
    }

    /// Inlined, so that each usual width has a loop of its own.
    #[inline(always)]
    fn probe(&mut self, width: usize, numbers: &mut [usize]) {
        let Self { keys, slots, batch, hashes, .. } = self;
        hashes.clear();
        hashes.extend(batch.chunks_exact(width).map(hash));
        let shift = 32 - slots.len().trailing_zeros();
        let ahead = if slots.len() > CACHED_SLOTS { hashes.get(LOOK_AHEAD..).unwrap_or_default() } else { &[] };
        for (row, ((key, hash), number)) in batch.chunks_exact(width).zip(&*hashes).zip(numbers).enumerate() {
            if let Some(later) = ahead.get(row) {
                prefetch(slots, (later >> shift) as usize);
                // This slot was fetched some rows ago, and says where its key is.
                let slot = slots[(hashes[row + LOOK_AHEAD / 2] >> shift) as usize];
                let first = (slot as u32 as usize).saturating_sub(1) * width;
                prefetch(keys, first);
                prefetch(keys, first + width - 1);
            }
            *number = number_of(key, *hash, slots, keys);
        }
    }

    pub fn into_keys(mut self) -> Result<Vec<ArrayRef>> {
        self.slots = Vec::new();
        let (count, flags, mut first) = (self.len(), self.first_flag_word(), 0);
        let column = |(index, coder): (usize, Coder)| {
            let is_valid = |row: usize| self.keys[row * self.width + flags + index / 64] >> (index % 64) & 1 == 0;
            let nulls = self.has_flags.then(|| NullBuffer::new(BooleanBuffer::collect_bool(count, is_valid)));
            let words = self.keys.get(first..).unwrap_or_default();
            first += coder.width();
            coder.decode(words, self.width, nulls)
        };
        self.coders.into_iter().enumerate().map(column).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{AsArray, BinaryViewArray};
    use firesteel_expressions::XorShift;
    use hashbrown::HashMap;

    use super::*;

    /// The lengths in the first batch choose the coder, and later batches have all others and nulls.
    #[test]
    fn strings_are_numbered_as_they_appear_whichever_coder_is_chosen() {
        let mut random = XorShift::new(1);
        for first_length in [4, 10, 20] {
            let (mut table, mut expected, mut listed) = (None, HashMap::new(), Vec::new());
            for batch in 0..6 {
                let string = |_| {
                    let length = if batch == 0 { first_length } else { random.next_below(22) as usize };
                    let is_null = batch > 2 && random.next_below(50) == 0;
                    (!is_null).then(|| format!("{:length$}", random.next_below(900)).into_bytes())
                };
                let strings: Vec<_> = (0..3000).map(string).collect();
                let columns: [ArrayRef; 1] = [Arc::new(strings.iter().cloned().collect::<BinaryViewArray>())];
                let groups = table.get_or_insert_with(|| Groups::new(&columns).unwrap());
                for (string, number) in strings.iter().zip(groups.find(&columns, 3000).unwrap()) {
                    let first_seen = expected.entry(string.clone()).or_insert_with(|| {
                        listed.push(string.clone());
                        listed.len() - 1
                    });
                    assert_eq!(number, *first_seen);
                }
            }
            let keys = table.unwrap().into_keys().unwrap();
            assert_eq!(keys[0].as_binary_view(), &listed.into_iter().collect::<BinaryViewArray>());
        }
    }
}
