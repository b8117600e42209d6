//! The filters that a program may call: jaq's, without those that reach outside the row.

use jaq_core::data::JustLut;
use jaq_core::load::parse::Def;
use jaq_core::native::{Filter, Fun, bome, run, unary, v};
use jaq_core::{Error, RunPtr, ValR};
use jaq_json::Val;
use jaq_std::ValT;

use super::value::Value;
use crate::json::read::Wanted;
use crate::{json, limits};

pub type Data = JustLut<Value>;

pub const FORBIDDEN: [&str; 9] =
    ["env", "$ENV", "now", "localtime", "strflocaltime", "input", "inputs", "halt", "halt_error"];

pub fn definitions() -> impl Iterator<Item = Def> {
    let all = jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs());
    all.filter(|definition| !FORBIDDEN.contains(&definition.name))
}

/// `debug` and `stderr` write to the `log` crate, which has no logger in this library.
pub fn natives() -> impl Iterator<Item = Fun<Data>> {
    let all = jaq_core::funs().chain(jaq_std::funs()).chain(own().map(run::<Data>));
    all.filter(|native| !FORBIDDEN.contains(&native.0))
}

/// jaq has these only for its own type of value.
fn own() -> impl Iterator<Item = Filter<RunPtr<Data>>> {
    let natives: [Filter<RunPtr<Data>>; 7] = [
        ("tojson", v(0), |call| bome(Ok(call.1.to_string().into()))),
        ("fromjson", v(0), |call| bome(from_json(&call.1))),
        ("length", v(0), |call| bome(length(call.1))),
        ("contains", v(1), |call| unary(call, |whole, part| Ok(json::contains(&whole.val, &part.val).into()))),
        ("has", v(1), |call| unary(call, has)),
        ("indices", v(1), |call| unary(call, indices)),
        ("bsearch", v(1), |call| unary(call, binary_search)),
    ];
    natives.into_iter()
}

fn from_json(text: &Value) -> ValR<Value> {
    let text = String::from_utf8_lossy(text.try_as_utf8_bytes()?);
    limits::reserve(text.len() * size_of::<Val>());
    Value::parse(&text, &Wanted::All).ok_or_else(|| Error::str(format_args!("cannot parse {text:?} as JSON")))
}

fn length(of: Value) -> ValR<Value> {
    match &of.val {
        Val::Null => Ok(0usize.into()),
        Val::Bool(_) => Err(Error::str(format_args!("{of} has no length"))),
        Val::Num(_) if of < 0usize.into() => -of,
        Val::Num(_) => Ok(of),
        Val::TStr(text) | Val::BStr(text) => Ok(String::from_utf8_lossy(text).chars().count().into()),
        Val::Arr(elements) => Ok(elements.len().into()),
        Val::Obj(entries) => Ok(entries.len().into()),
    }
}

fn has(container: Value, key: Value) -> ValR<Value> {
    match (&container.val, key.as_isize()) {
        (Val::Null, _) => Ok(false.into()),
        (Val::Obj(entries), _) if key.is_utf8_str() => Ok(entries.contains_key(&key.val).into()),
        (Val::Arr(elements), Some(index)) => Ok((0..elements.len() as isize).contains(&index).into()),
        _ => Err(Error::index(container, key)),
    }
}

fn indices(whole: Value, part: Value) -> ValR<Value> {
    fn starts<T: PartialEq>(whole: &[T], part: &[T]) -> Value {
        let windows = whole.windows(part.len().max(1)).enumerate();
        windows.filter(|(_, window)| *window == part).map(|(at, _)| Value::from(at)).collect()
    }
    let characters = |text: &[u8]| String::from_utf8_lossy(text).chars().collect::<Vec<_>>();
    match (&whole.val, &part.val) {
        (Val::Null, _) => Ok(whole),
        (Val::TStr(whole), Val::TStr(part)) => Ok(starts(&characters(whole), &characters(part))),
        (Val::Arr(whole), Val::Arr(part)) => Ok(starts(whole, part)),
        (Val::Arr(whole), element) => Ok(starts(whole, std::slice::from_ref(element))),
        _ => Err(Error::index(whole, part)),
    }
}

fn binary_search(sorted: Value, wanted: Value) -> ValR<Value> {
    let Val::Arr(elements) = &sorted.val else { return Err(Error::typ(sorted, "array")) };
    Ok(elements.binary_search(&wanted.val).map_or_else(|place| -1 - place as isize, |at| at as isize).into())
}
