//! Variants, in Parquet's variant encoding.
//!
//! A variant is stored as in an UnsafeRow: the size of its value in four bytes, the value, and then the metadata,
//! which is a dictionary of the keys. The low two bits of a value's first byte are its basic type, and the other six
//! are its header.

use std::borrow::Cow;

use datafusion_common::{Result, exec_err};
use firesteel_columns::{SparkType, with_integer};

use super::path::{PathSegment, parse};
use super::tape::{Kind, Tape, Token};
use crate::functions::cast::checked_narrow;
use crate::functions::cast::digits::{Digits, push_integer};
use crate::functions::cast::parse::integer;
use crate::functions::string::memo::Memo;
use crate::functions::string::output::{present, require_only};
use crate::functions::string::valid;
use crate::kernel::{Kernel, Otherwise, RowResult, Signature, kernel};

const BASIC_TYPE_MASK: u8 = 3;
const SHORT_STRING: u8 = 1;
const OBJECT: u8 = 2;
const ARRAY: u8 = 3;

// The first byte of each primitive type. The integer types have consecutive ids, each twice as wide as the one
// before, and so do the decimal types.
const NULL: u8 = 0;
const TRUE: u8 = 1 << 2;
const FALSE: u8 = 2 << 2;
const INT8: u8 = 3 << 2;
const INT64: u8 = 6 << 2;
const DOUBLE: u8 = 7 << 2;
const DECIMAL4: u8 = 8 << 2;
const DECIMAL16: u8 = 10 << 2;
const LONG_STRING: u8 = 16 << 2;

const VERSION: u8 = 1;
const VERSION_MASK: u8 = 15;

// The bit in a container's header that says that its count takes four bytes instead of one.
const LARGE_OBJECT: usize = 1 << 4;
const LARGE_ARRAY: usize = 1 << 2;

/// Well below the size at which any version of Spark refuses a variant.
const MAX_DOCUMENT: usize = 1 << 20;

/// The bytes needed for unsigned numbers up to `largest`.
fn width(largest: usize) -> usize {
    largest.max(1).ilog2() as usize / 8 + 1
}

fn push_unsigned(out: &mut Vec<u8>, number: usize, width: usize) {
    out.extend(&number.to_le_bytes()[..width]);
}

/// Encodes JSON as a variant. It picks the same types and widths as Spark's builder, so that the bytes are equal.
#[derive(Default)]
struct Builder<'a> {
    keys: Vec<Cow<'a, [u8]>>,
    ids: hashbrown::HashMap<Cow<'a, [u8]>, usize>,
    /// The key and offset of each member of the open containers.
    members: Vec<(usize, usize)>,
    scratch: Vec<u8>,
}

impl<'a> Builder<'a> {
    fn variant(&mut self, tape: &Tape<'a>, out: &mut Vec<u8>) -> RowResult<()> {
        self.keys.clear();
        self.ids.clear();
        self.members.clear();
        out.extend([0; 4]);
        self.value(tape, 0, out)?;
        finish_variant(out, &self.keys);
        Ok(())
    }

    fn value(&mut self, tape: &Tape<'a>, index: usize, out: &mut Vec<u8>) -> RowResult<()> {
        let Token { kind, text, .. } = tape.tokens[index];
        match kind {
            Kind::Null => out.push(NULL),
            Kind::Boolean => out.push(if text == b"true" { TRUE } else { FALSE }),
            Kind::Integer | Kind::Fraction => push_number(out, valid(text)?)?,
            Kind::PlainString | Kind::EscapedString => {
                let text = tape.unescaped(index, &mut self.scratch);
                if text.len() < 64 {
                    out.push((text.len() as u8) << 2 | SHORT_STRING);
                } else {
                    out.push(LONG_STRING);
                    push_unsigned(out, text.len(), 4);
                }
                out.extend(text);
            }
            Kind::Array | Kind::Object => self.container(tape, index, kind == Kind::Object, out)?,
        }
        Ok(())
    }

    fn key(&mut self, tape: &Tape<'a>, index: usize) -> RowResult<usize> {
        let key = match tape.tokens[index] {
            Token { kind: Kind::PlainString, text, .. } => Cow::Borrowed(text),
            _ => Cow::Owned(tape.unescaped(index, &mut self.scratch).to_vec()),
        };
        // Spark sorts keys as UTF-16. That is also the order of their UTF-8 bytes, unless a character has four bytes.
        if key.iter().any(|byte| *byte >= 0xF0) {
            return Err(Otherwise::Ask);
        }
        Ok(*self.ids.entry(key).or_insert_with_key(|key| {
            self.keys.push(key.clone());
            self.keys.len() - 1
        }))
    }

