//! Reads Parquet files as Spark's own reader does.

mod arrow_reader;
mod chunks;
mod claims;
mod convert;
mod file;
pub mod flat;
mod footer;
mod group;
mod headers;
mod pages;
mod shape;
mod sizing;
mod skip;
#[cfg(test)]
mod tests;
mod thrift;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use firesteel_columns::columnar::Field;
use firesteel_jvm::JvmCallback;
use firesteel_proto::ParquetRead;

use self::file::Layout;
use self::group::GroupReader;
use crate::error::AnyError;
use crate::scan::{Format, SplitReader, SplitRequest};

pub struct Parquet {
    pub how: ParquetRead,
    /// The stored columns of the scan.
    pub fields: Vec<Field>,
    pub rebase_callback: Arc<JvmCallback>,
}

impl Format for Parquet {
    fn open(&self, request: &SplitRequest) -> Result<Box<dyn SplitReader>, AnyError> {
        let layout = Arc::new(Layout::of(self, request)?);
        let groups = 0..layout.parts.len();
        Ok(Box::new(RowGroups { layout, groups, current: None, rehearses: request.ignores_damage }))
    }

    fn opens_ahead(&self) -> bool {
        true
    }
}

struct RowGroups {
    layout: Arc<Layout>,
    /// Those that are still to be opened.
    groups: Range<usize>,
    current: Option<GroupReader>,
    /// Each row group is decoded once in full, so that no row of a damaged one is output.
    rehearses: bool,
}

impl RowGroups {
    fn rehearse(&self, index: usize) -> Result<(), AnyError> {
        let mut group = GroupReader::open(&self.layout, index)?;
        while group.advance()?.is_some() {
            for column in 0..self.layout.columns.0.len() {
                group.column(column, None)?;
            }
        }
        Ok(())
    }
}

impl SplitReader for RowGroups {
    fn advance(&mut self) -> Result<Option<Range<u64>>, AnyError> {
        loop {
            if let Some(group) = &mut self.current
                && let Some(run) = group.advance()?
            {
                return Ok(Some(run));
            }
            self.current = None;
            let Some(index) = self.groups.next() else { return Ok(None) };
            if self.rehearses {
                self.rehearse(index)?;
            }
            self.current = Some(GroupReader::open(&self.layout, index)?);
        }
    }

    fn column(&mut self, index: usize, rows: Option<&[u32]>) -> Result<Option<ArrayRef>, AnyError> {
        Ok(self.current.as_mut().ok_or("no row group is open")?.column(index, rows)?)
    }
}
