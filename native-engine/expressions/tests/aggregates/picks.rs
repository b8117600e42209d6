//! Aggregates that keep the value of one row. Spark's `bool_and` and `bool_or` are `min` and `max` of booleans.

use firesteel_columns::SparkType::{self, Boolean, Double, Int, Long};
use firesteel_expressions::XorShift;

use crate::harness::{Case, Row, present};
use crate::values::{Value, array_of, decimal, ordinary};

fn types() -> [SparkType; 6] {
    [Boolean, Int, decimal(25, 2), Double, SparkType::String, array_of(Int)]
}

fn with_special_doubles(of: &SparkType, random: &mut XorShift) -> Value {
    const SPECIAL: [f64; 6] = [f64::NEG_INFINITY, -0.0, 0.0, 1.5, f64::INFINITY, f64::NAN];
    if *of == Double { Value::Double(SPECIAL[random.next_below(6) as usize]) } else { ordinary(of, random) }
}

fn case(name: &'static str, arguments: &[SparkType], buffers: &[SparkType]) -> Case {
    Case { draw: with_special_doubles, ..Case::new(name, arguments, buffers) }
}

/// Of equal elements, Rust's `min_by` gives the first and its `max_by` the last.
#[test]
fn min_and_max_keep_the_first_of_equal_values() {
    for of in types().map(|of| [of]) {
        case("min", &of, &of)
            .check(|rows| vec![present(rows).into_iter().min_by(Value::compare).unwrap_or(Value::Null)]);
        case("max", &of, &of)
            .check(|rows| vec![present(rows).into_iter().rev().max_by(Value::compare).unwrap_or(Value::Null)]);
    }
}

#[test]
fn first_and_last_tell_a_null_from_no_row() {
    let picked = |value: Option<&Value>| vec![value.cloned().unwrap_or(Value::Null), Value::Boolean(value.is_some())];
    for of in types() {
        let (argument, buffers) = ([of.clone()], [of, Boolean]);
        case("first", &argument, &buffers).check(|rows| picked(rows.first().map(|row| &row[0])));
        case("last", &argument, &buffers).check(|rows| picked(rows.last().map(|row| &row[0])));
        case("first_not_null", &argument, &buffers).check(|rows| picked(present(rows).first()));
        case("last_not_null", &argument, &buffers).check(|rows| picked(present(rows).last()));
    }
}

#[test]
fn min_by_and_max_by_skip_null_keys_and_keep_the_last_of_equal_ones() {
    let keyed = |rows: &[Row]| rows.iter().filter(|row| !row[1].is_null()).cloned().collect::<Vec<_>>().into_iter();
    let by_key = |a: &Row, b: &Row| a[1].compare(&b[1]);
    for (value, key) in types().into_iter().rev().zip(types()) {
        let both = [value, key];
        case("min_by", &both, &both).check(|rows| keyed(rows).rev().min_by(by_key).unwrap_or(vec![Value::Null; 2]));
        case("max_by", &both, &both).check(|rows| keyed(rows).max_by(by_key).unwrap_or(vec![Value::Null; 2]));
    }
}

#[test]
fn pivot_keeps_the_last_value_of_each_column() {
    let draw = |of: &SparkType, random: &mut XorShift| match of {
        Long => Value::Integer(random.next_below(4).into()),
        _ => ordinary(of, random),
    };
    for of in [Boolean, Int, decimal(25, 2)] {
        Case { draw, nullable_arguments: 1, ..Case::new("pivot", &[of.clone(), Long], &vec![of; 3]) }.check(|rows| {
            let last = |column| rows.iter().rfind(|row| row[1].integer() == column && !row[0].is_null());
            vec![Value::List((1..=3).map(|column| last(column).map_or(Value::Null, |row| row[0].clone())).collect())]
        });
    }
}
