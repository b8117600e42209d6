//! Columns come back whole from each form in which they leave the engine.
#![allow(clippy::unwrap_used, reason = "a test's helpers")]

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryViewArray, BooleanArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;
use firesteel_columns::columnar::logical::{FIELD_ID, Strings};
use firesteel_columns::columnar::{Field, logical, vectors};
use firesteel_columns::primitive::Primitive;
use firesteel_columns::rows::RowWriter;
use firesteel_columns::{SparkType, list_array, rows, struct_array};
use firesteel_expressions::XorShift;
use firesteel_formats::cache::codec;

fn any_type(random: &mut XorShift, depth: u32) -> SparkType {
    use SparkType as S;
    match random.next_below(if depth == 0 { 7 } else { 11 }) {
        0 => S::Boolean,
        1 => S::Date,
        2 => S::Timestamp,
        3 => S::Decimal { precision: 12, scale: 2 },
        4 => S::Decimal { precision: 30, scale: 9 },
        5 | 6 => S::String,
        7 => S::Map(S::Int.into(), any_type(random, depth - 1).into()),
        8 => S::Struct(["first", "größer"].map(|name| (name.to_owned(), any_type(random, depth - 1))).into()),
        _ => S::Array(any_type(random, depth - 1).into()),
    }
}

/// Of any magnitude, the extremes too.
fn any_int(random: &mut XorShift) -> i32 {
    let of_any_magnitude = (random.next_double() * 2f64.powi(32)) as u32 as i32 >> random.next_below(32);
    *[i32::MIN, i32::MAX].get(random.next_below(40) as usize).unwrap_or(&of_any_magnitude)
}

fn any_column(random: &mut XorShift, of: &SparkType, rows: usize) -> ArrayRef {
    let present: Vec<_> = (0..rows).map(|_| random.next_below(5) > 0).collect();
    let numbers: Vec<_> = present.iter().map(|present| present.then(|| any_int(random))).collect();
    let numbers = numbers.into_iter();
    let offsets = OffsetBuffer::<i32>::from_lengths(numbers.clone().map(|n| n.map_or(0, |n| n as usize % 4)));
    let items = offsets[rows] as usize;
    match of {
        SparkType::Array(element) => list_array(offsets, any_column(random, element, items), Some(present.into())),
        SparkType::Map(_, value) => {
            let halves = vec![i32::array((0..items as i32).collect(), None), any_column(random, value, items)];
            list_array(offsets, struct_array(halves, None).unwrap(), Some(present.into()))
        }
        SparkType::Struct(members) => {
            struct_array(members.iter().map(|(_, of)| any_column(random, of, rows)).collect(), Some(present.into()))
        }
        _ => Ok(match of.arrow() {
            DataType::Boolean => Arc::new(numbers.map(|n| n.map(|n| n > 0)).collect::<BooleanArray>()),
            DataType::Int32 => i32::collect(numbers),
            DataType::Int64 => i64::collect(numbers.map(|n| n.map(i64::from))),
            DataType::Decimal128(..) => i128::collect(numbers.map(|n| n.map(|n| i128::from(n) << 60))),
            // Few of these are valid UTF-8.
            _ => Arc::new(
                numbers.map(|n| n.map(|n| n.to_le_bytes().repeat(n as usize % 6))).collect::<BinaryViewArray>(),
            ),
        }),
    }
    .unwrap()
}

fn columns() -> impl Iterator<Item = (SparkType, ArrayRef)> {
    let mut random = XorShift::new(1);
    (0..300).map(move |_| {
        let of = any_type(&mut random, 3);
        let column = any_column(&mut random, &of, 40).slice(7, 30);
        (of, column)
    })
}

fn through_cache(column: &ArrayRef, of: &SparkType, compresses: bool) -> (ArrayRef, usize) {
    let data = codec::write(column, of, compresses).unwrap().data;
    let chunk = [&(column.len() as u32).to_le_bytes()[..], &(data.len() as u32).to_le_bytes(), &data].concat();
    for cut in [0, 6, 10, chunk.len() / 2].into_iter().filter(|cut| *cut < chunk.len()) {
        assert!(codec::read(chunk[..cut].to_vec(), std::slice::from_ref(of)).is_err());
    }
    (codec::read(chunk, std::slice::from_ref(of)).unwrap().0.remove(0), data.len())
}

