//! Numbers the distinct strings of a key column.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{Array, ArrayBuilder, ArrayRef, AsArray, BinaryViewArray, BinaryViewBuilder};
use arrow::buffer::Buffer;
use firesteel_columns::prefetch;
use hashbrown::DefaultHashBuilder;

/// A string of up to seven bytes is its own word, with its length in the lowest byte. A longer one
/// has this there, and its number above.
pub const LISTED: u64 = 0xff;
/// The least and the most views whose words are remembered.
const RECENT_VIEWS: (usize, usize) = (1 << 10, 1 << 17);
/// So many strings wait for memory together.
const BLOCK: usize = 32;
/// A listing with more strings than this does not stay in the cache.
const CACHED_STRINGS: usize = 1 << 13;

#[derive(Default)]
pub struct Listing {
    /// Shorter strings are not listed.
    shortest: u32,
    strings: BinaryViewBuilder,
    bytes: usize,
    /// Half of a string's hash, and one more than its number. At least a quarter are zero.
    slots: Vec<u64>,
    hasher: DefaultHashBuilder,
    /// Views into `buffers`, and their words. Strings from a dictionary or a join repeat their views.
    recent: Vec<([u64; 2], u64)>,
    buffers: Option<Arc<[Buffer]>>,
    /// The latest column and its words. Grouping sets bring the same column several times over.
    column: Option<ArrayRef>,
    words: Vec<u64>,
}

/// A row whose string must be looked up.
struct Sought {
    row: usize,
    hash: u32,
    /// Where its view is to be remembered.
    recent: usize,
}

fn short_word(view: u128) -> u64 {
    ((view >> 32) as u64) << 8 | u64::from(view as u8)
}

fn halves(view: u128) -> [u64; 2] {
    [view as u64, (view >> 64) as u64]
}

impl Listing {
    /// The words of strings from eight bytes up to `shortest` are arbitrary.
    pub fn from_length(shortest: u32) -> Box<Self> {
        Box::new(Self { shortest, ..Self::default() })
    }

    pub fn size(&self) -> usize {
        self.bytes + 32 * self.strings.len() + size_of_val(&*self.recent) + size_of_val(&*self.slots)
    }

    pub fn into_strings(mut self) -> BinaryViewArray {
        self.strings.finish()
    }

    pub fn number(&mut self, string: &[u8]) -> u32 {
        self.make_room(1);
        self.number_by_hash(string, self.hash(string))
    }

    pub fn words_of(&mut self, column: &ArrayRef) -> &[u64] {
        if !self.column.as_ref().is_some_and(|known| Arc::ptr_eq(known, column)) {
            (self.words, self.column) = (self.encode(column.as_binary_view()), Some(Arc::clone(column)));
        }
        &self.words
    }

    #[inline]
    fn hash(&self, string: &[u8]) -> u32 {
        self.hasher.hash_one(string) as u32
    }

