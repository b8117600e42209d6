//! `collect_list` and `collect_set`. The buffer is an UnsafeRow that holds the array.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::NullBuffer;
use datafusion_common::Result;
use firesteel_columns::SparkType;

use super::bag::{Bag, SetOrder};
use super::summary::Summary;
use super::value_bytes::{ValueBytes, column, lists, read_rows, unsafe_rows};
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
struct Collected {
    bag: Bag,
    /// The size of the table of Spark's set, which decides the order that users see.
    slots: usize,
    /// Kept only where a window asks for the value again and again.
    order: Option<Box<SetOrder>>,
}

impl Collect {
    fn keep(&self, state: &mut Collected, cell: &[u8]) -> Result<()> {
        if !self.distinct {
            return state.bag.push(cell);
        }
        state.slots = state.slots.max(16);
        if state.bag.len() + 1 >= state.slots / 4 * 3 {
            state.slots *= 2;
        }
        state.bag.intern(cell).map(drop)
    }
}

impl Summary for Collect {
    type State = Collected;
    /// The elements, and for buffers the arrays that they belong to.
    type Input = (ValueBytes, Option<Lists>);

    fn arguments(&self, arguments: &[ArrayRef]) -> Result<(Self::Input, Option<NullBuffer>)> {
        Ok(((ValueBytes::new(&arguments[0], &self.element)?, None), arguments[0].nulls().cloned()))
    }

    fn add(&self, state: &mut Collected, (cells, _): &Self::Input, row: usize) -> Result<()> {
        self.keep(state, cells.get(row))
    }

    fn partials(&self, buffers: &[ArrayRef]) -> Result<(Self::Input, Option<NullBuffer>)> {
        let mut arrays = read_rows(buffers[0].as_binary_view().bytes_iter(), std::slice::from_ref(&self.array))?;
        let arrays = Lists::new(&arrays.swap_remove(0).into());
        Ok(((ValueBytes::new(&arrays.elements, &self.element)?, Some(arrays)), None))
    }

    fn merge(&self, state: &mut Collected, (cells, arrays): &Self::Input, row: usize) -> Result<()> {
        let mut added = arrays.as_ref().map_or(0..0, |arrays| arrays.range(row));
        state.slots = state.slots.max(((added.len() + 1) * 4 / 3).next_power_of_two());
        added.try_for_each(|index| self.keep(state, cells.get(index)))
    }

    fn buffers(&self, states: &mut [Collected]) -> Result<Vec<ArrayRef>> {
        Ok(vec![Arc::new(unsafe_rows(&self.finish(states)?, [&self.array])?)])
    }

    fn finish(&self, states: &mut [Collected]) -> Result<Vec<ArrayRef>> {
        let elements = if self.distinct {
            let is_alone = states.len() == 1;
            let cells = states.iter_mut().flat_map(|Collected { bag, slots, order }| {
                let mut known = order.take().map_or_else(SetOrder::default, |known| *known);
                let (bag, positions) = (&*bag, known.update(bag, &self.element, *slots));
                *order = is_alone.then(|| Box::new(known));
                positions.into_iter().map(|position| bag.get(position as usize))
            });
            column(cells.map(Some), &self.element)?
        } else {
            column(states.iter().flat_map(|state| state.bag.iter()).map(Some), &self.element)?
        };
        Ok(vec![lists(states.iter().map(|state| Some(state.bag.len())), elements)?])
    }

    fn heap_bytes(state: &Collected) -> usize {
        state.bag.heap_bytes()
    }

    fn stamp(state: &Collected) -> Option<(usize, usize)> {
        Some((state.bag.len(), state.slots))
    }
}
