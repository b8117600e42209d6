//! Aggregates that keep values of any type from one row: `min_by`, `max_by`, and those of `pick` for
//! arrays, maps and structs.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::buffer::NullBuffer;
use datafusion_common::Result;
use firesteel_columns::SparkType;

use super::pick_rule::Rule;
use super::summary::Summary;
use super::value_bytes::{ValueBytes, column};
use super::{Accumulator, Definition};
use crate::functions::nested::keys::Keys;

/// The last value is the one that is compared.
pub fn pick_by(definition: &Definition, rule: Rule) -> Box<dyn Accumulator> {
    let flags = usize::from(matches!(rule, Rule::First { .. } | Rule::Last { .. }));
    PickBy { rule, types: definition.buffers[..definition.buffers.len() - flags].to_vec() }.accumulator()
}

struct PickBy {
    rule: Rule,
    types: Vec<SparkType>,
}

#[derive(Clone, Default)]
struct Picked {
    /// The key and then the cells. Empty until a row is picked.
    bytes: Vec<u8>,
    key_end: usize,
    /// Where each of up to two cells is, unless it is null.
    cells: Option<[Option<(usize, usize)>; 2]>,
}

struct Offer {
    keys: Option<Keys>,
    columns: Vec<(ValueBytes, Option<NullBuffer>)>,
}

impl PickBy {
    fn offer(&self, columns: &[ArrayRef]) -> Result<Offer> {
        let compares = matches!(self.rule, Rule::Least | Rule::Greatest);
        let cells = |(values, of): (&ArrayRef, _)| Ok((ValueBytes::new(values, of)?, values.nulls().cloned()));
        Ok(Offer {
            keys: compares.then(|| Keys::new(&columns[self.types.len() - 1])).transpose()?,
            columns: columns.iter().zip(&self.types).map(cells).collect::<Result<_>>()?,
        })
    }
}

impl Summary for PickBy {
    type State = Picked;
    type Input = Offer;

    fn arguments(&self, arguments: &[ArrayRef]) -> Result<(Offer, Option<NullBuffer>)> {
        let counted = match self.rule {
            Rule::First { skips_nulls: false } | Rule::Last { skips_nulls: false } => None,
            _ => arguments[self.types.len() - 1].nulls(),
        };
        Ok((self.offer(arguments)?, counted.cloned()))
    }

    fn add(&self, state: &mut Picked, offer: &Offer, row: usize) -> Result<()> {
        let mut number = [0; 8];
        let key = offer.keys.as_ref().map_or(&[][..], |keys| keys.bytes(row, &mut number));
        let wins = match (self.rule, key.cmp(&state.bytes[..state.key_end])) {
            _ if state.cells.is_none() => true,
            (Rule::First { .. }, _) => false,
            (Rule::Last { .. }, _) => true,
            // Of equal keys, `min` and `max` keep the first, and `min_by` and `max_by` the last.
            (_, Ordering::Equal) => self.types.len() > 1,
            (Rule::Least, order) => order.is_lt(),
            (Rule::Greatest, order) => order.is_gt(),
        };
        if wins {
            key.clone_into(&mut state.bytes);
            state.key_end = key.len();
            let places = state.cells.insert([None; 2]);
            for (place, (cells, nulls)) in places.iter_mut().zip(&offer.columns) {
                if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                    let start = state.bytes.len();
                    state.bytes.extend_from_slice(cells.get(row));
                    *place = Some((start, state.bytes.len()));
                }
            }
        }
        Ok(())
    }

    fn partials(&self, buffers: &[ArrayRef]) -> Result<(Offer, Option<NullBuffer>)> {
        match buffers.get(self.types.len()) {
            Some(set) => Ok((self.offer(buffers)?, Some(NullBuffer::new(set.as_boolean().values().clone())))),
            None => self.arguments(buffers),
        }
    }

    fn merge(&self, state: &mut Picked, partials: &Offer, row: usize) -> Result<()> {
        self.add(state, partials, row)
    }

    fn buffers(&self, states: &mut [Picked]) -> Result<Vec<ArrayRef>> {
        let buffer = |(index, of): (usize, _)| {
            column(states.iter().map(|state| state.cells?[index].map(|(start, end)| &state.bytes[start..end])), of)
        };
        let mut buffers: Vec<_> = self.types.iter().enumerate().map(buffer).collect::<Result<_>>()?;
        if let Rule::First { .. } | Rule::Last { .. } = self.rule {
            buffers.push(Arc::new(BooleanArray::new(states.iter().map(|state| state.cells.is_some()).collect(), None)));
        }
        Ok(buffers)
    }

    fn finish(&self, states: &mut [Picked]) -> Result<Vec<ArrayRef>> {
        self.buffers(states)
    }

    fn heap_bytes(state: &Picked) -> usize {
        state.bytes.capacity()
    }
}