    fn container(&mut self, tape: &Tape<'a>, index: usize, is_object: bool, out: &mut Vec<u8>) -> RowResult<()> {
        let (start, first) = (out.len(), self.members.len());
        for child in tape.children(index).step_by(1 + usize::from(is_object)) {
            let id = if is_object { self.key(tape, child)? } else { 0 };
            self.members.push((id, out.len() - start));
            self.value(tape, child + usize::from(is_object), out)?;
        }
        let (members, size) = (&mut self.members[first..], out.len() - start);
        let (large, offset_width) = (members.len() > 255, width(size));
        let id_width = width(members.iter().map(|member| member.0).max().unwrap_or(0));
        // From its low bits up, a header has the width of the offsets, for an object the width of the ids, and the
        // flag for a large count. Each width takes two bits, and is stored minus one.
        let (header, basic_type) = match is_object {
            true => ((usize::from(large) * LARGE_OBJECT) | (id_width - 1) << 2, OBJECT),
            false => (usize::from(large) * LARGE_ARRAY, ARRAY),
        };
        out.push(((header | (offset_width - 1)) as u8) << 2 | basic_type);
        push_unsigned(out, members.len(), if large { 4 } else { 1 });
        if is_object {
            members.sort_unstable_by_key(|member| &self.keys[member.0]);
            // A setting decides whether Spark allows duplicate keys.
            if members.windows(2).any(|pair| pair[0].0 == pair[1].0) {
                return Err(Otherwise::Ask);
            }
            members.iter().for_each(|member| push_unsigned(out, member.0, id_width));
        }
        members.iter().map(|member| member.1).chain([size]).for_each(|offset| push_unsigned(out, offset, offset_width));
        // The header, ids and offsets were written after the values. This moves them to the front.
        out[start..].rotate_left(size);
        self.members.truncate(first);
        Ok(())
    }
}

/// Fills in the size of the value in `out`, and appends the metadata.
fn finish_variant(out: &mut Vec<u8>, keys: &[Cow<[u8]>]) {
    let size = (out.len() - 4) as u32;
    out[..4].copy_from_slice(&size.to_le_bytes());
    let width = width(keys.iter().map(|key| key.len()).sum::<usize>().max(keys.len()));
    out.push((width as u8 - 1) << 6 | VERSION);
    push_unsigned(out, keys.len(), width);
    push_unsigned(out, 0, width);
    let mut end = 0;
    for key in keys {
        end += key.len();
        push_unsigned(out, end, width);
    }
    keys.iter().for_each(|key| out.extend(key.iter()));
}

/// The smallest integer or decimal that holds the number, or a double if it has an exponent.
fn push_number(out: &mut Vec<u8>, text: &str) -> RowResult<()> {
    if let Ok(number) = text.parse::<i64>() {
        let fits = |bits: i32| matches!(number >> (bits - 1), 0 | -1);
        let doublings = [8, 16, 32].iter().take_while(|bits| !fits(**bits)).count();
        out.push(INT8 + 4 * doublings as u8);
        out.extend(&number.to_le_bytes()[..1 << doublings]);
    } else if text.contains(['e', 'E']) {
        out.push(DOUBLE);
        out.extend(text.parse::<f64>().or(Err(Otherwise::Ask))?.to_le_bytes());
    } else {
        let digits =
            Digits::parse(text.as_bytes()).ok().filter(|digits| digits.exponent >= -38).ok_or(Otherwise::Ask)?;
        let scale = -digits.exponent as u8;
        let length = scale.max(digits.significand.checked_ilog10().unwrap_or(0) as u8 + 1);
        let doublings = u8::from(length > 9) + u8::from(length > 18);
        out.extend([DECIMAL4 + 4 * doublings, scale]);
        out.extend(&digits.unscaled(38, scale).ok_or(Otherwise::Ask)?.to_le_bytes()[..4 << doublings]);
    }
    Ok(())
}

pub fn parse_json(call: &Signature) -> Result<Kernel> {
    let malformed = call.on_error();
    kernel(move |args| {
        let (document, mut tape, mut builder) = (args.strings(0), Tape::default(), Builder::default());
        args.each_string(|row, out| {
            let document = Some(document(row)).filter(|text| text.len() <= MAX_DOCUMENT).ok_or(Otherwise::Ask)?;
            tape.read_alone(document).map_err(|why| if why == Otherwise::Null { malformed } else { why })?;
            builder.variant(&tape, out)
        })
    })
}

