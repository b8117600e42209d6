//! Sends the doubtful records to Spark's parser, and merges its rows with ours in the order of the records.

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use arrow::compute::interleave;
use datafusion_common::{Result, internal_datafusion_err};
use firesteel_columns::primitive::Primitive;
use firesteel_columns::{SparkType, rows};
use firesteel_jvm::{JvmCallback, Request};

use crate::records::parser::Parsed;
use crate::scan::row_filters::keep_rows;

/// The indexes of the two inputs of `interleave`.
const FROM_NATIVE: usize = 0;
const FROM_SPARK: usize = 1;

pub struct Resolved {
    pub columns: Vec<ArrayRef>,
    pub rows: usize,
    /// Spark's parser fails on the record after these rows.
    pub fails_next: bool,
}

/// Spark may return no row or several for a doubtful record. Any other record yields its row only if it is in
/// `passing`.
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
    let (answered, mut by_spark) = parse_on_spark(doubtful.iter().map(|record| records[*record]), types, twin)?;
    let owners = by_spark.pop().ok_or_else(|| internal_datafusion_err!("no lines are named"))?;
    let mut owners = i32::values(&owners).iter().map(|index| doubtful[*index as usize]).enumerate().peekable();

    let end = doubtful.get(answered).copied().unwrap_or(records.len());
    let mut upcoming = doubtful.iter().peekable();
    let mut sources = Vec::with_capacity(end);
    for record in 0..end {
        if upcoming.next_if_eq(&&record).is_none() && passing.value(record) {
            sources.push((FROM_NATIVE, record));
        }
        while let Some((row, _)) = owners.next_if(|(_, owner)| *owner == record) {
            sources.push((FROM_SPARK, row));
        }
    }
    let merge = |(native, spark): (&ArrayRef, &ArrayRef)| Ok(interleave(&[native, spark], &sources)?);
    let columns = columns.iter().zip(&by_spark).map(merge).collect::<Result<_>>()?;
    Ok(Resolved { columns, rows: sources.len(), fails_next: answered < doubtful.len() })
}

/// Returns how many of the records Spark parsed before it failed or finished, and the columns of their rows. An extra
/// last column has the index of each row's record.
fn parse_on_spark<'a>(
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
