//! Rules out whole row groups by their statistics, dictionaries and Bloom filters.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;

use parquet::basic::{ColumnOrder, ConvertedType, Encoding, Type as Physical};
use parquet::bloom_filter::Sbbf;
use parquet::column::page::Page;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ColumnChunkMetaData, FileMetaData, RowGroupMetaData};

use super::Skipping;
use super::condition::{Condition, OrderedValue, ValueStatistics};
use super::filter::Predicate;
use crate::parquet::read::chunks::bytes_of;
use crate::scan::bytes::FileBytes;

/// Tests a predicate against the metadata of one row group.
pub struct RowGroupPruner<'a> {
    skipping: &'a Skipping,
    file: &'a FileBytes,
    file_metadata: &'a FileMetaData,
    group: &'a RowGroupMetaData,
}

/// Says whether any value of a leaf column may meet a condition.
type ConditionTest<'j> = &'j mut dyn FnMut(usize, &Condition) -> Result<bool>;

/// Returns the cached value for a leaf, and reads it on first use.
fn cached<T>(cache: &mut HashMap<usize, T>, leaf: usize, read: impl FnOnce() -> Result<T>) -> Result<&T> {
    Ok(match cache.entry(leaf) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(entry) => entry.insert(read()?),
    })
}

/// Evaluates the predicate's ANDs and ORs with short-circuiting, and asks `may_meet` about each condition.
fn may_hold(predicate: &Predicate, may_meet: ConditionTest) -> Result<bool> {
    let (terms, short_circuits_on) = match predicate {
        Predicate::Leaf(leaf, condition) => return may_meet(*leaf, condition),
        Predicate::All(terms) => (terms, false),
        Predicate::Any(terms) => (terms, true),
    };
    for term in terms {
        if may_hold(term, may_meet)? == short_circuits_on {
            return Ok(short_circuits_on);
        }
    }
    Ok(!short_circuits_on)
}

impl<'a> RowGroupPruner<'a> {
    pub fn new(
        skipping: &'a Skipping,
        file: &'a FileBytes,
        file_metadata: &'a FileMetaData,
        group: &'a RowGroupMetaData,
    ) -> Self {
        Self { skipping, file, file_metadata, group }
    }

