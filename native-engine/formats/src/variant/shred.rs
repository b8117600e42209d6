//! Takes variants apart into the columns of a file, as Spark's writer does.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, BinaryViewBuilder, BooleanArray, NullBufferBuilder, new_null_array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion_common::{DataFusionError, Result, exec_datafusion_err, internal_err};
use firesteel_columns::primitive::Primitive;
use firesteel_columns::{SparkType, list_array, struct_array};
use firesteel_expressions::variant::{self, Container, Scalar, Variant, close_container};
use hashbrown::HashMap;

use super::{METADATA, TYPED_VALUE, VALUE};
use crate::java_strings::mended;

/// Shreds the variants within columns, but stops at a number of *cells*, which are the entries of the columns that it
/// makes. Each element of an array takes a cell in all columns below it, so small values can need very many.
pub struct Shredder {
    pub cells_left: usize,
}

#[derive(Debug)]
pub struct TooManyCells;

impl std::fmt::Display for TooManyCells {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(
            "a variant has too many elements to be shredded; set spark.sql.variant.writeShredding.enabled to false",
        )
    }
}

impl std::error::Error for TooManyCells {}

fn malformed() -> DataFusionError {
    exec_datafusion_err!("a variant is malformed, and cannot be written")
}

impl Shredder {
    /// Converts a column of the type `of` to the type `stored`, which has a struct in place of each variant.
    pub fn column(&mut self, column: &ArrayRef, of: &SparkType, stored: &SparkType) -> Result<ArrayRef> {
        let nulls = column.nulls().cloned();
        match (of, stored) {
            _ if of == stored => Ok(Arc::clone(column)),
            (SparkType::Opaque, _) => self.variants(column.as_binary_view(), stored),
            (SparkType::Struct(members), SparkType::Struct(stored)) => {
                let parts = column.as_struct().columns().iter().zip(members).zip(stored);
                let parts = parts.map(|((part, of), stored)| {
                    // What lies below a null need not be a variant.
                    let part = arrow::compute::nullif(part, &arrow::compute::is_null(column)?)?;
                    self.column(&part, &of.1, &stored.1)
                });
                struct_array(parts.collect::<Result<_>>()?, nulls)
            }
            _ => {
                let list = column.as_list::<i32>();
                let (start, end) = (list.offsets()[0], list.offsets()[list.len()]);
                let elements = list.values().slice(start as usize, (end - start) as usize);
                let offsets = OffsetBuffer::new(list.offsets().iter().map(|offset| offset - start).collect());
                list_array(offsets, self.column(&elements, &element_of(of)?, &element_of(stored)?)?, nulls)
            }
        }
    }

    fn variants(&mut self, variants: &BinaryViewArray, stored: &SparkType) -> Result<ArrayRef> {
        let (mut root, mut metadata) = (Level::new(stored), BinaryViewBuilder::with_capacity(variants.len()));
        self.spend(variants.len(), &root)?;
        for bytes in variants {
            let value = bytes.map(|bytes| Variant::new(bytes).ok_or_else(malformed)).transpose()?;
            metadata.append_option(value.map(|value| value.parts().1));
            match value {
                Some(value) if root.typed.is_none() => root.value.append_value(value.parts().0),
                Some(value) => root.push(value, self)?,
                None => root.push_missing(),
            }
        }
        root.finish(Some(Arc::new(metadata.finish())), variants.nulls().cloned())
    }

    fn spend(&mut self, values: usize, level: &Level) -> Result<()> {
        let left = self.cells_left.checked_sub(values.saturating_mul(level.columns));
        self.cells_left = left.ok_or_else(|| DataFusionError::External(Box::new(TooManyCells)))?;
        Ok(())
    }
}

fn element_of(list: &SparkType) -> Result<SparkType> {
    match list {
        SparkType::Array(element) => Ok(*element.clone()),
        SparkType::Map(key, value) => Ok(SparkType::Struct([key, value].map(|of| (String::new(), *of.clone())).into())),
        _ => internal_err!("{list:?} is stored as another type"),
    }
}

/// Builds the columns of one level of a variant.
struct Level<'a> {
    members: &'a [(String, SparkType)],
    value: BinaryViewBuilder,
    typed: Option<Typed<'a>>,
    /// Which rows have a `typed_value`.
    typed_rows: NullBufferBuilder,
    /// How many columns get a cell for each value of this level.
    columns: usize,
}

