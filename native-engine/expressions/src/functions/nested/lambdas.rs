//! Higher-order functions. A lambda is evaluated once per batch, with a row for each element.
//!
//! The arguments are the collections, and then the columns that the lambdas capture.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, NullArray, UInt32Array, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::interleave;
use datafusion_common::{DataFusionError, Result};
use firesteel_columns::primitive::Primitive;
use firesteel_columns::{SparkType, allowance, repeated, struct_array};
use firesteel_jvm::interrupt;

use super::keys::{DistinctKeys, special_float_check, with_keys};
use super::lists::{ListLayout, Lists, NULL, lay_out, lay_out_valid, pool, take_elements};
use super::maps::map_building_kernel;
use super::reshape::zip_elements;
use crate::catalog::Table;
use crate::kernel::{Args, Kernel, Otherwise, Signature, kernel};
use crate::pace::in_slices;
use crate::{Expr, Mode, Rows, Value};

pub const TABLE: Table = &[
    ("transform", |_| kernel(transform)),
    ("filter", |_| kernel(|args| filter(args, false))),
    ("map_filter", |_| kernel(|args| filter(args, true))),
    ("exists", |call| quantifier(call, true)),
    ("for_all", |call| quantifier(call, false)),
    ("fold", fold),
    ("zip_with", |_| kernel(zip_with)),
    ("transform_keys", |call| map_building_kernel(call, |args| transform_map(args, 0))),
    ("transform_values", |_| kernel(|args| transform_map(args, 1))),
    ("sort_by_comparator", sort),
    ("attempt", try_eval),
];

pub const SEARCHING: Table = &[("map_zip_with", |_| kernel(map_zip_with))];

/// The most elements that a lambda is evaluated for at once.
const SLICE_ELEMENTS: usize = 1 << 15;

/// Evaluates a lambda once for each row of `parameters`. `owners` has the input row that each belongs to, from which
/// it gets its captured values.
fn apply(lambda: &Expr, parameters: Vec<ArrayRef>, captured: &[Value], owners: &[u32]) -> Result<ArrayRef> {
    if owners.is_empty() {
        return Ok(new_null_array(&lambda.data_type().arrow(), 0));
    }
    in_slices(owners.len(), SLICE_ELEMENTS, Expr::repetition([lambda]), |range| {
        let mut columns: Vec<_> = parameters.iter().map(|column| column.slice(range.start, range.len())).collect();
        let owners = UInt32Array::from(owners[range].to_vec());
        for value in captured {
            columns.push(match value.scalar {
                true => value.repeat(owners.len())?,
                false => repeated::refer(&value.array, &owners)?,
            });
        }
        lambda.array(&Rows::new(&columns, owners.len()))
    })
}

fn apply_to_elements(
    args: &Args,
    layout: &ListLayout,
    parameters: Vec<ArrayRef>,
    captured: &[Value],
) -> Result<ArrayRef> {
    apply(&args.lambdas[0], parameters, captured, &layout.per_element(|row, _| row as u32))
}

/// The elements of the first argument, for the rows that are active and not null.
struct Elements<'a> {
    layout: ListLayout,
    values: ArrayRef,
    captured: &'a [Value],
}

impl<'a> Elements<'a> {
    fn new(args: &mut Args<'a>) -> Result<Self> {
        let (lists, captured) = (Lists::new(&args.values[0]), args.split_off(1));
        let (layout, indices) = lay_out(args, |row, indices| {
            indices.extend(lists.indices(row));
            Ok(())
        });
        Ok(Self { layout, values: take_elements(&lists.elements, &indices)?, captured })
    }

    /// Applies the lambda to each element. Its parameters are key and value if `pairs` is set, and otherwise element
    /// and position.
    fn mapped(&self, args: &Args, pairs: bool) -> Result<ArrayRef> {
        let parameters = if pairs {
            self.values.as_struct().columns().to_vec()
        } else {
            vec![Arc::clone(&self.values), i32::array(self.layout.per_element(|_, position| position as i32), None)]
        };
        apply_to_elements(args, &self.layout, parameters, self.captured)
    }
}