    /// Tries statistics, dictionaries and Bloom filters in turn. As in parquet-java, their findings are not combined:
    /// one of them alone must rule out the whole predicate.
    pub fn may_match(&self, predicate: &Predicate) -> Result<bool> {
        let (mut dictionaries, mut bloom_filters) = (HashMap::new(), HashMap::new());
        let checks: [(bool, ConditionTest); 3] = [
            (self.skipping.by_statistics, &mut |leaf, condition| {
                Ok(condition.may_match_group(&self.value_statistics(leaf)))
            }),
            (self.skipping.by_dictionary, &mut |leaf, condition| {
                self.in_dictionary(leaf, condition, &mut dictionaries)
            }),
            (self.skipping.by_bloom_filter, &mut |leaf, condition| {
                self.in_bloom_filter(leaf, condition, &mut bloom_filters)
            }),
        ];
        for (is_enabled, may_meet) in checks {
            if is_enabled && !may_hold(predicate, may_meet)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The byte ranges that testing the predicate may read. Returns `None` if the statistics alone rule out the row
    /// group.
    pub fn pruning_reads(&self, predicate: &Predicate) -> Option<Vec<Range<u64>>> {
        let mut by_statistics =
            |leaf, condition: &Condition| Ok(condition.may_match_group(&self.value_statistics(leaf)));
        if self.skipping.by_statistics && !may_hold(predicate, &mut by_statistics).unwrap_or(true) {
            return None;
        }
        let mut ranges = Vec::new();
        for (leaf, condition) in predicate.conditions() {
            let chunk = self.group.column(leaf);
            if self.skipping.by_dictionary && self.needs_dictionary(leaf, condition) {
                ranges.push(bytes_of(chunk).start..chunk.data_page_offset() as u64);
            }
            if self.skipping.by_bloom_filter
                && matches!(condition, Condition::In { .. })
                && let Some((start, length)) = chunk.bloom_filter_offset().zip(chunk.bloom_filter_length())
            {
                ranges.push(start as u64..start.saturating_add(length.into()) as u64);
            }
            if self.skipping.by_page_index {
                ranges.extend([chunk.column_index_range(), chunk.offset_index_range()].into_iter().flatten());
            }
        }
        Some(ranges)
    }

    fn needs_dictionary(&self, leaf: usize, condition: &Condition) -> bool {
        let is_about_values = match condition {
            Condition::Null | Condition::NotNull => false,
            Condition::NotEqual(_) => self.value_statistics(leaf).has_nulls == Some(false),
            _ => true,
        };
        is_about_values
            && is_fully_dictionary_encoded(self.group.column(leaf))
            && !self.accepts_min_or_max(leaf, condition)
    }

    fn value_statistics(&self, leaf: usize) -> ValueStatistics<'a> {
        let chunk = self.group.column(leaf);
        let Some(statistics) = chunk.statistics() else { return ValueStatistics::default() };
        let nulls = statistics.null_count_opt();
        ValueStatistics {
            bounds: self.bounds(leaf),
            has_nulls: nulls.map(|count| count > 0),
            only_nulls: nulls == Some(chunk.num_values() as u64),
        }
    }

    fn bounds(&self, leaf: usize) -> Option<(OrderedValue<'a>, OrderedValue<'a>)> {
        let chunk = self.group.column(leaf);
        let (statistics, physical) = (chunk.statistics()?, chunk.column_type());
        let least = OrderedValue::of_plain(physical, statistics.min_bytes_opt()?)?;
        let greatest = OrderedValue::of_plain(physical, statistics.max_bytes_opt()?)?;
        let is_trusted = if statistics.is_min_max_deprecated() {
            self.trusts_old_bounds(chunk, least == greatest)
        } else {
            least == greatest || has_usual_order(self.file_metadata, leaf)
        };
        let has_nan = least.is_nan(physical) || greatest.is_nan(physical) || statistics.nan_count_opt() > Some(0);
        if !is_trusted || has_nan {
            return None;
        }
        if !matches!(physical, Physical::FLOAT | Physical::DOUBLE) {
            return Some((least, greatest));
        }
        // A writer may record either zero as a bound when the column has both, so the bounds are widened to cover
        // both.
        let (negative_zero, zero) = (OrderedValue::Number(-1), OrderedValue::Number(0));
        Some((
            if least == zero { negative_zero } else { least },
            if greatest == negative_zero { zero } else { greatest },
        ))
    }

    /// Whether the deprecated `min` and `max` statistics can be used. Old writers compared bytes as signed, and
    /// parquet-mr before 1.8 wrote corrupt bounds for strings.
    fn trusts_old_bounds(&self, chunk: &ColumnChunkMetaData, are_equal: bool) -> bool {
        let is_decimal = chunk.column_descr().converted_type() == ConvertedType::DECIMAL;
        match chunk.column_type() {
            Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY => {
                let is_ordered = are_equal || self.skipping.trusts_signed_strings && !is_decimal;
                is_ordered && self.file_metadata.created_by().is_some_and(has_correct_string_bounds)
            }
            _ => are_equal || !is_decimal,
        }
    }

    fn in_dictionary(
        &self,
        leaf: usize,
        condition: &Condition,
        pages: &mut HashMap<usize, Option<Page>>,
    ) -> Result<bool> {
        if !self.needs_dictionary(leaf, condition) {
            return Ok(true);
        }
        let chunk = self.group.column(leaf);
        let rows = self.group.num_rows() as usize;
        let read = || crate::parquet::read::pages::open(self.file, chunk, rows, None)?.get_next_page();
        let Some(Page::DictionaryPage { buf, num_values, .. }) = cached(pages, leaf, read)? else { return Ok(true) };
        let (mut rest, width) = (&buf[..], plain_width(chunk));
        for _ in 0..*num_values {
            let key = take_plain(&mut rest, width).and_then(|value| OrderedValue::of_plain(chunk.column_type(), value));
            if condition.accepts(key.ok_or_else(|| ParquetError::General("a dictionary is cut short".into()))?) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the minimum or maximum of an integer column meets the condition. These values do occur, so the
    /// dictionary need not be read then, which is the case for most range filters.
    fn accepts_min_or_max(&self, leaf: usize, condition: &Condition) -> bool {
        matches!(self.group.column(leaf).column_type(), Physical::INT32 | Physical::INT64)
            && self
                .bounds(leaf)
                .is_some_and(|(least, greatest)| condition.accepts(least) || condition.accepts(greatest))
    }

    fn in_bloom_filter(
        &self,
        leaf: usize,
        condition: &Condition,
        filters: &mut HashMap<usize, Option<Sbbf>>,
    ) -> Result<bool> {
        let chunk = self.group.column(leaf);
        let Condition::In { values, .. } = condition else { return Ok(true) };
        if chunk.column_type() == Physical::BOOLEAN {
            return Ok(true);
        }
        let read = || Sbbf::read_from_column_chunk(chunk, self.file);
        let Some(filter) = cached(filters, leaf, read)? else { return Ok(true) };
        let width = plain_width(chunk).unwrap_or_default();
        Ok(values.iter().any(|value| filter.check(&value.to_plain(chunk.column_type(), width))))
    }
}

/// Whether a column's statistics use the sort order of its type. This is assumed if the file declares no column
/// orders.
pub fn has_usual_order(file_metadata: &FileMetaData, leaf: usize) -> bool {
    file_metadata
        .column_orders()
        .is_none_or(|orders| matches!(orders.get(leaf), Some(ColumnOrder::TYPE_DEFINED_ORDER(_))))
}

/// Whether the file's `created_by` names a writer with correct string statistics: any with a version, except
/// parquet-mr before 1.8.
fn has_correct_string_bounds(writer: &str) -> bool {
    match writer.split_once(" version ") {
        Some(("parquet-mr", version)) => {
            let numbers: Vec<u32> = version.split('.').take(2).map_while(|number| number.parse().ok()).collect();
            numbers.as_slice() >= &[1, 8][..]
        }
        other => other.is_some(),
    }
}

/// Whether all data pages of a chunk are dictionary-encoded. Writers fall back to another encoding when the
/// dictionary grows too large.
#[allow(deprecated, reason = "writers list BIT_PACKED for levels that a column does not have")]
fn is_fully_dictionary_encoded(chunk: &ColumnChunkMetaData) -> bool {
    use Encoding::{BIT_PACKED, PLAIN_DICTIONARY, RLE, RLE_DICTIONARY};
    match chunk.page_encoding_stats_mask() {
        Some(of_data) => of_data.is_only(PLAIN_DICTIONARY) || of_data.is_only(RLE_DICTIONARY),
        None => {
            chunk.encodings().any(|encoding| encoding == PLAIN_DICTIONARY)
                && chunk.encodings().all(|encoding| matches!(encoding, PLAIN_DICTIONARY | RLE | BIT_PACKED))
        }
    }
}

/// The width of a value in the plain encoding. Returns `None` for strings.
fn plain_width(chunk: &ColumnChunkMetaData) -> Option<usize> {
    match chunk.column_type() {
        Physical::INT32 | Physical::FLOAT => Some(4),
        Physical::INT64 | Physical::DOUBLE => Some(8),
        Physical::FIXED_LEN_BYTE_ARRAY => Some(chunk.column_descr().type_length() as usize),
        _ => None,
    }
}

fn take_plain<'v>(values: &mut &'v [u8], width: Option<usize>) -> Option<&'v [u8]> {
    let length = match width {
        Some(width) => width,
        None => u32::from_le_bytes(values.split_off(..4)?.try_into().ok()?) as usize,
    };
    values.split_off(..length)
}
