//! jaq's JSON value, kept within the [`limits`] of a row.
//!
//! Most operations are jaq's. Updates of objects are not, since jaq reorders keys on deletion and
//! cannot update null.

use std::cell::Cell;
use std::cmp::Ordering;
use std::fmt;
use std::ops::{Add, Div, Mul, Neg, Rem, Sub};
use std::rc::Rc;

use jaq_core::box_iter::BoxIter;
use jaq_core::path::Opt;
use jaq_core::val::Range;
use jaq_core::{Error, Exn, ValR, ValT, ValX};
use jaq_json::{Map, Num, Val};
use jaq_std::ValT as _;

use crate::json::read::Wanted;
use crate::{json, limits};

/// Values are compared, hashed and dropped by recursion.
const MAX_DEPTH: u16 = 1000;

/// About what one string takes, besides its bytes.
const STRING_BYTES: usize = 64;

pub struct Value {
    pub val: Val,
    /// At least the number of levels of arrays and objects.
    depth: u16,
}

impl Value {
    pub fn parse(text: &str, wanted: &Wanted) -> Option<Self> {
        json::read::partial_value(text, wanted).map(|val| Self::new(val, json::read::MAX_DEPTH))
    }

    fn new(val: Val, depth: u16) -> Self {
        limits::reserve(0);
        let depth = match val {
            Val::Arr(_) | Val::Obj(_) if depth > MAX_DEPTH => exact_depth(&val),
            Val::Arr(_) | Val::Obj(_) => depth.max(1),
            _ => 0,
        };
        if depth > MAX_DEPTH {
            limits::give_up("the filter builds a value that is more than 1000 levels deep");
        }
        Self { val, depth }
    }

    fn flat(val: impl Into<Val>) -> Self {
        Self::new(val.into(), 1)
    }

    fn combine(self, other: Self, operation: fn(Val, Val) -> jaq_json::ValR) -> ValR<Self> {
        lift(operation(self.val, other.val), self.depth.max(other.depth))
    }

    /// Lets jaq update a part of an array or string with `change`.
    fn update<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        change: impl Fn(Self) -> I,
        update: impl FnOnce(Val, &dyn Fn(Val) -> std::option::IntoIter<jaq_json::ValX<'a>>) -> jaq_json::ValX<'a>,
    ) -> ValX<'a, Self> {
        let (depth, thrown) = (Cell::new(self.depth), Cell::new(None));
        let step = |part| {
            let changed = change(Self::new(part, self.depth)).next().map(|changed| match changed {
                Ok(changed) => {
                    depth.set(depth.get().max(changed.depth + 1));
                    Ok(changed.val)
                }
                Err(exception) => {
                    thrown.set(Some(exception));
                    Err(jaq_json::Error::new(Val::Null).into())
                }
            });
            changed.into_iter()
        };
        match update(self.val, &step) {
            Ok(val) => Ok(Self::new(val, depth.get())),
            Err(own) => Err(thrown.take().unwrap_or_else(|| own.get_err().map_or(Error::str(""), lift_error).into())),
        }
    }
}

