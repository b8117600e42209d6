//! Aggregates that keep values of any type from one row: `min_by` and `max_by`, and also `min`, `max`, `first`
//! and `last` of arrays, maps and structs.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::buffer::NullBuffer;
use datafusion_common::Result;
use firesteel_columns::SparkType;

use super::pick_rule::PickRule;
use super::summary::Summary;
use super::value_bytes::{ValueBytes, column};
use super::{Accumulator, Definition};
use crate::functions::nested::keys::ComparableKeys;

/// Rows are compared by their last argument.
pub fn pick_by(definition: &Definition, rule: PickRule) -> Box<dyn Accumulator> {
    // `first` and `last` end with a buffer that says whether a row was picked.
    let has_flag = matches!(rule, PickRule::First { .. } | PickRule::Last { .. });
    let value_buffers = definition.buffers.len() - usize::from(has_flag);
    PickBy { rule, types: definition.buffers[..value_buffers].to_vec() }.accumulator()
}

struct PickBy {
    rule: PickRule,
    types: Vec<SparkType>,
}

#[derive(Clone, Default)]
struct PickedRow {
    /// The comparison key, followed by the row's values. Empty until a row is picked.
    bytes: Vec<u8>,
    key_end: usize,
    /// The start and end in `bytes` of each of the row's one or two values, or `None` for a null. The whole is
    /// `None` until a row is picked.
    spans: Option<[Option<(usize, usize)>; 2]>,
}

struct Candidates {
    keys: Option<ComparableKeys>,
    columns: Vec<(ValueBytes, Option<NullBuffer>)>,
}

impl PickBy {
    fn candidates(&self, columns: &[ArrayRef]) -> Result<Candidates> {
        let compares = matches!(self.rule, PickRule::Least | PickRule::Greatest);
        let encode = |(values, of): (&ArrayRef, _)| Ok((ValueBytes::new(values, of)?, values.nulls().cloned()));
        Ok(Candidates {
            keys: compares.then(|| ComparableKeys::new(&columns[self.types.len() - 1])).transpose()?,
            columns: columns.iter().zip(&self.types).map(encode).collect::<Result<_>>()?,
        })
    }
}

impl Summary for PickBy {
    type State = PickedRow;
    type Batch = Candidates;

    fn prepare_arguments(&self, arguments: &[ArrayRef]) -> Result<(Candidates, Option<NullBuffer>)> {
        let included = match self.rule {
            PickRule::First { skips_nulls: false } | PickRule::Last { skips_nulls: false } => None,
            _ => arguments[self.types.len() - 1].nulls(),
        };
        Ok((self.candidates(arguments)?, included.cloned()))
    }

    fn add(&self, state: &mut PickedRow, candidates: &Candidates, row: usize) -> Result<()> {
        let mut scratch = [0; 8];
        let key = candidates.keys.as_ref().map_or(&[][..], |keys| keys.bytes(row, &mut scratch));
        let wins = match (self.rule, key.cmp(&state.bytes[..state.key_end])) {
            _ if state.spans.is_none() => true,
            (PickRule::First { .. }, _) => false,
            (PickRule::Last { .. }, _) => true,
            // Of equal keys, `min` and `max` keep the first, and `min_by` and `max_by` the last.
            (_, Ordering::Equal) => self.types.len() > 1,
            (PickRule::Least, order) => order.is_lt(),
            (PickRule::Greatest, order) => order.is_gt(),
        };
        if wins {
            key.clone_into(&mut state.bytes);
            state.key_end = key.len();
            let spans = state.spans.insert([None; 2]);
            for (span, (values, nulls)) in spans.iter_mut().zip(&candidates.columns) {
                if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                    let start = state.bytes.len();
                    state.bytes.extend_from_slice(values.get(row));
                    *span = Some((start, state.bytes.len()));
                }
            }
        }
        Ok(())
    }

    fn prepare_buffers(&self, buffers: &[ArrayRef]) -> Result<(Candidates, Option<NullBuffer>)> {
        match buffers.get(self.types.len()) {
            Some(is_set) => {
                Ok((self.candidates(buffers)?, Some(NullBuffer::new(is_set.as_boolean().values().clone()))))
            }
            None => self.prepare_arguments(buffers),
        }
    }

    fn merge(&self, state: &mut PickedRow, partials: &Candidates, row: usize) -> Result<()> {
        self.add(state, partials, row)
    }

    fn buffers(&self, states: &mut [PickedRow]) -> Result<Vec<ArrayRef>> {
        let buffer = |(index, of): (usize, _)| {
            column(states.iter().map(|state| state.spans?[index].map(|(start, end)| &state.bytes[start..end])), of)
        };
        let mut buffers: Vec<_> = self.types.iter().enumerate().map(buffer).collect::<Result<_>>()?;
        if let PickRule::First { .. } | PickRule::Last { .. } = self.rule {
            buffers.push(Arc::new(BooleanArray::new(states.iter().map(|state| state.spans.is_some()).collect(), None)));
        }
        Ok(buffers)
    }

    fn finish(&self, states: &mut [PickedRow]) -> Result<Vec<ArrayRef>> {
        self.buffers(states)
    }

    fn heap_bytes(state: &PickedRow) -> usize {
        state.bytes.capacity()
    }
}
