//! Decodes messages into columns. The JVM has already checked that each field fits its Spark type.
//!
//! A message that is refused may leave its columns with a row too few, so each is padded before its next row.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewBuilder, BooleanArray, NullBufferBuilder};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion_common::{Result, internal_err};
use firesteel_columns::primitive::Primitive;
use firesteel_columns::varint::unzigzag;
use firesteel_columns::{SparkType, list_array, struct_array};
use firesteel_proto::ProtobufField;
use firesteel_proto::protobuf_field::{Absence, Kind};
use hashbrown::HashMap;

use super::wire::{Wire, WireType, WireValue};

pub struct Column<'a> {
    kind: Kind,
    nulls: NullBufferBuilder,
    values: Values<'a>,
}

enum Values<'a> {
    /// Any number, by its bits.
    Numbers(Vec<u64>, SparkType),
    Strings(BinaryViewBuilder),
    Symbols {
        names: BinaryViewBuilder,
        by_number: HashMap<i32, &'a str>,
    },
    /// An enum that is wanted as its number.
    SymbolNumbers {
        numbers: Vec<i32>,
        by_number: HashMap<i32, &'a str>,
    },
    /// A timestamp or an interval, in microseconds.
    Times(Vec<i64>),
    Messages(Members<'a>),
}

struct Members<'a> {
    members: Vec<Member<'a>>,
    /// The index of each field's member, or `None` if the field is refused.
    by_number: HashMap<u32, Option<usize>>,
}

struct Member<'a> {
    field: &'a ProtobufField,
    wire_type: WireType,
    column: Column<'a>,
    /// For a repeated field, the row of `column` at which each message's elements start.
    starts: Option<Vec<i32>>,
}

impl<'a> Column<'a> {
    /// For a repeated field, `of` is the type of its elements.
    pub fn new(field: &'a ProtobufField, of: &SparkType) -> Result<Self> {
        let by_number = || field.symbols.iter().rev().map(|symbol| (symbol.number, symbol.name.as_str())).collect();
        let values = match (field.kind(), of) {
            (Kind::Message, SparkType::Struct(members)) => {
                Values::Messages(Members::new(field, members.iter().map(|(_, of)| of))?)
            }
            (Kind::Message, SparkType::Map(key, value)) => Values::Messages(Members::new(field, [&**key, &**value])?),
            (Kind::Message, _) => Values::Times(Vec::new()),
            (Kind::Enum, SparkType::String) => {
                Values::Symbols { names: BinaryViewBuilder::new(), by_number: by_number() }
            }
            (Kind::Enum, _) => Values::SymbolNumbers { numbers: Vec::new(), by_number: by_number() },
            (Kind::String | Kind::Bytes, _) => Values::Strings(BinaryViewBuilder::new()),
            _ => Values::Numbers(Vec::new(), of.clone()),
        };
        Ok(Self { kind: field.kind(), nulls: NullBufferBuilder::new(0), values })
    }

    fn rows(&self) -> usize {
        self.nulls.len()
    }

    /// Returns `None` if the value is refused. The column may then have a row for it, or not.
    #[inline]
    pub fn push(&mut self, value: WireValue) -> Option<()> {
        let row = self.rows();
        match &mut self.values {
            Values::Numbers(numbers, _) => numbers.push(value.bits),
            Values::Strings(_) if self.kind == Kind::String && !is_utf8(value.bytes) => return None,
            Values::Strings(strings) => strings.try_append_value(value.bytes).ok()?,
            Values::Symbols { names, by_number } => names.append_value(by_number.get(&(value.bits as i32))?),
            Values::SymbolNumbers { numbers, by_number } => {
                numbers.push(Some(value.bits as i32).filter(|number| by_number.contains_key(number))?)
            }
            Values::Times(times) => times.push(micros(value.bytes)?),
            Values::Messages(members) => {
                self.nulls.append_non_null();
                return members.read(Wire(value.bytes), row);
            }
        }
        self.nulls.append_non_null();
        Some(())
    }

