//! The second step of `PIVOT`: a buffer for each column to be made, with the last value sent to it.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::NullBuffer;
use datafusion_common::Result;
use firesteel_columns::SparkType;
use firesteel_columns::primitive::Primitive;

use super::summary::Summary;
use super::value_bytes::{ValueBytes, column, lists};
use super::{Accumulator, Definition};

/// The arguments are a boolean or a number, and its column counted from 1, or else 0.
pub fn pivot(definition: &Definition) -> Box<dyn Accumulator> {
    Pivot { of: definition.buffers[0].clone(), columns: definition.buffers.len() }.accumulator()
}

struct Pivot {
    of: SparkType,
    columns: usize,
}

/// A length, which is 0 for null, and then the cell.
type Slot = [u8; 17];

struct Offers {
    values: Vec<(ValueBytes, Option<NullBuffer>)>,
    places: Vec<i64>,
}

impl Pivot {
    fn offers(&self, columns: &[ArrayRef], places: Vec<i64>) -> Result<Offers> {
        let cells = |values: &ArrayRef| Ok((ValueBytes::new(values, &self.of)?, values.nulls().cloned()));
        Ok(Offers { values: columns.iter().map(cells).collect::<Result<_>>()?, places })
    }

    fn keep(&self, state: &mut Vec<Slot>, place: usize, (cells, nulls): &(ValueBytes, Option<NullBuffer>), row: usize) {
        state.resize(self.columns, Slot::default());
        if let Some(slot) = state.get_mut(place).filter(|_| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))) {
            let cell = cells.get(row);
            slot[0] = cell.len() as u8;
            slot[1..][..cell.len()].copy_from_slice(cell);
        }
    }
}

fn cell(state: &[Slot], place: usize) -> Option<&[u8]> {
    state.get(place).filter(|slot| slot[0] > 0).map(|slot| &slot[1..][..slot[0].into()])
}

impl Summary for Pivot {
    type State = Vec<Slot>;
    type Input = Offers;

    fn arguments(&self, arguments: &[ArrayRef]) -> Result<(Offers, Option<NullBuffer>)> {
        Ok((self.offers(&arguments[..1], i64::values(&arguments[1]).to_vec())?, None))
    }

    fn add(&self, state: &mut Vec<Slot>, offers: &Offers, row: usize) -> Result<()> {
        self.keep(state, (offers.places[row] - 1) as usize, &offers.values[0], row);
        Ok(())
    }

    fn partials(&self, buffers: &[ArrayRef]) -> Result<(Offers, Option<NullBuffer>)> {
        Ok((self.offers(buffers, Vec::new())?, None))
    }

    fn merge(&self, state: &mut Vec<Slot>, partials: &Offers, row: usize) -> Result<()> {
        partials.values.iter().enumerate().for_each(|(place, values)| self.keep(state, place, values, row));
        Ok(())
    }

    fn buffers(&self, states: &mut [Vec<Slot>]) -> Result<Vec<ArrayRef>> {
        (0..self.columns).map(|place| column(states.iter().map(|state| cell(state, place)), &self.of)).collect()
    }

    fn finish(&self, states: &mut [Vec<Slot>]) -> Result<Vec<ArrayRef>> {
        let cells = states.iter().flat_map(|state| (0..self.columns).map(|place| cell(state, place)));
        Ok(vec![lists(states.iter().map(|_| Some(self.columns)), column(cells, &self.of)?)?])
    }

    fn heap_bytes(state: &Vec<Slot>) -> usize {
        state.capacity() * size_of::<Slot>()
    }
}
