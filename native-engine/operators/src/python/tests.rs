use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryViewArray, Int64Array};
use firesteel_columns::SparkType;
use firesteel_proto::{PythonRecordKind, python_input};
use firesteel_runtime::testing::{batch, callback, collect, node_over, source};

use super::{PythonInput, PythonResults};

const TYPES: [SparkType; 2] = [SparkType::Long, SparkType::String];

fn columns() -> Vec<ArrayRef> {
    let string = |row: i64| (row % 7 > 0).then(|| vec![0xff; row as usize % 20]);
    let numbers = Int64Array::from_iter_values((0..1000).map(|row| row / 400));
    vec![Arc::new(numbers), Arc::new((0..1000).map(string).collect::<BinaryViewArray>())]
}

fn arrow(large_offsets: bool) -> Option<python_input::Arrow> {
    Some(python_input::Arrow { max_rows: 300, max_bytes: 1 << 20, large_offsets, as_struct: false })
}

fn records(input: PythonInput, columns: &[ArrayRef]) -> Vec<Vec<u8>> {
    let node = node_over(&input.types, vec![source(columns, &input.types, 128)]);
    let records = collect(&input.plan(node).unwrap()).unwrap();
    records.column(0).as_binary::<i32>().iter().flatten().map(<[u8]>::to_vec).collect()
}

fn is(record: &[u8], kind: PythonRecordKind) -> bool {
    record.last() == Some(&(kind as u8))
}

#[test]
fn echoed_arguments_meet_their_held_columns() {
    for (arrow, large_offsets) in [(arrow(false), false), (arrow(true), true), (None, false)] {
        let input = PythonInput { types: TYPES.to_vec(), held_columns: Some(1), key_columns: None, arrow };
        let (frames, results): (Vec<_>, Vec<_>) =
            records(input, &columns()).into_iter().partition(|record| is(record, PythonRecordKind::HeldFrame));
        let rows_per_result = if arrow.is_some() { 300 } else { 128 };
        let frames = frames.into_iter().enumerate().map(|(index, frame)| (128 * index, 1, frame));
        let results = results.into_iter().enumerate().map(|(index, result)| (rows_per_result * index, 0, result));
        let mut answers: Vec<_> = frames.chain(results).collect();
        answers.sort();
        let callback = callback(answers.into_iter().map(|(_, _, record)| Some(record)).collect());
        let results = PythonResults { callback, types: TYPES.to_vec(), held_columns: Some(1), large_offsets };
        assert_eq!(collect(&results.plan(node_over(&TYPES, Vec::new())).unwrap()).unwrap(), batch(columns()));
    }
}

#[test]
fn no_batch_spans_two_groups() {
    let (mut columns, mut types) = (columns(), TYPES.to_vec());
    columns.reverse();
    types.reverse();
    let input = PythonInput { types, held_columns: None, key_columns: Some(1), arrow: arrow(false) };
    let starts: Vec<_> =
        records(input, &columns).iter().map(|record| is(record, PythonRecordKind::GroupStart)).collect();
    assert_eq!(starts, [true, false, false, true, false, false, true, false]);
}