#[test]
fn through_sparks_cache() {
    for (of, column) in columns() {
        for compresses in [false, true] {
            assert_eq!(&through_cache(&column, &of, compresses).0, &column, "{of:?}");
        }
    }
}

#[test]
fn the_cache_compresses_runs_steps_and_few_values() {
    let shapes: [fn(i64) -> i64; 3] =
        [|row| row / 500, |row| (i64::MAX - 900).wrapping_add(row), |row| (row % 7) << 40];
    for shape in shapes {
        let column = i64::collect((0..2000).map(|row| (row % 100 > 0).then(|| shape(row))));
        let (read, size) = through_cache(&column, &SparkType::Long, true);
        assert_eq!(&read, &column);
        assert!(size < 2000 * 3, "{size}");
    }
}

#[test]
fn exported_nulls_hide_nothing() {
    let elements = i32::array(vec![1, 2, 3], None);
    let lists = list_array(OffsetBuffer::from_lengths([2, 1]), elements, None).unwrap();
    let structs = struct_array(vec![lists], Some(vec![false, true].into())).unwrap();
    let of = SparkType::Struct(vec![("list".into(), SparkType::Array(SparkType::Int.into()))]);
    let field = logical::arrow_field(&Field::new("", &of), Strings::AsBytes).unwrap();
    let exported = logical::export(&structs, field.data_type()).unwrap();
    let lists = exported.as_struct().column(0).as_list::<i32>();
    assert_eq!((lists.iter().flatten().count(), i32::values(lists.values())), (1, &[3][..]));
}

#[test]
fn through_logical_arrow() {
    for (of, column) in columns() {
        let field = logical::arrow_field(&Field::new("column", &of), Strings::AsBytes).unwrap();
        let exported = logical::export(&column, field.data_type()).unwrap();
        exported.to_data().validate_full().unwrap();
        assert_eq!(exported.data_type(), field.data_type());
        assert_eq!(&logical::import(&exported, &of).unwrap(), &column, "{of:?}");
    }
}

#[test]
fn through_sparks_rows() {
    for (of, column) in columns() {
        let (types, columns) = ([of], [column]);
        let chunk = RowWriter::new(&columns, &types).unwrap().chunk(0..columns[0].len()).unwrap();
        assert_eq!(rows::read(chunk, &types).unwrap().0, columns, "{types:?}");
    }
}

#[test]
fn logical_arrow_has_names_nullability_and_ids() {
    let mut field = Field::new("tags", &SparkType::Array(SparkType::String.into()));
    field.children[0] = Field { name: "element".into(), nullable: false, id: Some(7), ..field.children[0].clone() };
    let exported = logical::arrow_field(&field, Strings::Replacing).unwrap();
    let element = arrow::datatypes::Field::new("element", DataType::Utf8, false);
    let element = element.with_metadata(std::collections::HashMap::from([(FIELD_ID.to_owned(), "7".to_owned())]));
    assert_eq!(exported, arrow::datatypes::Field::new_list("tags", element, true));
}

#[test]
fn arrows_strings_replace_invalid_bytes() {
    let strings: ArrayRef = Arc::new(BinaryViewArray::from_iter_values([b"a\xFFb"]));
    assert_eq!(logical::export(&strings, &DataType::Utf8).unwrap().as_string::<i32>().value(0), "a\u{FFFD}b");
}

#[test]
fn vectors_are_read_whole_or_not_at_all() {
    let types = [SparkType::Short, SparkType::String];
    let shorts: &[u8] = &[1, 0, 1, 0xFE, 0xFF, 0, 0];
    let strings: &[u8] = b"\0\x0D\0\0\0\x01\0\0\0thirteen long\xFF";
    let chunk = [&2_u32.to_le_bytes(), shorts, strings].concat();
    let texts: ArrayRef = Arc::new(BinaryViewArray::from_iter_values([&b"thirteen long"[..], b"\xFF"]));
    assert_eq!(vectors::read(chunk.clone(), &types).unwrap(), (vec![i16::collect([Some(-2), None]), texts], 2));
    assert!((0..chunk.len()).all(|length| vectors::read(chunk[..length].to_vec(), &types).is_err()));
}
