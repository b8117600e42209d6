use std::sync::Arc;

use arrow::array::ListArray;
use arrow::datatypes::Int32Type;
use firesteel_columns::SparkType;
use firesteel_columns::primitive::Primitive;

use crate::calls::{Column, compute, draw, flags, map, numbers, zip_with};

type Lists = Vec<Option<Vec<Option<i32>>>>;

fn lists(seed: i64) -> Lists {
    draw(seed, |random| {
        let length = random.next_below(6);
        (0..length).map(|_| Some(random.next_below(7) as i32).filter(|item| *item > 0)).collect()
    })
}

fn column(lists: &Lists) -> Column {
    let array = ListArray::from_iter_primitive::<Int32Type, _, _>(lists.iter().cloned());
    (SparkType::Array(SparkType::Int.into()), Arc::new(array))
}

#[test]
fn a_missing_item_is_unknown_beside_a_null() {
    let (lists, items) = (lists(1), draw(2, |random| random.next_below(7) as i32));
    let expected = zip_with(&lists, &items, |list, item| {
        let is_found = list.contains(&Some(*item));
        (is_found || !list.contains(&None)).then_some(is_found)
    });
    let found = compute("array_contains", SparkType::Boolean, &[column(&lists), numbers(SparkType::Int, &items)]);
    assert_eq!(&found, &flags(expected.into_iter()));
}

#[test]
fn extremes_pass_over_nulls() {
    let lists = lists(3);
    let greatest = lists.iter().map(|list| list.as_ref()?.iter().flatten().copied().max());
    assert_eq!(&compute("array_max", SparkType::Int, &[column(&lists)]), &i32::collect(greatest));
}

#[test]
fn reshaping_keeps_the_order_of_items() {
    let (left, right) = (lists(4), lists(5));
    let of = column(&left).0;
    let reversed = map(&left, |list| list.iter().rev().copied().collect());
    assert_eq!(&compute("array_reverse", of.clone(), &[column(&left)]), &column(&reversed).1);

    let joined = zip_with(&left, &right, |a, b| Some([a.as_slice(), b].concat()));
    assert_eq!(&compute("array_concat", of.clone(), &[column(&left), column(&right)]), &column(&joined).1);

    let first_of_each = |list: &Vec<Option<i32>>| {
        list.iter().enumerate().filter(|(place, item)| !list[..*place].contains(item)).map(|(_, item)| *item).collect()
    };
    let united = compute("array_union", of, &[column(&left), column(&right)]);
    assert_eq!(&united, &column(&map(&joined, first_of_each)).1);
}
