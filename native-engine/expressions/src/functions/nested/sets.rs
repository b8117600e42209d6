//! Arrays as sets, in which null is one more value.

use arrow::array::ArrayRef;
use datafusion_common::Result;

use super::keys::{DistinctKeys, special_float_check, with_keys};
use super::lists::{Lists, each_list};
use crate::catalog::Table;
use crate::kernel::{Args, Otherwise, kernel};

pub const TABLE: Table = &[
    ("array_union", |_| kernel(union)),
    ("array_intersect", |_| kernel(|args| intersect_or_except(args, true))),
    ("array_except", |_| kernel(|args| intersect_or_except(args, false))),
    ("arrays_overlap", |_| kernel(overlap)),
];

/// The distinct elements of one or more arrays.
fn union(args: &mut Args) -> Result<ArrayRef> {
    let all = Lists::pooled(args.values)?;
    let (elements, valid) = (&all[0].elements, all[0].validity());
    let check_floats = special_float_check(elements);
    with_keys!(elements, key => {
        let mut seen = DistinctKeys::new();
        each_list(args, elements, |row, kept| {
            seen.clear();
            for lists in &all {
                check_floats(lists.range(row))?;
                let new = lists.range(row).filter(|index| seen.insert(valid(*index).then(|| key(*index))).is_none());
                kept.extend(new.map(|index| index as u32));
            }
            Ok(())
        })
    })
}

/// The distinct elements of the first array that are, or are not, `shared` with the second.
fn intersect_or_except(args: &mut Args, shared: bool) -> Result<ArrayRef> {
    let all = Lists::pooled(args.values)?;
    let (elements, valid) = (&all[0].elements, all[0].validity());
    let check_floats = special_float_check(elements);
    with_keys!(elements, key => {
        let key = |index| valid(index).then(|| key(index));
        let (mut others, mut seen) = (DistinctKeys::new(), DistinctKeys::new());
        each_list(args, elements, |row, kept| {
            all.iter().try_for_each(|lists| check_floats(lists.range(row)))?;
            others.clear();
            seen.clear();
            for index in all[1].range(row) {
                others.insert(key(index));
            }
            let wanted = |index: &usize| {
                others.position(&key(*index)).is_some() == shared && seen.insert(key(*index)).is_none()
            };
            kept.extend(all[0].range(row).filter(wanted).map(|index| index as u32));
            Ok(())
        })
    })
}

fn overlap(args: &mut Args) -> Result<ArrayRef> {
    let all = Lists::pooled(args.values)?;
    let (elements, valid) = (&all[0].elements, all[0].validity());
    let check_floats = special_float_check(elements);
    with_keys!(elements, key => {
        let mut seen = DistinctKeys::new();
        args.each_boolean(|row| {
            all.iter().try_for_each(|lists| check_floats(lists.range(row)))?;
            let (first, second) = (all[0].range(row), all[1].range(row));
            seen.clear();
            for index in second.clone().filter(|index| valid(*index)) {
                seen.insert(key(index));
            }
            let found = first.clone().any(|index| valid(index) && seen.position(&key(index)).is_some());
            let known = found || first.is_empty() || second.is_empty() || first.chain(second).all(valid);
            if known { Ok(found) } else { Err(Otherwise::Null) }
        })
    })
}