fn transform(args: &mut Args) -> Result<ArrayRef> {
    let elements = Elements::new(args)?;
    elements.layout.wrap(elements.mapped(args, false)?)
}

/// Replaces the keys (`map_column` 0) or the values (1) of maps with the lambda's results.
fn transform_map(args: &mut Args, map_column: usize) -> Result<ArrayRef> {
    let elements = Elements::new(args)?;
    let mut map_columns = elements.values.as_struct().columns().to_vec();
    map_columns[map_column] = elements.mapped(args, true)?;
    elements.layout.wrap(struct_array(map_columns, None)?)
}

/// A mask of the conditions that equal `value` and are not null.
fn equal_to(conditions: &ArrayRef, value: bool) -> BooleanBuffer {
    let values = conditions.as_boolean().values();
    let equal = if value { values.clone() } else { !values };
    conditions.nulls().map_or_else(|| equal.clone(), |nulls| &equal & nulls.inner())
}

fn filter(args: &mut Args, pairs: bool) -> Result<ArrayRef> {
    let elements = Elements::new(args)?;
    let passing = equal_to(&elements.mapped(args, pairs)?, true);
    let (layout, indices) = lay_out_valid(args, elements.layout.nulls.clone(), |row, indices| {
        indices.extend(elements.layout.range(row).filter(|index| passing.value(*index)).map(|index| index as u32));
        Ok(())
    });
    layout.wrap(take_elements(&elements.values, &indices)?)
}

/// Leaves the whole batch to Spark after a lambda has failed, since Spark might not reach that error, or might catch
/// it. An interrupt or a used-up allowance is still returned as an error.
fn leave_batch_to_spark(args: &mut Args, error: DataFusionError, result: &SparkType) -> Result<ArrayRef> {
    interrupt::check()?;
    if allowance::SliceTooLarge::is(&error) {
        return Err(error);
    }
    args.asked.extend(0..args.rows);
    Ok(new_null_array(&result.arrow(), args.rows))
}

/// `exists` and `forall`. Spark stops at the first element whose condition is `decisive`, so elements are tried in
/// rounds of growing size. In legacy mode, a null condition counts as the opposite of `decisive`.
fn quantifier(call: &Signature, decisive: bool) -> Result<Kernel> {
    let three_valued = call.mode != Mode::Legacy;
    kernel(move |args| {
        let (lists, captured) = (Lists::new(&args.values[0]), args.split_off(1));
        let (mut outcomes, mut undecided) = (vec![Ok(!decisive); args.rows], Vec::new());
        args.visit(|row| {
            undecided.push(row);
            Ok(())
        });
        let mut tried = 0;
        while !undecided.is_empty() && !args.halted {
            let width = tried.min(4 * SLICE_ELEMENTS / undecided.len()).max(1);
            let next = |row: &usize| lists.indices(*row).skip(tried).take(width);
            let (owners, indices): (Vec<_>, Vec<_>) =
                undecided.iter().flat_map(|row| next(row).map(|index| (*row as u32, index))).unzip();
            let before = allowance::used();
            let parameters = vec![take_elements(&lists.elements, &indices)?, Arc::new(NullArray::new(indices.len()))];
            let conditions = match apply(&args.lambdas[0], parameters, captured, &owners) {
                Ok(conditions) => conditions,
                Err(error) => return leave_batch_to_spark(args, error, &SparkType::Boolean),
            };
            allowance::hold(before)?;
            if let Some(nulls) = conditions.nulls().filter(|_| three_valued) {
                (!nulls.inner()).set_indices().for_each(|at| outcomes[owners[at] as usize] = Err(Otherwise::Null));
            }
            equal_to(&conditions, decisive).set_indices().for_each(|at| outcomes[owners[at] as usize] = Ok(decisive));
            tried += width;
            undecided.retain(|row| outcomes[*row] != Ok(decisive) && lists.range(*row).len() > tried);
            interrupt::check()?;
        }
        args.each_boolean(|row| outcomes[row])
    })
}

