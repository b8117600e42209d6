//! A plug-in that makes an author's mistakes, and shows how it is called.

use std::sync::Arc;

use firesteel_plugin::arrow_array::{ArrayRef, Int32Array, Int64Array};
use firesteel_plugin::arrow_schema::DataType;
use firesteel_plugin::{Bound, Call, Function, Parameter, Result, plugin};

const NUMBER: Parameter = Parameter::column("number", "BIGINT");

plugin!(&[
    Function::new("misbehave", "Goes wrong.", &[NUMBER, Parameter::constant("how", "STRING")], misbehave),
    Function::new("rows_seen", "Counts the rows since binding.", &[], rows_seen).nondeterministic(),
]);

fn misbehave(call: &Call) -> Result<Bound> {
    let how = call.string("how")?.to_owned();
    assert!(how != "panic in bind", "a bug in bind");
    let result = if how == "unsigned" { DataType::UInt64 } else { DataType::Int64 };
    Ok(Bound::new(result, move |batch| {
        let numbers: &Int64Array = batch.typed("number")?;
        Ok::<ArrayRef, _>(match how.as_str() {
            "panic" => panic!("a bug in the kernel"),
            "type" => Arc::new(Int32Array::new_null(batch.rows())),
            "length" => Arc::new(Int64Array::new_null(batch.rows() + 1)),
            _ if numbers.iter().flatten().any(|number| number % 2 == 1) => return Err("an odd number".into()),
            _ => Arc::new(numbers.clone()),
        })
    }))
}

fn rows_seen(_: &Call) -> Result<Bound> {
    let mut seen = 1..;
    Ok(Bound::new(DataType::Int64, move |batch| Ok(Int64Array::from_iter_values(seen.by_ref().take(batch.rows())))))
}
