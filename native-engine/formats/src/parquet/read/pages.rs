//! Reads and decompresses the pages of a column chunk. A page's declared sizes are checked before any memory is
//! allocated for them.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use parquet::basic::{Compression, Type};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::page_index::offset_index::PageLocation;
use parquet::file::properties::ReaderProperties;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescPtr;

use super::page_headers::PageHeader;
use super::size_checks::{check_page_size, check_page_values};
use crate::parquet::snappy;
use crate::scan::bytes::FileBytes;

pub fn open(
    file: &FileBytes,
    chunk: &ColumnChunkMetaData,
    rows: usize,
    locations: Option<Vec<PageLocation>>,
) -> Result<Box<dyn PageReader>> {
    let is_snappy = chunk.compression() == Compression::SNAPPY;
    let codec = if is_snappy { Compression::UNCOMPRESSED } else { chunk.compression() };
    let for_library = chunk.clone().into_builder().set_compression(codec).build()?;
    let next_header = locations.is_none().then(|| chunk.byte_range().0.into());
    let file = Arc::new(CheckedFile { file: file.clone(), codec, next_header });
    // Spark reads LZ4 only in Hadoop's block format, while the `parquet` crate would try other formats as well.
    let strict = Arc::new(ReaderProperties::builder().set_backward_compatible_lz4(false).build());
    Ok(Box::new(CheckedPageReader {
        stored: SerializedPageReader::new_with_properties(file, &for_library, rows, locations, strict)?,
        column: chunk.column_descr_ptr(),
        is_snappy,
        values_left: chunk.num_values().max(0) as u64,
    }))
}

/// Wraps the file to check the header of each page before the `parquet` crate decompresses it.
struct CheckedFile {
    file: FileBytes,
    codec: Compression,
    /// The position of the next page header, if the crate reads the pages in sequence. It is `None` if the crate has
    /// an offset index, since it then fetches each page with its header in one `get_bytes`.
    next_header: Option<AtomicU64>,
}

impl Length for CheckedFile {
    fn len(&self) -> u64 {
        self.file.len()
    }
}

impl ChunkReader for CheckedFile {
    type T = <FileBytes as ChunkReader>::T;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        if self.codec != Compression::UNCOMPRESSED
            && let Some(next_header) = self.next_header.as_ref().filter(|next| next.load(Relaxed) == start)
        {
            let header = PageHeader::read(self.file.get_read(start)?, start)?;
            check_page_size(&header, self.codec)?;
            next_header.store(header.body.end, Relaxed);
        }
        self.file.get_read(start)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        let bytes = self.file.get_bytes(start, length)?;
        if self.codec != Compression::UNCOMPRESSED && self.next_header.is_none() {
            check_page_size(&PageHeader::read(bytes.as_ref(), start)?, self.codec)?;
        }
        Ok(bytes)
    }
}

struct CheckedPageReader {
    stored: SerializedPageReader<CheckedFile>,
    column: ColumnDescPtr,
    /// For Snappy, the crate is told that the pages are uncompressed, and our own decoder decompresses them.
    is_snappy: bool,
    values_left: u64,
}

impl CheckedPageReader {
    fn decompress_snappy(&self, page: &mut Page) -> Result<()> {
        let (bytes, levels_length) = match page {
            Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, 0),
            Page::DataPageV2 { is_compressed: false, .. } => return Ok(()),
            Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } => {
                (buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize)
            }
        };
        let damaged = || ParquetError::General("a page's Snappy stream is damaged".into());
        let (levels, values) = bytes.split_at_checked(levels_length).ok_or_else(damaged)?;
        if !values.is_empty() {
            let holds_numbers = self.column.physical_type() != Type::BYTE_ARRAY;
            *bytes = snappy::decompress(levels, values, holds_numbers).ok_or_else(damaged)?.into();
        }
        Ok(())
    }
}

impl PageReader for CheckedPageReader {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let Some(mut page) = self.stored.get_next_page()? else { return Ok(None) };
        if self.is_snappy {
            self.decompress_snappy(&mut page)?;
        }
        check_page_values(&page, &self.column, &mut self.values_left)?;
        Ok(Some(page))
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.stored.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.stored.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        self.stored.at_record_boundary()
    }
}

impl Iterator for CheckedPageReader {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        self.get_next_page().transpose()
    }
}
