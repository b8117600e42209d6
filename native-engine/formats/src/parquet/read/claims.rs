//! Checks the sizes that a file claims, before the Parquet library acts on them.
//!
//! The library allocates and recurses by what it is told. A failed allocation or an overflowing stack
//! cannot be caught, and would end the executor.

use parquet::basic::{Compression, Encoding};
use parquet::column::page::Page;
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::ColumnDescriptor;

use super::headers::PageHeader;
use super::thrift::{BINARY, I32, LIST, STRUCT, Thrift, malformed};
use crate::error::{AnyError, declined};

/// A list takes two levels, so this is far more than the deepest native type has.
const MAX_SCHEMA_DEPTH: usize = 128;
/// The library keeps the whole path of each leaf.
const MAX_PATHS_BYTES: u64 = 256 << 20;
/// A page of up to this size is decompressed without a question.
const ORDINARY_PAGE_BYTES: u64 = 16 << 20;
/// The library decodes all lengths of a page at once.
const MAX_LENGTHS: u64 = 1 << 27;

/// The ids of fields of Parquet's `FileMetaData` and `SchemaElement`.
const VERSION: i16 = 1;
const SCHEMA: i16 = 2;
const NAME: i16 = 4;
const CHILDREN: i16 = 5;

/// Gives the start of a footer, up to the end of its schema.
pub fn checked_schema(footer: &[u8]) -> Result<&[u8], AnyError> {
    let mut thrift = Thrift { input: footer, position: 0 };
    let mut field = thrift.field(0)?;
    if field == Some((VERSION, I32)) {
        thrift.skip(I32)?;
        field = thrift.field(VERSION)?;
    }
    if field != Some((SCHEMA, LIST)) {
        return Err(declined("the footer does not start with the schema"));
    }
    // For each enclosing group, its children that are still to come and the size of its path.
    let mut groups: Vec<(i32, u64)> = Vec::new();
    let mut paths_bytes = 0;
    for _ in 0..thrift.list()?.0 {
        let (name_bytes, children) = schema_element(&mut thrift)?;
        while groups.pop_if(|(left, _)| *left == 0).is_some() {}
        let parent_path = groups.last_mut().map_or(0, |(left, path)| {
            *left -= 1;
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

/// The length of its name, and the number of its children.
fn schema_element(thrift: &mut Thrift<&[u8]>) -> Result<(u64, i32)> {
    let (mut name_bytes, mut children) = (0, 0);
    thrift.each_field(|thrift, id, kind| match (id, kind) {
        (NAME, BINARY) => thrift.skip_binary().map(|length| name_bytes = length),
        (CHILDREN, I32) => thrift.signed().map(|count| children = count as i32),
        // The library would read these by their ids alone.
        (NAME | CHILDREN, _) => Err(malformed()),
        (_, I32 | STRUCT) | (11.., _) => thrift.skip(kind),
        _ => Err(malformed()),
    })?;
    Ok((name_bytes, children))
}

fn implausible(what: &str) -> ParquetError {
    ParquetError::General(format!("a page claims more {what} than it can hold"))
}

pub fn check_page_size(header: &PageHeader, codec: Compression) -> Result<()> {
    let most_growth = match codec {
        Compression::LZ4 | Compression::LZ4_RAW => 255,
        Compression::GZIP(_) => 1032,
        _ => 1 << 15,
    };
    let most = ORDINARY_PAGE_BYTES.max((header.body.end - header.body.start) * most_growth);
    if u64::from(header.uncompressed_size) > most { Err(implausible("bytes")) } else { Ok(()) }
}

/// `values_left` are those of the column chunk that no earlier page has claimed.
pub fn check_page_values(page: &Page, column: &ColumnDescriptor, values_left: &mut u64) -> Result<()> {
    let values = u64::from(page.num_values());
    if page.is_dictionary_page() {
        // Each distinct value takes a byte at least, apart from one.
        return if values > page.buffer().len() as u64 + 1 { Err(implausible("values")) } else { Ok(()) };
    }
    *values_left = values_left.checked_sub(values).ok_or_else(|| implausible("values"))?;
    let runs_of_lengths = match page.encoding() {
        Encoding::DELTA_LENGTH_BYTE_ARRAY => 1,
        Encoding::DELTA_BYTE_ARRAY => 2,
        _ => return Ok(()),
    };
    let mut input = Thrift { input: page.buffer().as_ref(), position: 0 };
    skip_levels(&mut input, page, column)?;
    (0..runs_of_lengths).try_for_each(|_| skip_deltas(&mut input, values.min(MAX_LENGTHS)))
}

fn skip_levels(input: &mut Thrift<&[u8]>, page: &Page, column: &ColumnDescriptor) -> Result<()> {
    match page {
        Page::DataPage { num_values, rep_level_encoding, def_level_encoding, .. } => {
            let levels = [(column.max_rep_level(), rep_level_encoding), (column.max_def_level(), def_level_encoding)];
            levels.into_iter().filter(|(greatest, _)| *greatest > 0).try_for_each(|(greatest, encoding)| {
                let length = match (encoding, input.input.first_chunk()) {
                    (Encoding::RLE, Some(length)) => 4 + u64::from(u32::from_le_bytes(*length)),
                    _ => (u64::from(*num_values) * u64::from(greatest.ilog2() + 1)).div_ceil(8),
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

/// Skips a run in the encoding `DELTA_BINARY_PACKED`, whose numbers are written as Thrift's are.
fn skip_deltas(input: &mut Thrift<&[u8]>, most_values: u64) -> Result<()> {
    if input.input.is_empty() {
        return Ok(());
    }
    let (per_block, miniblocks, values) = (input.unsigned()?, input.unsigned()?, input.unsigned()?);
    let per_miniblock = per_block.checked_div(miniblocks).filter(|count| (1..=MAX_LENGTHS).contains(count));
    let Some(per_miniblock) = per_miniblock.filter(|_| values <= most_values) else {
        return Err(implausible("lengths"));
    };
    let _first_value = input.unsigned()?;
    let mut miniblocks_left = values.saturating_sub(1).div_ceil(per_miniblock);
    while miniblocks_left > 0 {
        let _least_delta = input.unsigned()?;
        let used = miniblocks.min(miniblocks_left);
        let widths: u64 = (0..used).map(|_| input.byte().map(u64::from)).sum::<Result<_>>()?;
        input.skip_bytes(miniblocks - used)?;
        // Some writers do not fill up their last miniblock.
        input.skip_bytes((widths * per_miniblock / 8).min(input.input.len() as u64))?;
        miniblocks_left -= used;
    }
    Ok(())
}