fn exact_depth(val: &Val) -> u16 {
    match val {
        Val::Arr(elements) => 1 + elements.iter().map(exact_depth).max().unwrap_or(0),
        Val::Obj(entries) => 1 + entries.values().map(exact_depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn lift(result: jaq_json::ValR, depth: u16) -> ValR<Value> {
    result.map(|val| Value::new(val, depth)).map_err(lift_error)
}

fn lift_error(error: jaq_json::Error) -> Error<Value> {
    Error::str(excerpt(error))
}

/// The start of a message that may quote values of any size.
pub fn excerpt(message: impl fmt::Display) -> String {
    struct Short(String);
    impl fmt::Write for Short {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            let fitting = text.floor_char_boundary(300 - self.0.len());
            self.0.push_str(&text[..fitting]);
            if fitting < text.len() { Err(fmt::Error) } else { Ok(()) }
        }
    }
    let mut short = Short(String::new());
    if fmt::write(&mut short, format_args!("{message}")).is_ok() { short.0 } else { short.0 + "..." }
}

impl ValT for Value {
    fn from_num(digits: &str) -> ValR<Self> {
        Ok(Self::flat(Val::Num(Num::from_str_radix(digits, 10).unwrap_or_else(|| Num::from_dec_str(digits)))))
    }

    fn from_map<I: IntoIterator<Item = (Self, Self)>>(entries: I) -> ValR<Self> {
        let (mut object, mut depth) = (Map::default(), 0);
        for (key, member) in entries {
            if !key.is_utf8_str() {
                return Err(Error::typ(key, "object key"));
            }
            depth = member.depth.max(depth);
            object.insert(key.val, member.val);
        }
        Ok(Self::new(Val::obj(object), depth + 1))
    }

    fn key_values(self) -> BoxIter<'static, ValR<(Self, Self), Self>> {
        let below = self.depth.saturating_sub(1);
        let entry = move |(key, member)| (Self::flat(key), Self::new(member, below));
        Box::new(self.val.key_values().map(move |result| result.map(entry).map_err(lift_error)))
    }

    fn values(self) -> Box<dyn Iterator<Item = ValR<Self>>> {
        match self.depth.checked_sub(1) {
            Some(below) => Box::new(self.val.values().map(move |member| lift(member, below))),
            // `..` meets this error at every leaf, so its text is not made until it is needed.
            None => Box::new(std::iter::once(Err(Error::typ(self, "iterable (array or object)")))),
        }
    }

    fn index(self, index: &Self) -> ValR<Self> {
        // An object as the index stands for a slice.
        let depth = if index.depth == 0 { self.depth.saturating_sub(1) } else { self.depth };
        lift(self.val.index(&index.val), depth)
    }

    fn range(self, range: Range<&Self>) -> ValR<Self> {
        if self.val == Val::Null {
            return Ok(self);
        }
        lift(self.val.range(range.start.map(|start| &start.val)..range.end.map(|end| &end.val)), self.depth)
    }

    fn map_values<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        opt: Opt,
        change: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        let below = self.depth.saturating_sub(1);
        let change = |member| change(Self::new(member, below));
        match self.val {
            Val::Arr(elements) => Rc::unwrap_or_clone(elements).into_iter().flat_map(change).collect(),
            Val::Obj(entries) => {
                let entry =
                    |(key, member): (Val, Val)| change(member).next().map(|member| Ok((Self::flat(key), member?)));
                let entries = Rc::unwrap_or_clone(entries).into_iter().filter_map(entry);
                Ok(Self::from_map(entries.collect::<Result<Vec<_>, Exn<Self>>>()?)?)
            }
            _ => opt.fail(self, |leaf| Error::typ(leaf, "iterable (array or object)").into()),
        }
    }

    fn map_index<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        index: &Self,
        opt: Opt,
        change: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        let (mut entries, was_null) = match self.val {
            Val::Obj(entries) if index.is_utf8_str() => (entries, false),
            Val::Null if index.is_utf8_str() => (Rc::default(), true),
            Val::Obj(_) => return opt.fail(self, |object| Error::index(object, index.clone()).into()),
            _ => return self.update(change, |val, step| val.map_index(&index.val, opt, step)),
        };
        let object: &mut Map = Rc::make_mut(&mut entries);
        let old = object.get_mut(&index.val).map(std::mem::take).unwrap_or_default();
        let mut depth = self.depth;
        match change(Self::new(old, depth.saturating_sub(1))).next().transpose()? {
            Some(new) => {
                depth = depth.max(new.depth + 1);
                object.insert(index.val.clone(), new.val);
            }
            None if was_null => return Ok(Self::flat(Val::Null)),
            None => _ = object.shift_remove(&index.val),
        }
        Ok(Self::new(Val::Obj(entries), depth))
    }

    fn map_range<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        range: Range<&Self>,
        opt: Opt,
        change: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        let range = range.start.map(|start| &start.val)..range.end.map(|end| &end.val);
        self.update(change, |val, step| val.map_range(range, opt, step))
    }

    fn as_bool(&self) -> bool {
        self.val.as_bool()
    }

    fn into_string(self) -> Self {
        if self.is_utf8_str() { self } else { self.to_string().into() }
    }
}