enum Typed<'a> {
    Strings(&'a SparkType, BinaryViewBuilder),
    /// Any other scalars, by their bits.
    Numbers(&'a SparkType, Vec<i128>),
    Array(Vec<i32>, Box<Level<'a>>),
    Object(Object<'a>),
}

struct Object<'a> {
    members: Vec<(&'a [u8], Level<'a>)>,
    positions: HashMap<&'a [u8], usize>,
    /// An object of the current row's other members, and the id and offset of each.
    others: Vec<u8>,
    other_members: Vec<(usize, usize)>,
}

impl<'a> Level<'a> {
    fn new(stored: &'a SparkType) -> Self {
        let members = if let SparkType::Struct(members) = stored { members.as_slice() } else { &[] };
        let typed = members.iter().find(|(name, _)| name == TYPED_VALUE).map(|(_, of)| match of {
            SparkType::String | SparkType::Binary => Typed::Strings(of, BinaryViewBuilder::new()),
            SparkType::Array(element) => Typed::Array(vec![0], Self::new(element).into()),
            SparkType::Struct(members) => Typed::Object(Object {
                members: members.iter().map(|(name, of)| (name.as_bytes(), Self::new(of))).collect(),
                positions: members.iter().map(|(name, _)| name.as_bytes()).zip(0..).collect(),
                others: Vec::new(),
                other_members: Vec::new(),
            }),
            _ => Typed::Numbers(of, Vec::new()),
        });
        let columns = match &typed {
            Some(Typed::Object(object)) => 1 + object.members.iter().map(|(_, member)| member.columns).sum::<usize>(),
            _ => members.len(),
        };
        Self { members, value: BinaryViewBuilder::new(), typed, typed_rows: NullBufferBuilder::new(0), columns }
    }

    fn push_missing(&mut self) {
        self.value.append_null();
        self.push_untyped();
    }

    fn push_untyped(&mut self) {
        self.typed_rows.append_null();
        match &mut self.typed {
            Some(Typed::Strings(_, strings)) => strings.append_null(),
            Some(Typed::Numbers(_, numbers)) => numbers.push(0),
            Some(Typed::Array(offsets, element)) => offsets.push(element.typed_rows.len() as i32),
            Some(Typed::Object(object)) => object.members.iter_mut().for_each(|(_, member)| member.push_missing()),
            None => {}
        }
    }

    fn push(&mut self, value: Variant, shredder: &mut Shredder) -> Result<()> {
        let mut others = None;
        let is_typed = match (&mut self.typed, value.container()) {
            (Some(Typed::Strings(of, strings)), None) => push_string(strings, of, value),
            (Some(Typed::Numbers(of, numbers)), None) => number(of, value).map(|bits| numbers.push(bits)).is_some(),
            (Some(Typed::Array(offsets, element)), Some(array)) if !array.is_object() => {
                shredder.spend(array.count, element)?;
                for position in 0..array.count {
                    element.push(array.value(position).ok_or_else(malformed)?, shredder)?;
                }
                offsets.push(element.typed_rows.len() as i32);
                true
            }
            (Some(Typed::Object(object)), Some(source)) if source.is_object() => {
                others = object.push(&source, self.typed_rows.len(), shredder)?;
                true
            }
            _ => false,
        };
        if is_typed {
            self.value.append_option(others);
            self.typed_rows.append_non_null();
        } else {
            self.value.append_value(value.own_bytes().ok_or_else(malformed)?);
            self.push_untyped();
        }
        Ok(())
    }

    fn finish(mut self, metadata: Option<ArrayRef>, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let typed_rows = self.typed_rows.finish();
        let typed = self.typed.map(|typed| match typed {
            Typed::Strings(_, mut strings) => Ok(Arc::new(strings.finish()) as ArrayRef),
            Typed::Numbers(of, numbers) => Ok(numbers_array(of, &numbers, typed_rows)),
            Typed::Array(offsets, element) => {
                list_array(OffsetBuffer::new(offsets.into()), element.finish(None, None)?, typed_rows)
            }
            Typed::Object(object) => {
                let members = object.members.into_iter().map(|(_, member)| member.finish(None, None));
                struct_array(members.collect::<Result<_>>()?, typed_rows)
            }
        });
        let (value, typed): (ArrayRef, _) = (Arc::new(self.value.finish()), typed.transpose()?);
        let column = |(name, _): &(String, SparkType)| match name.as_str() {
            METADATA => metadata.clone(),
            VALUE => Some(Arc::clone(&value)),
            _ => typed.clone(),
        };
        let Some(columns) = self.members.iter().map(column).collect() else {
            return internal_err!("{:?} is no layout of a variant", self.members);
        };
        struct_array(columns, nulls)
    }
}

impl Object<'_> {
    /// Returns an object of the members that have no columns of their own, if there are any.
    fn push(&mut self, source: &Container, row: usize, shredder: &mut Shredder) -> Result<Option<&[u8]>> {
        self.others.clear();
        self.other_members.clear();
        // Both are sorted, so a key is usually that of the next column.
        let mut next = 0;
        for position in 0..source.count {
            let (key, value) = source.key(position).zip(source.value(position)).ok_or_else(malformed)?;
            let is_next = self.members.get(next).is_some_and(|(name, _)| *name == key);
            if let Some(index) = if is_next { Some(next) } else { self.positions.get(key).copied() } {
                let member = &mut self.members[index].1;
                if member.typed_rows.len() > row {
                    return Err(malformed());
                }
                member.push(value, shredder)?;
                next = index + 1;
            } else {
                self.other_members.push((source.id(position).ok_or_else(malformed)?, self.others.len()));
                self.others.extend(
                    value.own_bytes().filter(|_| self.others.len() <= variant::MAX_BYTES).ok_or_else(malformed)?,
                );
            }
        }
        for (_, member) in self.members.iter_mut().filter(|(_, member)| member.typed_rows.len() == row) {
            member.push_missing();
        }
        if self.other_members.is_empty() {
            return Ok(None);
        }
        close_container(&mut self.others, 0, &self.other_members, true);
        Ok(Some(&self.others))
    }
}

/// Returns false if the value has another type.
fn push_string(strings: &mut BinaryViewBuilder, of: &SparkType, value: Variant) -> bool {
    match (of, value.scalar()) {
        (SparkType::String, Some((Scalar::String(text), _))) => strings.append_value(mended(text)),
        (SparkType::Binary, None) => match value.own_bytes() {
            Some([variant::BINARY, _, _, _, _, bytes @ ..]) => strings.append_value(bytes),
            _ => return false,
        },
        _ => return false,
    }
    true
}

/// The bits of a value as the type `of`. A number may change its scale, but must stay the same number.
fn number(of: &SparkType, value: Variant) -> Option<i128> {
    let Some((scalar, _)) = value.scalar() else {
        return match (of, value.own_bytes()?.split_first()?) {
            (SparkType::Date, (&variant::DATE, bytes)) | (SparkType::Float, (&variant::FLOAT, bytes)) => {
                Some(i32::from_le_bytes(*bytes.first_chunk()?).into())
            }
            (SparkType::Timestamp, (&variant::TIMESTAMP, bytes))
            | (SparkType::TimestampNtz, (&variant::TIMESTAMP_NTZ, bytes)) => {
                Some(i64::from_le_bytes(*bytes.first_chunk()?).into())
            }
            _ => None,
        };
    };
    let (unscaled, own_scale) = match (of, scalar) {
        (SparkType::Long, Scalar::Integer(number)) => return Some(number.into()),
        (SparkType::Boolean, Scalar::Boolean(flag)) => return Some(flag.into()),
        (SparkType::Double, Scalar::Double(number)) => return Some(number.to_bits().into()),
        (_, Scalar::Integer(number)) => (number.into(), 0),
        (_, Scalar::Decimal(unscaled, scale)) => (unscaled, scale),
        _ => return None,
    };
    let rescaled = |scale: u8| {
        let factor = 10_i128.checked_pow(scale.abs_diff(own_scale).into())?;
        if scale >= own_scale {
            unscaled.checked_mul(factor)
        } else {
            (unscaled % factor == 0).then(|| unscaled / factor)
        }
    };
    match *of {
        SparkType::Long => rescaled(0).filter(|number| i64::try_from(*number).is_ok()),
        SparkType::Decimal { precision, scale } => {
            rescaled(scale).filter(|it| it.unsigned_abs() < 10_u128.pow(precision.into()))
        }
        _ => None,
    }
}

fn numbers_array(of: &SparkType, numbers: &[i128], nulls: Option<NullBuffer>) -> ArrayRef {
    let bits = numbers.iter();
    match of {
        SparkType::Boolean => Arc::new(BooleanArray::new(bits.map(|bits| *bits != 0).collect(), nulls)),
        SparkType::Date => i32::array(bits.map(|bits| *bits as i32).collect(), nulls),
        SparkType::Float => f32::array(bits.map(|bits| f32::from_bits(*bits as u32)).collect(), nulls),
        SparkType::Double => f64::array(bits.map(|bits| f64::from_bits(*bits as u64)).collect(), nulls),
        SparkType::Decimal { precision: 19.., .. } => i128::array(numbers.into(), nulls),
        SparkType::Long | SparkType::Timestamp | SparkType::TimestampNtz | SparkType::Decimal { .. } => {
            i64::array(bits.map(|bits| *bits as i64).collect(), nulls)
        }
        _ => new_null_array(&of.arrow(), numbers.len()),
    }
}
