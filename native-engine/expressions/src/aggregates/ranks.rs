//! Finds exact percentiles among values that have been counted and sorted.

use arrow::array::ArrayRef;
use datafusion_common::Result;
use firesteel_columns::primitive::Primitive;

use super::value_bytes::{cut_short, lists};

/// Which percentiles a call asks for.
pub struct PercentileOptions {
    pub fractions: Vec<f64>,
    pub descending: bool,
    /// `percentile_disc` gives one of the values. The other functions interpolate between two.
    pub discrete: bool,
}

impl PercentileOptions {
    /// The percentiles of each group, from its values in ascending order, with their counts.
    pub fn of_each(&self, groups: impl Iterator<Item = Result<Vec<(f64, i64)>>>) -> Result<ArrayRef> {
        let (mut values, mut lengths) = (Vec::new(), Vec::new());
        for counted in groups {
            let mut ranked = counted?;
            if self.descending {
                ranked.reverse();
            }
            accumulate_counts(&mut ranked);
            if !ranked.is_empty() {
                values.extend(self.fractions.iter().map(|fraction| percentile(&ranked, *fraction, self.discrete)));
            }
            lengths.push((!ranked.is_empty()).then_some(self.fractions.len()));
        }
        lists(lengths.into_iter(), f64::array(values, None))
    }
}

/// Replaces each count with the running total.
#[inline]
fn accumulate_counts(values: &mut [(f64, i64)]) {
    (1..values.len()).for_each(|index| values[index].1 = values[index].1.wrapping_add(values[index - 1].1));
}

pub fn decimal_as_double(unscaled: i128, scale: u8) -> Result<f64> {
    // Both operands are exact as doubles, so the division is correctly rounded.
    if scale <= 22 && unscaled.abs() < 1 << 52 {
        return Ok(unscaled as f64 / 10f64.powi(scale.into()));
    }
    format!("{unscaled}e-{scale}").parse().or(Err(cut_short()))
}

/// `ranked` pairs each value with its cumulative count: the number of rows up to and including that value.
fn percentile(ranked: &[(f64, i64)], fraction: f64, discrete: bool) -> f64 {
    let last = ranked.len() - 1;
    let total = ranked[last].1;
    let at_rank = |rank: i64| ranked[ranked.partition_point(|(_, cumulative)| *cumulative < rank).min(last)];
    if discrete {
        return at_rank((total as f64 * fraction).ceil() as i64).0;
    }
    let position = (total - 1) as f64 * fraction;
    let (lower, lower_rank) = at_rank(position.floor() as i64 + 1);
    let (upper, upper_rank) = at_rank(position.ceil() as i64 + 1);
    if lower_rank == upper_rank || lower == 0.0 && upper == 0.0 {
        return lower;
    }
    (position.ceil() - position) * lower + (position - position.floor()) * upper
}
