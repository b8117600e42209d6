//! How the engine holds Spark's values in Arrow arrays, and how those convert to Spark's rows and to
//! other programs' columns.

pub mod allowance;
pub mod columnar;
mod prefetch;
pub mod primitive;
pub mod repeated;
pub mod rows;
mod types;

pub use prefetch::prefetch;
pub use types::{SparkType, list_array, slot_bytes, struct_array};
