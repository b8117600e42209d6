//! Central moments and co-moments, by Welford's method with Spark's order of operations.

use std::marker::PhantomData;

use arrow::array::{Array, ArrayRef};
use datafusion_common::{Result, plan_err};
use firesteel_columns::primitive::Primitive;

use super::fold::Fold;
use super::{Accumulator, Definition, Targets};

/// The number of buffers says which moments the function needs.
pub fn moments(definition: &Definition) -> Result<Box<dyn Accumulator>> {
    fn of<M: Moments<N>, const N: usize>() -> Result<Box<dyn Accumulator>> {
        Ok(MomentFold::<M, N>(PhantomData).accumulator())
    }
    match (definition.name.as_str(), definition.buffers.len()) {
        ("moments", 3) => of::<CentralMoments, 3>(),
        ("moments", 4) => of::<CentralMoments, 4>(),
        ("moments", 5) => of::<CentralMoments, 5>(),
        ("co_moments", 4) => of::<CoMoments, 4>(),
        ("co_moments", 6) => of::<CoMoments, 6>(),
        ("co_moments", 7) => of::<Regression, 7>(),
        (name, buffers) => plan_err!("no aggregate {name} with {buffers} buffers"),
    }
}

trait Moments<const N: usize>: Send + 'static {
    fn add(state: &mut [f64; N], x: f64, y: f64);

    /// Chan's pairwise update. In the implementations, `a` and `b` are the counts of the two sides.
    fn merge(state: &mut [f64; N], other: [f64; N]);
}

fn divide_or_zero(distance: f64, count: f64) -> f64 {
    if count == 0.0 { 0.0 } else { distance / count }
}

/// The state is the count, the mean, and the sums of the second, third and fourth powers of the distances from
/// the mean, as far as `N` has room.
struct CentralMoments;

impl<const N: usize> Moments<N> for CentralMoments {
    #[inline]
    fn add(state: &mut [f64; N], x: f64, _: f64) {
        let [count, mean, squares, higher @ ..] = state.as_mut_slice() else { return };
        *count += 1.0;
        let distance = x - *mean;
        let shift = distance / *count;
        *mean += shift;
        *squares += distance * (distance - shift);
        let [cubes, higher @ ..] = higher else { return };
        let (distance_squared, shift_squared) = (distance * distance, shift * shift);
        *cubes = *cubes - 3.0 * shift * *squares + distance * (distance_squared - shift_squared);
        let [fourths] = higher else { return };
        *fourths = *fourths - 4.0 * shift * *cubes - 6.0 * shift_squared * *squares
            + distance * (distance * distance_squared - shift * shift_squared);
    }

    fn merge(state: &mut [f64; N], other: [f64; N]) {
        let (own, other) = (*state, other.as_slice());
        let (own, state) = (own.as_slice(), state.as_mut_slice());
        let (a, b) = (own[0], other[0]);
        let distance = other[1] - own[1];
        let shift = divide_or_zero(distance, a + b);
        state[0] = a + b;
        state[1] += shift * b;
        state[2] = own[2] + other[2] + distance * shift * a * b;
        if N > 3 {
            state[3] = own[3]
                + other[3]
                + shift * shift * distance * a * b * (a - b)
                + 3.0 * shift * (a * other[2] - b * own[2]);
        }
        if N > 4 {
            state[4] = own[4]
                + other[4]
                + shift * shift * shift * distance * a * b * (a * a - a * b + b * b)
                + 6.0 * shift * shift * (a * a * other[2] + b * b * own[2])
                + 4.0 * shift * (a * other[3] - b * own[3]);
        }
    }
}

/// The state is the count, both means, and the sum of the products of the distances from them. For a
/// correlation, the sum of each argument's squared distances follows.
struct CoMoments;