/// The number with this index among those of `width` bytes at the start of `bytes`.
fn read_unsigned(bytes: &[u8], index: usize, width: usize) -> Option<usize> {
    let number = bytes.get(index * width..)?.get(..width)?;
    Some(number.iter().rev().fold(0, |sum, byte| sum << 8 | usize::from(*byte)))
}

fn read_signed(bytes: &[u8]) -> i128 {
    let sign = -i128::from(bytes.last().is_some_and(|byte| *byte >= 0x80));
    bytes.iter().rev().fold(sign, |sum, byte| sum << 8 | i128::from(*byte))
}

/// The bytes from a value on, and the metadata. Reading gives `None` for what is malformed.
#[derive(Clone, Copy)]
pub struct Variant<'a> {
    value: &'a [u8],
    metadata: &'a [u8],
}

/// An object or an array.
pub struct Container<'a> {
    pub count: usize,
    ids: &'a [u8],
    /// Zero for an array.
    id_width: usize,
    offsets: &'a [u8],
    offset_width: usize,
    members: Variant<'a>,
}

impl<'a> Container<'a> {
    pub fn is_object(&self) -> bool {
        self.id_width > 0
    }

    pub fn key(&self, position: usize) -> Option<&'a [u8]> {
        self.members.key(read_unsigned(self.ids, position, self.id_width)?)
    }

    pub fn value(&self, position: usize) -> Option<Variant<'a>> {
        let offset = read_unsigned(self.offsets, position, self.offset_width)?;
        Some(Variant { value: self.members.value.get(offset..)?, ..self.members })
    }
}

pub enum Scalar<'a> {
    Null,
    Boolean(bool),
    Integer(i64),
    Double(f64),
    Decimal(i128, u8),
    String(&'a [u8]),
}

impl<'a> Variant<'a> {
    pub fn new(bytes: &'a [u8]) -> Option<Self> {
        let (value, metadata) = bytes.get(4..)?.split_at_checked(read_unsigned(bytes, 0, 4)?)?;
        (metadata.first()? & VERSION_MASK == VERSION).then_some(Self { value, metadata })
    }

    fn key(self, id: usize) -> Option<&'a [u8]> {
        let (first, numbers) = self.metadata.split_first()?;
        let width = usize::from(first >> 6) + 1;
        let count = read_unsigned(numbers, 0, width).filter(|count| id < *count)?;
        // The count is followed by `count + 1` offsets, and then by the bytes of all keys.
        let key_bytes = numbers.get((count + 2) * width..)?;
        let start = read_unsigned(numbers, id + 1, width)?;
        let end = read_unsigned(numbers, id + 2, width)?;
        key_bytes.get(start..end)
    }

    /// Gives `None` for a scalar too.
    pub fn container(self) -> Option<Container<'a>> {
        let (first, rest) = self.value.split_first()?;
        let header = usize::from(first >> 2);
        // `Builder::container` describes the header's bits.
        let (large, id_width) = match first & BASIC_TYPE_MASK {
            OBJECT => (header & LARGE_OBJECT != 0, (header >> 2 & 3) + 1),
            ARRAY => (header & LARGE_ARRAY != 0, 0),
            _ => return None,
        };
        let (count_width, offset_width) = (if large { 4 } else { 1 }, (header & 3) + 1);
        let count = read_unsigned(rest, 0, count_width)?;
        let (ids, rest) = rest[count_width..].split_at_checked(count * id_width)?;
        let (offsets, value) = rest.split_at_checked((count + 1) * offset_width)?;
        Some(Container { count, ids, id_width, offsets, offset_width, members: Self { value, ..self } })
    }

    /// Returns `None` for a malformed variant, and `Some(None)` if there is no such member.
    fn member(self, segment: &PathSegment) -> Option<Option<Self>> {
        let Some(container) = self.container() else { return self.scalar().map(|_| None) };
        let position = match (segment, container.is_object()) {
            (PathSegment::Index(index), false) => *index,
            (PathSegment::Name(name), true) => {
                let mut position = 0;
                while position < container.count && container.key(position)? != name {
                    position += 1;
                }
                position
            }
            _ => return Some(None),
        };
        if position < container.count { container.value(position).map(Some) } else { Some(None) }
    }

    /// A value of a type that JSON has, and its size.
    pub fn scalar(self) -> Option<(Scalar<'a>, usize)> {
        let (first, rest) = self.value.split_first()?;
        let text =
            |start: usize, length: usize| Some((Scalar::String(rest.get(start..start + length)?), start + length));
        let (scalar, size) = match *first {
            _ if first & BASIC_TYPE_MASK == SHORT_STRING => text(0, usize::from(first >> 2))?,
            _ if first & BASIC_TYPE_MASK != 0 => return None,
            NULL => (Scalar::Null, 0),
            TRUE | FALSE => (Scalar::Boolean(*first == TRUE), 0),
            INT8..=INT64 => {
                let size = 1 << ((first - INT8) / 4);
                (Scalar::Integer(read_signed(rest.get(..size)?) as i64), size)
            }
            DOUBLE => (Scalar::Double(f64::from_le_bytes(*rest.first_chunk()?)), 8),
            DECIMAL4..=DECIMAL16 => {
                let size = 4 << ((first - DECIMAL4) / 4);
                (Scalar::Decimal(read_signed(rest.get(1..=size)?), rest[0]), size + 1)
            }
            LONG_STRING => text(4, read_unsigned(rest, 0, 4)?)?,
            _ => return None,
        };
        Some((scalar, size + 1))
    }
}

