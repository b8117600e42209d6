//! Arrays that are made, cut or joined without a look at their elements' values.

use std::iter::repeat_n;

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::cast;
use datafusion_common::Result;
use firesteel_columns::primitive::Primitive;
use firesteel_columns::{SparkType, struct_array};

use super::lists::{ListLayout, Lists, NULL, check_room, each_list, lay_out, lay_out_valid, take_elements};
use crate::catalog::Table;
use crate::functions::datetime::DAY;
use crate::functions::datetime::intervals::{Interval, interval_argument};
use crate::functions::datetime::timestamps::advance;
use crate::functions::datetime::zone::zones;
use crate::kernel::{Args, Kernel, Otherwise, ResultBudget, RowResult, Signature, kernel};

pub const TABLE: Table = &[
    ("array_concat", |_| kernel(concat)),
    ("array_reverse", |_| kernel(reverse)),
    ("array_flatten", |_| kernel(flatten)),
    ("array_insert", |_| kernel(insert)),
    ("array_repeat", |_| kernel(repeat)),
    ("arrays_zip", |_| kernel(zip)),
    ("sequence", sequence),
    ("time_sequence", time_sequence),
];

pub const PICKING: Table = &[("array_slice", |_| kernel(slice))];

pub const SEARCHING: Table = &[("array_join", |_| kernel(join))];

pub(super) fn concat(args: &mut Args) -> Result<ArrayRef> {
    let all = Lists::pooled(args.values)?;
    each_list(args, &all[0].elements, |row, indices| {
        all.iter().for_each(|lists| indices.extend(lists.indices(row)));
        Ok(())
    })
}

fn reverse(args: &mut Args) -> Result<ArrayRef> {
    let lists = Lists::new(&args.values[0]);
    each_list(args, &lists.elements, |row, indices| {
        indices.extend(lists.indices(row).rev());
        Ok(())
    })
}

fn slice(args: &mut Args) -> Result<ArrayRef> {
    let (lists, start, length) = (Lists::new(&args.values[0]), args.numbers::<i32>(1), args.numbers::<i32>(2));
    each_list(args, &lists.elements, |row, indices| {
        let (all, length) = (lists.indices(row), length(row));
        let skipped = match start(row) {
            start @ 1.. => start - 1,
            start @ ..0 => start + all.len() as i32,
            0 => return Err(Otherwise::Ask),
        };
        if length < 0 || skipped.checked_add(length).is_none() {
            return Err(Otherwise::Ask);
        }
        indices.extend(all.skip(skipped as usize).take(length as usize));
        Ok(())
    })
}

fn flatten(args: &mut Args) -> Result<ArrayRef> {
    let outer = Lists::new(&args.values[0]);
    let (inner, valid) = (Lists::new(&outer.elements.clone().into()), outer.validity());
    each_list(args, &inner.elements, |row, indices| {
        outer.range(row).try_for_each(|list| match valid(list) {
            true => check_room(indices, 0).map(|()| indices.extend(inner.indices(list))),
            false => Err(Otherwise::Null),
        })
    })
}

/// The arguments are the array, the position, the item, and Spark's legacy flag. With that flag, position -1 inserts
/// before the last element instead of after it.
fn insert(args: &mut Args) -> Result<ArrayRef> {
    let (mut lists, position, legacy) = (Lists::new(&args.values[0]), args.numbers::<i32>(1), args.booleans(3));
    let item = lists.append(&args.split_off(2)[0])?;
    each_list(args, &lists.elements, |row, indices| {
        let (all, item) = (lists.indices(row), item(row) as u32);
        let place = match i64::from(position(row)) {
            0 => return Err(Otherwise::Ask),
            position @ 1.. => position - 1,
            position => position + all.len() as i64 + i64::from(!legacy(row)),
        };
        let distance = place.unsigned_abs() as usize;
        check_room(indices, distance)?;
        if place < 0 {
            indices.extend([item].into_iter().chain(repeat_n(NULL, distance)).chain(all));
        } else {
            indices.extend(all.clone().chain(std::iter::repeat(NULL)).take(distance));
            indices.push(item);
            indices.extend(all.skip(distance));
        }
        Ok(())
    })
}

fn repeat(args: &mut Args) -> Result<ArrayRef> {
    let (item, count) = (&args.values[0], args.numbers::<i32>(1));
    let (layout, indices) = lay_out_valid(args, args.values[1].nulls(args.rows), |row, indices| {
        let count = count(row).max(0) as usize;
        check_room(indices, count).map(|()| indices.extend(repeat_n((row & item.index_mask()) as u32, count)))
    });
    layout.wrap(take_elements(&item.array, &indices)?)
}

fn zip(args: &mut Args) -> Result<ArrayRef> {
    let (layout, columns) = zip_elements(args)?;
    layout.wrap(struct_array(columns, None)?)
}

