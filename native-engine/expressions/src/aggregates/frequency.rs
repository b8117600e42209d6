//! Aggregates that count each distinct value: `mode` and the exact percentiles.
//!
//! The buffer has an entry for each distinct value: a big-endian size, and then an UnsafeRow of the value and
//! its count. A size of -1 ends the buffer.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewBuilder};
use arrow::buffer::NullBuffer;
use datafusion_common::Result;
use firesteel_columns::SparkType;
use firesteel_columns::primitive::Primitive;
use firesteel_columns::rows::RowWriter;

use super::hash_order::open_hash_map_order;
use super::percentiles::PrimitivePercentiles;
use super::ranks::{PercentileOptions, decimal_as_double};
use super::summary::Summary;
use super::value_bytes::{ValueBytes, column, cut_short, read_rows, take_bytes};
use super::value_list::{ValueList, read_integer};
use super::{Accumulator, Definition};

/// The constants are a null of the values' type, and a boolean that says whether a tie goes to the greatest
/// value or to the least. If that is null, it goes to the first in Spark's hash table.
pub fn mode(definition: &Definition) -> Result<Box<dyn Accumulator>> {
    let greatest = definition.constant(1)?.1.as_boolean().iter().next().flatten();
    frequencies(definition, 1, Statistic::Mode { greatest })
}

/// The constants are a null of the values' type, the fractions, whether the order descends, and the
/// weight of a row.
pub fn percentiles(definition: &Definition, discrete: bool) -> Result<Box<dyn Accumulator>> {
    let descending = definition.constant(2)?.1.as_boolean().value(0);
    let options = PercentileOptions { fractions: definition.doubles(1)?, descending, discrete };
    let of = definition.constant(0)?.0.clone();
    let weight = i64::values(definition.constant(3)?.1)[0];
    if of.arrow().primitive_width().is_some_and(|width| width <= 8) {
        return Ok(PrimitivePercentiles { of, weight, options }.accumulator());
    }
    frequencies(definition, weight, Statistic::Percentiles(options))
}

fn frequencies(definition: &Definition, weight: i64, statistic: Statistic) -> Result<Box<dyn Accumulator>> {
    let entry_types = [definition.constant(0)?.0.clone(), SparkType::Long];
    Ok(Frequencies { entry_types, weight, statistic }.accumulator())
}

enum Statistic {
    Mode { greatest: Option<bool> },
    Percentiles(PercentileOptions),
}

struct Frequencies {
    /// The types of the value and the count in a buffer's entry.
    entry_types: [SparkType; 2],
    weight: i64,
    statistic: Statistic,
}

#[derive(Clone, Default)]
struct ValueCounts {
    values: ValueList,
    counts: Vec<i64>,
}

impl ValueCounts {
    fn add(&mut self, value: &[u8], count: i64) -> Result<()> {
        let position = self.values.intern(value)?;
        self.counts.resize(self.values.len(), 0);
        self.counts[position] = self.counts[position].wrapping_add(count);
        Ok(())
    }
}

struct FrequencyBatch {
    values: ValueBytes,
    /// The count of each value. Empty for a batch of arguments.
    counts: Vec<i64>,
    /// Where each row's values start. Empty for a batch of arguments.
    starts: Vec<usize>,
}

impl Frequencies {
    /// The positions of a state's values. The order of Spark's hash table matters only to a mode whose ties are
    /// not broken by value, so all others use the order of arrival.
    fn order(&self, state: &ValueCounts) -> Vec<usize> {
        match self.statistic {
            Statistic::Mode { greatest: None } if state.values.len() > 1 => {
                open_hash_map_order(&state.values, &self.entry_types[0])
            }
            _ => (0..state.values.len()).collect(),
        }
    }

    fn mode<'a>(&self, state: &'a ValueCounts, greatest: Option<bool>) -> Option<&'a [u8]> {
        let highest_count = state.counts.iter().max()?;
        let tied = self.order(state).into_iter().filter(|position| state.counts[*position] == *highest_count);
        let mut tied = tied.map(|position| state.values.get(position));
        let order = |a: &&[u8], b: &&[u8]| match self.entry_types[0] {
            SparkType::String => a.cmp(b),
            _ => read_integer(a).cmp(&read_integer(b)),
        };
        match greatest {
            None => tied.next(),
            Some(true) => tied.max_by(order),
            Some(false) => tied.min_by(order),
        }
    }

    /// The values in ascending order, with their counts. They are decimals of more than 18 digits, since
    /// `PrimitivePercentiles` takes all other types.
    fn ascending(&self, state: &ValueCounts) -> Result<Vec<(f64, i64)>> {
        let scale = self.entry_types[0].digits().map_or(0, |(_, scale)| scale);
        let mut pairs: Vec<_> = state.values.iter().map(read_integer).zip(state.counts.iter().copied()).collect();
        pairs.sort_unstable();
        pairs.into_iter().map(|(unscaled, count)| Ok((decimal_as_double(unscaled, scale)?, count))).collect()
    }
}

