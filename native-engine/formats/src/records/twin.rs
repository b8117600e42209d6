//! Has Spark's parser read the doubtful records, and puts its rows in their places.

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use arrow::compute::interleave;
use datafusion_common::{Result, internal_datafusion_err};
use firesteel_columns::primitive::Primitive;
use firesteel_columns::{SparkType, rows};
use firesteel_jvm::{JvmCallback, Request};

use crate::records::parser::Parsed;
use crate::scan::row_filters::keep_rows;

pub struct Resolved {
    pub columns: Vec<ArrayRef>,
    pub rows: usize,
    /// Spark's parser fails on the record after these rows.
    pub fails_next: bool,
}

/// A doubtful record may give no row, or several. Of the other records, only the `passing` ones give theirs.
pub fn resolve(
    parsed: Parsed,
    records: &[&[u8]],
    passing: &BooleanBuffer,
    types: &[SparkType],
    twin: &JvmCallback,
) -> Result<Resolved> {
    let Parsed { columns, mut doubtful, .. } = parsed;
    if doubtful.is_empty() {
        return Ok(Resolved {
            columns: keep_rows(columns, passing)?,
            rows: passing.count_set_bits(),
            fails_next: false,
        });
    }
    doubtful.sort_unstable();
    doubtful.dedup();
    let (answered, mut by_spark) = ask(doubtful.iter().map(|record| records[*record]), types, twin)?;
    let owners = by_spark.pop().ok_or_else(|| internal_datafusion_err!("no lines are named"))?;
    let mut owners = i32::values(&owners).iter().map(|index| doubtful[*index as usize]).enumerate().peekable();

    let end = doubtful.get(answered).copied().unwrap_or(records.len());
    let mut upcoming = doubtful.iter().peekable();
    let mut sources = Vec::with_capacity(end);
    for record in 0..end {
        if upcoming.next_if_eq(&&record).is_none() && passing.value(record) {
            sources.push((0, record));
        }
        while let Some((row, _)) = owners.next_if(|(_, owner)| *owner == record) {
            sources.push((1, row));
        }
    }
    let merge = |(ours, sparks): (&ArrayRef, &ArrayRef)| Ok(interleave(&[ours, sparks], &sources)?);
    let columns = columns.iter().zip(&by_spark).map(merge).collect::<Result<_>>()?;
    Ok(Resolved { columns, rows: sources.len(), fails_next: answered < doubtful.len() })
}

/// How many of the first records Spark has read, and the columns of their rows.
fn ask<'a>(
    records: impl Iterator<Item = &'a [u8]>,
    types: &[SparkType],
    twin: &JvmCallback,
) -> Result<(usize, Vec<ArrayRef>)> {
    let mut chunk = Vec::new();
    for record in records {
        chunk.extend((record.len() as u32).to_le_bytes());
        chunk.extend(record);
    }
    let mut answer = twin.send(Request::ParseRecords, &chunk)?.unwrap_or_default();
    let answered = answer.first_chunk().map(|count| u32::from_le_bytes(*count) as usize);
    let answered = answered.ok_or_else(|| internal_datafusion_err!("no answer about records"))?;
    answer.drain(..4);
    Ok((answered, rows::read(answer, &[types, &[SparkType::Int]].concat())?.0))
}
