//! The columns of Spark's own cache, so that either engine reads what the other has cached.
//!
//! ```text
//! chunk          row count | each column after its size
//! column         null count | the row of each null | scheme, if the type has any | the other values
//! value          a number at its width, or else a length and so many bytes
//! run lengths    pairs of a value and its count
//! dictionary     value count | values | a 16-bit index for each row
//! bit set        value count | 64-bit words
//! deltas         a signed byte for each row, or -128 and then a value
//! ```
//!
//! Counts are little-endian and of 32 bits. The bytes of a wide decimal are those of a `BigInteger`,
//! and those of a nested value are as in an UnsafeRow.

mod bounds;
mod compress;
mod read;
mod write;

pub use bounds::bounds;
pub use read::read;
pub use write::{Written, estimated_size, write};

const PLAIN: u32 = 0;
const RUN_LENGTHS: u32 = 1;
const DICTIONARY: u32 = 2;
const BIT_SET: u32 = 3;
const INT_DELTAS: u32 = 4;
const LONG_DELTAS: u32 = 5;

/// In the delta scheme, this byte says that a full value follows instead of a delta.
const NO_DELTA: i8 = i8::MIN;
