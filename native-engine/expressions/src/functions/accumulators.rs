//! Kernels that update Spark's accumulators: row counts for a table's history, and event times for a stream's
//! watermark.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{Int64Type, ToByteSlice};
use datafusion_common::Result;
use firesteel_jvm::Request;

use crate::catalog::Table;
use crate::kernel::{Args, kernel};

pub const TABLE: Table = &[("counted", |_| kernel(counted)), ("event_times", |_| kernel(event_times))];

/// Gives its second argument, and counts the rows for which the first is true.
fn counted(args: &mut Args) -> Result<ArrayRef> {
    let condition = args.array(0)?;
    let masks = [condition.nulls().map(|nulls| nulls.inner()), args.active];
    let holds = masks.into_iter().flatten().fold(condition.as_boolean().values().clone(), |all, mask| &all & mask);
    let count = holds.count_set_bits() as u64;
    if count > 0 {
        args.twin.send(Request::CountRows, &count.to_le_bytes())?;
    }
    args.array(1)
}

/// Reports the event times in its argument to the JVM, and returns true for every row. A null is reported as zero,
/// which is how Spark reads it.
fn event_times(args: &mut Args) -> Result<ArrayRef> {
    let times = args.array(0)?;
    let is_active = |row: &usize| args.active.is_none_or(|active| active.value(*row));
    let rows = times.as_primitive::<Int64Type>().iter().enumerate().filter(|(row, _)| is_active(row));
    let micros: Vec<i64> = rows.map(|(_, time)| time.unwrap_or(0)).collect();
    args.twin.send(Request::EventTimes, micros.to_byte_slice())?;
    Ok(Arc::new(BooleanArray::new(BooleanBuffer::new_set(times.len()), None)))
}