impl<const N: usize> Moments<N> for CoMoments {
    #[inline]
    fn add(state: &mut [f64; N], x: f64, y: f64) {
        let [count, mean_x, mean_y, products, squares @ ..] = state.as_mut_slice() else { return };
        *count += 1.0;
        let (dx, dy) = (x - *mean_x, y - *mean_y);
        *mean_x += dx / *count;
        *mean_y += dy / *count;
        *products += dx * (y - *mean_y);
        if let [of_x, of_y] = squares {
            *of_x += dx * (x - *mean_x);
            *of_y += dy * (y - *mean_y);
        }
    }

    fn merge(state: &mut [f64; N], other: [f64; N]) {
        let (state, other) = (state.as_mut_slice(), other.as_slice());
        let (a, b) = (state[0], other[0]);
        let (dx, dy) = (other[1] - state[1], other[2] - state[2]);
        let (shift_x, shift_y) = (divide_or_zero(dx, a + b), divide_or_zero(dy, a + b));
        state[0] = a + b;
        state[1] += shift_x * b;
        state[2] += shift_y * b;
        for (index, product) in (3..N).zip([dx * shift_y, dx * shift_x, dy * shift_y]) {
            state[index] = state[index] + other[index] + product * a * b;
        }
    }
}

/// `regr_slope` and `regr_intercept`, whose arguments are `(y, x)`. The state is that of the covariance of `x`
/// and `y`, followed by that of the variance of `x`.
struct Regression;

impl Regression {
    fn parts(state: &mut [f64; 7]) -> ([f64; 4], [f64; 3]) {
        let [count, mean_x, mean_y, products, variance @ ..] = *state;
        ([count, mean_x, mean_y, products], variance)
    }

    fn change(state: &mut [f64; 7], change: impl FnOnce(&mut [f64; 4], &mut [f64; 3])) {
        let (mut joint, mut central) = Self::parts(state);
        change(&mut joint, &mut central);
        state[..4].copy_from_slice(&joint);
        state[4..].copy_from_slice(&central);
    }
}

impl Moments<7> for Regression {
    fn add(state: &mut [f64; 7], y: f64, x: f64) {
        Self::change(state, |joint, central| {
            CoMoments::add(joint, x, y);
            CentralMoments::add(central, x, x);
        });
    }

    fn merge(state: &mut [f64; 7], mut other: [f64; 7]) {
        let other = Self::parts(&mut other);
        Self::change(state, |joint, central| {
            CoMoments::merge(joint, other.0);
            CentralMoments::merge(central, other.1);
        });
    }
}

struct MomentFold<M, const N: usize>(PhantomData<M>);

#[derive(Clone)]
struct MomentState<const N: usize>([f64; N]);

impl<const N: usize> Default for MomentState<N> {
    fn default() -> Self {
        Self([0.0; N])
    }
}

impl<M: Moments<N>, const N: usize> Fold for MomentFold<M, N> {
    type State = MomentState<N>;

    fn update(&mut self, states: &mut [MomentState<N>], arguments: &[ArrayRef], targets: &Targets) -> Result<()> {
        let (first, last) = (&arguments[0], &arguments[arguments.len() - 1]);
        let (x, y) = (f64::values(first), f64::values(last));
        let second_nulls = last.nulls().filter(|_| arguments.len() > 1);
        targets.visit(states, first.nulls(), |state, row| {
            if second_nulls.is_none_or(|nulls| nulls.is_valid(row)) {
                M::add(&mut state.0, x[row], y[row]);
            }
        });
        Ok(())
    }

    fn merge(&mut self, states: &mut [MomentState<N>], buffers: &[ArrayRef], targets: &Targets) -> Result<()> {
        let columns: [_; N] = std::array::from_fn(|index| f64::values(&buffers[index]));
        targets.visit(states, None, |state, row| M::merge(&mut state.0, columns.map(|column| column[row])));
        Ok(())
    }

    fn buffers(&self, states: &[MomentState<N>], _: bool) -> Vec<ArrayRef> {
        (0..N).map(|index| f64::array(states.iter().map(|state| state.0[index]).collect(), None)).collect()
    }
}
