//! Reading and building columns of arrays. A map is an array of pairs.
//!
//! Most kernels decide, row by row, which of their input's elements make up the result, and then
//! copy them all at once.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array, new_null_array};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow::compute::concat;
use datafusion_common::Result;
use firesteel_columns::{allowance, list_array, repeated};

use crate::Value;
use crate::kernel::{Args, Room, RowResult};

/// The index that picks a null.
pub const NULL: u32 = u32::MAX;

/// What an element takes while its array is being laid out.
const ITEM_BYTES: usize = 8;

/// An argument that is an array or a map.
pub struct Lists {
    offsets: OffsetBuffer<i32>,
    mask: usize,
    /// For a repeated column, each row's place in `offsets`.
    places: Option<ScalarBuffer<u32>>,
    /// Turns an offset into an index of `elements`.
    shift: isize,
    pub elements: ArrayRef,
}

impl Lists {
    pub fn new(value: &Value) -> Self {
        let (places, original) = repeated::parts(&value.array).unzip();
        let places = places.map(|places| places.values().clone());
        let lists = original.unwrap_or(&value.array).as_list::<i32>();
        let offsets = lists.offsets().clone();
        let (first, end) = (offsets[0] as usize, offsets[lists.len()] as usize);
        let elements = lists.values().slice(first, end - first);
        Self { offsets, mask: value.index_mask(), places, shift: -(first as isize), elements }
    }

    /// Several arguments, which then share their `elements`.
    pub fn pooled(values: &[Value]) -> Result<Vec<Self>> {
        let all: Vec<_> = values.iter().map(Self::new).collect();
        let (elements, starts) = pool(all.iter().map(|lists| &lists.elements))?;
        let moved = |(lists, start): (Self, usize)| Self {
            shift: lists.shift + start as isize,
            elements: Arc::clone(&elements),
            ..lists
        };
        Ok(all.into_iter().zip(starts).map(moved).collect())
    }

    /// Appends a value for each row to the elements, and returns where a row's is.
    pub fn append(&mut self, value: &Value) -> Result<impl Fn(usize) -> usize + use<>> {
        let (start, mask) = (self.elements.len(), value.index_mask());
        self.elements = concat(&[&self.elements, &repeated::flatten(&value.array)?])?;
        Ok(move |row| start + (row & mask))
    }

    /// The keys (0) or values (1) of maps.
    pub fn half(&self, index: usize) -> Self {
        let elements = Arc::clone(self.elements.as_struct().column(index));
        Self { offsets: self.offsets.clone(), places: self.places.clone(), elements, ..*self }
    }

    #[inline]
    pub fn range(&self, row: usize) -> Range<usize> {
        let index = |at: usize| (self.offsets[at] as isize + self.shift) as usize;
        let place = self.places.as_ref().map_or(row & self.mask, |places| places[row] as usize);
        index(place)..index(place + 1)
    }

    #[inline]
    pub fn indices(&self, row: usize) -> Range<u32> {
        let range = self.range(row);
        range.start as u32..range.end as u32
    }

    /// Tells whether an element is not null.
    pub fn validity(&self) -> impl Fn(usize) -> bool + Copy {
        let nulls = self.elements.nulls();
        move |index| nulls.is_none_or(|nulls| nulls.is_valid(index))
    }
}

/// Arrays of one type as one, and where each starts.
pub fn pool<'a>(arrays: impl Iterator<Item = &'a ArrayRef>) -> Result<(ArrayRef, Vec<usize>)> {
    let arrays: Vec<&dyn Array> = arrays.map(AsRef::as_ref).collect();
    let starts = arrays.iter().scan(0, |end, array| Some(std::mem::replace(end, *end + array.len())));
    Ok((concat(&arrays)?, starts.collect()))
}

pub fn pick(source: &ArrayRef, indices: &[u32]) -> Result<ArrayRef> {
    let first = indices.first().copied().unwrap_or(NULL);
    if source.is_empty() || indices.is_empty() {
        return Ok(new_null_array(source.data_type(), indices.len()));
    }
    if first != NULL && indices.iter().zip(first..NULL).all(|(index, next)| *index == next) {
        return Ok(source.slice(first as usize, indices.len()));
    }
    let valid = || NullBuffer::new(BooleanBuffer::collect_bool(indices.len(), |at| indices[at] != NULL));
    let nulls = indices.contains(&NULL).then(valid);
    let indices = indices.iter().map(|index| if *index == NULL { 0 } else { *index });
    repeated::copy(source, &UInt32Array::new(indices.collect(), nulls))
}

/// One of `elements` for each row.
pub fn each_element(
    args: &mut Args,
    elements: &ArrayRef,
    mut index: impl FnMut(usize) -> RowResult<usize>,
) -> Result<ArrayRef> {
    let mut indices = vec![NULL; args.rows];
    args.visit(|row| index(row).map(|index| indices[row] = index as u32));
    pick(elements, &indices)
}

/// An array of `elements` for each row. `fill` appends a row's indices.
pub fn each_list(
    args: &mut Args,
    elements: &ArrayRef,
    fill: impl FnMut(usize, &mut Vec<u32>) -> RowResult<()>,
) -> Result<ArrayRef> {
    let (shape, indices) = lay_out(args, fill);
    shape.wrap(pick(elements, &indices)?)
}

/// A column of arrays without its elements. Null rows have none.
#[derive(Clone)]
pub struct Shape {
    offsets: OffsetBuffer<i32>,
    pub nulls: Option<NullBuffer>,
}

impl Shape {
    pub fn wrap(&self, elements: ArrayRef) -> Result<ArrayRef> {
        list_array(self.offsets.clone(), elements, self.nulls.clone())
    }

    pub fn range(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    /// For each element, what `of` makes of its row and its position there.
    pub fn per_element<T>(&self, of: impl Fn(usize, usize) -> T) -> Vec<T> {
        let mut all = Vec::with_capacity(self.offsets[self.offsets.len() - 1] as usize);
        for (row, length) in self.offsets.lengths().enumerate() {
            all.extend((0..length).map(|position| of(row, position)));
        }
        all
    }
}

/// `fill` appends the items of each active row whose arguments are not null.
pub fn lay_out<T>(args: &mut Args, fill: impl FnMut(usize, &mut Vec<T>) -> RowResult<()>) -> (Shape, Vec<T>) {
    lay_out_valid(args, args.nulls(), fill)
}

/// As `lay_out`, for the active rows that are valid in `nulls`.
pub fn lay_out_valid<T>(
    args: &mut Args,
    nulls: Option<NullBuffer>,
    mut fill: impl FnMut(usize, &mut Vec<T>) -> RowResult<()>,
) -> (Shape, Vec<T>) {
    let (mut offsets, mut items) = (Vec::with_capacity(args.rows + 1), Vec::new());
    let room = Room::new();
    let nulls = args.visit_valid(nulls, |row| {
        let start = items.len();
        offsets.resize(row + 1, start as i32);
        fill(row, &mut items).and_then(|()| room.fits(items.len() * ITEM_BYTES)).inspect_err(|_| items.truncate(start))
    });
    args.halted |= allowance::spend(items.len() * ITEM_BYTES).is_err();
    offsets.resize(args.rows + 1, items.len() as i32);
    (Shape { offsets: OffsetBuffer::new(offsets.into()), nulls }, items)
}

/// To be checked before adding a number of items that the data dictates.
pub fn room<T>(items: &[T], more: usize) -> RowResult<()> {
    Room::new().fits(items.len().saturating_add(more).saturating_mul(ITEM_BYTES))
}
