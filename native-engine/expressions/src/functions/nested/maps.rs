//! Functions on maps. For the kernels that build a map, ANSI mode means that a duplicate key is an error. In the
//! other modes, the last value wins.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use datafusion_common::Result;
use firesteel_columns::struct_array;

use super::keys::{DistinctKeys, special_float_check, with_keys};
use super::lists::{Lists, each_element, each_list, lay_out, lay_out_valid, take_elements};
use super::reshape::concat;
use crate::Mode;
use crate::catalog::Table;
use crate::kernel::{Args, Kernel, Otherwise, Signature, kernel};

pub const TABLE: Table = &[
    ("map_sort", |_| kernel(sort)),
    ("map", |call| map_building_kernel(call, from_arguments)),
    ("map_from_arrays", |call| map_building_kernel(call, from_arrays)),
    ("map_from_entries", |call| map_building_kernel(call, from_entries)),
    ("map_concat", |call| map_building_kernel(call, concat)),
];

pub const SEARCHING: Table = &[("map_value", |_| kernel(value))];

fn value(args: &mut Args) -> Result<ArrayRef> {
    let maps = Lists::new(&args.values[0]);
    let mut keys = maps.map_keys();
    let wanted = keys.append(&args.values[1])?;
    with_keys!(&keys.elements, key => each_element(args, &maps.map_values().elements, |row| {
        let wanted = key(wanted(row));
        keys.range(row).find(|index| key(*index) == wanted).ok_or(Otherwise::Null)
    }))
}

fn sort(args: &mut Args) -> Result<ArrayRef> {
    let maps = Lists::new(&args.values[0]);
    with_keys!(&maps.map_keys().elements, key => each_list(args, &maps.elements, |row, indices| {
        let start = indices.len();
        indices.extend(maps.indices(row));
        indices[start..].sort_by_key(|index| key(*index as usize));
        Ok(())
    }))
}

pub(super) fn map_building_kernel(call: &Signature, pairs: fn(&mut Args) -> Result<ArrayRef>) -> Result<Kernel> {
    let last_wins = call.mode != Mode::Ansi;
    kernel(move |args| {
        let pairs = pairs(args)?;
        with_distinct_keys(args, pairs, last_wins)
    })
}

/// A repeated key keeps its first place and gets its last value.
fn with_distinct_keys(args: &mut Args, pairs: ArrayRef, last_wins: bool) -> Result<ArrayRef> {
    let maps = Lists::new(&Arc::clone(&pairs).into());
    let (keys, values) = (maps.map_keys(), maps.map_values());
    let (valid, check_floats) = (keys.validity(), special_float_check(&keys.elements));
    let (layout, entries) = with_keys!(&keys.elements, key => {
        let mut seen = DistinctKeys::new();
        lay_out_valid(args, pairs.nulls().cloned(), |row, entries: &mut Vec<(u32, u32)>| {
            check_floats(maps.range(row))?;
            seen.clear();
            let start = entries.len();
            for index in maps.range(row) {
                match seen.insert(key(index)) {
                    None if valid(index) => entries.push((index as u32, index as u32)),
                    Some(first) if valid(index) && last_wins => entries[start + first].1 = index as u32,
                    _ => return Err(Otherwise::Ask),
                }
            }
            Ok(())
        })
    });
    let (key_indices, value_indices): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
    layout.wrap(struct_array(
        vec![take_elements(&keys.elements, &key_indices)?, take_elements(&values.elements, &value_indices)?],
        None,
    )?)
}

/// The arguments alternate between keys and values.
fn from_arguments(args: &mut Args) -> Result<ArrayRef> {
    let every_other =
        |first| super::arrays_of(&args.values.iter().skip(first).step_by(2).collect::<Vec<_>>(), args.rows);
    let (keys, values) = (every_other(0)?, every_other(1)?);
    let (keys, values) = (keys.as_list::<i32>(), values.as_list::<i32>());
    let pairs = struct_array(vec![Arc::clone(keys.values()), Arc::clone(values.values())], None)?;
    firesteel_columns::list_array(keys.offsets().clone(), pairs, None)
}

fn from_arrays(args: &mut Args) -> Result<ArrayRef> {
    let (keys, values) = (Lists::new(&args.values[0]), Lists::new(&args.values[1]));
    let (layout, entries) = lay_out(args, |row, entries| {
        entries.extend(keys.indices(row).zip(values.indices(row)));
        if keys.range(row).len() == values.range(row).len() { Ok(()) } else { Err(Otherwise::Ask) }
    });
    let (key_indices, value_indices): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
    layout.wrap(struct_array(
        vec![take_elements(&keys.elements, &key_indices)?, take_elements(&values.elements, &value_indices)?],
        None,
    )?)
}

fn from_entries(args: &mut Args) -> Result<ArrayRef> {
    let lists = Lists::new(&args.values[0]);
    let valid = lists.validity();
    each_list(args, &lists.elements, |row, indices| {
        indices.extend(lists.indices(row));
        if lists.range(row).all(valid) { Ok(()) } else { Err(Otherwise::Null) }
    })
}
