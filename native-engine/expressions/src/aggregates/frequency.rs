//! Aggregates that count each distinct value: `mode` and the exact percentiles.
//!
//! The buffer is an UnsafeRow of value and count for each, after its big-endian size, and then -1.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewBuilder};
use arrow::buffer::NullBuffer;
use datafusion_common::Result;
use firesteel_columns::SparkType;
use firesteel_columns::primitive::Primitive;
use firesteel_columns::rows::RowWriter;

use super::bag::{Bag, integer};
use super::percentiles::WordPercentiles;
use super::ranks::{Wanted, decimal_as_double};
use super::summary::Summary;
use super::value_bytes::{ValueBytes, column, cut_short, next, read_rows};
use super::{Accumulator, Definition};

/// The constants are a null of the values' type, and whether ties go to the greatest: null for any.
pub fn mode(definition: &Definition) -> Result<Box<dyn Accumulator>> {
    let greatest = definition.constant(1)?.1.as_boolean().iter().next().flatten();
    frequencies(definition, 1, Answer::Mode { greatest })
}

/// The constants are a null of the values' type, the fractions, whether the order descends, and the
/// weight of a row.
pub fn percentiles(definition: &Definition, discrete: bool) -> Result<Box<dyn Accumulator>> {
    let descending = definition.constant(2)?.1.as_boolean().value(0);
    let wanted = Wanted { fractions: definition.doubles(1)?, descending, discrete };
    let (of, weight) = (definition.constant(0)?.0.clone(), i64::values(definition.constant(3)?.1)[0]);
    if of.arrow().primitive_width().is_some_and(|width| width <= 8) {
        return Ok(WordPercentiles { of, weight, wanted }.accumulator());
    }
    frequencies(definition, weight, Answer::Percentiles(wanted))
}

fn frequencies(definition: &Definition, weight: i64, answer: Answer) -> Result<Box<dyn Accumulator>> {
    let entry = [definition.constant(0)?.0.clone(), SparkType::Long];
    Ok(Frequencies { entry, weight, answer }.accumulator())
}

enum Answer {
    Mode { greatest: Option<bool> },
    Percentiles(Wanted),
}

struct Frequencies {
    entry: [SparkType; 2],
    weight: i64,
    answer: Answer,
}

#[derive(Clone, Default)]
struct Counted {
    bag: Bag,
    counts: Vec<i64>,
}

impl Counted {
    fn add(&mut self, cell: &[u8], count: i64) -> Result<()> {
        let position = self.bag.intern(cell)?;
        self.counts.resize(self.bag.len(), 0);
        self.counts[position] = self.counts[position].wrapping_add(count);
        Ok(())
    }
}

struct Entries {
    values: ValueBytes,
    /// For buffers: the count of each value, and where each row's values start.
    counts: Vec<i64>,
    starts: Vec<usize>,
}

impl Frequencies {
    /// Only a mode that takes any of several shows the order of Spark's table.
    fn order(&self, state: &Counted) -> Vec<usize> {
        match self.answer {
            Answer::Mode { greatest: None } if state.bag.len() > 1 => state.bag.in_map_order(&self.entry[0]),
            _ => (0..state.bag.len()).collect(),
        }
    }

    fn mode<'a>(&self, state: &'a Counted, greatest: Option<bool>) -> Option<&'a [u8]> {
        let most = state.counts.iter().max()?;
        let tied = self.order(state).into_iter().filter(|position| state.counts[*position] == *most);
        let mut tied = tied.map(|position| state.bag.get(position));
        let order = |a: &&[u8], b: &&[u8]| match self.entry[0] {
            SparkType::String => a.cmp(b),
            _ => integer(a).cmp(&integer(b)),
        };
        match greatest {
            None => tied.next(),
            Some(true) => tied.max_by(order),
            Some(false) => tied.min_by(order),
        }
    }

    /// Only wide decimals have their percentiles found here.
    fn ascending(&self, state: &Counted) -> Result<Vec<(f64, i64)>> {
        let scale = self.entry[0].digits().map_or(0, |(_, scale)| scale);
        let mut pairs: Vec<_> = state.bag.iter().map(integer).zip(state.counts.iter().copied()).collect();
        pairs.sort_unstable();
        pairs.into_iter().map(|(unscaled, count)| Ok((decimal_as_double(unscaled, scale)?, count))).collect()
    }
}

impl Summary for Frequencies {
    type State = Counted;
    type Input = Entries;

    fn arguments(&self, arguments: &[ArrayRef]) -> Result<(Entries, Option<NullBuffer>)> {
        let values = ValueBytes::new(&arguments[0], &self.entry[0])?;
        Ok((Entries { values, counts: Vec::new(), starts: Vec::new() }, arguments[0].nulls().cloned()))
    }

    fn add(&self, state: &mut Counted, input: &Entries, row: usize) -> Result<()> {
        state.add(input.values.get(row), self.weight)
    }

    fn partials(&self, buffers: &[ArrayRef]) -> Result<(Entries, Option<NullBuffer>)> {
        let (mut entries, mut starts) = (Vec::new(), vec![0]);
        for mut buffer in buffers[0].as_binary_view().bytes_iter() {
            while let Ok(size) = usize::try_from(i32::from_be_bytes(next(&mut buffer)?)) {
                entries.push(buffer.split_off(..size).ok_or_else(cut_short)?);
            }
            starts.push(entries.len());
        }
        let columns = read_rows(entries.into_iter(), &self.entry)?;
        let (values, counts) = (ValueBytes::new(&columns[0], &self.entry[0])?, i64::values(&columns[1]).to_vec());
        Ok((Entries { values, counts, starts }, None))
    }

    fn merge(&self, state: &mut Counted, partials: &Entries, row: usize) -> Result<()> {
        let Entries { values, counts, starts } = partials;
        let add_all = |state: &mut Counted| {
            (starts[row]..starts[row + 1]).try_for_each(|entry| state.add(values.get(entry), counts[entry]))
        };
        if !matches!(self.answer, Answer::Mode { greatest: None }) {
            return add_all(state);
        }
        // Spark reads a buffer into a table of its own first, which can change the order.
        let mut other = Counted::default();
        add_all(&mut other)?;
        self.order(&other)
            .into_iter()
            .try_for_each(|position| state.add(other.bag.get(position), other.counts[position]))
    }

    fn buffers(&self, states: &mut [Counted]) -> Result<Vec<ArrayRef>> {
        let entries = states.iter().flat_map(|state| {
            self.order(state).into_iter().map(|position| (Some(state.bag.get(position)), state.counts[position]))
        });
        let (values, counts): (Vec<_>, Vec<_>) = entries.unzip();
        let columns = [column(values.into_iter(), &self.entry[0])?, i64::array(counts, None)];
        let (writer, mut rows) = (RowWriter::new(&columns, &self.entry)?, 0..);
        let (mut buffers, mut bytes) = (BinaryViewBuilder::with_capacity(states.len()), Vec::new());
        for state in states.iter() {
            bytes.clear();
            for row in rows.by_ref().take(state.bag.len()) {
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

    fn finish(&self, states: &mut [Counted]) -> Result<Vec<ArrayRef>> {
        Ok(vec![match &self.answer {
            Answer::Mode { greatest } => {
                column(states.iter().map(|state| self.mode(state, *greatest)), &self.entry[0])?
            }
            Answer::Percentiles(wanted) => wanted.of_each(states.iter().map(|state| self.ascending(state)))?,
        }])
    }

    fn heap_bytes(state: &Counted) -> usize {
        state.bag.heap_bytes() + 8 * state.counts.capacity()
    }
}
