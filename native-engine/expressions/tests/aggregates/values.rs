//! Values of any type, in which the oracles are written, and their conversion to and from arrays.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;
use firesteel_columns::primitive::{Integer, Primitive};
use firesteel_columns::{SparkType, list_array, repeated, with_integer};
use firesteel_expressions::XorShift;

#[derive(Clone, Debug)]
pub enum Value {
    Null,
    Boolean(bool),
    /// An integer of any width, or an unscaled decimal.
    Integer(i128),
    Double(f64),
    Bytes(Vec<u8>),
    /// The elements of an array, or the fields of a struct.
    List(Vec<Value>),
}

impl Value {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn integer(&self) -> i128 {
        let Self::Integer(value) = self else { panic!("{self:?} is no integer") };
        *value
    }

    pub fn double(&self) -> f64 {
        let Self::Double(value) = self else { panic!("{self:?} is no double") };
        *value
    }

    /// Empty for a null.
    pub fn elements(&self) -> &[Self] {
        if let Self::List(elements) = self { elements } else { &[] }
    }

    /// Spark's order: null is least, NaN is greatest, and the two zeros are equal.
    pub fn compare(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Boolean(a), Self::Boolean(b)) => a.cmp(b),
            (Self::Integer(a), Self::Integer(b)) => a.cmp(b),
            (Self::Double(a), Self::Double(b)) => a.partial_cmp(b).unwrap_or(a.is_nan().cmp(&b.is_nan())),
            (Self::Bytes(a), Self::Bytes(b)) => a.cmp(b),
            (Self::List(a), Self::List(b)) => {
                let first_difference = a.iter().zip(b).map(|(a, b)| a.compare(b)).find(|order| order.is_ne());
                first_difference.unwrap_or(a.len().cmp(&b.len()))
            }
            _ => other.is_null().cmp(&self.is_null()),
        }
    }

    /// Without a tolerance, doubles must have the same bits.
    pub fn matches(&self, other: &Self, tolerance: f64) -> bool {
        match (self, other) {
            (Self::Double(a), Self::Double(b)) => {
                a.to_bits() == b.to_bits() || (a - b).abs() < tolerance * a.abs().max(1.0)
            }
            (Self::List(a), Self::List(b)) => {
                a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.matches(b, tolerance))
            }
            _ => std::mem::discriminant(self) == std::mem::discriminant(other) && self.compare(other).is_eq(),
        }
    }
}

pub fn decimal(precision: u8, scale: u8) -> SparkType {
    SparkType::Decimal { precision, scale }
}

pub fn array_of(element: SparkType) -> SparkType {
    SparkType::Array(Box::new(element))
}

/// Few distinct values, so that ties and repeats are common. Sums of the doubles are exact.
pub fn ordinary(of: &SparkType, random: &mut XorShift) -> Value {
    let number = i128::from(random.next_below(41)) - 20;
    match of {
        SparkType::Boolean => Value::Boolean(number > 0),
        SparkType::Double => Value::Double(number as f64 / 4.0),
        // Some are too long to lie within their view.
        SparkType::String => Value::Bytes((number % 5).to_string().repeat(number.unsigned_abs() as usize).into()),
        SparkType::Array(element) => {
            let length = random.next_below(3);
            let any_element = |_| if random.next_below(5) == 0 { Value::Null } else { ordinary(element, random) };
            Value::List((0..length).map(any_element).collect())
        }
        SparkType::Long => Value::Integer(number * 0x1_0000_0001),
        _ => Value::Integer(number),
    }
}

pub fn to_array(of: &SparkType, values: &[Value]) -> ArrayRef {
    let present = || values.iter().map(|value| Some(value).filter(|value| !value.is_null()));
    match of {
        SparkType::Boolean => {
            Arc::new(present().map(|value| Some(matches!(value?, Value::Boolean(true)))).collect::<BooleanArray>())
        }
        SparkType::Double => f64::collect(present().map(|value| value.map(Value::double))),
        SparkType::String | SparkType::Binary => {
            let strings = values.iter().map(|value| if let Value::Bytes(bytes) = value { Some(bytes) } else { None });
            Arc::new(strings.collect::<BinaryViewArray>())
        }
        SparkType::Array(element) => {
            let offsets = OffsetBuffer::from_lengths(values.iter().map(|value| value.elements().len()));
            let elements: Vec<_> = values.iter().flat_map(Value::elements).cloned().collect();
            let nulls = values.iter().map(|value| !value.is_null()).collect();
            list_array(offsets, to_array(element, &elements), Some(nulls)).unwrap()
        }
        _ => with_integer!(
            of.arrow(),
            T => T::collect(present().map(|value| Some(T::truncate(value?.integer())))),
            panic!("no test has values of {of:?}")
        ),
    }
}

pub fn from_array(array: &ArrayRef) -> Vec<Value> {
    let array = repeated::flatten(array).unwrap();
    array.to_data().validate_full().unwrap();
    (0..array.len()).map(|row| value_at(&array, row)).collect()
}

fn value_at(array: &ArrayRef, row: usize) -> Value {
    match array.data_type() {
        _ if array.is_null(row) => Value::Null,
        DataType::Boolean => Value::Boolean(array.as_boolean().value(row)),
        DataType::Float64 => Value::Double(f64::values(array)[row]),
        DataType::BinaryView => Value::Bytes(array.as_binary_view().value(row).into()),
        DataType::List(_) => {
            let elements = array.as_list::<i32>().value(row);
            Value::List((0..elements.len()).map(|index| value_at(&elements, index)).collect())
        }
        DataType::Struct(_) => {
            Value::List(array.as_struct().columns().iter().map(|field| value_at(field, row)).collect())
        }
        other => with_integer!(other, T => integer_at::<T>(array, row), panic!("no test has values of {other}")),
    }
}

fn integer_at<T: Integer>(array: &ArrayRef, row: usize) -> Value {
    Value::Integer(T::values(array)[row].into())
}