/// The `try_` functions that catch any error of their operands. The lambda has no parameters.
fn try_eval(call: &Signature) -> Result<Kernel> {
    let result = call.result.clone();
    kernel(move |args| {
        let columns: Vec<_> = args.values.iter().map(|value| value.repeat(args.rows)).collect::<Result<_>>()?;
        let rows = Rows { active: args.active.cloned(), ..Rows::new(&columns, args.rows) };
        args.lambdas[0].array(&rows).or_else(|error| leave_batch_to_spark(args, error, &result))
    })
}

/// `aggregate`, whose arguments are the array and the initial value. Each step applies the merge lambda to the next
/// element of all rows at once.
fn fold(_: &Signature) -> Result<Kernel> {
    /// One step costs about as much as Spark needs for this many elements. So if a few long arrays would need too
    /// many steps, they are left to Spark.
    const STEP_COST: usize = 16;
    kernel(|args| {
        let (lists, zero) = (Lists::new(&args.values[0]), args.array(1)?);
        let captured = &args.split_off(1)[1..];
        let longest = (0..args.rows).map(|row| lists.range(row).len()).max().unwrap_or(0);
        let affordable_steps = (0..args.rows).map(|row| lists.range(row).len()).sum::<usize>() / STEP_COST + 1024;
        let mut folded = Vec::new();
        args.visit(|row| match longest > affordable_steps && lists.range(row).len() > 1024 {
            true => Err(Otherwise::Ask),
            false => {
                folded.push(row as u32);
                Ok(())
            }
        });
        // With the longest arrays first, the unfinished rows are always a prefix.
        folded.sort_by_key(|row| std::cmp::Reverse(lists.range(*row as usize).len()));
        let (mut state, mut finished) = (take_elements(&zero, &folded)?, Vec::new());
        let mut held = allowance::used();
        for step in 0.. {
            let unfinished = folded.partition_point(|row| lists.range(*row as usize).len() > step);
            if unfinished < state.len() {
                // The finished states are copied, because a slice would keep the other rows' states in memory too.
                let ended: Vec<_> = (unfinished..state.len()).map(|index| (0, index)).collect();
                let ended = interleave(&[&state], &ended)?;
                held += repeated::copied_size(&ended, 0..ended.len());
                finished.push(ended);
            }
            if unfinished == 0 {
                break;
            }
            interrupt::check()?;
            allowance::hold(held)?;
            let next: Vec<_> =
                folded[..unfinished].iter().map(|row| lists.indices(*row as usize).start + step as u32).collect();
            let parameters = vec![state.slice(0, unfinished), take_elements(&lists.elements, &next)?];
            state = apply(&args.lambdas[0], parameters, captured, &folded[..unfinished])?;
        }
        let (states, _) = pool(finished.iter().rev().chain([&zero.slice(0, 0)]))?;
        let mut places = vec![NULL; args.rows];
        folded.iter().zip(0..).for_each(|(row, place)| places[*row as usize] = place);
        take_elements(&apply(&args.lambdas[1], vec![states], captured, &folded)?, &places)
    })
}

fn zip_with(args: &mut Args) -> Result<ArrayRef> {
    let captured = args.split_off(2);
    let (layout, parameters) = zip_elements(args)?;
    layout.wrap(apply_to_elements(args, &layout, parameters, captured)?)
}

