//! Narrows a row group down to ranges of rows by the statistics of its pages.

use std::ops::Range;

use bytes::Bytes;
use parquet::basic::Type as Physical;
use parquet::data_type::AsBytes;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{FileMetaData, RowGroupMetaData};
use parquet::file::page_index::column_index::{ColumnIndexMetaData, PrimitiveColumnIndex};
use parquet::file::page_index::index_reader::{decode_column_index, decode_offset_index};
use parquet::file::page_index::offset_index::{OffsetIndexMetaData, PageLocation};
use parquet::file::reader::ChunkReader;

use super::condition::{Condition, OrderedValue, ValueStatistics};
use super::filter::Predicate;
use super::row_groups::has_usual_order;
use crate::scan::bytes::FileBytes;

/// The ranges are ascending, and none is empty or adjacent to another.
type RowRanges = Vec<Range<usize>>;

pub fn all_rows(group: &RowGroupMetaData) -> RowRanges {
    merge_ranges(std::iter::once(0..group.num_rows().max(0) as usize))
}

pub fn matching_rows(
    predicate: &Predicate,
    file: &FileBytes,
    file_metadata: &FileMetaData,
    group: &RowGroupMetaData,
) -> Result<RowRanges> {
    PageIndexes { file, file_metadata, group, read: Vec::new() }.matching(predicate)
}

/// Returns `None` if the offset index is absent or cannot be decoded. Spark's reader also carries on without it then.
pub fn read_offset_index(
    file: &FileBytes,
    group: &RowGroupMetaData,
    leaf: usize,
) -> Result<Option<OffsetIndexMetaData>> {
    let bytes = read(file, group.column(leaf).offset_index_range())?;
    let Some(index) = bytes.and_then(|bytes| decode_offset_index(&bytes).ok()) else { return Ok(None) };
    let starts = index.page_locations().iter().map(|page| page.first_row_index);
    if starts.clone().next() != Some(0) || !starts.chain([group.num_rows()]).is_sorted() {
        return Err(index_mismatch());
    }
    Ok(Some(index))
}

/// The byte ranges of the dictionary page and of the pages that hold any of the rows.
pub fn bytes_holding(rows: &[Range<usize>], pages: &[PageLocation], chunk: Range<u64>) -> Vec<Range<u64>> {
    let is_wanted = |number: &usize| {
        let held = rows_of(pages, *number, usize::MAX);
        rows.get(rows.partition_point(|range| range.end <= held.start)).is_some_and(|range| range.start < held.end)
    };
    let bytes = |number: usize| {
        let PageLocation { offset, compressed_page_size, .. } = pages[number];
        offset as u64..offset.saturating_add(compressed_page_size.into()) as u64
    };
    let dictionary = chunk.start..bytes(0).start;
    merge_ranges(std::iter::once(dictionary).chain((0..pages.len()).filter(is_wanted).map(bytes)))
}

fn index_mismatch() -> ParquetError {
    ParquetError::General("a page index does not fit its row group".into())
}

fn read(file: &FileBytes, range: Option<Range<u64>>) -> Result<Option<Bytes>> {
    range.map(|range| file.get_bytes(range.start, (range.end - range.start) as usize)).transpose()
}

fn rows_of(pages: &[PageLocation], number: usize, all: usize) -> Range<usize> {
    pages[number].first_row_index as usize..pages.get(number + 1).map_or(all, |next| next.first_row_index as usize)
}

struct PageIndexes<'a> {
    file: &'a FileBytes,
    file_metadata: &'a FileMetaData,
    group: &'a RowGroupMetaData,
    /// The column indexes read so far, with their leaves.
    read: Vec<(usize, Option<ColumnIndexMetaData>)>,
}

