//! Aggregates that combine numbers with one operator.

use std::marker::PhantomData;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use datafusion_common::{Result, plan_err};
use firesteel_columns::primitive::Primitive;
use firesteel_columns::with_integer;

use super::fold::Fold;
use super::{Accumulator, Definition, Targets};

pub fn bitwise(definition: &Definition) -> Result<Box<dyn Accumulator>> {
    with_integer!(
        definition.buffers[0].arrow(),
        T => Ok(match definition.name.as_str() {
            "bit_and" => reducing(|a: T, b| a & b),
            "bit_or" => reducing(|a: T, b| a | b),
            _ => reducing(|a: T, b| a ^ b),
        }),
        plan_err!("no {} of {:?}", definition.name, definition.buffers)
    )
}

pub fn product() -> Box<dyn Accumulator> {
    reducing(|a: f64, b| a * b)
}

pub fn try_sum() -> Box<dyn Accumulator> {
    TrySum.accumulator()
}

fn reducing<T: Primitive>(operator: impl Fn(T, T) -> T + Send + 'static) -> Box<dyn Accumulator> {
    Reducing(operator, PhantomData).accumulator()
}

struct Reducing<T, F>(F, PhantomData<T>);

impl<T: Primitive, F: Fn(T, T) -> T + Send + 'static> Fold for Reducing<T, F> {
    type State = Option<T>;

    fn update(&mut self, states: &mut [Option<T>], arguments: &[ArrayRef], targets: &Targets) -> Result<()> {
        let values = T::values(&arguments[0]);
        targets.visit(states, arguments[0].nulls(), |state, row| {
            *state = Some(state.map_or(values[row], |so_far| self.0(so_far, values[row])));
        });
        Ok(())
    }

    fn merge(&mut self, states: &mut [Option<T>], buffers: &[ArrayRef], targets: &Targets) -> Result<()> {
        self.update(states, buffers, targets)
    }

    fn buffers(&self, states: &[Option<T>], _: bool) -> Vec<ArrayRef> {
        vec![T::collect(states.iter().copied())]
    }
}

/// The buffers are the sum of longs, which is null after an overflow, and a flag that says there were no rows.
struct TrySum;

impl TrySum {
    fn add(state: &mut Option<Option<i64>>, value: Option<i64>) {
        let so_far = state.unwrap_or(Some(0));
        *state = Some(so_far.zip(value).and_then(|(sum, value)| sum.checked_add(value)));
    }
}

impl Fold for TrySum {
    /// `None` before the first row, and `Some(None)` after an overflow.
    type State = Option<Option<i64>>;

    fn update(&mut self, states: &mut [Self::State], arguments: &[ArrayRef], targets: &Targets) -> Result<()> {
        let values = i64::values(&arguments[0]);
        targets.visit(states, arguments[0].nulls(), |state, row| Self::add(state, Some(values[row])));
        Ok(())
    }

    fn merge(&mut self, states: &mut [Self::State], buffers: &[ArrayRef], targets: &Targets) -> Result<()> {
        let (sums, empty) = (i64::values(&buffers[0]), buffers[1].as_boolean());
        targets.visit(states, None, |state, row| {
            if !empty.value(row) {
                Self::add(state, buffers[0].is_valid(row).then_some(sums[row]));
            }
        });
        Ok(())
    }

    fn buffers(&self, states: &[Self::State], _: bool) -> Vec<ArrayRef> {
        let empty = BooleanArray::new(states.iter().map(Option::is_none).collect(), None);
        vec![i64::collect(states.iter().map(|state| state.unwrap_or(Some(0)))), Arc::new(empty)]
    }
}
