//! Locates column chunks in a file, and lets the `parquet` crate read from a [`FileBytes`].

use std::io::BufReader;
use std::ops::Range;

use bytes::Bytes;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};

use crate::scan::bytes::{FileBytes, FileCursor};

/// Enough for a page header with statistics.
const HEADER_BYTES: usize = 512;

impl Length for FileBytes {
    fn len(&self) -> u64 {
        self.size()
    }
}

impl ChunkReader for FileBytes {
    type T = BufReader<FileCursor>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        Ok(BufReader::with_capacity(HEADER_BYTES, self.cursor(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        Ok(self.read_exactly(start, length)?)
    }
}

/// The byte range of a column chunk in its file, including its dictionary page.
pub fn bytes_of(chunk: &ColumnChunkMetaData) -> Range<u64> {
    let data = chunk.data_page_offset();
    let start = chunk.dictionary_page_offset().filter(|offset| (1..data).contains(offset)).unwrap_or(data);
    start as u64..start.saturating_add(chunk.compressed_size()) as u64
}
