//! Readers and writers of files, and the codec of Spark's cache.
//!
//! [`scan`] and [`mod@write`] are the two operators, which are the same for every file format. [`parquet`], [`avro`],
//! [`csv`] and [`json`] each implement one format, and [`records`] has what the line-based formats share. [`cache`]
//! reads and writes the columns of Spark's in-memory cache.

pub mod avro;
pub mod cache;
pub mod csv;
pub mod error;
pub mod json;
pub mod parquet;
pub mod records;
pub mod scan;
pub mod write;
