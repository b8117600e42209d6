//! Decides how many rows of a row group are decoded at once, so that wide rows come fewer at a time.

use parquet::basic::{Encoding, Type as Physical};
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

use super::chunks::bytes_of;
use super::flat;
use super::page_headers::for_each_page;
use super::schema_mapping::FieldMappings;
use super::skip::read_offset_index;
use crate::scan::SplitRequest;
use crate::scan::bytes::FileBytes;

/// The target size of a batch, going by the row group's average row size.
const BATCH_BYTES: usize = 4 << 20;

/// The target size of one column of a batch, in the part of the row group where its values are largest.
const MAX_COLUMN_BYTES: usize = 16 << 20;

/// Limits the decoded size of a row. The file's size is no bound on it, since nulls and repeated values take almost
/// no room there.
const LARGEST_ROW_BYTES: usize = 256 << 20;

/// Whether a column's metadata declares an average row that is too large to allocate safely.
pub fn has_huge_rows(group: &RowGroupMetaData, leaf: usize) -> bool {
    slots_size(group.column(leaf)) / group.num_rows().max(1) as usize > LARGEST_ROW_BYTES
}

/// Limits on the runs of rows in which a row group is read.
pub struct RunLimits {
    /// The maximum number of rows in a run.
    pub rows: usize,
    /// Ascending row indexes at which a run must end. They break up the parts of a column that have large values.
    pub cuts: Vec<usize>,
}

pub fn run_limits(
    request: &SplitRequest,
    group: &RowGroupMetaData,
    columns: &FieldMappings,
    leaves: &[usize],
) -> Result<RunLimits> {
    let stored = leaves.iter().map(|leaf| decoded_size(group.column(*leaf)));
    let bytes =
        stored.chain(columns.mappings().map(|mapping| mapping.missing_bytes(group))).fold(0, usize::saturating_add);
    let row_bytes = bytes / group.num_rows().max(1) as usize;
    let mut rows = (BATCH_BYTES / row_bytes.max(1)).min(request.max_rows);
    let mut cuts = Vec::new();
    for leaf in leaves {
        let chunk = group.column(*leaf);
        let may_be_uneven = chunk.column_type() == Physical::BYTE_ARRAY || chunk.column_descr().max_rep_level() > 0;
        if may_be_uneven && decoded_size(chunk) > 2 * MAX_COLUMN_BYTES {
            let pages = page_sizes(request.file, group, *leaf)?;
            // Only our own decoder can vary the length of a run. The Arrow reader has one batch size for the whole
            // row group.
            if flat::is_supported(chunk) && chunk.column_path().parts().len() == 1 {
                cuts.extend(cut_points(&pages));
            } else {
                rows = rows.min(fewest_rows_at_limit(&pages));
            }
        }
    }
    cuts.sort_unstable();
    Ok(RunLimits { rows: rows.max(1), cuts })
}

/// Estimates a chunk's size in memory. Decoded strings are views into their page or dictionary, except that
/// `DELTA_BYTE_ARRAY` strings have to be expanded.
fn decoded_size(chunk: &ColumnChunkMetaData) -> usize {
    let is_expanded = chunk.encodings().any(|encoding| encoding == Encoding::DELTA_BYTE_ARRAY);
    let expanded = chunk.unencoded_byte_array_data_bytes().filter(|_| is_expanded).unwrap_or(0);
    (chunk.uncompressed_size().max(expanded).max(0) as usize).max(slots_size(chunk))
}

/// The bytes that the values take in a fixed-width array, including nulls.
fn slots_size(chunk: &ColumnChunkMetaData) -> usize {
    let width = chunk.column_descr().type_length().max(8);
    chunk.num_values().max(0).saturating_mul(width.into()) as usize
}

struct PageSize {
    rows: usize,
    bytes: usize,
}

/// The rows and the estimated decoded size of each data page. The result is empty if there is no offset index and the
/// file is remote or the column is repeated.
fn page_sizes(file: &FileBytes, group: &RowGroupMetaData, leaf: usize) -> Result<Vec<PageSize>> {
    let chunk = group.column(leaf);
    let mut sizes = Vec::new();
    if let Some(index) = read_offset_index(file, group, leaf)? {
        let pages = index.page_locations();
        let compression_ratio = decoded_size(chunk) as f64 / chunk.compressed_size().max(1) as f64;
        for (number, page) in pages.iter().enumerate() {
            let end = pages.get(number + 1).map_or(group.num_rows(), |next| next.first_row_index);
            let known = index.unencoded_byte_array_data_bytes().and_then(|sizes| sizes.get(number));
            let bytes = known.map_or(f64::from(page.compressed_page_size) * compression_ratio, |bytes| *bytes as f64);
            sizes.push(PageSize { rows: (end - page.first_row_index) as usize, bytes: bytes as u32 as usize });
        }
    } else if file.is_local() && chunk.column_descr().max_rep_level() == 0 {
        for_each_page(file, bytes_of(chunk), |page| {
            if page.values > 0 {
                sizes.push(PageSize { rows: page.values as usize, bytes: page.uncompressed_size as usize });
            }
            Ok(())
        })?;
    }
    Ok(sizes)
}

/// Cuts the pages into consecutive groups that each reach `MAX_COLUMN_BYTES`, and returns the row at which each group ends.
fn cut_points(pages: &[PageSize]) -> impl Iterator<Item = usize> {
    let (mut rows, mut bytes) = (0, 0);
    pages.iter().filter_map(move |page| {
        (rows, bytes) = (rows + page.rows, bytes + page.bytes);
        (bytes >= MAX_COLUMN_BYTES).then(|| {
            bytes = 0;
            rows
        })
    })
}

/// The fewest rows in any sequence of adjacent pages that reaches `MAX_COLUMN_BYTES`, found with a sliding window.
fn fewest_rows_at_limit(pages: &[PageSize]) -> usize {
    let (mut rows, mut bytes) = (0, 0);
    let (mut first, mut fewest) = (0, usize::MAX);
    for page in pages {
        rows += page.rows;
        bytes += page.bytes;
        while bytes >= MAX_COLUMN_BYTES {
            fewest = fewest.min(rows);
            rows -= pages[first].rows;
            bytes -= pages[first].bytes;
            first += 1;
        }
    }
    fewest
}
