//! Spark's physical operators as DataFusion execution plans.
//!
//! Each module has a description of its operator, whose `plan` method turns a [`Node`] into a plan
//! that runs once, for one task.

pub mod aggregate;
mod batch;
mod coalesce;
pub mod expand;
mod frames;
pub mod generate;
pub mod input;
pub mod join;
pub mod limit;
mod node;
pub mod output;
pub mod range;
pub mod sample;
pub mod scan;
pub mod select;
pub mod shuffle;
pub mod sort;
mod spill;
mod task;
pub mod window;

pub use batch::schema;
pub use node::{Node, Plan};
pub use task::{Metric, Metrics, Task};
