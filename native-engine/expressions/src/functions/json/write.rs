//! `to_json`.

use arrow::array::{Array, ArrayRef, AsArray};
use datafusion_common::Result;
use firesteel_columns::SparkType;
use firesteel_jvm::JvmCallback;

use super::escapes::{find_special, push_string};
use crate::functions::cast::print::{Printer, atomic, joined_printer, list_printer, or_null, printer};
use crate::functions::string::encoding::push_base64;
use crate::functions::string::valid;
use crate::kernel::{Kernel, Otherwise, Signature, kernel};
use crate::records::Options;
use crate::records::times::time_printer;

/// Besides those for dates and times, its option is `ignoreNullFields`.
pub fn to_json(call: &Signature) -> Result<Kernel> {
    let (of, options) = (call.argument(0).clone(), Options::of_call(call)?);
    kernel(move |args| {
        let value = &args.values[0];
        let (print, mask) = (json(&value.array, &of, &options, args.twin)?, value.index_mask());
        args.each_string(|row, out| print(row & mask, out))
    })
}

fn quoted(print: Printer) -> Result<Printer> {
    joined_printer(vec![print], [b"\"", b"\""], b"")
}

fn json<'a>(array: &'a ArrayRef, of: &SparkType, options: &Options, twin: &JvmCallback) -> Result<Printer<'a>> {
    let member = |array: &'a ArrayRef, of: &SparkType| or_null(array, b"null", json(array, of, options, twin)?);
    match of {
        SparkType::String => {
            let strings = array.as_binary_view();
            printer(|index, out| valid(strings.value(index)).map(|text| push_string(out, text.as_bytes())))
        }
        SparkType::Binary => {
            let values = array.as_binary_view();
            quoted(printer(|index, out| push_base64(out, values.value(index)))?)
        }
        SparkType::Date | SparkType::Timestamp | SparkType::TimestampNtz => {
            let print = time_printer(array, of, options, twin)?;
            quoted(printer(move |index, out| {
                let start = out.len();
                print(index, out)?;
                // A format may have characters that need an escape.
                find_special(&out[start..]).map_or(Ok(()), |_| Err(Otherwise::Ask))
            })?)
        }
        SparkType::Float | SparkType::Double => {
            let print = atomic(array, of, false)?;
            printer(move |index, out| {
                let start = out.len();
                print(index, out)?;
                // NaN and the infinities are strings.
                if out.last().is_some_and(u8::is_ascii_alphabetic) {
                    out.insert(start, b'"');
                    out.push(b'"');
                }
                Ok(())
            })
        }
        SparkType::Array(element) => {
            list_printer(array, *b"[]", b",", member(array.as_list::<i32>().values(), element)?)
        }
        SparkType::Map(key, value) => {
            let pairs = array.as_list::<i32>().values().as_struct();
            let name = member(pairs.column(0), key)?;
            let name = if **key == SparkType::String { name } else { quoted(name)? };
            list_printer(
                array,
                *b"{}",
                b",",
                joined_printer(vec![name, member(pairs.column(1), value)?], [b"", b""], b":")?,
            )
        }
        SparkType::Struct(fields) => {
            let mut members = Vec::new();
            for (column, (name, of)) in array.as_struct().columns().iter().zip(fields) {
                let mut label = Vec::new();
                push_string(&mut label, name.as_bytes());
                label.push(b':');
                members.push((label, column.nulls().filter(|_| options.flag("ignoreNullFields")), member(column, of)?));
            }
            printer(move |index, out| {
                out.push(b'{');
                let written =
                    members.iter().filter(|(_, skipped, _)| skipped.is_none_or(|nulls| nulls.is_valid(index)));
                for (position, (label, _, print)) in written.enumerate() {
                    out.extend((position > 0).then_some(b','));
                    out.extend(label);
                    print(index, out)?;
                }
                out.push(b'}');
                Ok(())
            })
        }
        _ => atomic(array, of, false),
    }
}
