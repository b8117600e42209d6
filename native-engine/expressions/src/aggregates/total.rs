//! `count`, `sum` and `avg`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use datafusion_common::{Result, internal_err, plan_err};
use firesteel_columns::SparkType;
use firesteel_columns::primitive::{Integer, Primitive};
use firesteel_columns::rows::RowWriter;
use firesteel_jvm::{JvmCallback, Request};

use super::fold::Fold;
use super::{Accumulator, Definition, Targets};
use crate::Mode;
use crate::functions::decimal::power_of_ten;

pub fn count() -> Box<dyn Accumulator> {
    Count.accumulator()
}

pub fn total(definition: Definition, average: bool) -> Result<Box<dyn Accumulator>> {
    Ok(match definition.buffers[0] {
        SparkType::Long if !average => {
            LongSum { raiser: (definition.mode == Mode::Ansi).then_some(definition.callback) }.accumulator()
        }
        SparkType::Double => DoubleTotal { average }.accumulator(),
        SparkType::Decimal { precision, .. } => {
            let (limit, bounded) = (power_of_ten(precision), definition.bounded_buffers);
            DecimalTotal { average, limit, bounded, narrow: precision <= 18 }.accumulator()
        }
        ref other => return plan_err!("no sum of {other:?}"),
    })
}

struct Count;

impl Fold for Count {
    type State = i64;

    fn update(&mut self, states: &mut [i64], arguments: &[ArrayRef], targets: &Targets) -> Result<()> {
        let union = |all: Option<NullBuffer>, next: &ArrayRef| NullBuffer::union(all.as_ref(), next.nulls());
        let nulls = arguments.iter().fold(None, union);
        if targets.is_one_run(nulls.as_ref()) {
            states[0] += targets.rows.len() as i64;
        } else {
            targets.visit(states, nulls.as_ref(), |count, _| *count += 1);
        }
        Ok(())
    }

    fn merge(&mut self, states: &mut [i64], buffers: &[ArrayRef], targets: &Targets) -> Result<()> {
        let counts = i64::values(&buffers[0]);
        targets.visit(states, None, |count, row| *count += counts[row]);
        Ok(())
    }

    fn buffers(&self, states: &[i64], _: bool) -> Vec<ArrayRef> {
        vec![i64::array(states.to_vec(), None)]
    }
}

struct LongSum {
    /// Spark's addition, where overflow is an error.
    raiser: Option<JvmCallback>,
}

impl Fold for LongSum {
    type State = (i64, bool);

    fn update(&mut self, states: &mut [Self::State], arguments: &[ArrayRef], targets: &Targets) -> Result<()> {
        let values = i64::values(&arguments[0]);
        if targets.is_one_run(arguments[0].nulls())
            && let Some(sum) = add_small(states[0].0, &values[targets.rows.clone()])
        {
            states[0] = (sum, true);
            return Ok(());
        }
        let mut overflow = None;
        targets.visit(states, arguments[0].nulls(), |state, row| {
            let (sum, wrapped) = state.0.overflowing_add(values[row]);
            if wrapped {
                overflow.get_or_insert([state.0, values[row]]);
            }
            *state = (sum, true);
        });
        let (Some(operands), Some(raiser)) = (overflow, &self.raiser) else { return Ok(()) };
        let columns = operands.map(|operand| i64::array(vec![operand], None));
        let chunk = RowWriter::new(&columns, [&SparkType::Long; 2])?.chunk(0..1)?;
        raiser.send(Request::Evaluate, &chunk)?;
        internal_err!("Spark accepted the sum of {operands:?}")
    }

    fn merge(&mut self, states: &mut [Self::State], buffers: &[ArrayRef], targets: &Targets) -> Result<()> {
        self.update(states, buffers, targets)
    }

    fn buffers(&self, states: &[Self::State], _: bool) -> Vec<ArrayRef> {
        vec![column(states, |state| state.0, |state| state.1)]
    }
}

/// Adds on vector instructions, unless the values are so large that a partial sum might overflow.
fn add_small(start: i64, values: &[i64]) -> Option<i64> {
    let add = |(sum, bits): (i64, i64), value: &i64| (sum.wrapping_add(*value), bits | (value ^ value >> 63));
    let (sum, bits) = values.iter().fold((start, 0), add);
    let farthest = i128::from(start).abs() + (i128::from(bits) + 1) * values.len() as i128;
    (!values.is_empty() && farthest <= i64::MAX.into()).then_some(sum)
}

fn column<S, T: Primitive>(states: &[S], value: impl Fn(&S) -> T, valid: impl Fn(&S) -> bool) -> ArrayRef {
    let valid = arrow::buffer::BooleanBuffer::collect_bool(states.len(), |row| valid(&states[row]));
    T::array(states.iter().map(value).collect(), Some(NullBuffer::new(valid)))
}

