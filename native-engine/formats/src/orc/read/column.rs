//! The tree of decoders for one column. Nulls take no room in a column's other streams, nor in those of its children.

use std::ops::Range;

use arrow::array::{ArrayRef, BooleanBufferBuilder, new_null_array};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use firesteel_columns::primitive::Primitive;
use firesteel_columns::{SparkType, fixed_bytes_per_row, list_array, struct_array};
use firesteel_proto::OrcColumn;
use firesteel_proto::orc_column::Kind;

use super::metadata::{ColumnEncoding, StripeFooter};
use super::runs::{Bits, Runs};
use super::stream::{MAX_BYTES, Seek, Stream};
use super::{OpenFile, Result, decimals, numbers, strings, times};
use crate::error::declined;
use crate::orc::{Encoding, StreamKind};
use crate::scan::columns::pick;

/// Which of a column's next values are wanted, and where the nulls go between them.
pub struct Wanted<'a> {
    /// How many values the streams hold for the rows.
    pub count: usize,
    /// The indexes of the wanted values among those, ascending. `None` stands for all.
    pub picks: Option<&'a [u32]>,
    /// The nulls of the result, which has a valid row for each wanted value.
    pub nulls: Option<NullBuffer>,
}

impl Wanted<'_> {
    /// Keeps the wanted ones of all values.
    pub fn pick<T: Copy>(&self, all: Vec<T>) -> Vec<T> {
        match self.picks {
            Some(picks) => picks.iter().map(|index| all[*index as usize]).collect(),
            None => all,
        }
    }

    /// Puts a default in the place of each null.
    pub fn spread<T: Copy + Default>(&self, picked: Vec<T>) -> Vec<T> {
        let Some(nulls) = &self.nulls else { return picked };
        let mut rows = vec![T::default(); nulls.len()];
        nulls.valid_indices().zip(picked).for_each(|(row, value)| rows[row] = value);
        rows
    }

    pub fn array<T: Primitive>(&self, picked: Vec<T>) -> ArrayRef {
        T::array(self.spread(picked), self.nulls.clone())
    }
}

/// Decodes the values of a column that has no children.
pub trait Values: Send {
    fn read(&mut self, wanted: &Wanted) -> Result<ArrayRef>;

    fn skip(&mut self, count: usize) -> Result<()>;

    /// The decoders of its streams, in the order in which an index entry has their positions.
    fn parts(&mut self) -> Vec<&mut dyn Seek>;
}

pub struct Column {
    id: u32,
    present: Option<Bits>,
    content: Content,
    /// The positions of the row groups, once they have been needed.
    index: Option<Vec<Vec<u64>>>,
}

enum Content {
    Flat(Box<dyn Values>),
    /// A list has one child, and a map two.
    Collection {
        lengths: Runs<i64>,
        children: Vec<Column>,
        element_bytes: usize,
    },
    Struct(Vec<(Option<Column>, SparkType)>),
}

/// Reads the index of the column with an id.
type ReadIndex<'a> = &'a dyn Fn(u32) -> Result<Vec<Vec<u64>>>;

