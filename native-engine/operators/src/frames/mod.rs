//! The column-wise encoding of batches in shuffles, broadcasts and spill files.
//!
//! ```text
//! frame     row count: u32 | columns | padding to 8 bytes
//! column    has nulls: u8 | validity bits, if so | values
//! list      lengths as integers | a zero byte per 8 elements | column of elements
//! ```
//!
//! Booleans are bits, and a struct is its fields' columns. Spark compresses, sums and copies each
//! byte of a shuffle several times, so [`numbers`] and [`strings`] are packed first. A frame holds no
//! schema and never outlives its query, so the format has no version.

mod decode;
mod digits;
mod encode;
mod numbers;
mod strings;
mod tallies;

use datafusion_common::{DataFusionError, Result, exec_datafusion_err};

pub use self::decode::Decoder;
pub use self::encode::encode;

#[cfg(test)]
mod tests;

fn next<'a>(rest: &mut &'a [u8], size: usize) -> Result<&'a [u8]> {
    rest.split_off(..size).ok_or_else(damaged)
}

fn damaged() -> DataFusionError {
    exec_datafusion_err!("a frame of shuffled or spilled rows is damaged")
}

#[inline]
fn little_endian(bytes: &[u8]) -> i128 {
    let mut wide = [0; 16];
    wide[..bytes.len()].copy_from_slice(bytes);
    i128::from_le_bytes(wide)
}
