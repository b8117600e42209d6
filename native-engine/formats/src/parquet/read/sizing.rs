//! Decides how many rows of a row group are decoded at once, so that wide rows come fewer at a time.

use parquet::basic::{Encoding, Type as Physical};
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

use super::chunks::bytes_of;
use super::flat;
use super::headers::for_each_page;
use super::shape::Members;
use super::skip::read_offset_index;
use crate::scan::SplitRequest;
use crate::scan::bytes::FileBytes;

/// For a batch of average rows.
const BATCH_BYTES: usize = 4 << 20;

/// For one column of a batch of the widest rows.
const PEAK_BYTES: usize = 16 << 20;

/// A file need not store what it claims, since nulls and repeats take no room.
const LARGEST_ROW_BYTES: usize = 256 << 20;

/// Whether a column's average row would be too large to decode on the file's word alone.
pub fn has_huge_rows(group: &RowGroupMetaData, leaf: usize) -> bool {
    slots_size(group.column(leaf)) / group.num_rows().max(1) as usize > LARGEST_ROW_BYTES
}

/// Where the runs of a row group end.
pub struct RunLimits {
    pub rows: usize,
    /// No run goes on across one of these rows. They lie among large values, and are ascending.
    pub cuts: Vec<usize>,
}

pub fn run_limits(
    request: &SplitRequest,
    group: &RowGroupMetaData,
    columns: &Members,
    leaves: &[usize],
) -> Result<RunLimits> {
    let stored = leaves.iter().map(|leaf| decoded_size(group.column(*leaf)));
    let bytes = stored.chain(columns.shapes().map(|shape| shape.missing_bytes(group))).fold(0, usize::saturating_add);
    let row_bytes = bytes / group.num_rows().max(1) as usize;
    let (mut rows, mut cuts) = ((BATCH_BYTES / row_bytes.max(1)).min(request.max_rows), Vec::new());
    for leaf in leaves {
        let chunk = group.column(*leaf);
        let may_be_uneven = chunk.column_type() == Physical::BYTE_ARRAY || chunk.column_descr().max_rep_level() > 0;
        if may_be_uneven && decoded_size(chunk) > 2 * PEAK_BYTES {
            let pages = page_sizes(request.file, group, *leaf)?;
            // Arrow's reader decodes the same number of rows each time.
            if flat::is_supported(chunk) && chunk.column_path().parts().len() == 1 {
                cuts.extend(ends_of_peaks(&pages));
            } else {
                rows = rows.min(fewest_rows_in_peak(&pages));
            }
        }
    }
    cuts.sort_unstable();
    Ok(RunLimits { rows: rows.max(1), cuts })
}

/// Strings point into their page or dictionary, except those that are stored as differences.
fn decoded_size(chunk: &ColumnChunkMetaData) -> usize {
    let is_expanded = chunk.encodings().any(|encoding| encoding == Encoding::DELTA_BYTE_ARRAY);
    let expanded = chunk.unencoded_byte_array_data_bytes().filter(|_| is_expanded).unwrap_or(0);
    (chunk.uncompressed_size().max(expanded).max(0) as usize).max(slots_size(chunk))
}

/// What the values take at their fixed width, nulls too.
fn slots_size(chunk: &ColumnChunkMetaData) -> usize {
    let width = chunk.column_descr().type_length().max(8);
    chunk.num_values().max(0).saturating_mul(width.into()) as usize
}

struct PageSize {
    rows: usize,
    bytes: usize,
}

/// Gives none if they would be costly to find.
fn page_sizes(file: &FileBytes, group: &RowGroupMetaData, leaf: usize) -> Result<Vec<PageSize>> {
    let chunk = group.column(leaf);
    let mut sizes = Vec::new();
    if let Some(index) = read_offset_index(file, group, leaf)? {
        let pages = index.page_locations();
        let growth = decoded_size(chunk) as f64 / chunk.compressed_size().max(1) as f64;
        for (number, page) in pages.iter().enumerate() {
            let end = pages.get(number + 1).map_or(group.num_rows(), |next| next.first_row_index);
            let known = index.unencoded_byte_array_data_bytes().and_then(|sizes| sizes.get(number));
            let bytes = known.map_or(f64::from(page.compressed_page_size) * growth, |bytes| *bytes as f64);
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

/// The rows at which the pages since the last such row fill `PEAK_BYTES`.
fn ends_of_peaks(pages: &[PageSize]) -> impl Iterator<Item = usize> {
    let (mut rows, mut bytes) = (0, 0);
    pages.iter().filter_map(move |page| {
        (rows, bytes) = (rows + page.rows, bytes + page.bytes);
        (bytes >= PEAK_BYTES).then(|| {
            bytes = 0;
            rows
        })
    })
}

/// The fewest rows of any run of pages that fills `PEAK_BYTES`.
fn fewest_rows_in_peak(pages: &[PageSize]) -> usize {
    let (mut rows, mut bytes) = (0, 0);
    let (mut first, mut fewest) = (0, usize::MAX);
    for page in pages {
        rows += page.rows;
        bytes += page.bytes;
        while bytes >= PEAK_BYTES {
            fewest = fewest.min(rows);
            rows -= pages[first].rows;
            bytes -= pages[first].bytes;
            first += 1;
        }
    }
    fewest
}