impl Column {
    /// Reads the next rows, or only those at some offsets. The rows that are null in `parent` are not stored.
    pub fn read(&mut self, rows: usize, parent: Option<&NullBuffer>, picks: Option<&[u32]>) -> Result<ArrayRef> {
        let nulls = self.read_nulls(rows, parent)?;
        let count = rows - nulls.as_ref().map_or(0, NullBuffer::null_count);
        let picked_nulls = || match (&nulls, picks) {
            (Some(nulls), Some(picks)) => {
                Some(BooleanBuffer::collect_bool(picks.len(), |index| nulls.is_valid(picks[index] as usize)).into())
            }
            _ => nulls.clone(),
        };
        match &mut self.content {
            Content::Flat(values) => {
                let among_values = nulls.as_ref().zip(picks).map(|(nulls, picks)| ranks_among_valid(nulls, picks));
                values.read(&Wanted { count, picks: among_values.as_deref().or(picks), nulls: picked_nulls() })
            }
            Content::Struct(members) => {
                let read_member = |(column, of): &mut (Option<Column>, SparkType)| match column {
                    Some(column) => column.read(rows, nulls.as_ref(), picks),
                    None => Ok(new_null_array(&of.arrow(), picks.map_or(rows, <[u32]>::len))),
                };
                Ok(struct_array(members.iter_mut().map(read_member).collect::<Result<_>>()?, picked_nulls())?)
            }
            Content::Collection { lengths, children, element_bytes } => {
                let (lengths, total) = lengths.lengths(count)?;
                if total.saturating_mul(*element_bytes) > MAX_BYTES {
                    return Err(declined("a run of rows has very many elements"));
                }
                let lengths = Wanted { count, picks: None, nulls: nulls.clone() }.spread(lengths);
                let offsets = OffsetBuffer::from_lengths(lengths.into_iter().map(|length| length as usize));
                let parts = children.iter_mut().map(|child| child.read(total, None, None));
                let elements = match <[_; 1]>::try_from(parts.collect::<Result<Vec<_>>>()?) {
                    Ok([elements]) => elements,
                    Err(entries) if entries[0].null_count() > 0 => return Err(declined("a map has a null key")),
                    Err(entries) => struct_array(entries, None)?,
                };
                Ok(pick(&list_array(offsets, elements, nulls)?, picks)?)
            }
        }
    }

    fn read_nulls(&mut self, rows: usize, parent: Option<&NullBuffer>) -> Result<Option<NullBuffer>> {
        let Some(present) = &mut self.present else { return Ok(parent.cloned()) };
        let valid = match parent {
            None => present.read(rows)?,
            Some(parent) => {
                let stored = present.read(rows - parent.null_count())?;
                let mut valid = BooleanBufferBuilder::new(rows);
                valid.append_n(rows, false);
                parent.valid_indices().zip(&stored).for_each(|(row, is_present)| valid.set_bit(row, is_present));
                valid.finish()
            }
        };
        Ok(Some(NullBuffer::new(valid)).filter(|nulls| nulls.null_count() > 0))
    }

    pub fn skip(&mut self, rows: usize) -> Result<()> {
        let count = self.present.as_mut().map_or(Ok(rows), |present| present.skip(rows))?;
        let below = match &mut self.content {
            Content::Flat(values) => return values.skip(count),
            Content::Collection { lengths, .. } => lengths.skip_lengths(count)?,
            Content::Struct(_) => count,
        };
        self.children().into_iter().try_for_each(|child| child.skip(below))
    }

    /// Moves to the start of a row group.
    pub fn seek(&mut self, group: usize, read_index: ReadIndex) -> Result<()> {
        let index = self.index.take().map_or_else(|| read_index(self.id), Ok)?;
        let mut positions = index.get(group).ok_or("an index lacks a row group")?.iter();
        self.parts().into_iter().try_for_each(|part| part.seek(&mut positions))?;
        self.index = Some(index);
        self.children().into_iter().try_for_each(|child| child.seek(group, read_index))
    }

    /// Visits the streams that `seek` moves in.
    pub fn for_each_stream(&mut self, visit: &mut dyn FnMut(&Stream)) {
        self.parts().into_iter().for_each(|part| visit(part.stream()));
        self.children().into_iter().for_each(|child| child.for_each_stream(visit));
    }

    fn parts(&mut self) -> Vec<&mut dyn Seek> {
        let of_content: Vec<&mut dyn Seek> = match &mut self.content {
            Content::Flat(values) => values.parts(),
            Content::Collection { lengths, .. } => vec![lengths],
            Content::Struct(_) => Vec::new(),
        };
        self.present.iter_mut().map(|present| present as &mut dyn Seek).chain(of_content).collect()
    }

    fn children(&mut self) -> Vec<&mut Column> {
        match &mut self.content {
            Content::Flat(_) => Vec::new(),
            Content::Collection { children, .. } => children.iter_mut().collect(),
            Content::Struct(members) => members.iter_mut().filter_map(|(column, _)| column.as_mut()).collect(),
        }
    }
}