impl jaq_std::ValT for Value {
    fn into_seq<S: FromIterator<Self>>(self) -> Result<S, Self> {
        let Val::Arr(elements) = self.val else { return Err(self) };
        Ok(Rc::unwrap_or_clone(elements).into_iter().map(|element| Self::new(element, self.depth - 1)).collect())
    }

    fn is_int(&self) -> bool {
        self.val.is_int()
    }

    fn as_isize(&self) -> Option<isize> {
        self.val.as_isize()
    }

    fn as_f64(&self) -> Option<f64> {
        self.val.as_f64()
    }

    fn is_utf8_str(&self) -> bool {
        self.val.is_utf8_str()
    }

    fn as_bytes(&self) -> Option<&[u8]> {
        self.val.as_bytes()
    }

    fn as_sub_str(&self, part: &[u8]) -> Self {
        Self::flat(self.val.as_sub_str(part))
    }

    fn from_utf8_bytes(bytes: impl AsRef<[u8]> + Send + 'static) -> Self {
        Self::flat(Val::from_utf8_bytes(bytes))
    }
}

/// Every loop and recursion in a filter clones values, so this is where they are noticed.
impl Clone for Value {
    fn clone(&self) -> Self {
        Self::new(self.val.clone(), self.depth)
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut text = String::new();
        json::write::value(&mut text, &self.val);
        out.write_str(&text)
    }
}

macro_rules! from_scalars {
    ($($scalar:ty),*) => {$(
        impl From<$scalar> for Value {
            fn from(scalar: $scalar) -> Self {
                Self::flat(scalar)
            }
        }
    )*};
}

from_scalars!(bool, isize, usize, f64, String);

impl From<Range<Self>> for Value {
    fn from(range: Range<Self>) -> Self {
        let depth = range.start.iter().chain(&range.end).map(|bound| bound.depth).max().unwrap_or(0);
        Self::new((range.start.map(|start| start.val)..range.end.map(|end| end.val)).into(), depth + 1)
    }
}

impl FromIterator<Self> for Value {
    fn from_iter<I: IntoIterator<Item = Self>>(elements: I) -> Self {
        let (mut array, mut depth) = (Vec::new(), 0);
        for element in elements {
            limits::reserve(0);
            depth = element.depth.max(depth);
            array.push(element.val);
        }
        Self::new(Val::Arr(array.into()), depth + 1)
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.val == other.val
    }
}

impl Eq for Value {}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        self.val.cmp(&other.val)
    }
}

impl Add for Value {
    type Output = ValR<Self>;

    fn add(self, other: Self) -> ValR<Self> {
        self.combine(other, Val::add)
    }
}

impl Sub for Value {
    type Output = ValR<Self>;

    fn sub(self, other: Self) -> ValR<Self> {
        self.combine(other, Val::sub)
    }
}

impl Mul for Value {
    type Output = ValR<Self>;

    fn mul(self, other: Self) -> ValR<Self> {
        if let (Some(text), Some(times)) = (self.as_bytes().or(other.as_bytes()), self.as_f64().or(other.as_f64())) {
            limits::reserve(text.len().saturating_mul(times as usize));
        }
        self.combine(other, Val::mul)
    }
}

impl Div for Value {
    type Output = ValR<Self>;

    fn div(self, other: Self) -> ValR<Self> {
        if let (Some(text), Some(separator)) = (self.as_bytes(), other.as_bytes()) {
            limits::reserve(memchr::memmem::find_iter(text, separator).count().saturating_mul(STRING_BYTES));
        }
        self.combine(other, Val::div)
    }
}

impl Rem for Value {
    type Output = ValR<Self>;

    fn rem(self, other: Self) -> ValR<Self> {
        self.combine(other, Val::rem)
    }
}

impl Neg for Value {
    type Output = ValR<Self>;

    fn neg(self) -> ValR<Self> {
        lift(-self.val, 0)
    }
}
