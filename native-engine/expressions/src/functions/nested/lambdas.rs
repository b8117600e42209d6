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

use super::keys::{Seen, plain_floats, with_keys};
use super::lists::{Lists, NULL, Shape, lay_out, lay_out_valid, pick, pool};
use super::maps::building;
use super::reshape::side_by_side;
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
    ("transform_keys", |call| building(call, |args| transform_half(args, 0))),
    ("transform_values", |_| kernel(|args| transform_half(args, 1))),
    ("sort_by_comparator", sort),
    ("attempt", attempt),
];

pub const SEARCHING: Table = &[("map_zip_with", |_| kernel(map_zip_with))];

/// The elements that a lambda is given at once.
const SLICE: usize = 1 << 15;

/// Evaluates a lambda for parameters that belong to the rows `owners`.
fn apply(lambda: &Expr, parameters: Vec<ArrayRef>, captured: &[Value], owners: &[u32]) -> Result<ArrayRef> {
    if owners.is_empty() {
        return Ok(new_null_array(&lambda.data_type().arrow(), 0));
    }
    in_slices(owners.len(), SLICE, Expr::repetition([lambda]), |range| {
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

fn apply_to_elements(args: &Args, shape: &Shape, parameters: Vec<ArrayRef>, captured: &[Value]) -> Result<ArrayRef> {
    apply(&args.lambdas[0], parameters, captured, &shape.per_element(|row, _| row as u32))
}

/// The elements of the first argument in the rows that are wanted.
struct Elements<'a> {
    shape: Shape,
    values: ArrayRef,
    captured: &'a [Value],
}

impl<'a> Elements<'a> {
    fn new(args: &mut Args<'a>) -> Result<Self> {
        let (lists, captured) = (Lists::new(&args.values[0]), args.split_off(1));
        let (shape, indices) = lay_out(args, |row, indices| {
            indices.extend(lists.indices(row));
            Ok(())
        });
        Ok(Self { shape, values: pick(&lists.elements, &indices)?, captured })
    }

    /// The lambda's parameters are key and value, or else element and position.
    fn mapped(&self, args: &Args, pairs: bool) -> Result<ArrayRef> {
        let parameters = if pairs {
            self.values.as_struct().columns().to_vec()
        } else {
            vec![Arc::clone(&self.values), i32::array(self.shape.per_element(|_, position| position as i32), None)]
        };
        apply_to_elements(args, &self.shape, parameters, self.captured)
    }
}

fn transform(args: &mut Args) -> Result<ArrayRef> {
    let elements = Elements::new(args)?;
    elements.shape.wrap(elements.mapped(args, false)?)
}

fn transform_half(args: &mut Args, half: usize) -> Result<ArrayRef> {
    let elements = Elements::new(args)?;
    let mut halves = elements.values.as_struct().columns().to_vec();
    halves[half] = elements.mapped(args, true)?;
    elements.shape.wrap(struct_array(halves, None)?)
}

/// The elements that have this value, and so are not null.
fn equal_to(conditions: &ArrayRef, value: bool) -> BooleanBuffer {
    let values = conditions.as_boolean().values();
    let equal = if value { values.clone() } else { !values };
    conditions.nulls().map_or_else(|| equal.clone(), |nulls| &equal & nulls.inner())
}

fn filter(args: &mut Args, pairs: bool) -> Result<ArrayRef> {
    let elements = Elements::new(args)?;
    let passing = equal_to(&elements.mapped(args, pairs)?, true);
    let (shape, indices) = lay_out_valid(args, elements.shape.nulls.clone(), |row, indices| {
        indices.extend(elements.shape.range(row).filter(|index| passing.value(*index)).map(|index| index as u32));
        Ok(())
    });
    shape.wrap(pick(&elements.values, &indices)?)
}

/// After an error that Spark might not have reached, or might catch, it evaluates the batch itself.
fn hand_over(args: &mut Args, error: DataFusionError, result: &SparkType) -> Result<ArrayRef> {
    interrupt::check()?;
    if allowance::SliceTooLarge::is(&error) {
        return Err(error);
    }
    args.asked.extend(0..args.rows);
    Ok(new_null_array(&result.arrow(), args.rows))
}

/// Spark stops at the first `decisive` value, so elements are tried in rounds of growing size. In
/// legacy mode, a null counts as the other value.
fn quantifier(call: &Signature, decisive: bool) -> Result<Kernel> {
    let three_valued = call.mode != Mode::Legacy;
    kernel(move |args| {
        let (lists, captured) = (Lists::new(&args.values[0]), args.split_off(1));
        let (mut outcomes, mut open) = (vec![Ok(!decisive); args.rows], Vec::new());
        args.visit(|row| {
            open.push(row);
            Ok(())
        });
        let mut tried = 0;
        while !open.is_empty() && !args.halted {
            let width = tried.min(4 * SLICE / open.len()).max(1);
            let next = |row: &usize| lists.indices(*row).skip(tried).take(width);
            let (owners, indices): (Vec<_>, Vec<_>) =
                open.iter().flat_map(|row| next(row).map(|index| (*row as u32, index))).unzip();
            let before = allowance::used();
            let parameters = vec![pick(&lists.elements, &indices)?, Arc::new(NullArray::new(indices.len()))];
            let conditions = match apply(&args.lambdas[0], parameters, captured, &owners) {
                Ok(conditions) => conditions,
                Err(error) => return hand_over(args, error, &SparkType::Boolean),
            };
            allowance::hold(before)?;
            if let Some(nulls) = conditions.nulls().filter(|_| three_valued) {
                (!nulls.inner()).set_indices().for_each(|at| outcomes[owners[at] as usize] = Err(Otherwise::Null));
            }
            equal_to(&conditions, decisive).set_indices().for_each(|at| outcomes[owners[at] as usize] = Ok(decisive));
            tried += width;
            open.retain(|row| outcomes[*row] != Ok(decisive) && lists.range(*row).len() > tried);
            interrupt::check()?;
        }
        args.each_boolean(|row| outcomes[row])
    })
}

/// The `try_` functions that catch any error of their operands. The lambda has no parameters.
fn attempt(call: &Signature) -> Result<Kernel> {
    let result = call.result.clone();
    kernel(move |args| {
        let columns: Vec<_> = args.values.iter().map(|value| value.repeat(args.rows)).collect::<Result<_>>()?;
        let rows = Rows { active: args.active.cloned(), ..Rows::new(&columns, args.rows) };
        args.lambdas[0].array(&rows).or_else(|error| hand_over(args, error, &result))
    })
}

/// The array and the first value. All rows take their first step together, then their second.
fn fold(_: &Signature) -> Result<Kernel> {
    /// A step costs about as much as Spark takes for this many elements.
    const STEP_COST: usize = 16;
    kernel(|args| {
        let (lists, zero) = (Lists::new(&args.values[0]), args.array(1)?);
        let captured = &args.split_off(1)[1..];
        let longest = (0..args.rows).map(|row| lists.range(row).len()).max().unwrap_or(0);
        let affordable = (0..args.rows).map(|row| lists.range(row).len()).sum::<usize>() / STEP_COST + 1024;
        let mut folded = Vec::new();
        args.visit(|row| match longest > affordable && lists.range(row).len() > 1024 {
            true => Err(Otherwise::Ask),
            false => {
                folded.push(row as u32);
                Ok(())
            }
        });
        // With the longest arrays first, the rows that go on are always a prefix.
        folded.sort_by_key(|row| std::cmp::Reverse(lists.range(*row as usize).len()));
        let (mut state, mut finished) = (pick(&zero, &folded)?, Vec::new());
        let mut held = allowance::used();
        for step in 0.. {
            let going = folded.partition_point(|row| lists.range(*row as usize).len() > step);
            if going < state.len() {
                // A copy, so that the states of the rows that go on are not kept with it.
                let ended: Vec<_> = (going..state.len()).map(|index| (0, index)).collect();
                let ended = interleave(&[&state], &ended)?;
                held += repeated::copied_size(&ended, 0..ended.len());
                finished.push(ended);
            }
            if going == 0 {
                break;
            }
            interrupt::check()?;
            allowance::hold(held)?;
            let next: Vec<_> =
                folded[..going].iter().map(|row| lists.indices(*row as usize).start + step as u32).collect();
            let parameters = vec![state.slice(0, going), pick(&lists.elements, &next)?];
            state = apply(&args.lambdas[0], parameters, captured, &folded[..going])?;
        }
        let (states, _) = pool(finished.iter().rev().chain([&zero.slice(0, 0)]))?;
        let mut places = vec![NULL; args.rows];
        folded.iter().zip(0..).for_each(|(row, place)| places[*row as usize] = place);
        pick(&apply(&args.lambdas[1], vec![states], captured, &folded)?, &places)
    })
}

fn zip_with(args: &mut Args) -> Result<ArrayRef> {
    let captured = args.split_off(2);
    let (shape, parameters) = side_by_side(args)?;
    shape.wrap(apply_to_elements(args, &shape, parameters, captured)?)
}

fn map_zip_with(args: &mut Args) -> Result<ArrayRef> {
    let captured = args.split_off(2);
    let maps = [0, 1].map(|side| Lists::new(&args.values[side]));
    let (keys, starts) = pool([&maps[0].half(0).elements, &maps[1].half(0).elements].into_iter())?;
    let plain = plain_floats(&keys);
    // An entry is the index of its key, and of its value on each side.
    let (shape, entries) = with_keys!(&keys, key => {
        let mut seen = Seen::new();
        lay_out(args, |row, entries: &mut Vec<[u32; 3]>| {
            seen.clear();
            let first = entries.len();
            for (side, (map, start)) in maps.iter().zip(&starts).enumerate() {
                plain(start + map.range(row).start..start + map.range(row).end)?;
                for index in map.range(row) {
                    let entry = seen.insert(key(start + index)).map_or(entries.len(), |position| first + position);
                    entries.resize(entries.len().max(entry + 1), [(start + index) as u32, NULL, NULL]);
                    entries[entry][1 + side] = entries[entry][1 + side].min(index as u32);
                }
            }
            Ok(())
        })
    });
    let column =
        |at: usize, source: &ArrayRef| pick(source, &entries.iter().map(|entry| entry[at]).collect::<Vec<_>>());
    let keys = column(0, &keys)?;
    let parameters =
        vec![Arc::clone(&keys), column(1, &maps[0].half(1).elements)?, column(2, &maps[1].half(1).elements)?];
    shape.wrap(struct_array(vec![keys, apply_to_elements(args, &shape, parameters, captured)?], None)?)
}

/// Compares all pairs of a short array, and then takes the steps of Java's sort. So the result is
/// Spark's even for a comparator that is not a true order.
fn sort(call: &Signature) -> Result<Kernel> {
    /// Java merges from 32 elements on, but the pairs get too many before that.
    const LONGEST: usize = 16;
    let result = call.result.clone();
    kernel(move |args| {
        let (lists, captured) = (Lists::new(&args.values[0]), args.split_off(1));
        // Java only ever compares a later element with an earlier one.
        let (shape, pairs) = lay_out(args, |row, pairs| {
            let all = Some(lists.indices(row)).filter(|all| all.len() <= LONGEST).ok_or(Otherwise::Ask)?;
            pairs.extend(all.clone().flat_map(|later| (all.start..later).map(move |earlier| (later, earlier))));
            Ok(())
        });
        let (later, earlier): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        let parameters = vec![pick(&lists.elements, &later)?, pick(&lists.elements, &earlier)?];
        let signs = match apply_to_elements(args, &shape, parameters, captured) {
            Ok(signs) => signs,
            Err(error) => return hand_over(args, error, &result),
        };
        let (values, nulls) = (i32::values(&signs), signs.nulls());
        let (sorted, indices) = lay_out_valid(args, shape.nulls.clone(), |row, indices| {
            if nulls.is_some_and(|nulls| shape.range(row).any(|pair| nulls.is_null(pair))) {
                return Err(Otherwise::Ask);
            }
            let (signs, all, start) = (&values[shape.range(row)], lists.indices(row), indices.len());
            indices.extend(0..all.len() as u32);
            insertion_sort(&mut indices[start..], |later, earlier| {
                signs[(later * (later - 1) / 2 + earlier) as usize] < 0
            });
            indices[start..].iter_mut().for_each(|position| *position += all.start);
            Ok(())
        });
        sorted.wrap(pick(&lists.elements, &indices)?)
    })
}

/// Keeps the first run, turned round if it descends, and inserts the rest by bisection.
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
