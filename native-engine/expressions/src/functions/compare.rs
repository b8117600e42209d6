//! Comparisons, membership and null tests.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Datum, make_comparator};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::kernels::cmp;
use arrow::compute::{SortOptions, is_not_null, not};
use arrow::error::ArrowError;
use datafusion_common::Result;
use firesteel_columns::primitive::Primitive;
use firesteel_columns::with_integer;
use hashbrown::HashSet;

use crate::Value;
use crate::catalog::Table;
use crate::kernel::{Args, Kernel, Signature, kernel};
use crate::order::normalize;

pub const TABLE: Table = &[
    ("equal", |_| comparison(cmp::eq, Ordering::is_eq)),
    ("less", |_| comparison(cmp::lt, Ordering::is_lt)),
    ("less_or_equal", |_| comparison(cmp::lt_eq, Ordering::is_le)),
    ("greater", |_| comparison(cmp::gt, Ordering::is_gt)),
    ("greater_or_equal", |_| comparison(cmp::gt_eq, Ordering::is_ge)),
    ("equal_null_safe", |_| kernel(|args| compare(args, cmp::not_distinct, Ordering::is_eq, None))),
    ("not", |_| kernel(|args| Ok(Arc::new(not(args.array(0)?.as_boolean())?)))),
    ("normalize_floats", |_| kernel(|args| normalize(&args.array(0)?))),
    ("in", in_list),
];

pub const NULL_TESTS: Table = &[
    ("is_null", |_| kernel(|args| Ok(Arc::new(BooleanArray::new(!&validity(args), None))))),
    ("is_not_null", |_| kernel(|args| Ok(Arc::new(BooleanArray::new(validity(args), None))))),
];

fn validity(args: &Args) -> BooleanBuffer {
    args.nulls().map_or_else(|| BooleanBuffer::new_set(args.rows), NullBuffer::into_inner)
}

/// One of Arrow's comparison kernels, which take only types that are not nested.
type FlatComparison = fn(&dyn Datum, &dyn Datum) -> Result<BooleanArray, ArrowError>;

fn comparison(flat: FlatComparison, nested: fn(Ordering) -> bool) -> Result<Kernel> {
    kernel(move |args| compare(args, flat, nested, args.nulls()))
}

fn compare(
    args: &Args,
    flat: FlatComparison,
    nested: fn(Ordering) -> bool,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let normal = |value: &Value| normalize(&value.array).map(|array| Value { array, ..*value });
    let (left, right) = (normal(&args.values[0])?, normal(&args.values[1])?);
    if !left.array.data_type().is_nested() {
        let array = Arc::new(flat(&left, &right)?);
        return Value { array, scalar: left.scalar && right.scalar }.expand(args.rows);
    }
    let order = make_comparator(&left.array, &right.array, SortOptions::new(false, true))?;
    let holds = |row: usize| nested(order(row & left.index_mask(), row & right.index_mask()));
    Ok(Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(args.rows, holds), nulls)))
}

/// Up to this many candidates, one pass for each is faster than a hash set.
const SHORT_LIST: usize = 8;

/// Membership of an integer, decimal or string in a constant array.
fn in_list(call: &Signature) -> Result<Kernel> {
    let list = call.literal(1)?.as_list::<i32>().value(0);
    let has_null = list.null_count() > 0;
    let candidates = arrow::compute::filter(&list, &is_not_null(&list)?)?;
    let search = searcher(candidates);
    kernel(move |args| {
        let values = args.array(0)?;
        let found = search(&values)?;
        // If the list has a null, a value that is not found gives null and not false.
        let unknown = has_null.then(|| NullBuffer::new(found.clone()));
        Ok(Arc::new(BooleanArray::new(found, NullBuffer::union(values.nulls(), unknown.as_ref()))))
    })
}

type Searcher = Box<dyn Fn(&ArrayRef) -> Result<BooleanBuffer> + Send + Sync>;

fn searcher(candidates: ArrayRef) -> Searcher {
    if candidates.len() <= SHORT_LIST {
        return Box::new(move |values| {
            let mut found = BooleanBuffer::new_unset(values.len());
            for index in 0..candidates.len() {
                let candidate = Value { array: candidates.slice(index, 1), scalar: true };
                found = &found | cmp::eq(values, &candidate)?.values();
            }
            Ok(found)
        });
    }
    with_integer!(
        candidates.data_type(),
        T => {
            let set: HashSet<T> = T::values(&candidates).iter().copied().collect();
            Box::new(move |values| {
                let values = T::values(values);
                Ok(BooleanBuffer::collect_bool(values.len(), |row| set.contains(&values[row])))
            })
        },
        {
            let strings = candidates.as_binary_view().iter().flatten();
            let set: HashSet<Vec<u8>> = strings.map(<[u8]>::to_vec).collect();
            Box::new(move |values| {
                let values = values.as_binary_view();
                Ok(BooleanBuffer::collect_bool(values.len(), |row| set.contains(values.value(row))))
            })
        }
    )
}