/// Buffers: the sum, null while empty; or for an average, the sum and the count.
struct DoubleTotal {
    average: bool,
}

impl Fold for DoubleTotal {
    type State = (f64, i64);

    fn update(&mut self, states: &mut [Self::State], arguments: &[ArrayRef], targets: &Targets) -> Result<()> {
        let values = f64::values(&arguments[0]);
        targets.visit(states, arguments[0].nulls(), |state, row| {
            *state = (state.0 + values[row], state.1 + 1);
        });
        Ok(())
    }

    fn merge(&mut self, states: &mut [Self::State], buffers: &[ArrayRef], targets: &Targets) -> Result<()> {
        if !self.average {
            return self.update(states, buffers, targets);
        }
        let (sums, counts) = (f64::values(&buffers[0]), i64::values(&buffers[1]));
        targets.visit(states, None, |state, row| *state = (state.0 + sums[row], state.1 + counts[row]));
        Ok(())
    }

    fn buffers(&self, states: &[Self::State], _: bool) -> Vec<ArrayRef> {
        let mut buffers = vec![column(states, |state| state.0, |state| self.average || state.1 > 0)];
        if self.average {
            buffers.push(column(states, |state| state.1, |_| true));
        }
        buffers
    }
}

/// Buffers: the sum, null after an overflow; and then the count, or whether there were no rows.
struct DecimalTotal {
    average: bool,
    limit: i128,
    bounded: bool,
    narrow: bool,
}

#[derive(Clone, Default)]
struct DecimalState {
    sum: i128,
    count: i64,
    /// How often the sum has wrapped around, upwards less downwards.
    laps: i32,
    lost: bool,
}

impl DecimalTotal {
    fn fits(&self, state: &DecimalState) -> bool {
        state.sum.unsigned_abs() < self.limit as u128
    }

    #[inline]
    fn add(&self, state: &mut DecimalState, value: i128) {
        let (sum, wrapped) = state.sum.overflowing_add(value);
        state.sum = sum;
        if wrapped || !self.fits(state) {
            state.laps += i32::from(wrapped) * value.signum() as i32;
            state.lost |= self.bounded;
        }
    }

    fn add_all<T: Integer>(&self, states: &mut [DecimalState], values: &ArrayRef, targets: &Targets) {
        let numbers = T::values(values);
        targets.visit(states, values.nulls(), |state, row| {
            self.add(state, numbers[row].into());
            state.count += 1;
        });
    }

    fn merge_all<T: Integer>(
        &self,
        states: &mut [DecimalState],
        sums: &ArrayRef,
        count: impl Fn(usize) -> i64,
        targets: &Targets,
    ) {
        let (numbers, nulls) = (T::values(sums), sums.nulls());
        targets.visit(states, None, |state, row| {
            state.count += count(row);
            if nulls.is_none_or(|nulls| nulls.is_valid(row)) {
                self.add(state, numbers[row].into());
            } else {
                state.lost |= count(row) > 0;
            }
        });
    }
}

impl Fold for DecimalTotal {
    type State = DecimalState;

    fn update(&mut self, states: &mut [DecimalState], arguments: &[ArrayRef], targets: &Targets) -> Result<()> {
        match arguments[0].data_type() {
            DataType::Int64 => self.add_all::<i64>(states, &arguments[0], targets),
            _ => self.add_all::<i128>(states, &arguments[0], targets),
        }
        Ok(())
    }

    fn merge(&mut self, states: &mut [DecimalState], buffers: &[ArrayRef], targets: &Targets) -> Result<()> {
        let empty = buffers[1].as_boolean_opt();
        let counts = if self.average { i64::values(&buffers[1]) } else { &[] };
        let count = |row| empty.map_or_else(|| counts[row], |empty| i64::from(!empty.value(row)));
        if self.narrow {
            self.merge_all::<i64>(states, &buffers[0], count, targets);
        } else {
            self.merge_all::<i128>(states, &buffers[0], count, targets);
        }
        Ok(())
    }

    /// A sum that is not shipped may exceed its precision, as it may in Spark's local variables.
    fn buffers(&self, states: &[DecimalState], shipped: bool) -> Vec<ArrayRef> {
        let valid = |state: &DecimalState| !state.lost && state.laps == 0 && (!shipped || self.fits(state));
        let sums = if self.narrow {
            column(states, |s| s.sum as i64, |s| valid(s) && i64::try_from(s.sum).is_ok())
        } else {
            column(states, |state| state.sum, valid)
        };
        let second: ArrayRef = if self.average {
            column(states, |state| state.count, |_| true)
        } else {
            Arc::new(BooleanArray::new(states.iter().map(|state| state.count == 0).collect(), None))
        };
        vec![sums, second]
    }
}
