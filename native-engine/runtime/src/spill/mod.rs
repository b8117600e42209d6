//! Rows set aside on disk.

mod file;
mod hash_partitions;

pub use file::SpillFile;
pub use hash_partitions::{HashPartitions, MAX_DEPTH};
