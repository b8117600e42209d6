//! Finds exact percentiles among values that have been counted and sorted.

use arrow::array::ArrayRef;
use datafusion_common::Result;
use firesteel_columns::primitive::Primitive;

use super::value_bytes::{cut_short, lists};

pub struct Wanted {
    pub fractions: Vec<f64>,
    pub descending: bool,
    pub discrete: bool,
}

impl Wanted {
    /// The percentiles of each group, from its values in ascending order, with their counts.
    pub fn of_each(&self, groups: impl Iterator<Item = Result<Vec<(f64, i64)>>>) -> Result<ArrayRef> {
        let (mut values, mut lengths) = (Vec::new(), Vec::new());
        for counted in groups {
            let mut ranked = counted?;
            if self.descending {
                ranked.reverse();
            }
            (1..ranked.len()).for_each(|index| ranked[index].1 = ranked[index].1.wrapping_add(ranked[index - 1].1));
            if !ranked.is_empty() {
                values.extend(self.fractions.iter().map(|fraction| percentile(&ranked, *fraction, self.discrete)));
            }
            lengths.push((!ranked.is_empty()).then_some(self.fractions.len()));
        }
        lists(lengths.into_iter(), f64::array(values, None))
    }
}

pub fn decimal_as_double(unscaled: i128, scale: u8) -> Result<f64> {
    // With both operands exact, the one division rounds correctly.
    if scale <= 22 && unscaled.abs() < 1 << 52 {
        return Ok(unscaled as f64 / 10f64.powi(scale.into()));
    }
    format!("{unscaled}e-{scale}").parse().or(Err(cut_short()))
}

/// Each value has the number of rows up to and with it.
fn percentile(ranked: &[(f64, i64)], fraction: f64, discrete: bool) -> f64 {
    let last = ranked.len() - 1;
    let at = |rank: i64| ranked[ranked.partition_point(|pair| pair.1 < rank).min(last)];
    if discrete {
        return at((ranked[last].1 as f64 * fraction).ceil() as i64).0;
    }
    let position = (ranked[last].1 - 1) as f64 * fraction;
    let (lower, upper) = (at(position.floor() as i64 + 1), at(position.ceil() as i64 + 1));
    if lower.1 == upper.1 || lower.0 == 0.0 && upper.0 == 0.0 {
        return lower.0;
    }
    (position.ceil() - position) * lower.0 + (position - position.floor()) * upper.0
}
