//! Finding and ordering elements.

use std::cmp::Ordering;

use arrow::array::ArrayRef;
use datafusion_common::Result;

use super::keys::{special_float_check, with_keys};
use super::lists::{Lists, each_element, each_list};
use crate::catalog::Table;
use crate::kernel::{Args, Otherwise, kernel};

pub const TABLE: Table = &[
    ("array_contains", |_| kernel(contains)),
    ("array_position", |_| kernel(position)),
    ("array_remove", |_| kernel(remove)),
    ("array_min", |_| kernel(|args| min_or_max(args, Ordering::Less))),
    ("array_max", |_| kernel(|args| min_or_max(args, Ordering::Greater))),
    ("sort_array", |_| kernel(sort)),
];

fn contains(args: &mut Args) -> Result<ArrayRef> {
    let mut lists = Lists::new(&args.values[0]);
    let wanted = lists.append(&args.values[1])?;
    let valid = lists.validity();
    with_keys!(&lists.elements, key => args.each_boolean(|row| {
        let wanted = key(wanted(row));
        let found = lists.range(row).any(|index| key(index) == wanted && valid(index));
        if found || lists.range(row).all(valid) { Ok(found) } else { Err(Otherwise::Null) }
    }))
}

fn position(args: &mut Args) -> Result<ArrayRef> {
    let mut lists = Lists::new(&args.values[0]);
    let wanted = lists.append(&args.values[1])?;
    let valid = lists.validity();
    with_keys!(&lists.elements, key => args.each(|row| {
        let wanted = key(wanted(row));
        Ok(lists.range(row).position(|index| key(index) == wanted && valid(index)).map_or(0, |at| at as i64 + 1))
    }))
}

fn remove(args: &mut Args) -> Result<ArrayRef> {
    let mut lists = Lists::new(&args.values[0]);
    let unwanted = lists.append(&args.values[1])?;
    let valid = lists.validity();
    with_keys!(&lists.elements, key => each_list(args, &lists.elements, |row, kept| {
        let unwanted = key(unwanted(row));
        kept.extend(lists.range(row).filter(|index| key(*index) != unwanted || !valid(*index)).map(|index| index as u32));
        Ok(())
    }))
}

fn min_or_max(args: &mut Args, winning: Ordering) -> Result<ArrayRef> {
    let lists = Lists::new(&args.values[0]);
    let valid = lists.validity();
    with_keys!(&lists.elements, key => each_element(args, &lists.elements, |row| {
        let better = |best, next| if Ord::cmp(&key(next), &key(best)) == winning { next } else { best };
        lists.range(row).filter(|index| valid(*index)).reduce(better).ok_or(Otherwise::Null)
    }))
}

/// The arguments are the array, whether the order is ascending, and whether nulls come first.
fn sort(args: &mut Args) -> Result<ArrayRef> {
    let (lists, ascending, nulls_first) = (Lists::new(&args.values[0]), args.booleans(1), args.booleans(2));
    let (valid, check_floats) = (lists.validity(), special_float_check(&lists.elements));
    with_keys!(&lists.elements, key => {
        let mut keyed = Vec::new();
        each_list(args, &lists.elements, |row, sorted| {
            check_floats(lists.range(row))?;
            keyed.extend(lists.range(row).filter(|index| valid(*index)).map(|index| (key(index), index as u32)));
            if ascending(row) {
                keyed.sort_by_key(|pair| pair.0);
            } else {
                keyed.sort_by_key(|pair| std::cmp::Reverse(pair.0));
            }
            let nulls = lists.indices(row).filter(|index| !valid(*index as usize));
            let values = keyed.drain(..).map(|pair| pair.1);
            if nulls_first(row) {
                sorted.extend(nulls.chain(values));
            } else {
                sorted.extend(values.chain(nulls));
            }
            Ok(())
        })
    })
}
