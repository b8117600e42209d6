//! A gate must admit exactly the rows whose value Spark evaluates.

use std::cmp::Ordering;

use arrow::buffer::BooleanBuffer;
use firesteel_columns::SparkType::Int;
use firesteel_expressions::aggregates::Gate;
use firesteel_expressions::{Expr, Rows, XorShift};

use crate::values::{Value, ordinary, to_array};

const BATCH_ROWS: usize = 100;
const GROUPS: usize = 30;

/// `is_evaluated` gets a row's key, and the keys of the earlier active rows of its group.
fn check(name: &str, is_evaluated: impl Fn(&Value, &[Value]) -> bool) {
    let mut random = XorShift::new(3);
    let mut gate = Gate::new(name).unwrap();
    let mut earlier = vec![Vec::new(); GROUPS];
    let arguments = [Expr::column(Int, 0), Expr::column(Int, 0)];
    for _ in 0..3 {
        let any_key = |_| if random.next_below(4) == 0 { Value::Null } else { ordinary(&Int, &mut random) };
        let keys: Vec<_> = (0..BATCH_ROWS).map(any_key).collect();
        let ids: Vec<_> = (0..BATCH_ROWS).map(|_| random.next_below(GROUPS as u32) as usize).collect();
        let active = BooleanBuffer::collect_bool(BATCH_ROWS, |_| random.next_below(3) > 0);
        let mut expected = Vec::new();
        for row in active.set_indices() {
            if is_evaluated(&keys[row], &earlier[ids[row]]) {
                expected.push(row);
            }
            earlier[ids[row]].push(keys[row].clone());
        }

        let columns = [to_array(&Int, &keys)];
        let rows = Rows::new(&columns, BATCH_ROWS).only(&active);
        let (_, admitted) = gate.admit(&arguments, &rows, Some(&ids), GROUPS).unwrap();
        assert_eq!(admitted.set_indices().collect::<Vec<_>>(), expected, "{name}");
    }
}

#[test]
fn first_evaluates_one_row_of_each_group() {
    check("first", |_, earlier| earlier.is_empty());
}

#[test]
fn min_by_and_max_by_evaluate_the_rows_that_no_earlier_key_beats() {
    for (name, beating) in [("min_by", Ordering::Less), ("max_by", Ordering::Greater)] {
        check(name, |key, earlier| {
            !key.is_null() && !earlier.iter().any(|other| !other.is_null() && other.compare(key) == beating)
        });
    }
}
