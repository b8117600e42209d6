//! The two ends of a Python worker, which Spark's own runner drives.
//!
//! ```text
//! PythonInput ─ batches ─▶ runner ─▶ worker ─▶ runner ─ results ─▶ PythonResults
//!      └─ held frames ─▶ a queue in the JVM, which Spark can spill ─────┘
//! ```

mod input;
mod ipc;
mod results;
#[cfg(test)]
mod tests;

pub use input::PythonInput;
pub use results::PythonResults;
