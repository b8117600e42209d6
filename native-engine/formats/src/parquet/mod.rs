//! Parquet files, read as Spark's reader reads them and written as parquet-java writes them.

pub mod read;
pub mod snappy;
pub mod write;
