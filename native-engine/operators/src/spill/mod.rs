//! Rows set aside on disk.

mod divided;
mod file;

pub use divided::{Divided, MAX_DEPTH};
pub use file::SpillFile;
