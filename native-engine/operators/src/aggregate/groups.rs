//! Numbers the distinct keys of an aggregate, in the order in which they first appear.
//!
//! Each key becomes a few words, so that hashing and comparing do not depend on its types.

use arrow::array::ArrayRef;
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::SchemaRef;
use datafusion_common::{Result, exec_err};

use super::words::Coder;

/// How many rows ahead a slot is fetched from memory.
const LOOK_AHEAD: usize = 16;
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

impl Groups {
    pub fn new(schema: &SchemaRef) -> Result<Self> {
        let coders: Vec<_> =
            schema.fields().iter().map(|field| Coder::new(field.data_type())).collect::<Result<_>>()?;
        let width = coders.iter().map(Coder::width).sum();
        let (keys, slots, batch, hashes) = (Vec::new(), vec![0; 1 << 10], Vec::new(), Vec::new());
        Ok(Self { coders, width, has_flags: false, keys, slots, batch, hashes })
    }

    pub fn len(&self) -> usize {
        self.keys.len() / self.width
    }

    pub fn size(&self) -> usize {
        8 * (self.keys.capacity() + self.slots.len()) + self.coders.iter().map(Coder::size).sum::<usize>()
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
            1 => self.probe(1, &mut numbers),
            2 => self.probe(2, &mut numbers),
            3 => self.probe(3, &mut numbers),
            4 => self.probe(4, &mut numbers),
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
        let wanted = (2 * (self.len() + rows)).next_power_of_two();
        if wanted > 1 << 32 {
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

    /// Inlined, so that each usual width has a loop of its own.
    #[inline(always)]
    fn probe(&mut self, width: usize, numbers: &mut [usize]) {
        let mut count = self.len();
        let Self { keys, slots, batch, hashes, .. } = self;
        hashes.clear();
        hashes.extend(batch.chunks_exact(width).map(hash));
        let (shift, mask) = (32 - slots.len().trailing_zeros(), slots.len() - 1);
        let ahead = if slots.len() > CACHED_SLOTS { hashes.get(LOOK_AHEAD..).unwrap_or_default() } else { &[] };
        for (row, ((key, hash), number)) in batch.chunks_exact(width).zip(&*hashes).zip(numbers).enumerate() {
            if let Some(later) = ahead.get(row) {
                crate::prefetch(slots, (later >> shift) as usize);
                // This slot was fetched some rows ago, and says where its key is.
                let slot = slots[(hashes[row + LOOK_AHEAD / 2] >> shift) as usize];
                let first = (slot as u32 as usize).saturating_sub(1) * width;
                crate::prefetch(keys, first);
                crate::prefetch(keys, first + width - 1);
            }
            let mut place = (hash >> shift) as usize;
            *number = loop {
                let slot = slots[place];
                if slot == 0 {
                    keys.extend_from_slice(key);
                    count += 1;
                    slots[place] = u64::from(*hash) << 32 | count as u64;
                    break count - 1;
                }
                let known = slot as u32 as usize - 1;
                if (slot >> 32) as u32 == *hash && keys[known * width..][..width].iter().zip(key).all(|(a, b)| a == b) {
                    break known;
                }
                place = (place + 1) & mask;
            };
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
