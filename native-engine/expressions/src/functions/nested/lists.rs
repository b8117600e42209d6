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
use crate::kernel::{Args, ResultBudget, RowResult};

/// The index that picks a null.
pub const NULL: u32 = u32::MAX;

/// The bytes charged to the allowance for each element while its array is laid out.
const ITEM_BYTES: usize = 8;

/// An argument that is an array or a map.
pub struct Lists {
    offsets: OffsetBuffer<i32>,
    /// Turns a row into an index of `offsets`. It is zero for a scalar, whose rows all have the same list.
    mask: usize,
    /// For a repeated column, each row's index in `offsets`.
    repeated_indices: Option<ScalarBuffer<u32>>,
    /// Turns an offset into an index of `elements`.
    shift: isize,
    pub elements: ArrayRef,
}

impl Lists {
    pub fn new(value: &Value) -> Self {
        let (repeated_indices, original) = repeated::parts(&value.array).unzip();
        let repeated_indices = repeated_indices.map(|repeated_indices| repeated_indices.values().clone());
        let lists = original.unwrap_or(&value.array).as_list::<i32>();
        let offsets = lists.offsets().clone();
        let (first, end) = (offsets[0] as usize, offsets[lists.len()] as usize);
        let elements = lists.values().slice(first, end - first);
        Self { offsets, mask: value.index_mask(), repeated_indices, shift: -(first as isize), elements }
    }

    /// Reads several arguments and concatenates their elements, so that all of them index the same `elements`.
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

    /// Appends another argument's values to `elements`, and returns a function from a row to the index of its value.
    pub fn append(&mut self, value: &Value) -> Result<impl Fn(usize) -> usize + use<>> {
        let (start, mask) = (self.elements.len(), value.index_mask());
        self.elements = concat(&[&self.elements, &repeated::flatten(&value.array)?])?;
        Ok(move |row| start + (row & mask))
    }

    pub fn map_keys(&self) -> Self {
        self.map_column(0)
    }

    pub fn map_values(&self) -> Self {
        self.map_column(1)
    }

    fn map_column(&self, index: usize) -> Self {
        let elements = Arc::clone(self.elements.as_struct().column(index));
        Self { offsets: self.offsets.clone(), repeated_indices: self.repeated_indices.clone(), elements, ..*self }
    }

    #[inline]
    pub fn range(&self, row: usize) -> Range<usize> {
        let index = |at: usize| (self.offsets[at] as isize + self.shift) as usize;
        let list =
            self.repeated_indices.as_ref().map_or(row & self.mask, |repeated_indices| repeated_indices[row] as usize);
        index(list)..index(list + 1)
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

/// Concatenates arrays of one type, and also returns the index at which each of them starts.
pub fn pool<'a>(arrays: impl Iterator<Item = &'a ArrayRef>) -> Result<(ArrayRef, Vec<usize>)> {
    let arrays: Vec<&dyn Array> = arrays.map(AsRef::as_ref).collect();
    let starts = arrays.iter().scan(0, |end, array| Some(std::mem::replace(end, *end + array.len())));
    Ok((concat(&arrays)?, starts.collect()))
}

/// Like Arrow's `take`, with the index `NULL` giving a null. Consecutive indices give a slice, without a copy.
pub fn take_elements(source: &ArrayRef, indices: &[u32]) -> Result<ArrayRef> {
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
    take_elements(elements, &indices)
}

/// An array of `elements` for each row. `fill` appends a row's indices.
pub fn each_list(
    args: &mut Args,
    elements: &ArrayRef,
    fill: impl FnMut(usize, &mut Vec<u32>) -> RowResult<()>,
) -> Result<ArrayRef> {
    let (layout, indices) = lay_out(args, fill);
    layout.wrap(take_elements(elements, &indices)?)
}

/// The offsets and nulls of a list column, without its elements. A null row has no elements.
#[derive(Clone)]
pub struct ListLayout {
    offsets: OffsetBuffer<i32>,
    pub nulls: Option<NullBuffer>,
}

impl ListLayout {
    pub fn wrap(&self, elements: ArrayRef) -> Result<ArrayRef> {
        list_array(self.offsets.clone(), elements, self.nulls.clone())
    }

    pub fn range(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    /// Calls `of` with each element's row and its position in that row, and collects the results.
    pub fn per_element<T>(&self, of: impl Fn(usize, usize) -> T) -> Vec<T> {
        let mut all = Vec::with_capacity(self.offsets[self.offsets.len() - 1] as usize);
        for (row, length) in self.offsets.lengths().enumerate() {
            all.extend((0..length).map(|position| of(row, position)));
        }
        all
    }
}

/// `fill` appends the items of each active row whose arguments are not null.
pub fn lay_out<T>(args: &mut Args, fill: impl FnMut(usize, &mut Vec<T>) -> RowResult<()>) -> (ListLayout, Vec<T>) {
    lay_out_valid(args, args.nulls(), fill)
}

/// As `lay_out`, for the active rows that are valid in `nulls`.
pub fn lay_out_valid<T>(
    args: &mut Args,
    nulls: Option<NullBuffer>,
    mut fill: impl FnMut(usize, &mut Vec<T>) -> RowResult<()>,
) -> (ListLayout, Vec<T>) {
    let (mut offsets, mut items) = (Vec::with_capacity(args.rows + 1), Vec::new());
    let room = ResultBudget::new();
    let nulls = args.visit_valid(nulls, |row| {
        let start = items.len();
        offsets.resize(row + 1, start as i32);
        fill(row, &mut items).and_then(|()| room.fits(items.len() * ITEM_BYTES)).inspect_err(|_| items.truncate(start))
    });
    args.halted |= allowance::spend(items.len() * ITEM_BYTES).is_err();
    offsets.resize(args.rows + 1, items.len() as i32);
    (ListLayout { offsets: OffsetBuffer::new(offsets.into()), nulls }, items)
}

/// Checks that `more` items can be added within the allowance. Call it before adding a number of items that depends
/// on the data.
pub fn check_room<T>(items: &[T], more: usize) -> RowResult<()> {
    ResultBudget::new().fits(items.len().saturating_add(more).saturating_mul(ITEM_BYTES))
}
