//! Casts of arrays, maps and structs. If the cast of one element or field is left to Spark, so is the whole row.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use arrow::buffer::{BooleanBuffer, OffsetBuffer};
use datafusion_common::Result;
use firesteel_columns::{SparkType, list_array, struct_array};

use crate::kernel::{Args, Kernel, Signature, kernel};
use crate::{Expr, Mode, Value};

/// The types of the child arrays: an array's element, a map's key-value struct, or a struct's fields.
fn child_types(of: &SparkType) -> Vec<SparkType> {
    match of {
        SparkType::Array(element) => vec![(**element).clone()],
        SparkType::Map(key, value) => {
            vec![SparkType::Struct([key, value].map(|member| (String::new(), (**member).clone())).into())]
        }
        SparkType::Struct(fields) => fields.iter().map(|field| field.1.clone()).collect(),
        _ => Vec::new(),
    }
}

fn child_casts(call: &Signature) -> Result<Vec<Kernel>> {
    let bind = |(from, to): (SparkType, SparkType)| {
        if from == to {
            return kernel(|args| args.array(0));
        }
        if from == SparkType::Null {
            return kernel(move |args| Ok(new_null_array(&to.arrow(), args.rows)));
        }
        if to == SparkType::String {
            return to_string(from, call.mode != Mode::Legacy);
        }
        super::cast(&Signature { arguments: &[Expr::column(from, 0)], result: &to, ..*call })
    };
    child_types(call.argument(0)).into_iter().zip(child_types(call.result)).map(bind).collect()
}

fn to_string(from: SparkType, plain: bool) -> Result<Kernel> {
    kernel(move |args| {
        let array = args.array(0)?;
        let print = super::print::nested(&array, &from, plain, b"null")?;
        args.each_string(print)
    })
}

/// The result of a cast, and the elements that it left to Spark.
fn cast_child(
    cast: &Kernel,
    outer: &Args,
    array: ArrayRef,
    active: Option<&BooleanBuffer>,
) -> Result<(ArrayRef, Vec<usize>)> {
    let rows = array.len();
    let mut args = Args { values: &[Value::from(array)], rows, active, asked: Vec::new(), halted: false, ..*outer };
    let result = cast(&mut args)?;
    args.fail_if_halted()?;
    Ok((result, args.asked))
}

fn leave_to_spark(args: &mut Args, input: &dyn Array, mut rows: Vec<usize>) {
    rows.sort_unstable();
    rows.dedup();
    args.asked.extend(rows.into_iter().filter(|row| input.is_valid(*row)));
}

pub fn structs(call: &Signature) -> Result<Kernel> {
    let casts = child_casts(call)?;
    kernel(move |args| {
        let input = args.array(0)?;
        let (mut columns, mut asked) = (Vec::new(), Vec::new());
        for (cast, column) in casts.iter().zip(input.as_struct().columns()) {
            let (column, rows) = cast_child(cast, args, Arc::clone(column), args.active)?;
            columns.push(column);
            asked.extend(rows);
        }
        leave_to_spark(args, &input, asked);
        struct_array(columns, input.nulls().cloned())
    })
}

pub fn lists(call: &Signature) -> Result<Kernel> {
    let (cast, is_map) = (child_casts(call)?.swap_remove(0), matches!(call.result, SparkType::Map(..)));
    kernel(move |args| {
        let input = args.array(0)?;
        let lists = input.as_list::<i32>();
        let offsets = lists.value_offsets();
        let (first, end) = (offsets[0], offsets[lists.len()]);
        let (elements, mut asked) =
            cast_child(&cast, args, lists.values().slice(first as usize, (end - first) as usize), None)?;
        // A map with a key that has become null is left to Spark.
        if is_map && let Some(keys) = elements.as_struct().column(0).nulls() {
            asked.extend((!keys.inner()).set_indices());
        }
        let row_of_element = |element: usize| offsets.partition_point(|start| *start <= first + element as i32) - 1;
        leave_to_spark(args, &input, asked.into_iter().map(row_of_element).collect());
        list_array(OffsetBuffer::from_lengths(lists.offsets().lengths()), elements, input.nulls().cloned())
    })
}