fn map_zip_with(args: &mut Args) -> Result<ArrayRef> {
    let captured = args.split_off(2);
    let maps = [0, 1].map(|side| Lists::new(&args.values[side]));
    let (keys, starts) = pool([&maps[0].map_keys().elements, &maps[1].map_keys().elements].into_iter())?;
    let check_floats = special_float_check(&keys);
    // Each entry has three indices: its key, its value in the first map, and its value in the second.
    let (layout, entries) = with_keys!(&keys, key => {
        let mut seen = DistinctKeys::new();
        lay_out(args, |row, entries: &mut Vec<[u32; 3]>| {
            seen.clear();
            let first = entries.len();
            for (side, (map, start)) in maps.iter().zip(&starts).enumerate() {
                check_floats(start + map.range(row).start..start + map.range(row).end)?;
                for index in map.range(row) {
                    let entry = seen.insert(key(start + index)).map_or(entries.len(), |position| first + position);
                    entries.resize(entries.len().max(entry + 1), [(start + index) as u32, NULL, NULL]);
                    // `NULL` is the largest index, so this keeps the first value of a repeated key.
                    let value_index = &mut entries[entry][1 + side];
                    *value_index = (*value_index).min(index as u32);
                }
            }
            Ok(())
        })
    });
    let column = |at: usize, source: &ArrayRef| {
        take_elements(source, &entries.iter().map(|entry| entry[at]).collect::<Vec<_>>())
    };
    let keys = column(0, &keys)?;
    let parameters =
        vec![Arc::clone(&keys), column(1, &maps[0].map_values().elements)?, column(2, &maps[1].map_values().elements)?];
    layout.wrap(struct_array(vec![keys, apply_to_elements(args, &layout, parameters, captured)?], None)?)
}

/// `array_sort` with a comparator. It evaluates the comparator for all pairs of a short array, and then runs Java's
/// sort on those results. So the order is Spark's even if the comparator is inconsistent.
fn sort(call: &Signature) -> Result<Kernel> {
    /// Longer arrays are left to Spark. Java starts merging only at 32 elements, but the pairs become too many before
    /// that.
    const MAX_LENGTH: usize = 16;
    let result = call.result.clone();
    kernel(move |args| {
        let (lists, captured) = (Lists::new(&args.values[0]), args.split_off(1));
        // Java only ever compares a later element with an earlier one.
        let (layout, pairs) = lay_out(args, |row, pairs| {
            let all = Some(lists.indices(row)).filter(|all| all.len() <= MAX_LENGTH).ok_or(Otherwise::Ask)?;
            pairs.extend(all.clone().flat_map(|later| (all.start..later).map(move |earlier| (later, earlier))));
            Ok(())
        });
        let (later, earlier): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        let parameters = vec![take_elements(&lists.elements, &later)?, take_elements(&lists.elements, &earlier)?];
        let signs = match apply_to_elements(args, &layout, parameters, captured) {
            Ok(signs) => signs,
            Err(error) => return leave_batch_to_spark(args, error, &result),
        };
        let (values, nulls) = (i32::values(&signs), signs.nulls());
        let (sorted, indices) = lay_out_valid(args, layout.nulls.clone(), |row, indices| {
            if nulls.is_some_and(|nulls| layout.range(row).any(|pair| nulls.is_null(pair))) {
                return Err(Otherwise::Ask);
            }
            let (signs, all, start) = (&values[layout.range(row)], lists.indices(row), indices.len());
            indices.extend(0..all.len() as u32);
            insertion_sort(&mut indices[start..], |later, earlier| {
                // The pairs are stored as a lower triangular matrix, row by row.
                let pair = later * (later - 1) / 2 + earlier;
                signs[pair as usize] < 0
            });
            indices[start..].iter_mut().for_each(|position| *position += all.start);
            Ok(())
        });
        sorted.wrap(take_elements(&lists.elements, &indices)?)
    })
}

/// Binary insertion sort, as Java's TimSort does it for short arrays. The leading run is kept, or reversed if it
/// descends, and each later item is inserted by binary search.
fn insertion_sort(items: &mut [u32], less: impl Fn(u32, u32) -> bool) {
    let [first, second, ..] = *items else { return };
    let descends = less(second, first);
    let run = 1 + items.windows(2).take_while(|pair| less(pair[1], pair[0]) == descends).count();
    if descends {
        items[..run].reverse();
    }
    for next in run..items.len() {
        let (mut low, mut high) = (0, next);
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if less(items[next], items[middle]) { (low, middle) } else { (middle + 1, high) };
        }
        items[low..=next].rotate_right(1);
    }
}