/// For each picked row that is not null, how many rows before it are not null.
fn ranks_among_valid(nulls: &NullBuffer, picks: &[u32]) -> Vec<u32> {
    let mut picks = picks.iter().map(|row| *row as usize).filter(|row| nulls.is_valid(*row)).peekable();
    let picked = nulls.valid_indices().zip(0..).filter(|(row, _)| picks.next_if_eq(row).is_some());
    picked.map(|(_, rank)| rank).collect()
}

/// Builds the decoders of a stripe, and notes what they will read.
pub struct ColumnOpener<'a> {
    pub file: &'a OpenFile,
    pub footer: &'a StripeFooter,
    pub streams: Vec<Range<u64>>,
    pub ids: Vec<u32>,
}

impl<'a> ColumnOpener<'a> {
    pub fn new(file: &'a OpenFile, footer: &'a StripeFooter) -> Self {
        Self { file, footer, streams: Vec::new(), ids: Vec::new() }
    }

    /// Returns `None` if the file lacks the column.
    pub fn open(&mut self, column: &OrcColumn, of: &SparkType) -> Result<Option<Column>> {
        let id = column.id;
        let content = match (column.kind(), of) {
            (Kind::Missing, _) => return Ok(None),
            (Kind::Struct, SparkType::Struct(members)) => {
                let members = column.children.iter().zip(members);
                let members = members.map(|(child, (_, of))| Ok((self.open(child, of)?, of.clone())));
                Content::Struct(members.collect::<Result<_>>()?)
            }
            (Kind::List, SparkType::Array(element)) => self.collection(column, &[element])?,
            (Kind::Map, SparkType::Map(key, value)) => self.collection(column, &[key, value])?,
            (Kind::String | Kind::Char, _) => Content::Flat(strings::open(self, column)?),
            (Kind::Decimal, _) => Content::Flat(decimals::open(self, id, of)?),
            (Kind::Date, _) => Content::Flat(times::dates(self, id)?),
            (Kind::Timestamp | Kind::Instant, _) => Content::Flat(times::timestamps(self, column)?),
            (kind, _) => Content::Flat(numbers::open(self, id, kind, of)?),
        };
        self.ids.push(id);
        let present =
            self.footer.stream(id, StreamKind::Present).map(|_| Bits::new(self.stream(id, StreamKind::Present)));
        Ok(Some(Column { id, present, content, index: None }))
    }

    fn collection(&mut self, column: &OrcColumn, types: &[&SparkType]) -> Result<Content> {
        let children = column.children.iter().zip(types);
        let children = children.map(|(child, of)| self.open(child, of)?.ok_or("a collection lacks a part".into()));
        Ok(Content::Collection {
            children: children.collect::<Result<_>>()?,
            lengths: self.integers(column.id, StreamKind::Length, false)?,
            // Integers are decoded to 64 bits, whatever their type.
            element_bytes: types.iter().map(|of| fixed_bytes_per_row(&of.arrow()).max(8)).sum(),
        })
    }

    /// A stream that the stripe lacks is empty.
    pub fn stream(&mut self, id: u32, kind: StreamKind) -> Stream {
        let bytes = self.footer.stream(id, kind);
        self.streams.extend(bytes.clone());
        self.file.storage.open(bytes.unwrap_or_default())
    }

    pub fn encoding(&self, id: u32) -> Result<ColumnEncoding> {
        Ok(*self.footer.encodings.get(id as usize).ok_or("a column has no encoding")?)
    }

    /// The integers of a column that has no dictionary.
    pub fn integers(&mut self, id: u32, kind: StreamKind, is_signed: bool) -> Result<Runs<i64>> {
        match self.encoding(id)?.kind {
            direct @ (Encoding::Direct | Encoding::DirectV2) => {
                Ok(Runs::integers(self.stream(id, kind), direct, is_signed))
            }
            _ => Err("a column has a dictionary, but no strings".into()),
        }
    }
}