impl Summary for Frequencies {
    type State = ValueCounts;
    type Batch = FrequencyBatch;

    fn prepare_arguments(&self, arguments: &[ArrayRef]) -> Result<(FrequencyBatch, Option<NullBuffer>)> {
        let values = ValueBytes::new(&arguments[0], &self.entry_types[0])?;
        Ok((FrequencyBatch { values, counts: Vec::new(), starts: Vec::new() }, arguments[0].nulls().cloned()))
    }

    fn add(&self, state: &mut ValueCounts, input: &FrequencyBatch, row: usize) -> Result<()> {
        state.add(input.values.get(row), self.weight)
    }

    fn prepare_buffers(&self, buffers: &[ArrayRef]) -> Result<(FrequencyBatch, Option<NullBuffer>)> {
        let (mut entries, mut starts) = (Vec::new(), vec![0]);
        for mut buffer in buffers[0].as_binary_view().bytes_iter() {
            while let Ok(size) = usize::try_from(i32::from_be_bytes(take_bytes(&mut buffer)?)) {
                entries.push(buffer.split_off(..size).ok_or_else(cut_short)?);
            }
            starts.push(entries.len());
        }
        let columns = read_rows(entries.into_iter(), &self.entry_types)?;
        let values = ValueBytes::new(&columns[0], &self.entry_types[0])?;
        let counts = i64::values(&columns[1]).to_vec();
        Ok((FrequencyBatch { values, counts, starts }, None))
    }

    fn merge(&self, state: &mut ValueCounts, partials: &FrequencyBatch, row: usize) -> Result<()> {
        let FrequencyBatch { values, counts, starts } = partials;
        let add_all = |state: &mut ValueCounts| {
            (starts[row]..starts[row + 1]).try_for_each(|entry| state.add(values.get(entry), counts[entry]))
        };
        if !matches!(self.statistic, Statistic::Mode { greatest: None }) {
            return add_all(state);
        }
        // Spark reads a buffer into a table of its own first, which can change the order.
        let mut other = ValueCounts::default();
        add_all(&mut other)?;
        self.order(&other)
            .into_iter()
            .try_for_each(|position| state.add(other.values.get(position), other.counts[position]))
    }

    fn buffers(&self, states: &mut [ValueCounts]) -> Result<Vec<ArrayRef>> {
        let entries = states.iter().flat_map(|state| {
            self.order(state).into_iter().map(|position| (Some(state.values.get(position)), state.counts[position]))
        });
        let (values, counts): (Vec<_>, Vec<_>) = entries.unzip();
        let columns = [column(values.into_iter(), &self.entry_types[0])?, i64::array(counts, None)];
        let writer = RowWriter::new(&columns, &self.entry_types)?;
        let mut rows = 0..;
        let (mut buffers, mut bytes) = (BinaryViewBuilder::with_capacity(states.len()), Vec::new());
        for state in states.iter() {
            bytes.clear();
            for row in rows.by_ref().take(state.values.len()) {
                let start = bytes.len() + 4;
                bytes.resize(start, 0);
                writer.append(&mut bytes, row)?;
                let size = (bytes.len() - start) as i32;
                bytes[start - 4..start].copy_from_slice(&size.to_be_bytes());
            }
            bytes.extend((-1i32).to_be_bytes());
            buffers.try_append_value(&bytes)?;
        }
        Ok(vec![Arc::new(buffers.finish())])
    }

    fn finish(&self, states: &mut [ValueCounts]) -> Result<Vec<ArrayRef>> {
        Ok(vec![match &self.statistic {
            Statistic::Mode { greatest } => {
                column(states.iter().map(|state| self.mode(state, *greatest)), &self.entry_types[0])?
            }
            Statistic::Percentiles(options) => options.of_each(states.iter().map(|state| self.ascending(state)))?,
        }])
    }

    fn heap_bytes(state: &ValueCounts) -> usize {
        state.values.heap_bytes() + 8 * state.counts.capacity()
    }
}
