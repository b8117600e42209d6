//! The decompressed pages of a flat column.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, Type};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::page_index::offset_index::PageLocation;
use parquet::file::serialized_reader::SerializedPageReader;

use crate::scan::bytes::FileBytes;
use crate::scan::snappy;

pub fn open(
    file: &FileBytes,
    chunk: &ColumnChunkMetaData,
    rows: usize,
    locations: Option<Vec<PageLocation>>,
) -> Result<Box<dyn PageReader>> {
    let pages = |chunk| SerializedPageReader::new(Arc::new(file.clone()), chunk, rows, locations);
    if chunk.compression() != Compression::SNAPPY {
        return Ok(Box::new(pages(chunk)?));
    }
    let as_stored = chunk.clone().into_builder().set_compression(Compression::UNCOMPRESSED).build()?;
    Ok(Box::new(SnappyPages { stored: pages(&as_stored)?, holds_numbers: chunk.column_type() != Type::BYTE_ARRAY }))
}

struct SnappyPages {
    stored: SerializedPageReader<FileBytes>,
    holds_numbers: bool,
}

impl SnappyPages {
    /// The first `plain` bytes are not compressed.
    fn decompress(&self, page: &mut Bytes, plain: usize) -> Result<()> {
        let damaged = || ParquetError::General("a page's Snappy stream is damaged".into());
        let (levels, values) = page.split_at_checked(plain).ok_or_else(damaged)?;
        if !values.is_empty() {
            *page = snappy::decompress(levels, values, self.holds_numbers).ok_or_else(damaged)?.into();
        }
        Ok(())
    }
}

impl PageReader for SnappyPages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let mut page = self.stored.get_next_page()?;
        match &mut page {
            Some(Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. }) => self.decompress(buf, 0)?,
            Some(Page::DataPageV2 { buf, is_compressed: true, def_levels_byte_len, rep_levels_byte_len, .. }) => {
                self.decompress(buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize)?;
            }
            _ => {}
        }
        Ok(page)
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.stored.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.stored.skip_next_page()
    }
}

impl Iterator for SnappyPages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        self.get_next_page().transpose()
    }
}
