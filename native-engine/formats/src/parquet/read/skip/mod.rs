//! Finds the rows of a row group that Spark's reader would read, given the filters pushed to it.
//!
//! Both more and fewer rows would show. A row that Spark skips may make a filter above fail, and a
//! row that it reads may have to. So the rules here are parquet-java's, even where sharper ones exist.

mod condition;
mod filter;
mod groups;
mod pages;

use std::ops::Range;

use firesteel_proto::parquet_read::Skipping;
use parquet::errors::Result;
use parquet::file::metadata::{FileMetaData, RowGroupMetaData};
use parquet::file::page_index::offset_index::OffsetIndexMetaData;

use self::filter::{Binder, Predicate};
use self::groups::Evidence;
pub use self::pages::read_offset_index;
use super::Parquet;
use super::shape::Members;
use crate::error::{AnyError, declined};
use crate::scan::bytes::FileBytes;

/// The rows of a row group that are to be read.
pub struct Selection {
    /// Ascending, and neither empty nor adjacent.
    pub rows: Vec<Range<usize>>,
    /// Where the pages of each leaf are, unless all rows are read.
    pub pages: Option<Vec<OffsetIndexMetaData>>,
}

/// Selects rows in one file.
pub struct Selector<'a> {
    how: &'a Skipping,
    predicate: Option<Predicate<'a>>,
    file: &'a FileBytes,
    about: &'a FileMetaData,
}

impl<'a> Selector<'a> {
    /// `may_outdo_spark` says that nobody would notice if more were skipped than Spark skips.
    pub fn new(
        format: &Parquet,
        how: &'a Skipping,
        file: &'a FileBytes,
        about: &'a FileMetaData,
        columns: &Members,
        may_outdo_spark: bool,
    ) -> Result<Self, AnyError> {
        let binder = Binder {
            rules: how.rules(),
            fields: &format.fields,
            columns,
            schema: about.schema_descr(),
            case_sensitive: format.how.case_sensitive,
            may_outdo_spark,
        };
        match how.filters.iter().find_map(|filter| binder.obstacle(filter)) {
            Some(reason) => Err(declined(reason)),
            None => Ok(Self { how, predicate: binder.bind_all(&how.filters), file, about }),
        }
    }

    /// The dictionaries, Bloom filters and page indexes that may be read before any page of a row group.
    pub fn look_ups(&self, group: &RowGroupMetaData, leaves: &[usize]) -> Vec<Range<u64>> {
        let mut ranges = match &self.predicate {
            None => Vec::new(),
            Some(predicate) => match Evidence::new(self.how, self.file, self.about, group).look_ups(predicate) {
                Some(ranges) => ranges,
                None => return Vec::new(),
            },
        };
        ranges.extend(leaves.iter().filter_map(|leaf| group.column(*leaf).offset_index_range()));
        ranges
    }

    /// `leaves` are the columns that will be read.
    pub fn select(&self, group: &RowGroupMetaData, leaves: &[usize]) -> Result<Selection> {
        let all = Selection { rows: pages::all_rows(group), pages: None };
        let Some(predicate) = &self.predicate else { return Ok(all) };
        let evidence = Evidence::new(self.how, self.file, self.about, group);
        if !evidence.may_match(predicate)? {
            return Ok(Selection { rows: Vec::new(), pages: None });
        }
        if !self.how.by_page_index || leaves.iter().any(|leaf| group.column(*leaf).offset_index_range().is_none()) {
            return Ok(all);
        }
        let rows = pages::matching_rows(predicate, self.file, self.about, group)?;
        if rows.is_empty() || rows == all.rows {
            return Ok(Selection { rows, pages: None });
        }
        let indexes = leaves.iter().map(|leaf| read_offset_index(self.file, group, *leaf));
        let pages: Option<Vec<_>> = indexes.collect::<Result<_>>()?;
        Ok(if pages.is_some() { Selection { rows, pages } } else { all })
    }
}

impl Selection {
    /// The parts of a column chunk that hold the rows. `place` is the column's place among the leaves.
    pub fn bytes(&self, place: usize, chunk: Range<u64>) -> Vec<Range<u64>> {
        match &self.pages {
            Some(indexes) => pages::bytes_holding(&self.rows, indexes[place].page_locations(), chunk),
            None => vec![chunk],
        }
    }
}
