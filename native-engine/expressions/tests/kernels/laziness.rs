//! A row that Spark would not evaluate never reaches a twin.

use std::sync::Arc;

use firesteel_columns::SparkType;
use firesteel_columns::primitive::Primitive;
use firesteel_expressions::{Expr, Mode, Rows};

use crate::calls::{Twin, draw, flags};

/// The first column of the rows, and one that overflows in every row.
fn twin_rows(first: SparkType, column: arrow::array::ArrayRef, name: &str) -> usize {
    let twin = Arc::new(Twin::default());
    let greatest = || Expr::column(SparkType::Int, 1);
    let overflow = twin.call("add", Mode::Ansi, SparkType::Int, vec![greatest(), greatest()]);
    let mut arguments = vec![Expr::column(first, 0), overflow];
    arguments.extend((name == "case").then(greatest));
    let rows = column.len();
    let columns = [column, i32::array(vec![i32::MAX; rows], None)];
    let result = twin.call(name, Mode::Ansi, SparkType::Int, arguments).array(&Rows::new(&columns, rows));
    assert!(result.is_ok());
    twin.rows()
}

#[test]
fn a_branch_is_evaluated_only_where_it_is_taken() {
    let conditions = draw(1, |random| random.next_below(3) == 0);
    let taken = conditions.iter().filter(|condition| **condition == Some(true)).count();
    assert_eq!(twin_rows(SparkType::Boolean, flags(conditions.into_iter()), "case"), taken);
}

#[test]
fn a_later_argument_depends_on_the_nulls_of_an_earlier_one() {
    let values = draw(2, |_| 0_i32);
    let nulls = values.iter().filter(|value| value.is_none()).count();
    assert_eq!(twin_rows(SparkType::Int, i32::collect(values.clone()), "coalesce"), nulls);
    assert_eq!(twin_rows(SparkType::Int, i32::collect(values.clone()), "bit_and"), values.len() - nulls);
}
