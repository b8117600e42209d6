//! Spark's UnsafeRow format, in which all values cross between the JVM and native code.
//!
//! ```text
//! row, struct   null bits | 8 bytes per field                 | variable data
//! array         count     | null bits | elements at own width | variable data
//! map           size of keys | array of keys | array of values
//! ```
//!
//! The slot of a variable value holds `offset << 32 | size`, counted from the start of the row or
//! array that has the slot. Every part is padded to 8 bytes. A chunk is a run of rows, each after
//! its length as a 32-bit integer.

mod read;
mod write;

use arrow::datatypes::DataType;
pub use read::{from_minimal_bytes, read, read_nested};
pub use write::{RowWriter, estimated_size, minimal_bytes, unshared_size};

use crate::SparkType;

fn null_bits_size(count: usize) -> usize {
    count.div_ceil(64) * 8
}

fn element_width(of: &SparkType) -> usize {
    match of.arrow() {
        DataType::Boolean => 1,
        other => other.primitive_width().map_or(8, |width| width.min(8)),
    }
}
