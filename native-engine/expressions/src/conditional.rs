//! Expressions that decide, row by row, which of their arguments are evaluated.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, new_null_array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::{and_kleene, interleave, is_not_null, or_kleene};
use datafusion_common::Result;
use firesteel_columns::primitive::Primitive;
use firesteel_columns::{SparkType, with_float, with_primitive};

use crate::{Expr, Rows, Value};

/// Evaluates a conditional expression from its unevaluated arguments and its result's type.
pub type ConditionalFn = fn(&[Expr], &SparkType, &Rows) -> Result<ArrayRef>;

pub fn by_name(name: &str) -> Option<ConditionalFn> {
    Some(match name {
        "and" => |terms, _, rows| short_circuit(terms, rows, false),
        "or" => |terms, _, rows| short_circuit(terms, rows, true),
        "all_true" => all_true,
        "case" => case,
        "coalesce" => coalesce,
        "at_least_present" => at_least_present,
        "unless_nan" => unless_nan,
        _ => return None,
    })
}

/// `AND` or `OR`. A term is evaluated only for the rows where no earlier term gave the `decisive` value, which
/// is false for `AND` and true for `OR`.
fn short_circuit(terms: &[Expr], rows: &Rows, decisive: bool) -> Result<ArrayRef> {
    let mut result = terms[0].array(rows)?.as_boolean().clone();
    for term in &terms[1..] {
        let mut undecided = if decisive { !result.values() } else { result.values().clone() };
        if let Some(nulls) = result.nulls() {
            undecided = &undecided | &!nulls.inner();
        }
        let next = term.array(&rows.only(&undecided))?;
        let combine = if decisive { or_kleene } else { and_kleene };
        result = combine(&result, next.as_boolean())?;
    }
    Ok(Arc::new(result))
}

/// The conjuncts of a filter, which unlike `AND` also stop at a null.
fn all_true(terms: &[Expr], _: &SparkType, rows: &Rows) -> Result<ArrayRef> {
    let mut passing = rows.mask();
    for term in terms {
        passing = term.holds(&rows.only(&passing))?;
    }
    Ok(Arc::new(BooleanArray::new(passing, None)))
}

/// The arguments are pairs of condition and value, and may end with the `ELSE` value.
fn case(arguments: &[Expr], result: &SparkType, rows: &Rows) -> Result<ArrayRef> {
    let mut undecided = rows.mask();
    let mut parts = Vec::new();
    for branch in arguments.chunks(2) {
        let taken = match branch {
            [condition, _] => condition.holds(&rows.only(&undecided))?,
            _ => undecided.clone(),
        };
        if taken.count_set_bits() > 0 {
            undecided = &undecided ^ &taken;
            parts.push((branch[branch.len() - 1].evaluate(&rows.only(&taken))?, taken));
        }
    }
    merge(&parts, result, rows.len)
}

fn coalesce(arguments: &[Expr], result: &SparkType, rows: &Rows) -> Result<ArrayRef> {
    let mut undecided = rows.mask();
    let mut parts = Vec::new();
    for argument in arguments {
        let value = argument.evaluate(&rows.only(&undecided))?;
        let Some(nulls) = value.nulls(rows.len) else {
            parts.push((value, undecided));
            break;
        };
        let taken = &undecided & nulls.inner();
        undecided = &undecided ^ &taken;
        parts.push((value, taken));
    }
    merge(&parts, result, rows.len)
}

/// The first argument, or the second where that is NaN.
fn unless_nan(arguments: &[Expr], result: &SparkType, rows: &Rows) -> Result<ArrayRef> {
    let first = arguments[0].array(rows)?;
    let nan = are_nan(&first);
    let second = arguments[1].evaluate(&rows.only(&nan))?;
    merge(&[(first.into(), !&nan), (second, nan)], result, rows.len)
}

/// Spark's `AtLeastNNonNulls`. The first argument is a number `n`, and the result says whether at least `n` of
/// the others are neither null nor NaN.
fn at_least_present(arguments: &[Expr], _: &SparkType, rows: &Rows) -> Result<ArrayRef> {
    let mut missing = i32::values(&arguments[0].array(rows)?).to_vec();
    let undecided = |missing: &[i32]| BooleanBuffer::collect_bool(rows.len, |row| missing[row] > 0);
    for argument in &arguments[1..] {
        let undecided = undecided(&missing);
        let values = argument.array(&rows.only(&undecided))?;
        let not_null = &undecided & is_not_null(&values)?.values();
        let present = &not_null & &!&are_nan(&values);
        present.set_indices().for_each(|row| missing[row] -= 1);
    }
    Ok(Arc::new(BooleanArray::new(!&undecided(&missing), None)))
}

/// Nulls are not NaN.
pub fn are_nan(numbers: &ArrayRef) -> BooleanBuffer {
    let nan = with_float!(
        numbers.data_type(),
        T => {
            let values = T::values(numbers);
            BooleanBuffer::collect_bool(values.len(), |row| values[row].is_nan())
        },
        BooleanBuffer::new_unset(numbers.len())
    );
    numbers.nulls().map_or_else(|| nan.clone(), |nulls| &nan & nulls.inner())
}

/// Takes each row from the part whose mask has it. Rows in no mask are null.
fn merge(parts: &[(Value, BooleanBuffer)], result: &SparkType, rows: usize) -> Result<ArrayRef> {
    if let [(value, mask)] = parts
        && mask.count_set_bits() == rows
    {
        return value.repeat(rows);
    }
    let result = result.arrow();
    with_primitive!(&result, T => Ok(merge_numbers::<T>(parts, rows)), {
        let null = new_null_array(&result, 1);
        let values: Vec<_> = parts.iter().map(|(value, _)| value.pickable(rows)).collect::<Result<_>>()?;
        let mut arrays: Vec<&dyn Array> = vec![&null];
        let mut sources = vec![(0, 0); rows];
        for (value, (_, mask)) in values.iter().zip(parts) {
            for row in mask.set_indices() {
                sources[row] = (arrays.len(), row & value.index_mask());
            }
            arrays.push(&value.array);
        }
        Ok(interleave(&arrays, &sources)?)
    })
}

fn merge_numbers<T: Primitive>(parts: &[(Value, BooleanBuffer)], rows: usize) -> ArrayRef {
    let mut merged = vec![T::default(); rows];
    let mut valid = BooleanBuffer::new_unset(rows);
    for (value, mask) in parts {
        let mask = value.nulls(rows).map_or_else(|| mask.clone(), |nulls| mask & nulls.inner());
        let (values, index_mask) = (T::values(&value.array), value.index_mask());
        mask.set_indices().for_each(|row| merged[row] = values[row & index_mask]);
        valid = &valid | &mask;
    }
    T::array(merged, Some(NullBuffer::new(valid)))
}