impl PageIndexes<'_> {
    fn matching(&mut self, predicate: &Predicate) -> Result<RowRanges> {
        let all = all_rows(self.group);
        match predicate {
            Predicate::Leaf(leaf, condition) => Ok(self.rows_meeting(*leaf, condition)?.unwrap_or(all)),
            Predicate::All(terms) => terms.iter().try_fold(all, |rows, term| {
                Ok(if rows.is_empty() { rows } else { intersection(&rows, &self.matching(term)?) })
            }),
            Predicate::Any(terms) => terms.iter().try_fold(Vec::new(), |rows, term| {
                Ok(if rows == all { rows } else { merge_ranges(rows.into_iter().chain(self.matching(term)?)) })
            }),
        }
    }

    /// The rows of the pages that may meet a condition. Returns `None` if no page can be ruled out.
    fn rows_meeting(&mut self, leaf: usize, condition: &Condition) -> Result<Option<RowRanges>> {
        let (file, group) = (self.file, self.group);
        let chunk = group.column(leaf);
        let nulls = chunk.statistics().and_then(|statistics| statistics.null_count_opt());
        if matches!(condition, Condition::NotNull) && nulls == Some(0) || !has_usual_order(self.file_metadata, leaf) {
            return Ok(None);
        }
        let Some(index) = self.column_index(leaf)? else { return Ok(None) };
        let may_match = |page: &usize| condition.may_match_page(&page_statistics(index, chunk.column_type(), *page));
        let count = index.num_pages() as usize;
        let wanted: Vec<_> = (0..count).filter(may_match).collect();
        if wanted.len() == count {
            return Ok(None);
        }
        let Some(offsets) = read_offset_index(file, group, leaf)? else { return Ok(None) };
        let pages = offsets.page_locations();
        if pages.len() != count {
            return Err(index_mismatch());
        }
        Ok(Some(merge_ranges(wanted.into_iter().map(|number| rows_of(pages, number, group.num_rows() as usize)))))
    }

    fn column_index(&mut self, leaf: usize) -> Result<Option<&ColumnIndexMetaData>> {
        if self.read.iter().all(|(known, _)| *known != leaf) {
            let chunk = self.group.column(leaf);
            let bytes = read(self.file, chunk.column_index_range())?;
            self.read.push((leaf, bytes.and_then(|bytes| decode_column_index(&bytes, chunk.column_type()).ok())));
        }
        Ok(self.read.iter().find(|(known, _)| *known == leaf).and_then(|(_, index)| index.as_ref()))
    }
}

fn page_statistics(index: &ColumnIndexMetaData, physical: Physical, page: usize) -> ValueStatistics<'_> {
    fn plain<T: AsBytes>(index: &PrimitiveColumnIndex<T>, page: usize) -> Option<(&[u8], &[u8])> {
        Some((index.min_value(page)?.as_bytes(), index.max_value(page)?.as_bytes()))
    }
    let bounds = match index {
        _ if index.nan_count(page) > Some(0) => None,
        ColumnIndexMetaData::BOOLEAN(index) => plain(index, page),
        ColumnIndexMetaData::INT32(index) => plain(index, page),
        ColumnIndexMetaData::INT64(index) => plain(index, page),
        ColumnIndexMetaData::INT96(_) => None,
        ColumnIndexMetaData::FLOAT(index) => plain(index, page),
        ColumnIndexMetaData::DOUBLE(index) => plain(index, page),
        ColumnIndexMetaData::BYTE_ARRAY(index) | ColumnIndexMetaData::FIXED_LEN_BYTE_ARRAY(index) => {
            index.min_value(page).zip(index.max_value(page))
        }
    };
    let key = |bytes| OrderedValue::of_plain(physical, bytes);
    ValueStatistics {
        bounds: bounds.and_then(|(least, greatest)| key(least).zip(key(greatest))),
        has_nulls: index.null_count(page).map(|count| count != 0),
        only_nulls: index.is_null_page(page),
    }
}

/// Sorts ranges, drops the empty ones, and merges those that overlap or touch.
fn merge_ranges<T: Copy + Ord>(ranges: impl Iterator<Item = Range<T>>) -> Vec<Range<T>> {
    let mut ranges: Vec<_> = ranges.filter(|range| !range.is_empty()).collect();
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    ranges
}

fn intersection(mut left: &[Range<usize>], mut right: &[Range<usize>]) -> RowRanges {
    let mut common = Vec::new();
    while let ([a, after_a @ ..], [b, after_b @ ..]) = (left, right) {
        let overlap = a.start.max(b.start)..a.end.min(b.end);
        if !overlap.is_empty() {
            common.push(overlap);
        }
        if a.end < b.end {
            left = after_a;
        } else {
            right = after_b;
        }
    }
    common
}
