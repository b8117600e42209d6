//! How the engine holds Spark's values in Arrow arrays, and how those convert to Spark's rows and to
//! other programs' columns.

pub mod allowance;
pub mod columnar;
mod prefetch;
pub mod primitive;
pub mod repeated;
pub mod rows;
mod string_view;
mod types;
pub mod varint;

pub use prefetch::prefetch;
pub use string_view::{StringView, ViewDictionary};
pub use types::{SparkType, fixed_bytes_per_row, list_array, struct_array};