    /// Adds nulls until the column has this many rows.
    #[inline]
    pub fn pad_to(&mut self, rows: usize) {
        if self.rows() >= rows {
            return;
        }
        let missing = rows - self.rows();
        self.nulls.append_n_nulls(missing);
        match &mut self.values {
            Values::Numbers(numbers, _) => numbers.resize(rows, 0),
            Values::Strings(strings) | Values::Symbols { names: strings, .. } => {
                (0..missing).for_each(|_| strings.append_null())
            }
            Values::SymbolNumbers { numbers, .. } => numbers.resize(rows, 0),
            Values::Times(times) => times.resize(rows, 0),
            Values::Messages(_) => {}
        }
    }

    /// An estimate of what the column will take, not counting the contents of long strings.
    pub fn held_bytes(&self) -> usize {
        self.bytes_for(self.rows())
    }

    fn bytes_for(&self, rows: usize) -> usize {
        const WIDEST_VALUE: usize = 16;
        let Values::Messages(message) = &self.values else { return rows * WIDEST_VALUE };
        let of_member = |member: &Member| match member.starts {
            Some(_) => rows * size_of::<i32>() + member.column.held_bytes(),
            None => member.column.bytes_for(rows),
        };
        message.members.iter().map(of_member).sum()
    }

    fn finish(self) -> Result<ArrayRef> {
        let nulls = self.nulls.finish_cloned();
        self.finish_with(nulls)
    }

    pub fn finish_with(self, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let rows = self.rows();
        Ok(match self.values {
            Values::Numbers(bits, of) => numbers(&bits, self.kind, &of, nulls)?,
            Values::Strings(mut strings) | Values::Symbols { names: mut strings, .. } => Arc::new(strings.finish()),
            Values::SymbolNumbers { numbers, .. } => i32::array(numbers, nulls),
            Values::Times(times) => i64::array(times, nulls),
            Values::Messages(message) => {
                let columns = message.members.into_iter().map(|member| member.finish(rows));
                struct_array(columns.collect::<Result<_>>()?, nulls)?
            }
        })
    }
}

impl<'a> Members<'a> {
    fn new<'t>(message: &'a ProtobufField, types: impl IntoIterator<Item = &'t SparkType>) -> Result<Self> {
        let member = |(field, of): (&'a ProtobufField, &SparkType)| {
            let element = if let SparkType::Array(element) = of { element } else { of };
            let (column, starts) = (Column::new(field, element)?, field.is_repeated.then(Vec::new));
            Ok(Member { field, wire_type: WireType::of(field.kind()), column, starts })
        };
        let wanted = message.fields.iter().enumerate().map(|(index, field)| (field.number, Some(index)));
        Ok(Self {
            members: message.fields.iter().zip(types).map(member).collect::<Result<_>>()?,
            by_number: wanted.chain(message.refused_numbers.iter().map(|number| (*number, None))).collect(),
        })
    }

    fn read(&mut self, mut wire: Wire, row: usize) -> Option<()> {
        self.members.iter_mut().for_each(|member| member.start_row(row));
        let mut seen_oneofs = 0_u64;
        while !wire.0.is_empty() {
            let (number, wire_type) = wire.tag()?;
            let value = wire.value(wire_type)?;
            let Some(index) = self.by_number.get(&number) else { continue };
            let member = &mut self.members[(*index)?];
            let oneof = member.field.oneof.map_or(0, |index| 1 << (index % u64::BITS));
            (seen_oneofs & oneof == 0).then(|| seen_oneofs |= oneof)?;
            member.push(wire_type, value, row)?;
        }
        self.members.iter_mut().try_for_each(|member| member.end_row(row))
    }
}

