//! Moments and percentiles.

use firesteel_columns::SparkType::{self, Boolean, Byte, Double, Int, Long};
use firesteel_expressions::XorShift;

use crate::harness::{Case, Row, sorted};
use crate::values::{Value, array_of, decimal};

const FRACTIONS: [f64; 6] = [0.0, 0.125, 0.5, 0.75, 0.9, 1.0];

/// One argument's values in the rows without any null, for the textbook formulas with two passes.
struct Series {
    count: f64,
    mean: f64,
    deviations: Vec<f64>,
}

impl Series {
    fn of(rows: &[Row], argument: usize) -> Self {
        let complete = rows.iter().filter(|row| !row.iter().any(Value::is_null));
        let values: Vec<_> = complete.map(|row| row[argument].double()).collect();
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count.max(1.0);
        Self { count, mean, deviations: values.iter().map(|value| value - mean).collect() }
    }

    fn moment(&self, power: i32) -> f64 {
        self.deviations.iter().map(|deviation| deviation.powi(power)).sum()
    }

    fn co_moment(&self, other: &Self) -> f64 {
        self.deviations.iter().zip(&other.deviations).map(|(a, b)| a * b).sum()
    }
}

fn moments(name: &'static str, arguments: usize, buffers: usize) -> Case {
    Case { tolerance: 1e-9, ..Case::new(name, &vec![Double; arguments], &vec![Double; buffers]) }
}

fn doubles(values: &[f64]) -> Vec<Value> {
    values.iter().copied().map(Value::Double).collect()
}

#[test]
fn central_moments_agree_with_two_passes() {
    for buffers in 3..=5 {
        moments("moments", 1, buffers).check(|rows| {
            let x = Series::of(rows, 0);
            doubles(&[x.count, x.mean, x.moment(2), x.moment(3), x.moment(4)][..buffers])
        });
    }
}

#[test]
fn covariance_and_correlation_agree_with_two_passes() {
    for buffers in [4, 6] {
        moments("co_moments", 2, buffers).check(|rows| {
            let (x, y) = (Series::of(rows, 0), Series::of(rows, 1));
            doubles(&[x.count, x.mean, y.mean, x.co_moment(&y), x.moment(2), y.moment(2)][..buffers])
        });
    }
}

#[test]
fn a_regression_takes_the_dependent_variable_first() {
    moments("co_moments", 2, 7).check(|rows| {
        let (y, x) = (Series::of(rows, 0), Series::of(rows, 1));
        doubles(&[x.count, x.mean, y.mean, x.co_moment(&y), x.count, x.mean, x.moment(2)])
    });
}

fn fractions() -> (SparkType, Value) {
    (array_of(Double), Value::List(doubles(&FRACTIONS)))
}

fn ascending(rows: &[Row], of: &SparkType) -> Vec<f64> {
    let number = |value: &Value| match of {
        Double => value.double(),
        SparkType::Decimal { scale, .. } => value.integer() as f64 / 10f64.powi((*scale).into()),
        _ => value.integer() as f64,
    };
    sorted(rows).iter().map(number).collect()
}

/// Finds the value at a fraction of some ordered values.
type Percentile = fn(&[f64], f64) -> f64;

fn interpolated(ordered: &[f64], fraction: f64) -> f64 {
    let position = (ordered.len() - 1) as f64 * fraction;
    let (lower, upper) = (ordered[position.floor() as usize], ordered[position.ceil() as usize]);
    lower + (upper - lower) * position.fract()
}

fn nearest_rank(ordered: &[f64], fraction: f64) -> f64 {
    ordered[((ordered.len() as f64 * fraction).ceil() as usize).saturating_sub(1)]
}

fn at_each_fraction(ordered: &[f64], percentile: Percentile) -> Row {
    if ordered.is_empty() {
        return vec![Value::Null];
    }
    vec![Value::List(doubles(&FRACTIONS.map(|fraction| percentile(ordered, fraction))))]
}

fn exact(name: &'static str, of: &SparkType, descending: bool, weight: usize) -> Case {
    let weight = Value::Integer(weight as i128);
    let constants = [(of.clone(), Value::Null), fractions(), (Boolean, Value::Boolean(descending)), (Long, weight)];
    Case { tolerance: 1e-9, ..Case::serialized(name, of, &constants) }
}

#[test]
fn exact_percentiles_agree_with_a_sorted_list() {
    let variants: [(_, Percentile, _, _); 4] = [
        ("percentiles", interpolated, false, 1),
        ("percentiles", interpolated, true, 3),
        ("discrete_percentiles", nearest_rank, false, 1),
        ("discrete_percentiles", nearest_rank, true, 1),
    ];
    for of in [Byte, Int, Double, decimal(12, 2), decimal(25, 2)] {
        for (name, percentile, descending, weight) in variants {
            exact(name, &of, descending, weight).check(|rows| {
                let mut ordered: Vec<_> =
                    ascending(rows, &of).into_iter().flat_map(|value| vec![value; weight]).collect();
                if descending {
                    ordered.reverse();
                }
                at_each_fraction(&ordered, percentile)
            });
        }
    }
}

fn many_doubles(count: usize) -> Vec<Row> {
    let mut random = XorShift::new(2);
    (0..count).map(|_| vec![Value::Double(f64::from(random.next_below(2000)) - 1000.0)]).collect()
}

#[test]
fn exact_percentiles_survive_repeated_compaction() {
    let rows = many_doubles(20_000);
    let found = exact("percentiles", &Double, false, 1).aggregate(&rows).unwrap();
    assert!(found[0].matches(&at_each_fraction(&ascending(&rows, &Double), interpolated)[0], 1e-9));
}

fn approximate(error: f64) -> Case {
    Case::serialized("approximate_percentiles", &Double, &[fractions(), (Double, Value::Double(error))])
}

#[test]
fn approximate_percentiles_of_few_rows_are_exact() {
    approximate(1e-4).check(|rows| at_each_fraction(&ascending(rows, &Double), nearest_rank));
}

#[test]
fn approximate_percentiles_of_many_rows_stay_within_their_error() {
    let (rows, error) = (many_doubles(60_000), 0.01);
    let ordered = ascending(&rows, &Double);
    let found = approximate(error).aggregate(&rows).unwrap();
    assert_eq!(found[0].elements().len(), FRACTIONS.len());
    for (estimate, fraction) in found[0].elements().iter().zip(FRACTIONS) {
        let bound = |fraction: f64| nearest_rank(&ordered, fraction.clamp(0.0, 1.0));
        assert!((bound(fraction - error)..=bound(fraction + error)).contains(&estimate.double()), "at {fraction}");
    }
}
