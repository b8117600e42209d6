//! Puts a shredded value together again, as Spark's reader does.

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray};
use firesteel_columns::SparkType;
use firesteel_columns::primitive::Primitive;
use firesteel_expressions::variant::{self, Builder, Variant};

use super::{TYPED_VALUE, VALUE};
use crate::java_strings::mended;

/// The columns of one level of a variant.
pub struct Shredded<'a> {
    group: &'a ArrayRef,
    pub value: Option<&'a BinaryViewArray>,
    pub typed: Option<(&'a ArrayRef, Typed<'a>)>,
}

pub enum Typed<'a> {
    Scalar(&'a SparkType),
    Array(Box<Shredded<'a>>),
    Object(Vec<(&'a str, Shredded<'a>)>),
}

pub fn member<'a>(group: &'a ArrayRef, of: &'a SparkType, name: &str) -> Option<(&'a ArrayRef, &'a SparkType)> {
    let SparkType::Struct(members) = of else { return None };
    let position = members.iter().position(|(own, _)| own == name)?;
    Some((group.as_struct().column(position), &members[position].1))
}

impl<'a> Shredded<'a> {
    pub fn new(group: &'a ArrayRef, of: &'a SparkType) -> Self {
        let typed = member(group, of, TYPED_VALUE).map(|(array, of)| {
            let typed = match of {
                SparkType::Array(element) => Typed::Array(Self::new(array.as_list::<i32>().values(), element).into()),
                SparkType::Struct(members) => {
                    let members = members.iter().zip(array.as_struct().columns());
                    Typed::Object(members.map(|((name, of), group)| (name.as_str(), Self::new(group, of))).collect())
                }
                scalar => Typed::Scalar(scalar),
            };
            (array, typed)
        });
        Self { group, value: member(group, of, VALUE).map(|(array, _)| array.as_binary_view()), typed }
    }

    pub fn typed_at(&self, row: usize) -> Option<&(&'a ArrayRef, Typed<'a>)> {
        self.typed.as_ref().filter(|(array, _)| array.is_valid(row))
    }

    pub fn value_at(&self, row: usize) -> Option<&'a [u8]> {
        self.value.filter(|values| values.is_valid(row)).map(|values| values.value(row))
    }

    /// Whether an object has this member. Returns `None` if the row is malformed.
    pub fn is_present(&self, row: usize) -> Option<bool> {
        self.group.is_valid(row).then(|| self.typed_at(row).is_some() || self.value_at(row).is_some())
    }

    /// Returns `None` if the row is malformed.
    pub fn rebuild(&self, row: usize, metadata: &'a [u8], builder: &mut Builder<'a>, out: &mut Vec<u8>) -> Option<()> {
        self.group.is_valid(row).then_some(())?;
        let Some((array, typed)) = self.typed_at(row) else {
            return builder.copy(Variant::of_parts(self.value_at(row)?, metadata)?, out);
        };
        let container = builder.open(out);
        match typed {
            Typed::Scalar(of) => push_scalar(out, array, of, row),
            Typed::Array(element) => {
                let offsets = &array.as_list::<i32>().offsets()[row..];
                for index in offsets[0]..offsets[1] {
                    builder.add_member(container, None, out);
                    element.rebuild(index as usize, metadata, builder, out)?;
                }
                builder.close(container, false, out)
            }
            Typed::Object(members) => {
                for (name, member) in members {
                    if member.is_present(row)? {
                        builder.add_member(container, Some(name.as_bytes().into()), out);
                        member.rebuild(row, metadata, builder, out)?;
                    }
                }
                if let Some(others) = self.value_at(row) {
                    let others = Variant::of_parts(others, metadata)?.container().filter(|it| it.is_object())?;
                    for position in 0..others.count {
                        let key =
                            others.key(position).filter(|key| members.iter().all(|it| it.0.as_bytes() != *key))?;
                        builder.add_member(container, Some(key.into()), out);
                        builder.copy(others.value(position)?, out)?;
                    }
                }
                builder.close(container, true, out)
            }
        }
    }
}

fn push_scalar(out: &mut Vec<u8>, array: &ArrayRef, of: &SparkType, row: usize) -> Option<()> {
    let mut fixed = |first_byte: u8, bytes: &[u8]| out.extend([first_byte].iter().chain(bytes));
    match *of {
        SparkType::Date => fixed(variant::DATE, &i32::values(array)[row].to_le_bytes()),
        SparkType::Timestamp => fixed(variant::TIMESTAMP, &i64::values(array)[row].to_le_bytes()),
        SparkType::TimestampNtz => fixed(variant::TIMESTAMP_NTZ, &i64::values(array)[row].to_le_bytes()),
        SparkType::Float => {
            let number = f32::values(array)[row];
            fixed(variant::FLOAT, &if number.is_nan() { f32::NAN } else { number }.to_le_bytes());
        }
        SparkType::Double => {
            let number = f64::values(array)[row];
            fixed(variant::DOUBLE, &if number.is_nan() { f64::NAN } else { number }.to_le_bytes());
        }
        SparkType::Boolean => variant::push_boolean(out, array.as_boolean().value(row)),
        SparkType::Byte => variant::push_integer(out, i8::values(array)[row].into()),
        SparkType::Short => variant::push_integer(out, i16::values(array)[row].into()),
        SparkType::Int => variant::push_integer(out, i32::values(array)[row].into()),
        SparkType::Long => variant::push_integer(out, i64::values(array)[row]),
        SparkType::Decimal { precision: ..=18, scale } => {
            variant::push_decimal(out, i64::values(array)[row].into(), scale)
        }
        SparkType::Decimal { scale, .. } => variant::push_decimal(out, i128::values(array)[row], scale),
        SparkType::String => variant::push_string(out, &mended(array.as_binary_view().value(row))),
        SparkType::Binary => variant::push_sized(out, variant::BINARY, array.as_binary_view().value(row)),
        _ => return None,
    }
    Some(())
}
