//! Variants as Parquet stores them.
//!
//! A variant is a struct of its `metadata` and its encoded `value`. If it is *shredded*, values of one expected type
//! are in `typed_value` instead. That is a scalar, or an array or a struct whose members again have a `value` and a
//! `typed_value`. Of an object, `value` then holds only the other members.

mod extract;
mod rebuild;
mod shred;

pub use self::extract::{Extraction, extract, whole};
pub use self::shred::{Shredder, TooManyCells};

pub const METADATA: &str = "metadata";
pub const VALUE: &str = "value";
pub const TYPED_VALUE: &str = "typed_value";