    #[inline]
    fn home(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.slots.len() as u64) >> 32) as usize
    }

    fn make_room(&mut self, more: usize) {
        let needed = (self.strings.len() + more) * 4 / 3 + 1;
        if needed <= self.slots.len() {
            return;
        }
        let old = std::mem::replace(&mut self.slots, vec![0; needed.next_power_of_two()]);
        for slot in old.into_iter().filter(|slot| *slot != 0) {
            if let Err(free) = self.seek((slot >> 32) as u32, |_| false) {
                self.slots[free] = slot;
            }
        }
    }

    /// The number of a string that has this hash and `is_it`, or else the free place for one.
    #[inline]
    fn seek(&self, hash: u32, is_it: impl Fn(usize) -> bool) -> Result<usize, usize> {
        let mut place = self.home(hash);
        loop {
            let slot = self.slots[place];
            let number = (slot as u32).checked_sub(1).ok_or(place)? as usize;
            if (slot >> 32) as u32 == hash && is_it(number) {
                return Ok(number);
            }
            place = (place + 1) & (self.slots.len() - 1);
        }
    }

    #[inline]
    fn number_by_hash(&mut self, string: &[u8], hash: u32) -> u32 {
        let number = self.seek(hash, |number| self.strings.get_value(number) == string).unwrap_or_else(|free| {
            self.strings.append_value(string);
            self.bytes += string.len();
            self.slots[free] = u64::from(hash) << 32 | self.strings.len() as u64;
            self.strings.len() - 1
        });
        number as u32
    }

    /// All batches from one join table share its buffers, so what is known of their views still holds.
    fn expect_views_into(&mut self, buffers: &Arc<[Buffer]>) {
        let (least, most) = RECENT_VIEWS;
        let same = self.buffers.as_ref().is_some_and(|known| Arc::ptr_eq(known, buffers));
        let size = if same { (4 * self.strings.len()).next_power_of_two().clamp(least, most) } else { least };
        if !same || size != self.recent.len() {
            self.recent.clear();
            self.recent.resize(size, Default::default());
            self.buffers = Some(Arc::clone(buffers));
        }
    }

    fn encode(&mut self, strings: &BinaryViewArray) -> Vec<u64> {
        let views = strings.views();
        let mut words: Vec<_> = views.iter().map(|view| short_word(*view)).collect();
        if views.iter().fold(0, |longest, view| longest.max(*view as u32)) < self.shortest {
            return words;
        }
        self.expect_views_into(strings.data_buffers());
        self.make_room(BLOCK);
        let shift = 64 - self.recent.len().trailing_zeros();
        let (mut block, shortest) = (Vec::with_capacity(BLOCK), self.shortest);
        let is_listed = |(row, view): &(usize, &u128)| **view as u32 >= shortest && strings.is_valid(*row);
        for (row, view) in views.iter().enumerate().filter(is_listed) {
            let [low, high] = halves(*view);
            let recent = ((low ^ high.rotate_left(32)).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> shift) as usize;
            if self.recent[recent].0 == [low, high] {
                words[row] = self.recent[recent].1;
                continue;
            }
            let hash = self.hash(strings.value(row));
            prefetch(&self.slots, self.home(hash));
            block.push(Sought { row, hash, recent });
            if block.len() == BLOCK {
                self.look_up(&mut block, strings, &mut words);
            }
        }
        self.look_up(&mut block, strings, &mut words);
        words
    }

    fn look_up(&mut self, block: &mut Vec<Sought>, strings: &BinaryViewArray, words: &mut [u64]) {
        if self.strings.len() > CACHED_STRINGS {
            self.fetch_likely_strings(block);
        }
        for Sought { row, hash, recent } in block.drain(..) {
            words[row] = u64::from(self.number_by_hash(strings.value(row), hash)) << 8 | LISTED;
            self.recent[recent] = (halves(strings.views()[row]), words[row]);
        }
        self.make_room(BLOCK);
    }

    /// No step of this loop waits for the one before, so their misses of the cache overlap.
    fn fetch_likely_strings(&self, block: &[Sought]) {
        for number in block.iter().filter_map(|sought| self.seek(sought.hash, |_| true).ok()) {
            let string = self.strings.get_value(number);
            prefetch(string, 0);
            prefetch(string, string.len().saturating_sub(1));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_are_numbered_once_however_many_there_are() {
        let string = |row: usize| format!("{:1$}", row * 7919 % 30_011, 8 + row * 7919 % 30_011 % 20).into_bytes();
        let mut listing = Listing::from_length(8);
        let mut words = Vec::new();
        for first in (0..70_000).step_by(7000) {
            let column: ArrayRef = Arc::new(BinaryViewArray::from_iter_values((first..first + 7000).map(string)));
            words.extend(listing.words_of(&column));
        }
        let listed = listing.into_strings();
        assert_eq!(listed.len(), 30_011);
        assert!(
            words.iter().enumerate().all(|(row, word): (_, &u64)| listed.value((word >> 8) as usize) == string(row))
        );
    }
}
