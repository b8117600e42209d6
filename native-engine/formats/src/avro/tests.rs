use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray};
use arrow::datatypes::Int64Type;
use firesteel_columns::SparkType;
use firesteel_expressions::XorShift;
use firesteel_proto::AvroShape;
use firesteel_proto::avro_shape::Kind;

use super::columns::RecordBuilder;
use super::input::AvroDecoder;
use crate::scan::calendar::FileCalendar;

fn shape(kind: Kind, children: Vec<AvroShape>) -> AvroShape {
    AvroShape { kind: kind.into(), children, ..AvroShape::default() }
}

/// A record of an unwanted map of strings, and a nullable array of longs.
fn read(bytes: &[u8], records: usize) -> Option<ArrayRef> {
    let longs = shape(Kind::Array, vec![shape(Kind::Long, Vec::new())]);
    let wanted = AvroShape { target: Some(0), ..shape(Kind::Union, vec![shape(Kind::Null, Vec::new()), longs]) };
    let fields = vec![shape(Kind::Map, vec![shape(Kind::String, Vec::new())]), wanted];
    let mut record =
        RecordBuilder::new(&shape(Kind::Record, fields), vec![SparkType::Array(SparkType::Long.into())]).unwrap();
    let mut input = AvroDecoder(bytes);
    (0..records).try_for_each(|_| record.read(&mut input))?;
    record.finish(records, &FileCalendar::Gregorian, &firesteel_runtime::testing::callback(Vec::new())).unwrap().pop()
}

/// The second block of the array has a negative count, and so a size.
const TWO_RECORDS: &[u8] = &[2, 2, b'k', 0, 0, 2, 2, 1, 1, 4, 0x80, 1, 0, 0, 0];

#[test]
fn blocks_of_items_are_joined() {
    let lists = ListArray::from_iter_primitive::<Int64Type, _, _>([Some(vec![Some(-1), Some(64)]), None]);
    assert_eq!(read(TWO_RECORDS, 2), Some(Arc::new(lists) as ArrayRef));
}

#[test]
fn damaged_records_give_none_or_valid_arrays() {
    let mut random = XorShift::new(1);
    let mut refused = 0;
    for _ in 0..5000 {
        let mut bytes = TWO_RECORDS.repeat(4);
        for _ in 0..3 {
            let at = random.next_below(bytes.len() as u32) as usize;
            bytes[at] = random.next_below(256) as u8;
        }
        match read(&bytes, 8) {
            Some(column) => column.to_data().validate_full().unwrap(),
            None => refused += 1,
        }
    }
    assert!((1000..5000).contains(&refused), "{refused}");
}