/// The elements of all arguments, padded with nulls to the longest array of their row.
pub(super) fn zip_elements(args: &mut Args) -> Result<(ListLayout, Vec<ArrayRef>)> {
    let all: Vec<_> = args.values.iter().map(Lists::new).collect();
    let (layout, _) = lay_out(args, |row, places| {
        places.extend(repeat_n((), all.iter().map(|lists| lists.range(row).len()).max().unwrap_or(0)));
        Ok(())
    });
    let padded = |lists: &Lists| {
        take_elements(
            &lists.elements,
            &layout.per_element(|row, position| lists.indices(row).nth(position).unwrap_or(NULL)),
        )
    };
    let columns = all.iter().map(padded).collect::<Result<_>>()?;
    Ok((layout, columns))
}

/// The arguments are an optional replacement for nulls, then the array and the delimiter.
fn join(args: &mut Args) -> Result<ArrayRef> {
    let first = args.values.len() - 2;
    let (lists, delimiter) = (Lists::new(&args.values[first]), args.strings(first + 1));
    let null_replacement = (first > 0).then(|| args.strings(0));
    let (strings, valid) = (lists.elements.as_binary_view(), lists.validity());
    let room = ResultBudget::new();
    args.each_string(|row, text| {
        let null_replacement = null_replacement.as_ref().map(|null_replacement| null_replacement(row));
        let parts = lists
            .range(row)
            .filter_map(|index| if valid(index) { Some(strings.value(index)) } else { null_replacement });
        for (index, part) in parts.enumerate() {
            text.extend_from_slice(if index > 0 { delimiter(row) } else { b"" });
            text.extend_from_slice(part);
            room.fits(text.len())?;
        }
        Ok(())
    })
}

fn element_type(call: &Signature) -> Result<SparkType> {
    if let SparkType::Array(element) = call.result { Ok(element.as_ref().clone()) } else { Err(call.unsupported()) }
}

fn push_range(start: i64, stop: i64, step: i64, numbers: &mut Vec<i64>) -> RowResult<()> {
    let steps = match stop.checked_sub(start) {
        Some(0) => Some(0),
        Some(distance) if distance.signum() == step.signum() => distance.checked_div(step),
        _ => None,
    };
    let steps = steps.ok_or(Otherwise::Ask)?;
    check_room(numbers, steps as usize).map(|()| numbers.extend((0..=steps).map(|index| start + index * step)))
}

/// A sequence of integers. Dates come here too if the call has no step.
fn sequence(call: &Signature) -> Result<Kernel> {
    let of = element_type(call)?.arrow();
    kernel(move |args| {
        let (start, stop) = (args.widened::<i64>(0)?, args.widened::<i64>(1)?);
        let step = (args.values.len() > 2).then(|| args.widened::<i64>(2)).transpose()?;
        let (layout, numbers) = lay_out(args, |row, numbers| {
            let step = step.as_ref().map_or(if start(row) <= stop(row) { 1 } else { -1 }, |step| step(row));
            push_range(start(row), stop(row), step, numbers)
        });
        layout.wrap(cast(&i64::array(numbers, None), &of)?)
    })
}

/// The arguments are the start and stop (dates or timestamps), an interval and the zone. Element `n` is the start
/// plus `n` times the interval, not the previous element plus the interval.
fn time_sequence(call: &Signature) -> Result<Kernel> {
    let (of, interval) = (element_type(call)?, call.argument(2).clone());
    kernel(move |args| {
        let (start, stop) = (args.widened::<i64>(0)?, args.widened::<i64>(1)?);
        let step = interval_argument(args, 2, &interval);
        let mut zones = zones(args, 3);
        let dates = of == SparkType::Date;
        let (layout, numbers) = lay_out(args, |row, numbers| {
            let (start, stop, step, zone) = (start(row), stop(row), step(row), zones.get(row)?);
            let signs = [step.months.into(), step.days.into(), step.micros].map(i64::signum);
            match (dates, signs) {
                (true, [0, -1 | 1, 0]) => return push_range(start, stop, step.days.into(), numbers),
                (false, [0, 0, _]) => return push_range(start, stop, step.micros, numbers),
                (true, [0, 0, _]) => return Err(Otherwise::Ask),
                _ if signs.contains(&1) && signs.contains(&-1) => return Err(Otherwise::Ask),
                _ => {}
            }
            let instant = |value: i64| if dates { zone.start_of_day(value as i32) } else { Ok(value) };
            let (start, stop, ascends) = (instant(start)?, instant(stop)?, signs.contains(&1));
            let within = |instant: i64| if ascends { instant <= stop } else { instant >= stop };
            // Spark first estimates the length, which fails if the step goes the wrong way or the distance overflows.
            if !within(start) || stop.checked_sub(start).is_none() {
                return Err(Otherwise::Ask);
            }
            let mut next = start;
            for count in 1.. {
                numbers.push(if dates { zone.local(next)?.div_euclid(DAY) } else { next });
                check_room(numbers, 0)?;
                next = advance(zone, start, multiple(step, count).ok_or(Otherwise::Ask)?)?;
                if !within(next) {
                    break;
                }
            }
            Ok(())
        });
        layout.wrap(cast(&i64::array(numbers, None), &of.arrow())?)
    })
}

fn multiple(step: Interval, count: i32) -> Option<Interval> {
    let (months, days) = (step.months.checked_mul(count)?, step.days.checked_mul(count)?);
    Some(Interval { months, days, micros: step.micros.checked_mul(count.into())? })
}
