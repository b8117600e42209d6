//! Aggregates that keep or count each distinct value.

use firesteel_columns::SparkType::{self, Boolean, Double, Int, Long};

use crate::harness::{Case, Row, present, sorted};
use crate::values::{Value, array_of, decimal};

/// The types whose Java hash codes are known.
const HASHABLE: [SparkType; 4] = [Boolean, Int, Long, SparkType::String];

/// Each distinct value and how often it occurs, in ascending order of the values.
fn frequencies(rows: &[Row]) -> Vec<(Value, usize)> {
    sorted(rows).chunk_by(|a, b| a.compare(b).is_eq()).map(|run| (run[0].clone(), run.len())).collect()
}

fn sort_elements(list: Value) -> Value {
    let Value::List(mut elements) = list else { return list };
    elements.sort_by(Value::compare);
    Value::List(elements)
}

#[test]
fn collect_list_keeps_the_order_of_the_rows() {
    for of in [Boolean, Int, decimal(25, 2), Double, SparkType::String, array_of(Int)] {
        Case::serialized("collect_list", &of, &[(of.clone(), Value::Null)])
            .check(|rows| vec![Value::List(present(rows))]);
    }
}

#[test]
fn collect_set_has_each_value_once() {
    for of in HASHABLE {
        Case { normalize: sort_elements, ..Case::serialized("collect_set", &of, &[(of.clone(), Value::Null)]) }
            .check(|rows| vec![Value::List(frequencies(rows).into_iter().map(|(value, _)| value).collect())]);
    }
}

#[test]
fn mode_breaks_ties_by_the_order_of_the_values() {
    for of in HASHABLE {
        for greatest in [false, true] {
            let constants = [(of.clone(), Value::Null), (Boolean, Value::Boolean(greatest))];
            Case::serialized("mode", &of, &constants).check(|rows| {
                let mut preferred_last = frequencies(rows);
                if !greatest {
                    preferred_last.reverse();
                }
                vec![preferred_last.into_iter().max_by_key(|(_, count)| *count).map_or(Value::Null, |(value, _)| value)]
            });
        }
    }
}

/// Merging never joins bins while there is room, not even those with the same centre.
fn join_equal_bins(histogram: Value) -> Value {
    let Value::List(bins) = histogram else { return histogram };
    let same_centre = |a: &Value, b: &Value| a.elements()[0].compare(&b.elements()[0]).is_eq();
    let joined = |run: &[Value]| {
        let height = run.iter().map(|bin| bin.elements()[1].double()).sum();
        Value::List(vec![run[0].elements()[0].clone(), Value::Double(height)])
    };
    Value::List(bins.chunk_by(same_centre).map(joined).collect())
}

#[test]
fn a_histogram_with_enough_bins_counts_each_value() {
    let case = Case::serialized("histogram", &Double, &[(Int, Value::Integer(100))]);
    Case { normalize: join_equal_bins, ..case }.check(|rows| {
        let bin = |(value, count)| Value::List(vec![value, Value::Double(count as f64)]);
        let bins: Vec<_> = frequencies(rows).into_iter().map(bin).collect();
        vec![if bins.is_empty() { Value::Null } else { Value::List(bins) }]
    });
}

/// The sets are small enough for linear counting, which needs no table of biases.
#[test]
fn an_approximate_count_is_close_and_does_not_depend_on_how_rows_arrive() {
    let no_table = (array_of(Double), Value::List(Vec::new()));
    let constants = vec![(Int, Value::Integer(9)), (Double, Value::Double(400.0)), no_table.clone(), no_table];
    let case = Case { constants, ..Case::new("approximate_count", &[Long], &vec![Long; 52]) };
    case.check(|rows| {
        let alone = case.aggregate(rows).unwrap();
        assert!(alone[0].integer().abs_diff(frequencies(rows).len() as i128) <= 3);
        alone
    });
}
