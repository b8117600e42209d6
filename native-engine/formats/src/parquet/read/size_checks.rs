//! Checks the sizes and counts in a file's metadata before the `parquet` crate acts on them.
//!
//! The crate allocates and recurses as far as the metadata says. A failed allocation or a stack overflow cannot be
//! caught, so a damaged file would otherwise kill the executor.

use parquet::basic::{Compression, Encoding};
use parquet::column::page::Page;
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::ColumnDescriptor;

use super::page_headers::PageHeader;
use super::thrift::{BINARY, I32, LIST, STRUCT, ThriftReader, malformed};
use crate::error::{AnyError, declined};

/// A Parquet list takes two schema levels. Even so, this is far deeper than any type that is read natively.
const MAX_SCHEMA_DEPTH: usize = 128;
/// Limits the total size of all column paths, because the `parquet` crate stores the full path of each leaf.
const MAX_PATHS_BYTES: u64 = 256 << 20;
/// A page that decompresses to at most this size is accepted whatever its compression ratio.
const ORDINARY_PAGE_BYTES: u64 = 16 << 20;
/// Limits the strings in a delta-encoded page, because the `parquet` crate decodes all their lengths at once.
const MAX_LENGTHS: u64 = 1 << 27;

/// The Thrift field ids in Parquet's `FileMetaData` and `SchemaElement`.
const VERSION: i16 = 1;
const SCHEMA: i16 = 2;
const NAME: i16 = 4;
const CHILDREN: i16 = 5;

/// Checks the depth and size of the footer's schema, and returns the footer's bytes up to the end of the schema.
pub fn checked_schema(footer: &[u8]) -> Result<&[u8], AnyError> {
    let mut thrift = ThriftReader { input: footer, position: 0 };
    let mut field = thrift.field(0)?;
    if field == Some((VERSION, I32)) {
        thrift.skip(I32)?;
        field = thrift.field(VERSION)?;
    }
    if field != Some((SCHEMA, LIST)) {
        return Err(declined("the footer does not start with the schema"));
    }
    // For each enclosing group: how many of its children are still to come, and the size of its path in bytes.
    let mut groups: Vec<(i32, u64)> = Vec::new();
    let mut paths_bytes = 0;
    for _ in 0..thrift.list()?.0 {
        let (name_bytes, children) = schema_element(&mut thrift)?;
        while groups.pop_if(|(children_left, _)| *children_left == 0).is_some() {}
        let parent_path = groups.last_mut().map_or(0, |(children_left, path)| {
            *children_left -= 1;
            *path
        });
        let path = parent_path + size_of::<String>() as u64 + name_bytes;
        paths_bytes += path;
        groups.extend((children > 0).then_some((children, path)));
        if groups.len() > MAX_SCHEMA_DEPTH || paths_bytes > MAX_PATHS_BYTES {
            return Err(declined("the file's schema is too deep or too large"));
        }
    }
    Ok(&footer[..thrift.position as usize])
}

/// Reads a `SchemaElement`, and returns the length of its name and the number of its children.
fn schema_element(thrift: &mut ThriftReader<&[u8]>) -> Result<(u64, i32)> {
    let (mut name_bytes, mut children) = (0, 0);
    thrift.each_field(|thrift, id, kind| match (id, kind) {
        (NAME, BINARY) => thrift.skip_binary().map(|length| name_bytes = length),
        (CHILDREN, I32) => thrift.signed().map(|count| children = count as i32),
        // The `parquet` crate would pick these fields by id and ignore their type, so it would read other values.
        (NAME | CHILDREN, _) => Err(malformed()),
        (_, I32 | STRUCT) | (11.., _) => thrift.skip(kind),
        _ => Err(malformed()),
    })?;
    Ok((name_bytes, children))
}

fn implausible(what: &str) -> ParquetError {
    ParquetError::General(format!("a page claims more {what} than it can hold"))
}

