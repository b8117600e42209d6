//! `collect_list` and `collect_set`. The buffer is an UnsafeRow that holds the array.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::NullBuffer;
use datafusion_common::Result;
use firesteel_columns::SparkType;

use super::hash_order::HashSetOrder;
use super::summary::Summary;
use super::value_bytes::{ValueBytes, column, lists, read_rows, unsafe_rows};
use super::value_list::ValueList;
use super::{Accumulator, Definition};
use crate::functions::nested::lists::Lists;

/// The constant is a null of the elements' type.
pub fn collect(definition: &Definition, distinct: bool) -> Result<Box<dyn Accumulator>> {
    let element = definition.constant(0)?.0.clone();
    Ok(Collect { array: SparkType::Array(Box::new(element.clone())), element, distinct }.accumulator())
}

struct Collect {
    element: SparkType,
    array: SparkType,
    distinct: bool,
}

#[derive(Clone, Default)]
struct CollectedValues {
    values: ValueList,
    /// The number of buckets that Spark's `HashSet` would have, which decides the order that users see.
    buckets: usize,
    /// The order of the last output. It is kept only for a lone state, such as a window's, whose value is asked
    /// for after each added row.
    order: Option<Box<HashSetOrder>>,
}

impl Collect {
    fn insert(&self, state: &mut CollectedValues, value: &[u8]) -> Result<()> {
        if !self.distinct {
            return state.values.push(value);
        }
        // Scala's `HashSet` doubles its table before an insertion that could fill three quarters of it, even if
        // the value turns out to be a duplicate.
        state.buckets = state.buckets.max(16);
        if state.values.len() + 1 >= state.buckets / 4 * 3 {
            state.buckets *= 2;
        }
        state.values.intern(value).map(drop)
    }
}

impl Summary for Collect {
    type State = CollectedValues;
    /// The elements. For buffers, also the arrays that say which elements belong to which row.
    type Batch = (ValueBytes, Option<Lists>);

    fn prepare_arguments(&self, arguments: &[ArrayRef]) -> Result<(Self::Batch, Option<NullBuffer>)> {
        Ok(((ValueBytes::new(&arguments[0], &self.element)?, None), arguments[0].nulls().cloned()))
    }

    fn add(&self, state: &mut CollectedValues, (elements, _): &Self::Batch, row: usize) -> Result<()> {
        self.insert(state, elements.get(row))
    }

    fn prepare_buffers(&self, buffers: &[ArrayRef]) -> Result<(Self::Batch, Option<NullBuffer>)> {
        let mut arrays = read_rows(buffers[0].as_binary_view().bytes_iter(), std::slice::from_ref(&self.array))?;
        let arrays = Lists::new(&arrays.swap_remove(0).into());
        Ok(((ValueBytes::new(&arrays.elements, &self.element)?, Some(arrays)), None))
    }

    fn merge(&self, state: &mut CollectedValues, (elements, arrays): &Self::Batch, row: usize) -> Result<()> {
        let mut added = arrays.as_ref().map_or(0..0, |arrays| arrays.range(row));
        // Scala's `HashSet` makes room for all elements of the other set before it adds them.
        state.buckets = state.buckets.max(((added.len() + 1) * 4 / 3).next_power_of_two());
        added.try_for_each(|index| self.insert(state, elements.get(index)))
    }

    fn buffers(&self, states: &mut [CollectedValues]) -> Result<Vec<ArrayRef>> {
        Ok(vec![Arc::new(unsafe_rows(&self.finish(states)?, [&self.array])?)])
    }

    fn finish(&self, states: &mut [CollectedValues]) -> Result<Vec<ArrayRef>> {
        let elements = if self.distinct {
            let is_alone = states.len() == 1;
            let ordered = states.iter_mut().flat_map(|CollectedValues { values, buckets, order }| {
                let mut known = order.take().map_or_else(HashSetOrder::default, |known| *known);
                let values = &*values;
                let positions = known.update(values, &self.element, *buckets);
                *order = is_alone.then(|| Box::new(known));
                positions.into_iter().map(|position| values.get(position as usize))
            });
            column(ordered.map(Some), &self.element)?
        } else {
            column(states.iter().flat_map(|state| state.values.iter()).map(Some), &self.element)?
        };
        Ok(vec![lists(states.iter().map(|state| Some(state.values.len())), elements)?])
    }

    fn heap_bytes(state: &CollectedValues) -> usize {
        state.values.heap_bytes()
    }

    fn fingerprint(state: &CollectedValues) -> Option<(usize, usize)> {
        Some((state.values.len(), state.buckets))
    }
}
