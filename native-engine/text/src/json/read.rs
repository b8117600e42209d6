//! Strict JSON. serde_json decides what is valid, which includes its limit of 127 levels.

use std::cell::Cell;
use std::fmt;

use jaq_json::{Map, Num, Val};
use serde_core::de::{Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

pub const MAX_DEPTH: u16 = 127;

/// The type of the top-level value, if all of the text is valid.
pub fn kind(text: &str) -> Option<&'static str> {
    serde_json::from_str::<Kind>(text).ok().map(|kind| kind.0)
}

/// The members of an object that are built. The others are only checked.
pub enum Wanted {
    All,
    Members(Vec<(String, Wanted)>),
}

impl Wanted {
    /// Adds all that lies at the end of a path of keys.
    pub fn add<'a>(&mut self, keys: impl IntoIterator<Item = &'a str>) {
        let mut level = self;
        for key in keys {
            let Self::Members(members) = level else { return };
            let at = members.iter().position(|member| member.0 == key).unwrap_or(members.len());
            if at == members.len() {
                members.push((key.to_owned(), Self::Members(Vec::new())));
            }
            level = &mut members[at].1;
        }
        *level = Self::All;
    }
}

pub fn value(text: &str) -> Option<Val> {
    partial_value(text, &Wanted::All)
}

pub fn partial_value(text: &str, wanted: &Wanted) -> Option<Val> {
    let rounded = Cell::new(false);
    let mut reader = serde_json::Deserializer::from_str(text);
    let value = Builder { wanted, rounded: &rounded }.deserialize(&mut reader).ok()?;
    reader.end().ok()?;
    // jaq's own reader accepts more than JSON, but keeps integers of any size.
    if rounded.get() { jaq_json::read::parse_single(text.as_bytes()).ok() } else { Some(value) }
}

/// Unlike serde's `IgnoredAny`, this has escapes, numbers and depth checked.
struct Kind(&'static str);

impl<'de> Deserialize<'de> for Kind {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        reader.deserialize_any(Self("a JSON value"))
    }
}

impl<'de> Visitor<'de> for Kind {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.0)
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(Self("null"))
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(Self("boolean"))
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self, E> {
        Ok(Self("number"))
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self, E> {
        Ok(Self("number"))
    }

    fn visit_f64<E>(self, _: f64) -> Result<Self, E> {
        Ok(Self("number"))
    }

    fn visit_str<E>(self, _: &str) -> Result<Self, E> {
        Ok(Self("string"))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Self, A::Error> {
        while elements.next_element::<Self>()?.is_some() {}
        Ok(Self("array"))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        while entries.next_entry::<Self, Self>()?.is_some() {}
        Ok(Self("object"))
    }
}

#[derive(Clone, Copy)]
struct Builder<'a> {
    wanted: &'a Wanted,
    /// Set by a number that may be an integer beyond 64 bits.
    rounded: &'a Cell<bool>,
}

impl<'de> DeserializeSeed<'de> for Builder<'_> {
    type Value = Val;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Val, D::Error> {
        reader.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Builder<'_> {
    type Value = Val;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Val, E> {
        Ok(Val::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Val, E> {
        Ok(Val::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Val, E> {
        Ok(Val::Num(Num::from_integral(value)))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Val, E> {
        Ok(Val::Num(Num::from_integral(value)))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Val, E> {
        self.rounded.set(self.rounded.get() || value.abs() >= i64::MAX as f64);
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Val, E> {
        Ok(Val::utf8_str(value.as_bytes().to_vec()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Val, A::Error> {
        let mut array = Vec::new();
        while let Some(element) = elements.next_element_seed(Self { wanted: &Wanted::All, ..self })? {
            array.push(element);
        }
        Ok(Val::Arr(array.into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Val, A::Error> {
        let mut object = Map::default();
        while let Some(key) = entries.next_key_seed(Key(self.wanted))? {
            match key {
                Some((key, wanted)) => _ = object.insert(key, entries.next_value_seed(Self { wanted, ..self })?),
                None => _ = entries.next_value::<Kind>()?,
            }
        }
        Ok(Val::obj(object))
    }
}

/// Reads a key, and gives it with what is wanted of its value, if anything is.
struct Key<'a>(&'a Wanted);

impl<'de, 'a> DeserializeSeed<'de> for Key<'a> {
    type Value = Option<(Val, &'a Wanted)>;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Self::Value, D::Error> {
        reader.deserialize_str(self)
    }
}

impl<'a> Visitor<'_> for Key<'a> {
    type Value = Option<(Val, &'a Wanted)>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<Self::Value, E> {
        let wanted = match self.0 {
            Wanted::All => Some(self.0),
            Wanted::Members(members) => members.iter().find(|member| member.0 == key).map(|member| &member.1),
        };
        Ok(wanted.map(|wanted| (Val::utf8_str(key.as_bytes().to_vec()), wanted)))
    }
}
