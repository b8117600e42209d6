//! The pushed filters that Spark's readers of CSV, JSON and Avro apply to each row.
//!
//! The query's own filter tests the rows again, but it may raise an error on a row that the reader would have
//! dropped. Also, a streaming query counts the rows that the reader returns. So a format must drop exactly the rows
//! that Spark's reader drops.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use arrow::compute::FilterBuilder;
use datafusion_common::Result;
use firesteel_expressions::{Expr, Rows};

#[derive(Clone, Default)]
pub struct RowFilters(Arc<[RowFilter]>);

struct RowFilter {
    condition: Expr,
    /// The stored columns that it reads, ascending.
    columns: Vec<usize>,
}

impl RowFilters {
    pub fn new(conditions: Vec<Expr>, stored_columns: usize) -> Self {
        let with_columns = |condition: Expr| {
            let mut is_read = vec![false; stored_columns];
            condition.mark_columns(&mut is_read);
            RowFilter { condition, columns: (0..stored_columns).filter(|column| is_read[*column]).collect() }
        };
        Self(conditions.into_iter().map(with_columns).collect())
    }

    /// The rows that fail no filter. Given a filter's columns, `tested` gives the rows that it applies to.
    pub(crate) fn passing(
        &self,
        columns: &[ArrayRef],
        rows: usize,
        tested: impl Fn(&[usize]) -> BooleanBuffer,
    ) -> Result<BooleanBuffer> {
        let all = Rows::new(columns, rows);
        self.0.iter().try_fold(BooleanBuffer::new_set(rows), |passing, filter| {
            let tested = &passing & &tested(&filter.columns);
            let failing = &tested ^ &filter.condition.holds(&all.only(&tested))?;
            Ok(&passing ^ &failing)
        })
    }
}

pub(crate) fn keep_rows(columns: Vec<ArrayRef>, passing: &BooleanBuffer) -> Result<Vec<ArrayRef>> {
    if passing.count_set_bits() == passing.len() {
        return Ok(columns);
    }
    let predicate = FilterBuilder::new(&passing.clone().into()).optimize().build();
    columns.iter().map(|column| Ok(predicate.filter(column)?)).collect()
}
