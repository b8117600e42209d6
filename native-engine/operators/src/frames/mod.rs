//! The column-wise encoding of batches in shuffles, broadcasts and spill files.
//!
//! ```text
//! frame     row count: u32 | columns | padding to 8 bytes
//! column    has nulls: u8 | validity bits, if so | values
//! integers  width: u8 | least value | each value less the least, in `width` bytes
//! strings   lengths as integers | bytes
//! list      lengths as integers | a zero byte per 8 elements | column of elements
//! ```
//!
//! Booleans are bits, floats are as in memory, and a struct is its fields' columns. A frame holds no
//! schema and never outlives its query, so the format has no version.

mod decode;
mod encode;

pub use decode::Decoder;
pub use encode::encode;

#[cfg(test)]
mod tests;
