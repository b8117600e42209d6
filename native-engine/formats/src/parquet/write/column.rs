//! One leaf's part of a row group. Pages end, and dictionaries are given up, by parquet-java's rules.

use std::ops::Range;

use datafusion_common::{Result, exec_datafusion_err};
use firesteel_proto::ParquetLeaf;
use firesteel_proto::parquet_leaf::Storage as Physical;
use firesteel_proto::parquet_piece::page::Kind as PageKind;
use firesteel_proto::parquet_piece::{Column, Kind, Page};
use parquet::bloom_filter::Sbbf;

use super::codec::Compressor;
use super::dictionary::Dictionary;
use super::levels::Levels;
use super::plain::{Values, Width, each_value};
use super::{bounds, hybrid};

#[derive(Clone, Copy)]
pub struct PageLimits {
    pub bytes: usize,
    pub rows: usize,
    pub dictionary_bytes: usize,
}

pub struct ColumnChunk {
    leaf: ParquetLeaf,
    width: Width,
    limits: PageLimits,
    page: OpenPage,
    pages: Vec<Page>,
    compressed_bytes: usize,
    dictionary: Dictionary,
    uses_dictionary: bool,
    /// The first entries of the dictionary, to which finished pages refer.
    entries_used: usize,
    /// Made for the first plain page. A chunk that has only keys needs none.
    bloom_filter: Option<Sbbf>,
}

#[derive(Default)]
struct OpenPage {
    levels: Levels,
    rows: usize,
    values: usize,
    /// The values are in one of these two.
    keys: Vec<u32>,
    plain: Vec<u8>,
    /// What they take, or would take, in the plain encoding.
    plain_size: usize,
}

impl ColumnChunk {
    pub fn new(leaf: &ParquetLeaf, width: Width, limits: PageLimits) -> Self {
        // The first version of the format has no dictionaries for these.
        let has_no_dictionary = matches!(leaf.storage(), Physical::Boolean | Physical::FixedLenByteArray);
        Self {
            leaf: *leaf,
            width,
            limits,
            page: OpenPage::default(),
            pages: Vec::new(),
            compressed_bytes: 0,
            dictionary: Dictionary::default(),
            uses_dictionary: leaf.has_dictionary && !has_no_dictionary,
            entries_used: 0,
            bloom_filter: None,
        }
    }

    /// What counts towards the size of the row group.
    pub fn encoded_bytes(&self) -> usize {
        self.compressed_bytes + self.page.plain_size
    }

    pub fn held_bytes(&self) -> usize {
        let OpenPage { levels, keys, plain, .. } = &self.page;
        let page =
            levels.definitions.capacity() + levels.repetitions.capacity() + 4 * keys.capacity() + plain.capacity();
        let bloom_filter = self.bloom_filter.as_ref().map_or(0, |_| self.leaf.bloom_filter_bytes as usize);
        self.compressed_bytes + page + self.dictionary.held_bytes() + bloom_filter
    }

    pub fn write(&mut self, levels: &Levels, values: &Values, rows: usize, compressor: &mut Compressor) -> Result<()> {
        let row_bytes = values.plain_size(0..values.count()).div_ceil(rows).max(1);
        let mut rows_left = rows;
        let mut entries = 0..0;
        let mut range = 0..0;
        while rows_left > 0 {
            let room = self.limits.bytes.saturating_sub(self.page.plain_size);
            let taken = room.div_ceil(row_bytes).clamp(1, rows_left).min(self.limits.rows - self.page.rows);
            rows_left -= taken;
            entries = entries.end..if rows_left == 0 {
                levels.definitions.len()
            } else {
                end_of_rows(levels, entries.end, taken)
            };
            range = range.end..if rows_left == 0 {
                values.count()
            } else {
                range.end + count_values(levels, entries.clone())
            };

            self.page.append_levels(levels, entries.clone(), taken);
            self.append_values(values, range.clone());
            if self.page.rows >= self.limits.rows || self.page.plain_size >= self.limits.bytes {
                self.finish_page(compressor)?;
            }
        }
        Ok(())
    }

    fn append_values(&mut self, values: &Values, range: Range<usize>) {
        self.page.values += range.len();
        self.page.plain_size += values.plain_size(range.clone());
        if self.uses_dictionary {
            self.dictionary.intern(values, range, &mut self.page.keys);
            if self.dictionary.plain_size() > self.limits.dictionary_bytes {
                self.give_up_dictionary();
            }
        } else {
            values.append_plain(range, &mut self.page.plain);
        }
    }

    /// The open page and all later ones become plain.
    fn give_up_dictionary(&mut self) {
        self.uses_dictionary = false;
        self.dictionary.append_plain(std::mem::take(&mut self.page.keys).into_iter(), &mut self.page.plain);
        if self.entries_used == 0 { self.dictionary = Dictionary::default() } else { self.dictionary.seal() }
    }

    fn finish_page(&mut self, compressor: &mut Compressor) -> Result<()> {
        let mut body = self.page.encoded_levels();
        if self.uses_dictionary {
            let keys = self.encoded_keys();
            let pays = keys.len() + self.dictionary.plain_size() < self.page.plain_size;
            if pays || !self.pages.is_empty() { body.extend(keys) } else { self.give_up_dictionary() }
        }
        let bounds = if self.uses_dictionary {
            self.entries_used = self.dictionary.count();
            bounds::of(&self.values_of_keys(), self.leaf.storage(), self.width)
        } else {
            self.append_plain_values(&mut body);
            bounds::of(&self.page.plain, self.leaf.storage(), self.width)
        };
        let kind = if self.uses_dictionary { PageKind::Keys } else { PageKind::Plain };
        let entries = self.page.levels.definitions.len();
        let page = Page {
            rows: self.page.rows as u32,
            nulls: (entries - self.page.values) as u32,
            nans: bounds.nans as u32,
            bounds: bounds.least_and_greatest,
            ..compressed(kind, &body, entries, compressor)?
        };
        self.compressed_bytes += page.compressed.len();
        self.pages.push(page);
        self.page.clear();
        Ok(())
    }