impl Member<'_> {
    #[inline]
    fn start_row(&mut self, row: usize) {
        match &mut self.starts {
            Some(starts) => starts.resize(row + 1, self.column.rows() as i32),
            None => self.column.pad_to(row),
        }
    }

    #[inline]
    fn push(&mut self, wire_type: WireType, value: WireValue, row: usize) -> Option<()> {
        match (wire_type == self.wire_type, self.starts.is_some()) {
            (true, true) => self.column.push(value),
            (true, false) if self.column.rows() == row && !(self.field.refuses_default && self.is_default(value)) => {
                self.column.push(value)
            }
            (false, true) if wire_type == WireType::Delimited => {
                let mut packed = Wire(value.bytes);
                while !packed.0.is_empty() {
                    self.column.push(packed.value(self.wire_type)?)?;
                }
                Some(())
            }
            _ => None,
        }
    }

    /// This includes -0.0, and a number whose higher bits are cut off.
    fn is_default(&self, value: WireValue) -> bool {
        match self.column.kind {
            Kind::String | Kind::Bytes => value.bytes.is_empty(),
            Kind::Float => f32::from_bits(value.bits as u32) == 0.0,
            Kind::Double => f64::from_bits(value.bits) == 0.0,
            Kind::Int32 | Kind::Uint32 | Kind::Sint32 | Kind::Enum => value.bits as u32 == 0,
            _ => value.bits == 0,
        }
    }

    #[inline]
    fn end_row(&mut self, row: usize) -> Option<()> {
        if self.starts.is_some() || self.column.rows() > row {
            return Some(());
        }
        match self.field.absence() {
            Absence::Null => Some(()),
            Absence::Default => {
                let bits = self.field.symbols.first().map_or(0, |default| default.number as u64);
                self.column.push(WireValue { bits, bytes: &[] })
            }
            Absence::Refused => None,
        }
    }

    fn finish(mut self, rows: usize) -> Result<ArrayRef> {
        self.start_row(rows);
        match self.starts {
            Some(starts) => list_array(OffsetBuffer::new(starts.into()), self.column.finish()?, None),
            None => self.column.finish(),
        }
    }
}

fn is_utf8(text: &[u8]) -> bool {
    text.is_ascii() || str::from_utf8(text).is_ok()
}

/// Reads a message of seconds and nanoseconds. Spark drops the nanoseconds' last digits, towards zero.
fn micros(message: &[u8]) -> Option<i64> {
    let (mut wire, mut seconds, mut nanos) = (Wire(message), 0, 0);
    while !wire.0.is_empty() {
        match wire.tag()? {
            (1, WireType::Varint) => seconds = wire.value(WireType::Varint)?.bits as i64,
            (2, WireType::Varint) => nanos = wire.value(WireType::Varint)?.bits as i32,
            _ => return None,
        }
    }
    seconds.checked_mul(1_000_000)?.checked_add((nanos / 1000).into())
}

fn numbers(bits: &[u64], kind: Kind, of: &SparkType, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    fn each<T: Primitive>(bits: &[u64], nulls: Option<NullBuffer>, convert: impl Fn(u64) -> T) -> ArrayRef {
        T::array(bits.iter().map(|bits| convert(*bits)).collect(), nulls)
    }
    Ok(match (kind, of) {
        (_, SparkType::Boolean) => Arc::new(BooleanArray::new(bits.iter().map(|bits| *bits != 0).collect(), nulls)),
        (_, SparkType::Float) => each(bits, nulls, |bits| f32::from_bits(bits as u32)),
        (_, SparkType::Double) => each(bits, nulls, f64::from_bits),
        (Kind::Sint32, _) => each(bits, nulls, |bits| unzigzag(u64::from(bits as u32)) as i32),
        (Kind::Sint64, _) => each(bits, nulls, unzigzag),
        (_, SparkType::Int) => each(bits, nulls, |bits| bits as i32),
        (Kind::Uint32 | Kind::Fixed32, SparkType::Long) => each(bits, nulls, |bits| i64::from(bits as u32)),
        (_, SparkType::Long) => each(bits, nulls, |bits| bits as i64),
        (_, SparkType::Decimal { .. }) => each(bits, nulls, i128::from),
        _ => return internal_err!("protobuf's {kind:?} is read as {of:?}"),
    })
}
