//! Readers and writers of files, and the codec of Spark's cache.
//!
//! [`scan`] and [`write`] are the two operators, which are the same for every format. Each of the other
//! modules has one format.

pub mod avro;
pub mod cache;
pub mod csv;
pub mod error;
pub mod json;
pub mod parquet;
pub mod records;
pub mod scan;
pub mod write;
