//! Decodes only the wanted rows of a column that is not nested. Pages without any are not read.

mod hybrid;
#[cfg(test)]
mod tests;
mod values;

use arrow::array::{ArrayRef, NullBufferBuilder};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, ScalarBuffer};
use bytes::Bytes;
use parquet::basic::{ConvertedType, Encoding, Type};
use parquet::column::page::{Page, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;

use self::hybrid::Hybrid;
use self::values::Plain;

/// If fewer than one key in so many is wanted, the others are not unpacked.
const SPARSE: usize = 6;

fn damaged() -> ParquetError {
    ParquetError::General("a page is damaged, or has an unexpected encoding".into())
}

pub trait FlatColumn: Send {
    /// The `count` rows from `start` on, or those at the offsets `wanted`. Reads only go forwards.
    fn read(&mut self, start: usize, count: usize, wanted: Option<&[u32]>) -> Result<ArrayRef>;
}

#[allow(deprecated, reason = "writers list BIT_PACKED for levels that a column does not have")]
pub fn is_supported(chunk: &ColumnChunkMetaData) -> bool {
    use Encoding::{BIT_PACKED, PLAIN, PLAIN_DICTIONARY, RLE, RLE_DICTIONARY};
    let column = chunk.column_descr();
    let is_bare = match column.physical_type() {
        Type::INT32 | Type::INT64 | Type::FLOAT | Type::DOUBLE => true,
        Type::BYTE_ARRAY => column.converted_type() != ConvertedType::DECIMAL,
        _ => false,
    };
    let lists = |wanted| chunk.encodings().any(|encoding| encoding == wanted);
    // Some writers, such as DuckDB, do not list the encoding of their null flags.
    let has_old_flags = column.max_def_level() > 0 && lists(BIT_PACKED) && !lists(RLE);
    is_bare
        && column.max_rep_level() == 0
        && !has_old_flags
        && chunk
            .encodings()
            .all(|encoding| matches!(encoding, PLAIN | PLAIN_DICTIONARY | RLE_DICTIONARY | RLE | BIT_PACKED))
}

pub fn open(chunk: &ColumnChunkMetaData, pages: Box<dyn PageReader>) -> Box<dyn FlatColumn> {
    let nullable = chunk.column_descr().max_def_level() > 0;
    match chunk.column_type() {
        Type::INT32 => Column::<i32>::boxed(pages, nullable),
        Type::INT64 => Column::<i64>::boxed(pages, nullable),
        Type::FLOAT => Column::<f32>::boxed(pages, nullable),
        Type::DOUBLE => Column::<f64>::boxed(pages, nullable),
        _ => Column::<u128>::boxed(pages, nullable),
    }
}

struct Column<T: Plain> {
    pages: Box<dyn PageReader>,
    nullable: bool,
    dictionary: ScalarBuffer<T>,
    dictionary_buffers: Vec<Buffer>,
    /// The next row, and the row after the current page.
    row: usize,
    page_end: usize,
    flags: Option<Hybrid>,
    stored: Stored,
    scratch: Scratch<T>,
}

enum Stored {
    Plain(Bytes),
    Keys(Hybrid),
}

#[derive(Default)]
struct Scratch<T> {
    valid: Vec<u64>,
    /// The valid rows before each word of `valid`.
    ranks: Vec<u32>,
    /// For each wanted row, its place among the stored values.
    places: Vec<u32>,
    keys: Vec<u32>,
    plain: Vec<T>,
}

struct Output<T> {
    values: Vec<T>,
    buffers: Vec<Buffer>,
    nulls: NullBufferBuilder,
}

impl<T: Plain> Column<T> {
    fn boxed(pages: Box<dyn PageReader>, nullable: bool) -> Box<dyn FlatColumn> {
        Box::new(Self {
            pages,
            nullable,
            dictionary: Vec::new().into(),
            dictionary_buffers: Vec::new(),
            row: 0,
            page_end: 0,
            flags: None,
            stored: Stored::Plain(Bytes::new()),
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
            let values = self.read_flags((row - self.row).min(1 << 16))?;
            match &mut self.stored {
                Stored::Keys(keys) => keys.skip(values)?,
                Stored::Plain(bytes) => {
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
        let (mut bytes, rows, encoding, flag_bytes) = match self.pages.get_next_page()?.ok_or_else(damaged)? {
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
                front(&mut buf, rep_levels_byte_len)?;
                (buf, num_values, encoding, def_levels_byte_len)
            }
            _ => return Err(damaged()),
        };
        let flags = front(&mut bytes, flag_bytes)?;
        self.flags = self.nullable.then(|| Hybrid::new(flags, 1)).transpose()?;
        self.stored = match (encoding, bytes.first()) {
            (Encoding::PLAIN, _) | (_, None) => Stored::Plain(bytes),
            (Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY, Some(width)) => {
                Stored::Keys(Hybrid::new(bytes.slice(1..), *width)?)
            }
            _ => return Err(damaged()),
        };
        self.page_end += rows as usize;
        Ok(())
    }

    /// Moves past some rows' null flags, and returns how many of the rows have a value.
    fn read_flags(&mut self, rows: usize) -> Result<usize> {
        self.row += rows;
        let Some(flags) = &mut self.flags else { return Ok(rows) };
        flags.read_flags(rows, &mut self.scratch.valid)?;
        Ok(self.scratch.valid.iter().map(|word| word.count_ones() as usize).sum())
    }

    /// Reads rows of the current page. The first of them has the offset `first` in `wanted`.
    fn read_part(&mut self, rows: usize, wanted: Option<&[u32]>, first: u32, out: &mut Output<T>) -> Result<()> {
        let (values, count) = (self.read_flags(rows)?, wanted.map_or(rows, <[u32]>::len));
        if values == 0 {
            out.nulls.append_n_nulls(count);
            out.values.resize(out.values.len() + count, T::default());
            return Ok(());
        }
        let Scratch { valid, ranks, places, keys, plain } = &mut self.scratch;
        places.clear();
        if values < rows {
            out.nulls.append_buffer(&match wanted {
                Some(wanted) => locate(valid, wanted, first, ranks, places),
                None => locate_all(valid, rows, places),
            });
        } else {
            out.nulls.append_n_non_nulls(count);
            places.extend(wanted.unwrap_or_default().iter().map(|row| row - first));
        }
        match &mut self.stored {
            Stored::Plain(bytes) if places.is_empty() => T::read(bytes, values, &mut out.values, &mut out.buffers)?,
            Stored::Plain(bytes) => {
                plain.clear();
                T::read(bytes, values, plain, &mut out.buffers)?;
                out.values.extend(look_up(plain, places.iter().copied()));
            }
            Stored::Keys(stored) => {
                if !places.is_empty() && SPARSE * places.len() < values {
                    stored.pick(values, places, keys)?;
                    places.clear();
                } else {
                    keys.resize(values, 0);
                    stored.read(keys)?;
                }
                if keys.iter().fold(0, |greatest, key| greatest.max(*key)) as usize >= self.dictionary.len() {
                    return Err(damaged());
                } else if places.is_empty() {
                    out.values.extend(look_up(&self.dictionary, keys.iter().copied()));
                } else {
                    out.values.extend(look_up(&self.dictionary, look_up(keys, places.iter().copied())));
                }
            }
        }
        Ok(())
    }
}

fn front(bytes: &mut Bytes, length: u32) -> Result<Bytes> {
    if length as usize <= bytes.len() { Ok(bytes.split_to(length as usize)) } else { Err(damaged()) }
}

/// A place past the end, which only a null has, gives the last value. There is at least one.
#[inline]
fn look_up<T: Copy>(values: &[T], places: impl Iterator<Item = u32>) -> impl Iterator<Item = T> {
    let last = values.len() - 1;
    let values = &values[..=last];
    places.map(move |place| values[(place as usize).min(last)])
}

/// Finds how many valid rows precede each wanted one, and returns which of these are valid.
fn locate(valid: &[u64], wanted: &[u32], first: u32, ranks: &mut Vec<u32>, places: &mut Vec<u32>) -> NullBuffer {
    let mut rank = 0;
    ranks.clear();
    for word in valid {
        ranks.push(rank);
        rank += word.count_ones();
    }
    let split = |row: u32| ((row - first) as usize / 64, (row - first) % 64);
    let place = |(word, bit): (usize, u32)| ranks[word] + (valid[word] & ((1 << bit) - 1)).count_ones();
    places.extend(wanted.iter().map(|row| place(split(*row))));
    let is_valid = |(word, bit): (usize, u32)| valid[word] >> bit & 1 == 1;
    BooleanBuffer::collect_bool(wanted.len(), |index| is_valid(split(wanted[index]))).into()
}

/// As `locate`, for all rows.
fn locate_all(valid: &[u64], rows: usize, places: &mut Vec<u32>) -> NullBuffer {
    /// For each byte, the bits that are set below each of its bits.
    static BELOW: [[u8; 8]; 256] = {
        let (mut table, mut index) = ([[0; 8]; 256], 0);
        while index < 256 * 8 {
            table[index / 8][index % 8] = ((index / 8) & ((1 << (index % 8)) - 1)).count_ones() as u8;
            index += 1;
        }
        table
    };
    let flags = Buffer::from_slice_ref(valid);
    let mut rank = 0;
    places.resize(rows.next_multiple_of(8), 0);
    for (eight, byte) in places.as_chunks_mut::<8>().0.iter_mut().zip(flags.as_slice()) {
        *eight = BELOW[*byte as usize].map(|below| rank + u32::from(below));
        rank += byte.count_ones();
    }
    places.truncate(rows);
    BooleanBuffer::new(flags, 0, rows).into()
}

impl<T: Plain> FlatColumn for Column<T> {
    fn read(&mut self, start: usize, count: usize, mut wanted: Option<&[u32]>) -> Result<ArrayRef> {
        let length = wanted.map_or(count, <[u32]>::len);
        let mut out =
            Output { values: Vec::with_capacity(length), buffers: Vec::new(), nulls: NullBufferBuilder::new(length) };
        while out.values.len() < length {
            let first = wanted.map_or(out.values.len(), |wanted| wanted[0] as usize);
            self.seek(start + first)?;
            if out.values.is_empty() {
                out.buffers.clone_from(&self.dictionary_buffers);
            }
            let page_end = count.min(self.page_end - start);
            let part = wanted.as_mut().and_then(|rest| {
                let in_page = rest.partition_point(|row| (*row as usize) < page_end);
                rest.split_off(..in_page)
            });
            let end = part.and_then(<[u32]>::last).map_or(page_end, |last| *last as usize + 1);
            self.read_part(end - first, part, first as u32, &mut out)?;
        }
        // SAFETY: the dictionary precedes all values and its buffer comes first, as when it was read.
        // The other values were read with `out.buffers`.
        Ok(unsafe { T::finish(out.values, out.buffers, out.nulls.finish()) })
    }
}