    fn encoded_keys(&self) -> Vec<u8> {
        let width = hybrid::width_of(self.dictionary.count().saturating_sub(1));
        let mut bytes = Vec::with_capacity(self.page.keys.len() * width / 8 + 256);
        bytes.push(width as u8);
        hybrid::encode(&self.page.keys, width, &mut bytes);
        bytes
    }

    /// Each value of the open page once, or each time where NaNs are to be counted.
    fn values_of_keys(&self) -> Vec<u8> {
        let mut is_used = vec![false; self.dictionary.count()];
        self.page.keys.iter().for_each(|key| is_used[*key as usize] = true);
        let mut plain = Vec::new();
        self.dictionary.append_plain((0..).zip(is_used).filter(|(_, used)| *used).map(|(key, _)| key), &mut plain);
        let is_floating = matches!(self.leaf.storage(), Physical::Float | Physical::Double);
        if is_floating && bounds::of(&plain, self.leaf.storage(), self.width).nans > 0 {
            plain.clear();
            self.dictionary.append_plain(self.page.keys.iter().copied(), &mut plain);
        }
        plain
    }

    fn append_plain_values(&mut self, body: &mut Vec<u8>) {
        if self.leaf.storage() == Physical::Boolean {
            let byte = |flags: &[u8]| flags.iter().rev().fold(0, |bits: u8, flag| bits << 1 | flag);
            return body.extend(self.page.plain.chunks(8).map(byte));
        }
        body.extend_from_slice(&self.page.plain);
        if self.leaf.bloom_filter_bytes > 0 {
            let bytes = self.leaf.bloom_filter_bytes as usize;
            let filter = self.bloom_filter.get_or_insert_with(|| Sbbf::new(&vec![0; bytes]));
            each_value(&self.page.plain, self.width).for_each(|value| filter.insert(value));
        }
    }

    /// Gives the chunk's pieces, and starts the next.
    pub fn finish(&mut self, compressor: &mut Compressor) -> Result<Vec<Kind>> {
        if self.page.rows > 0 {
            self.finish_page(compressor)?;
        }
        let Self { pages, dictionary, entries_used, bloom_filter, .. } =
            std::mem::replace(self, Self::new(&{ self.leaf }, self.width, self.limits));
        let entries = dictionary.plain(entries_used);

        let mut column =
            Column { values: pages.iter().map(|page| u64::from(page.values)).sum(), bloom_filter: Vec::new() };
        if let Some(mut filter) = bloom_filter {
            each_value(entries, self.width).for_each(|value| filter.insert(value));
            filter.write_bitset(&mut column.bloom_filter).map_err(|error| exec_datafusion_err!("{error}"))?;
            // parquet-java takes the user's maximum as the size, even if the last block is not whole.
            column.bloom_filter.resize(self.leaf.bloom_filter_bytes as usize, 0);
        }
        let mut pieces = vec![Kind::Column(column)];
        if entries_used > 0 {
            pieces.push(Kind::Page(compressed(PageKind::Dictionary, entries, entries_used, compressor)?));
        }
        pieces.extend(pages.into_iter().map(Kind::Page));
        Ok(pieces)
    }
}

fn compressed(kind: PageKind, body: &[u8], values: usize, compressor: &mut Compressor) -> Result<Page> {
    let size =
        i32::try_from(body.len()).map_err(|_| exec_datafusion_err!("a Parquet page cannot hold more than 2 GiB"))?;
    Ok(Page {
        kind: kind.into(),
        compressed: compressor.compress(body)?,
        uncompressed_size: size as u32,
        values: values as u32,
        ..Page::default()
    })
}

/// The entry after so many rows, given their first.
fn end_of_rows(levels: &Levels, first: usize, rows: usize) -> usize {
    if levels.max_repetition == 0 {
        return first + rows;
    }
    let mut row_starts = (first..levels.repetitions.len()).filter(|entry| levels.repetitions[*entry] == 0);
    row_starts.nth(rows).unwrap_or(levels.repetitions.len())
}

fn count_values(levels: &Levels, entries: Range<usize>) -> usize {
    levels.definitions[entries].iter().filter(|level| **level == levels.max_definition).count()
}

impl OpenPage {
    fn append_levels(&mut self, levels: &Levels, entries: Range<usize>, rows: usize) {
        self.rows += rows;
        self.levels.max_repetition = levels.max_repetition;
        self.levels.max_definition = levels.max_definition;
        self.levels.repetitions.extend_from_slice(levels.repetitions.get(entries.clone()).unwrap_or_default());
        self.levels.definitions.extend_from_slice(&levels.definitions[entries]);
    }

    fn encoded_levels(&self) -> Vec<u8> {
        let Levels { repetitions, definitions, max_repetition, max_definition } = &self.levels;
        let mut bytes = Vec::new();
        for (levels, greatest) in [(repetitions, *max_repetition), (definitions, *max_definition)] {
            if greatest > 0 {
                let mut encoded = Vec::new();
                hybrid::encode(levels, hybrid::width_of(greatest.into()), &mut encoded);
                bytes.extend((encoded.len() as u32).to_le_bytes());
                bytes.extend(encoded);
            }
        }
        bytes
    }

    /// Keeps the memory for the next page.
    fn clear(&mut self) {
        self.levels.repetitions.clear();
        self.levels.definitions.clear();
        self.keys.clear();
        self.plain.clear();
        (self.rows, self.values, self.plain_size) = (0, 0, 0);
    }
}