/// Rejects a page whose declared uncompressed size is more than its codec could produce from the stored bytes.
pub fn check_page_size(header: &PageHeader, codec: Compression) -> Result<()> {
    let max_ratio = match codec {
        Compression::LZ4 | Compression::LZ4_RAW => 255,
        Compression::GZIP(_) => 1032,
        _ => 1 << 15,
    };
    let max_size = ORDINARY_PAGE_BYTES.max((header.body.end - header.body.start) * max_ratio);
    if u64::from(header.uncompressed_size) > max_size { Err(implausible("bytes")) } else { Ok(()) }
}

/// Rejects a page that declares more values than it or its column chunk can hold. `values_left` is the chunk's value
/// count minus the counts of the earlier pages.
pub fn check_page_values(page: &Page, column: &ColumnDescriptor, values_left: &mut u64) -> Result<()> {
    let values = u64::from(page.num_values());
    if page.is_dictionary_page() {
        // Every distinct value takes at least one byte, except for at most one empty value.
        return if values > page.buffer().len() as u64 + 1 { Err(implausible("values")) } else { Ok(()) };
    }
    *values_left = values_left.checked_sub(values).ok_or_else(|| implausible("values"))?;
    let runs_of_lengths = match page.encoding() {
        Encoding::DELTA_LENGTH_BYTE_ARRAY => 1,
        Encoding::DELTA_BYTE_ARRAY => 2,
        _ => return Ok(()),
    };
    let mut input = ThriftReader { input: page.buffer().as_ref(), position: 0 };
    skip_levels(&mut input, page, column)?;
    (0..runs_of_lengths).try_for_each(|_| skip_deltas(&mut input, values.min(MAX_LENGTHS)))
}

fn skip_levels(input: &mut ThriftReader<&[u8]>, page: &Page, column: &ColumnDescriptor) -> Result<()> {
    match page {
        Page::DataPage { num_values, rep_level_encoding, def_level_encoding, .. } => {
            let levels = [(column.max_rep_level(), rep_level_encoding), (column.max_def_level(), def_level_encoding)];
            levels.into_iter().filter(|(max_level, _)| *max_level > 0).try_for_each(|(max_level, encoding)| {
                let length = match (encoding, input.input.first_chunk()) {
                    (Encoding::RLE, Some(length)) => 4 + u64::from(u32::from_le_bytes(*length)),
                    _ => {
                        let bit_width = max_level.ilog2() + 1;
                        (u64::from(*num_values) * u64::from(bit_width)).div_ceil(8)
                    }
                };
                input.skip_bytes(length)
            })
        }
        Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => {
            input.skip_bytes(u64::from(*rep_levels_byte_len) + u64::from(*def_levels_byte_len))
        }
        Page::DictionaryPage { .. } => Ok(()),
    }
}

/// Skips one `DELTA_BINARY_PACKED` sequence. Its header numbers are varints, so the Thrift reader can read them.
fn skip_deltas(input: &mut ThriftReader<&[u8]>, max_values: u64) -> Result<()> {
    if input.input.is_empty() {
        return Ok(());
    }
    let (per_block, miniblocks, values) = (input.unsigned()?, input.unsigned()?, input.unsigned()?);
    let per_miniblock = per_block.checked_div(miniblocks).filter(|count| (1..=MAX_LENGTHS).contains(count));
    let Some(per_miniblock) = per_miniblock.filter(|_| values <= max_values) else {
        return Err(implausible("lengths"));
    };
    let _first_value = input.unsigned()?;
    let mut miniblocks_left = values.saturating_sub(1).div_ceil(per_miniblock);
    while miniblocks_left > 0 {
        let _least_delta = input.unsigned()?;
        let used = miniblocks.min(miniblocks_left);
        let widths: u64 = (0..used).map(|_| input.byte().map(u64::from)).sum::<Result<_>>()?;
        input.skip_bytes(miniblocks - used)?;
        // Some writers do not pad their last miniblock.
        input.skip_bytes((widths * per_miniblock / 8).min(input.input.len() as u64))?;
        miniblocks_left -= used;
    }
    Ok(())
}
