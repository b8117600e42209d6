//! Casts to strings.

use std::io::Write;

use arrow::array::{Array, ArrayRef, AsArray};
use chrono::{Datelike, NaiveDate};
use datafusion_common::{Result, exec_err};
use firesteel_columns::primitive::Primitive;
use firesteel_columns::{SparkType, with_float, with_integer};

use super::digits::{push_decimal, push_float, push_integer};
use crate::functions::decimal::as_i128;
use crate::kernel::{Kernel, Otherwise, RowResult, Signature, kernel};

/// Appends the text of an array's element, which is not null.
pub type Printer<'a> = Box<dyn Fn(usize, &mut Vec<u8>) -> RowResult<()> + 'a>;

pub fn printer<'a>(print: impl Fn(usize, &mut Vec<u8>) -> RowResult<()> + 'a) -> Result<Printer<'a>> {
    Ok(Box::new(print))
}

fn infallible<'a>(print: impl Fn(usize, &mut Vec<u8>) + 'a) -> Result<Printer<'a>> {
    printer(move |index, out| {
        print(index, out);
        Ok(())
    })
}

/// The arguments are the value, whether decimals are printed without an exponent, and the text for a null inside an
/// array, map or struct.
pub fn to_string(call: &Signature) -> Result<Kernel> {
    let (of, plain) = (call.argument(0).clone(), call.literal(1)?.as_boolean().value(0));
    let null = call.literal(2)?.as_binary_view().value(0).to_vec();
    kernel(move |args| {
        let value = &args.values[0];
        let (print, mask) = (nested(&value.array, &of, plain, &null)?, value.index_mask());
        args.each_string(|row, out| print(row & mask, out))
    })
}

/// The printer for a type that is not nested. With `plain`, decimals are printed without an exponent.
pub fn atomic<'a>(array: &'a ArrayRef, of: &SparkType, plain: bool) -> Result<Printer<'a>> {
    let unknown = || exec_err!("cannot print {of:?}");
    match *of {
        SparkType::Null => infallible(|_, _| {}),
        SparkType::Boolean => {
            let values = array.as_boolean();
            infallible(|index, out| out.extend(if values.value(index) { "true" } else { "false" }.as_bytes()))
        }
        SparkType::Byte | SparkType::Short | SparkType::Int | SparkType::Long => with_integer!(of.arrow(), T => {
            let values = T::values(array);
            infallible(|index, out| push_integer(out, as_i128(values[index]) as i64))
        }, unknown()),
        SparkType::Decimal { scale, .. } => with_integer!(of.arrow(), T => {
            let values = T::values(array);
            infallible(move |index, out| push_decimal(out, as_i128(values[index]), scale, plain))
        }, unknown()),
        SparkType::Float | SparkType::Double => with_float!(of.arrow(), T => {
            let values = T::values(array);
            printer(|index, out| push_float(out, values[index]))
        }, unknown()),
        SparkType::String | SparkType::Binary => {
            let values = array.as_binary_view();
            infallible(|index, out| out.extend(values.value(index)))
        }
        SparkType::Date => {
            let values = i32::values(array);
            printer(|index, out| {
                let date = NaiveDate::from_epoch_days(values[index]).filter(|date| (1..=9999).contains(&date.year()));
                write!(out, "{}", date.ok_or(Otherwise::Ask)?).or(Err(Otherwise::Ask))
            })
        }
        _ => unknown(),
    }
}

/// Prints `null` for the null elements of `array`.
pub fn or_null<'a>(array: &'a ArrayRef, null: &'a [u8], print: Printer<'a>) -> Result<Printer<'a>> {
    let Some(nulls) = array.nulls() else { return Ok(print) };
    printer(move |index, out| {
        if nulls.is_valid(index) {
            return print(index, out);
        }
        out.extend(null);
        Ok(())
    })
}

/// Prints the elements of each list between two brackets.
pub fn list_printer<'a>(
    lists: &'a ArrayRef,
    brackets: [u8; 2],
    comma: &'a [u8],
    item: Printer<'a>,
) -> Result<Printer<'a>> {
    let offsets = lists.as_list::<i32>().value_offsets();
    printer(move |index, out| {
        out.push(brackets[0]);
        for element in offsets[index]..offsets[index + 1] {
            out.extend(if element > offsets[index] { comma } else { &[] });
            item(element as usize, out)?;
        }
        out.push(brackets[1]);
        Ok(())
    })
}

/// Prints several parts of each element, with a separator between them.
pub fn joined_printer<'a>(parts: Vec<Printer<'a>>, around: [&'a [u8]; 2], separator: &'a [u8]) -> Result<Printer<'a>> {
    printer(move |index, out| {
        for (position, part) in parts.iter().enumerate() {
            out.extend(if position == 0 { around[0] } else { separator });
            part(index, out)?;
        }
        out.extend(around[1]);
        Ok(())
    })
}

pub fn nested<'a>(array: &'a ArrayRef, of: &SparkType, plain: bool, null: &'a [u8]) -> Result<Printer<'a>> {
    let member = |array: &'a ArrayRef, of: &SparkType| or_null(array, null, nested(array, of, plain, null)?);
    match of {
        SparkType::Array(element) => {
            list_printer(array, *b"[]", b", ", member(array.as_list::<i32>().values(), element)?)
        }
        SparkType::Map(key, value) => {
            let pairs = array.as_list::<i32>().values().as_struct();
            let pair = vec![member(pairs.column(0), key)?, member(pairs.column(1), value)?];
            list_printer(array, *b"{}", b", ", joined_printer(pair, [b"", b""], b" -> ")?)
        }
        SparkType::Struct(fields) => {
            let columns = array.as_struct().columns().iter().zip(fields);
            joined_printer(
                columns.map(|(column, field)| member(column, &field.1)).collect::<Result<_>>()?,
                [b"{", b"}"],
                b", ",
            )
        }
        _ => atomic(array, of, plain),
    }
}
