//! Decodes a column that is not nested, and materialises only the wanted rows. Pages without a wanted row are
//! skipped.
//!
//! A page stores no value for a null. So the index of a row's value is the row's rank in the validity bitmap, that
//! is, the number of valid rows before it.

mod plain;
mod rle_hybrid;
#[cfg(test)]
mod tests;

use arrow::array::{ArrayRef, NullBufferBuilder};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, ScalarBuffer};
use bytes::Bytes;
use parquet::basic::{ConvertedType, Encoding, Type};
use parquet::column::page::{Page, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;

use self::plain::PlainValue;
use self::rle_hybrid::RleHybridDecoder;

/// If fewer than one in this many dictionary keys is wanted, the wanted ones are picked out instead of unpacking all.
const SPARSE_RATIO: usize = 6;

fn damaged() -> ParquetError {
    ParquetError::General("a page is damaged, or has an unexpected encoding".into())
}

pub trait FlatColumn: Send {
    /// Reads the `count` rows from `start` on, or only those at the offsets `wanted`. Each call must start after the
    /// rows of the previous one.
    fn read(&mut self, start: usize, count: usize, wanted: Option<&[u32]>) -> Result<ArrayRef>;
}

#[allow(deprecated, reason = "writers list BIT_PACKED for levels that a column does not have")]
pub fn is_supported(chunk: &ColumnChunkMetaData) -> bool {
    use Encoding::{BIT_PACKED, PLAIN, PLAIN_DICTIONARY, RLE, RLE_DICTIONARY};
    let column = chunk.column_descr();
    let has_simple_type = match column.physical_type() {
        Type::INT32 | Type::INT64 | Type::FLOAT | Type::DOUBLE => true,
        Type::BYTE_ARRAY => column.converted_type() != ConvertedType::DECIMAL,
        _ => false,
    };
    let lists = |wanted| chunk.encodings().any(|encoding| encoding == wanted);
    // Some writers, such as DuckDB, do not list the encoding of their definition levels.
    let has_bit_packed_levels = column.max_def_level() > 0 && lists(BIT_PACKED) && !lists(RLE);
    has_simple_type
        && column.max_rep_level() == 0
        && !has_bit_packed_levels
        && chunk
            .encodings()
            .all(|encoding| matches!(encoding, PLAIN | PLAIN_DICTIONARY | RLE_DICTIONARY | RLE | BIT_PACKED))
}

pub fn open(chunk: &ColumnChunkMetaData, pages: Box<dyn PageReader>) -> Box<dyn FlatColumn> {
    let nullable = chunk.column_descr().max_def_level() > 0;
    match chunk.column_type() {
        Type::INT32 => FlatColumnReader::<i32>::boxed(pages, nullable),
        Type::INT64 => FlatColumnReader::<i64>::boxed(pages, nullable),
        Type::FLOAT => FlatColumnReader::<f32>::boxed(pages, nullable),
        Type::DOUBLE => FlatColumnReader::<f64>::boxed(pages, nullable),
        _ => FlatColumnReader::<u128>::boxed(pages, nullable),
    }
}

struct FlatColumnReader<T: PlainValue> {
    pages: Box<dyn PageReader>,
    nullable: bool,
    dictionary: ScalarBuffer<T>,
    dictionary_buffers: Vec<Buffer>,
    /// The next row to read.
    row: usize,
    /// The first row after the current page.
    page_end: usize,
    /// The current page's definition levels, one bit for each row. A required column has none.
    levels: Option<RleHybridDecoder>,
    page_values: PageValues,
    scratch: Scratch<T>,
}

/// The values of the current page that are still to be read.
enum PageValues {
    Plain(Bytes),
    Keys(RleHybridDecoder),
}

#[derive(Default)]
struct Scratch<T> {
    valid: Vec<u64>,
    /// For each word of `valid`, the number of valid rows before it.
    ranks: Vec<u32>,
    /// For each wanted row, its index among the stored values. Empty if all stored values are wanted as they are.
    value_indexes: Vec<u32>,
    keys: Vec<u32>,
    plain: Vec<T>,
}

struct OutputBuffers<T> {
    values: Vec<T>,
    buffers: Vec<Buffer>,
    nulls: NullBufferBuilder,
}

impl<T: PlainValue> FlatColumnReader<T> {
    fn boxed(pages: Box<dyn PageReader>, nullable: bool) -> Box<dyn FlatColumn> {
        Box::new(Self {
            pages,
            nullable,
            dictionary: Vec::new().into(),
            dictionary_buffers: Vec::new(),
            row: 0,
            page_end: 0,
            levels: None,
            page_values: PageValues::Plain(Bytes::new()),
            scratch: Scratch::default(),
        })
    }

    /// Moves on to a row, and makes its page the current one.
    fn seek(&mut self, row: usize) -> Result<()> {
        while self.page_end <= row {
            self.row = self.page_end;
            match self.rows_of_next_page_if_before(row)? {
                Some(rows) => {
                    self.pages.skip_next_page()?;
                    self.page_end += rows;
                }
                None => self.load_page()?,
            }
        }
        while self.row < row {
            let values = self.read_levels((row - self.row).min(1 << 16))?;
            match &mut self.page_values {
                PageValues::Keys(keys) => keys.skip(values)?,
                PageValues::Plain(bytes) => {
                    self.scratch.plain.clear();
                    T::read(bytes, values, &mut self.scratch.plain, &mut Vec::new())?;
                }
            }
        }
        Ok(())
    }

    /// The rows of the next page, if it can be skipped since they all precede `row`.
    fn rows_of_next_page_if_before(&mut self, row: usize) -> Result<Option<usize>> {
        if self.row >= row {
            return Ok(None);
        }
        let data_page = self.pages.peek_next_page()?.filter(|page| !page.is_dict);
        let rows = data_page.and_then(|page| page.num_levels.or(page.num_rows));
        Ok(rows.filter(|rows| self.row + rows <= row))
    }

    fn load_page(&mut self) -> Result<()> {
        let (mut bytes, rows, encoding, level_bytes) = match self.pages.get_next_page()?.ok_or_else(damaged)? {
            Page::DictionaryPage { buf, num_values, .. } if self.page_end == 0 && self.dictionary.is_empty() => {
                self.dictionary = T::dictionary(buf, num_values as usize, &mut self.dictionary_buffers)?;
                return Ok(());
            }
            Page::DataPage { buf, num_values, encoding, .. } if !self.nullable => (buf, num_values, encoding, 0),
            Page::DataPage { mut buf, num_values, encoding, def_level_encoding: Encoding::RLE, .. } => {
                let length = bytes::Buf::try_get_u32_le(&mut buf).map_err(|_| damaged())?;
                (buf, num_values, encoding, length)
            }
            Page::DataPageV2 { mut buf, num_values, encoding, def_levels_byte_len, rep_levels_byte_len, .. } => {
                take_front(&mut buf, rep_levels_byte_len)?;
                (buf, num_values, encoding, def_levels_byte_len)
            }
            _ => return Err(damaged()),
        };
        let levels = take_front(&mut bytes, level_bytes)?;
        self.levels = self.nullable.then(|| RleHybridDecoder::new(levels, 1)).transpose()?;
        self.page_values = match (encoding, bytes.first()) {
            (Encoding::PLAIN, _) | (_, None) => PageValues::Plain(bytes),
            (Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY, Some(width)) => {
                PageValues::Keys(RleHybridDecoder::new(bytes.slice(1..), *width)?)
            }
            _ => return Err(damaged()),
        };
        self.page_end += rows as usize;
        Ok(())
    }

    /// Reads the definition levels of some rows into `scratch.valid`, and returns how many of the rows have a value.
    fn read_levels(&mut self, rows: usize) -> Result<usize> {
        self.row += rows;
        let Some(levels) = &mut self.levels else { return Ok(rows) };
        levels.read_bitmap(rows, &mut self.scratch.valid)?;
        Ok(self.scratch.valid.iter().map(|word| word.count_ones() as usize).sum())
    }

    /// Reads the next `rows` rows, which all lie in the current page. `first` is the offset of the first of them,
    /// counted as the offsets in `wanted` are.
    fn read_from_page(
        &mut self,
        rows: usize,
        wanted: Option<&[u32]>,
        first: u32,
        out: &mut OutputBuffers<T>,
    ) -> Result<()> {
        let values = self.read_levels(rows)?;
        let count = wanted.map_or(rows, <[u32]>::len);
        if values == 0 {
            out.nulls.append_n_nulls(count);
            out.values.resize(out.values.len() + count, T::default());
            return Ok(());
        }
        let Scratch { valid, ranks, value_indexes, keys, plain } = &mut self.scratch;
        value_indexes.clear();
        if values < rows {
            out.nulls.append_buffer(&match wanted {
                Some(wanted) => rank_wanted(valid, wanted, first, ranks, value_indexes),
                None => rank_all(valid, rows, value_indexes),
            });
        } else {
            out.nulls.append_n_non_nulls(count);
            value_indexes.extend(wanted.unwrap_or_default().iter().map(|row| row - first));
        }
        match &mut self.page_values {
            PageValues::Plain(bytes) if value_indexes.is_empty() => {
                T::read(bytes, values, &mut out.values, &mut out.buffers)?
            }
            PageValues::Plain(bytes) => {
                plain.clear();
                T::read(bytes, values, plain, &mut out.buffers)?;
                out.values.extend(gather(plain, value_indexes.iter().copied()));
            }
            PageValues::Keys(decoder) => {
                if !value_indexes.is_empty() && SPARSE_RATIO * value_indexes.len() < values {
                    decoder.pick(values, value_indexes, keys)?;
                    value_indexes.clear();
                } else {
                    keys.resize(values, 0);
                    decoder.read(keys)?;
                }
                let greatest_key = keys.iter().fold(0, |greatest, key| greatest.max(*key));
                if greatest_key as usize >= self.dictionary.len() {
                    return Err(damaged());
                } else if value_indexes.is_empty() {
                    out.values.extend(gather(&self.dictionary, keys.iter().copied()));
                } else {
                    let wanted_keys = gather(keys, value_indexes.iter().copied());
                    out.values.extend(gather(&self.dictionary, wanted_keys));
                }
            }
        }
        Ok(())
    }
}

fn take_front(bytes: &mut Bytes, length: u32) -> Result<Bytes> {
    if length as usize <= bytes.len() { Ok(bytes.split_to(length as usize)) } else { Err(damaged()) }
}

/// Looks up `values` at each index. Only a null row can have an index past the end, so the index is clamped to the
/// last value. `values` must not be empty.
#[inline]
fn gather<T: Copy>(values: &[T], value_indexes: impl Iterator<Item = u32>) -> impl Iterator<Item = T> {
    let last = values.len() - 1;
    let values = &values[..=last];
    value_indexes.map(move |index| values[(index as usize).min(last)])
}

/// Appends the rank of each wanted row to `value_indexes`, and returns the validity of the wanted rows.
fn rank_wanted(
    valid: &[u64],
    wanted: &[u32],
    first: u32,
    ranks: &mut Vec<u32>,
    value_indexes: &mut Vec<u32>,
) -> NullBuffer {
    let mut rank = 0;
    ranks.clear();
    for word in valid {
        ranks.push(rank);
        rank += word.count_ones();
    }
    let word_and_bit = |row: u32| ((row - first) as usize / 64, (row - first) % 64);
    let rank_of = |(word, bit): (usize, u32)| {
        let in_earlier_words = ranks[word];
        let earlier_bits = valid[word] & ((1 << bit) - 1);
        in_earlier_words + earlier_bits.count_ones()
    };
    value_indexes.extend(wanted.iter().map(|row| rank_of(word_and_bit(*row))));
    let is_valid = |(word, bit): (usize, u32)| valid[word] >> bit & 1 == 1;
    BooleanBuffer::collect_bool(wanted.len(), |index| is_valid(word_and_bit(wanted[index]))).into()
}

/// Like `rank_wanted`, but for all rows.
fn rank_all(valid: &[u64], rows: usize, value_indexes: &mut Vec<u32>) -> NullBuffer {
    /// `BELOW[byte][bit]` is the number of bits that are set in `byte` below `bit`.
    static RANK_IN_BYTE: [[u8; 8]; 256] = {
        let mut table = [[0; 8]; 256];
        let mut index = 0;
        while index < 256 * 8 {
            let (byte, bit) = (index / 8, index % 8);
            let lower_bits: usize = byte & ((1 << bit) - 1);
            table[byte][bit] = lower_bits.count_ones() as u8;
            index += 1;
        }
        table
    };
    let bitmap = Buffer::from_slice_ref(valid);
    let mut rank = 0;
    value_indexes.resize(rows.next_multiple_of(8), 0);
    for (eight, byte) in value_indexes.as_chunks_mut::<8>().0.iter_mut().zip(bitmap.as_slice()) {
        *eight = RANK_IN_BYTE[*byte as usize].map(|below| rank + u32::from(below));
        rank += byte.count_ones();
    }
    value_indexes.truncate(rows);
    BooleanBuffer::new(bitmap, 0, rows).into()
}

impl<T: PlainValue> FlatColumn for FlatColumnReader<T> {
    fn read(&mut self, start: usize, count: usize, mut wanted: Option<&[u32]>) -> Result<ArrayRef> {
        let length = wanted.map_or(count, <[u32]>::len);
        let mut out = OutputBuffers {
            values: Vec::with_capacity(length),
            buffers: Vec::new(),
            nulls: NullBufferBuilder::new(length),
        };
        while out.values.len() < length {
            let first = wanted.map_or(out.values.len(), |wanted| wanted[0] as usize);
            self.seek(start + first)?;
            if out.values.is_empty() {
                out.buffers.clone_from(&self.dictionary_buffers);
            }
            let page_end = count.min(self.page_end - start);
            let wanted_in_page = wanted.as_mut().and_then(|rest| {
                let in_page = rest.partition_point(|row| (*row as usize) < page_end);
                rest.split_off(..in_page)
            });
            let end = wanted_in_page.and_then(<[u32]>::last).map_or(page_end, |last| *last as usize + 1);
            self.read_from_page(end - first, wanted_in_page, first as u32, &mut out)?;
        }
        // SAFETY: the dictionary page precedes all values, and its buffer is first in `out.buffers`, as it was when
        // the dictionary's views were made.
        // The other values were read with `out.buffers`.
        Ok(unsafe { T::finish(out.values, out.buffers, out.nulls.finish()) })
    }
}
