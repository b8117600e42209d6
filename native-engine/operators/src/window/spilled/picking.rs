//! Picks values of a partition on disk by their number, counting all values or all but nulls.

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::compute::interleave;
use datafusion_common::Result;
use firesteel_columns::repeated;
use firesteel_expressions::{Expr, Rows};
use firesteel_runtime::batch::compact_column;
use firesteel_runtime::spill::SpillFile;

/// For each block, and for the end, how many counted values come before it.
#[derive(Default)]
pub struct Counts(Vec<usize>);

impl Counts {
    pub fn of<'a>(&'a mut self, file: &'a SpillFile, input: &'a Expr, ignore_nulls: bool) -> Result<CountedValues<'a>> {
        if self.0.is_empty() {
            self.0.push(0);
            for block in 0..file.blocks() {
                let nulls = if ignore_nulls { values(file, input, block)?.logical_null_count() } else { 0 };
                self.0.push(self.0[block] + file.rows_of(block).len() - nulls);
            }
        }
        Ok(CountedValues { file, input, ignore_nulls, counts: &self.0 })
    }
}

fn values(file: &SpillFile, input: &Expr, block: usize) -> Result<ArrayRef> {
    input.array(&Rows::of(&file.read(block)?))
}

pub struct CountedValues<'a> {
    file: &'a SpillFile,
    input: &'a Expr,
    ignore_nulls: bool,
    counts: &'a [usize],
}

impl CountedValues<'_> {
    pub fn total(&self) -> usize {
        self.counts[self.file.blocks()]
    }

    /// A block's values, and the positions of those that count.
    fn load(&self, block: usize) -> Result<(ArrayRef, Vec<u32>)> {
        let values = values(self.file, self.input, block)?;
        let counted = match values.logical_nulls().filter(|_| self.ignore_nulls) {
            Some(nulls) => nulls.valid_indices().map(|row| row as u32).collect(),
            None => (0..values.len() as u32).collect(),
        };
        Ok((values, counted))
    }

    /// How many counted values precede each of some rows, which are in order.
    pub fn before(&self, rows: impl Iterator<Item = usize>) -> Result<Vec<usize>> {
        let rows: Vec<_> = rows.collect();
        if !self.ignore_nulls {
            return Ok(rows);
        }
        let mut before = Vec::with_capacity(rows.len());
        for rows in rows.chunk_by(|a, b| self.file.block_of(*a) == self.file.block_of(*b)) {
            let block = self.file.block_of(rows[0]);
            if block == self.file.blocks() {
                before.extend(rows.iter().map(|_| self.total()));
                continue;
            }
            let (first, (_, counted)) = (self.file.rows_of(block).start, self.load(block)?);
            let in_block = |row: &usize| counted.partition_point(|other| first + (*other as usize) < *row);
            before.extend(rows.iter().map(|row| self.counts[block] + in_block(row)));
        }
        Ok(before)
    }

    /// The counted values with these numbers, which are in order. Gaps are filled from `defaults`.
    pub fn pick(&self, numbers: &[Option<usize>], defaults: &ArrayRef) -> Result<ArrayRef> {
        let block_of = |number: usize| self.counts.partition_point(|count| *count <= number) - 1;
        let wanted: Vec<_> = numbers.iter().enumerate().filter_map(|(row, number)| Some((row, (*number)?))).collect();
        let mut sources: Vec<_> = (0..numbers.len()).map(|row| (0, row)).collect();
        let mut parts = vec![defaults.clone()];
        let mut later = wanted.as_slice();
        while let Some(block) = later.first().map(|(_, number)| block_of(*number)) {
            let wanted;
            (wanted, later) = later.split_at(later.partition_point(|(_, number)| *number < self.counts[block + 1]));
            let (values, counted) = self.load(block)?;
            let rows = UInt32Array::from_iter_values(wanted.iter().map(|(_, n)| counted[n - self.counts[block]]));
            wanted.iter().enumerate().for_each(|(index, (row, _))| sources[*row] = (parts.len(), index));
            parts.push(compact_column(&repeated::copy(&values, &rows)?)?);
        }
        Ok(interleave(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &sources)?)
    }
}
