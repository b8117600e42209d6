//! Reads Parquet files as Spark's own reader does.

mod arrow_reader;
mod batch_size;
mod chunks;
mod convert;
mod extremes;
mod file;
pub mod flat;
mod footer;
mod hive;
mod page_headers;
mod pages;
mod row_group;
mod schema_mapping;
mod size_checks;
mod skip;
#[cfg(test)]
mod tests;
mod thrift;
mod variants;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use firesteel_columns::columnar::Field;
use firesteel_jvm::JvmCallback;
use firesteel_proto::ParquetRead;

use self::file::SplitPlan;
use self::row_group::RowGroupReader;
pub use self::variants::PushedVariant;
use crate::error::AnyError;
use crate::scan::{Format, SplitReader, SplitRequest};

pub struct Parquet {
    pub how: ParquetRead,
    /// The stored columns of the scan.
    pub fields: Vec<Field>,
    pub rebase_callback: Arc<JvmCallback>,
    pub pushed_variants: Vec<PushedVariant>,
}

impl Format for Parquet {
    fn open(&self, request: &SplitRequest) -> Result<Box<dyn SplitReader>, AnyError> {
        let plan = Arc::new(SplitPlan::of(self, request)?);
        let groups = 0..plan.row_groups.len();
        Ok(Box::new(ParquetSplitReader { plan, groups, current: None, validates_first: request.ignores_damage }))
    }

    fn opens_ahead(&self) -> bool {
        true
    }

    /// No filter is pushed to Hive's reader.
    fn is_resumable(&self) -> bool {
        self.how.has_hive_rules
    }
}

struct ParquetSplitReader {
    plan: Arc<SplitPlan>,
    /// The row groups that are still to be opened.
    groups: Range<usize>,
    current: Option<RowGroupReader>,
    /// Whether each row group is first decoded in full as a trial, so that no row of a damaged group is output.
    validates_first: bool,
}

impl ParquetSplitReader {
    fn validate(&self, index: usize) -> Result<(), AnyError> {
        let mut group = RowGroupReader::open(&self.plan, index)?;
        while group.advance()?.is_some() {
            for column in 0..self.plan.columns.0.len() {
                group.column(column, None)?;
            }
        }
        Ok(())
    }
}

impl SplitReader for ParquetSplitReader {
    fn advance(&mut self) -> Result<Option<Range<u64>>, AnyError> {
        loop {
            if let Some(group) = &mut self.current
                && let Some(run) = group.advance()?
            {
                return Ok(Some(run));
            }
            self.current = None;
            let Some(index) = self.groups.next() else { return Ok(None) };
            if self.validates_first {
                self.validate(index)?;
            }
            self.current = Some(RowGroupReader::open(&self.plan, index)?);
        }
    }

    fn column(&mut self, index: usize, rows: Option<&[u32]>) -> Result<Option<ArrayRef>, AnyError> {
        Ok(self.current.as_mut().ok_or("no row group is open")?.column(index, rows)?)
    }

    fn extremes(&self, index: usize) -> Option<ArrayRef> {
        self.current.as_ref()?.extremes(index)
    }

    fn skip_row_group(&mut self) {
        self.current = None;
    }
}
