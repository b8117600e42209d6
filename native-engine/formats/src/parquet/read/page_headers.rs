//! Parses page headers, because the `parquet` crate does not expose their sizes and checksums.

use std::io::Read;
use std::ops::Range;

use parquet::errors::{ParquetError, Result};
use parquet::file::reader::ChunkReader;

use super::thrift::{I32, STRUCT, ThriftReader, malformed};

/// The Thrift field ids in Parquet's `PageHeader`. `VALUES` is `num_values` in both versions of the data page header.
const SIZE: i16 = 2;
const STORED_SIZE: i16 = 3;
const CHECKSUM: i16 = 4;
const DATA_PAGE_V1: i16 = 5;
const DATA_PAGE_V2: i16 = 8;
const VALUES: i16 = 1;

#[derive(Default)]
pub struct PageHeader {
    /// Where the page's stored bytes are.
    pub body: Range<u64>,
    pub uncompressed_size: u32,
    pub checksum: Option<u32>,
    /// The number of values, including nulls. It is zero for a dictionary page.
    pub values: u32,
}

impl PageHeader {
    /// `input` starts with the header, which is at `position` in its file.
    pub fn read(input: impl Read, position: u64) -> Result<Self> {
        let (mut header, mut stored_size) = (Self::default(), None);
        let mut thrift = ThriftReader { input, position };
        thrift.each_field(|thrift, id, kind| {
            match (id, kind) {
                (SIZE, I32) => header.uncompressed_size = thrift.signed()? as u32,
                (STORED_SIZE, I32) => stored_size = Some(thrift.signed()? as u32),
                (CHECKSUM, I32) => header.checksum = Some(thrift.signed()? as u32),
                (SIZE | STORED_SIZE, _) => return Err(malformed()),
                (DATA_PAGE_V1 | DATA_PAGE_V2, STRUCT) => thrift.each_field(|thrift, id, kind| match (id, kind) {
                    (VALUES, I32) => thrift.signed().map(|values| header.values = values as u32),
                    _ => thrift.skip(kind),
                })?,
                _ => thrift.skip(kind)?,
            }
            Ok(())
        })?;
        header.body = thrift.position..thrift.position + u64::from(stored_size.ok_or_else(malformed)?);
        Ok(header)
    }
}

/// Visits the header of each page in a byte range that consists of whole pages.
pub fn for_each_page(
    file: &impl ChunkReader,
    pages: Range<u64>,
    mut visit: impl FnMut(&PageHeader) -> Result<()>,
) -> Result<()> {
    let mut position = pages.start;
    while position < pages.end {
        let header = PageHeader::read(file.get_read(position)?, position)?;
        visit(&header)?;
        position = header.body.end;
    }
    Ok(())
}

/// Verifies the checksums of the pages in a byte range. The `parquet` crate decides this at compile time, while we
/// need to decide it for each scan.
pub fn verify_pages(file: &impl ChunkReader, pages: Range<u64>) -> Result<()> {
    for_each_page(file, pages, |PageHeader { body, checksum, .. }| match checksum {
        Some(sum) if crc32fast::hash(&file.get_bytes(body.start, (body.end - body.start) as usize)?) != *sum => {
            Err(ParquetError::General(format!("the page at {} does not match its checksum", body.start)))
        }
        _ => Ok(()),
    })
}