pub fn is_null(_: &Signature) -> Result<Kernel> {
    kernel(|args| {
        let (bytes, present) = (args.strings(0), present(args, 0));
        require_only(args, 0);
        args.each_boolean(|row| {
            let first = || Variant::new(bytes(row))?.value.first();
            Ok(present(row) && *first().ok_or(Otherwise::Ask)? == NULL)
        })
    })
}

/// `variant_get` for scalar values and simple casts. Other rows are left to Spark.
pub fn get(call: &Signature) -> Result<Kernel> {
    let (to, invalid_cast, paths) = (call.result.clone(), call.on_error(), Memo::new());
    kernel(move |args| {
        let (bytes, path, mut paths) = (args.strings(0), args.strings(1), paths.lock());
        let mut find = |row: usize| {
            let segments = paths
                .get(path(row), |path| parse(path).filter(|segments| !segments.contains(&PathSegment::Wildcard)))?;
            let mut found = Variant::new(bytes(row)).ok_or(Otherwise::Ask)?;
            for segment in segments.iter() {
                found = found.member(segment).ok_or(Otherwise::Ask)?.ok_or(Otherwise::Null)?;
            }
            match found.scalar().ok_or(Otherwise::Ask)? {
                (Scalar::Null, _) if to != SparkType::Opaque => Err(Otherwise::Null),
                (scalar, size) => Ok((scalar, &found.value[..size])),
            }
        };
        match to {
            SparkType::Opaque => args.each_string(|row, out| {
                out.extend([0; 4].iter().chain(find(row)?.1));
                finish_variant(out, &[]);
                Ok(())
            }),
            SparkType::String => args.each_string(|row, out| {
                match find(row)?.0 {
                    Scalar::String(text) => out.extend(valid(text)?.as_bytes()),
                    Scalar::Integer(number) => push_integer(out, number),
                    Scalar::Boolean(flag) => out.extend(flag.to_string().as_bytes()),
                    _ => return Err(Otherwise::Ask),
                }
                Ok(())
            }),
            SparkType::Boolean => args.each_boolean(|row| match find(row)?.0 {
                Scalar::Boolean(flag) => Ok(flag),
                _ => Err(Otherwise::Ask),
            }),
            SparkType::Double => args.each(|row| match find(row)?.0 {
                Scalar::Integer(number) => Ok(number as f64),
                Scalar::Double(number) => Ok(number),
                // Both operands are exact as doubles, so the division rounds once and gives the nearest double.
                Scalar::Decimal(unscaled, scale @ ..=9) if unscaled.unsigned_abs() < 1_000_000_000 => {
                    Ok(unscaled as f64 / f64::from(10u32.pow(scale.into())))
                }
                _ => Err(Otherwise::Ask),
            }),
            _ => with_integer!(to.arrow(), O => args.each(|row| match find(row)?.0 {
                Scalar::Integer(number) => checked_narrow::<O>(number.into(), invalid_cast),
                Scalar::String(text) => checked_narrow::<O>(integer(text, false).ok_or(invalid_cast)?, invalid_cast),
                _ => Err(Otherwise::Ask),
            }), exec_err!("cannot read {to:?} from a variant")),
        }
    })
}
