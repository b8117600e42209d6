use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray, RecordBatch, UInt32Array};
use arrow::compute::take;
use bytes::Bytes;
use firesteel_columns::primitive::Primitive;
use firesteel_expressions::XorShift;
use parquet::arrow::ArrowWriter;
use parquet::basic::Encoding;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaDataReader};
use parquet::file::properties::{WriterProperties, WriterVersion};
use parquet::file::serialized_reader::SerializedPageReader;

use super::FlatColumn;

const ROWS: usize = 3000;

fn values(random: &mut XorShift) -> ArrayRef {
    let (distinct, null_share, run) = (1 << random.next_below(13), random.next_below(6), 1 + random.next_below(3) * 20);
    let kind = random.next_below(4);
    let mut numbers = Vec::new();
    while numbers.len() < ROWS {
        let number = (random.next_below(5) >= null_share).then(|| random.next_below(distinct));
        numbers.extend(std::iter::repeat_n(number, 1 + random.next_below(run) as usize));
    }
    let numbers = numbers.into_iter().take(ROWS);
    match kind {
        0 => i32::collect(numbers.map(|n| n.map(|n| -(n as i32)))),
        1 => i64::collect(numbers.map(|n| n.map(|n| i64::from(n) << 40))),
        2 => f64::collect(numbers.map(|n| n.map(f64::from))),
        _ => Arc::new(numbers.map(|n| n.map(|n| n.to_string().repeat(n as usize % 7))).collect::<BinaryViewArray>()),
    }
}

fn write(values: &ArrayRef, random: &mut XorShift) -> (Vec<u8>, ColumnChunkMetaData) {
    let properties = WriterProperties::builder()
        .set_writer_version([WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0][random.next_below(2) as usize])
        .set_encoding(Encoding::PLAIN)
        .set_dictionary_enabled(random.next_below(4) > 0)
        .set_dictionary_page_size_limit(1 << random.next_below(20))
        .set_write_batch_size(37)
        .set_data_page_row_count_limit(1 + random.next_below(1500) as usize);
    let batch = RecordBatch::try_from_iter([("values", Arc::clone(values))]).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(&batch).unwrap();
    let file = writer.into_inner().unwrap();
    let footer = ParquetMetaDataReader::new().parse_and_finish(&Bytes::from(file.clone())).unwrap();
    (file, footer.row_group(0).column(0).clone())
}

fn open(file: Vec<u8>, chunk: &ColumnChunkMetaData) -> Box<dyn FlatColumn> {
    assert!(super::is_supported(chunk));
    super::open(chunk, Box::new(SerializedPageReader::new(Arc::new(Bytes::from(file)), chunk, ROWS, None).unwrap()))
}

#[test]
fn gives_the_wanted_rows() {
    let mut random = XorShift::new(1);
    for _ in 0..400 {
        let values = values(&mut random);
        let (file, chunk) = write(&values, &mut random);
        let (mut column, mut start) = (open(file, &chunk), 0);
        while start < ROWS {
            let (count, share) = ((1 + random.next_below(700) as usize).min(ROWS - start), random.next_below(5));
            let wanted: Vec<_> = (0..count as u32).filter(|_| random.next_below(64) < share.pow(3)).collect();
            let expected = take(&values.slice(start, count), &UInt32Array::from(wanted.clone()), None).unwrap();
            let actual = column.read(start, count, (share < 4).then_some(&wanted)).unwrap();
            actual.to_data().validate_full().unwrap();
            assert_eq!(&actual, &expected);
            start += count;
        }
    }
}

#[test]
fn damaged_pages_give_an_error_or_valid_arrays() {
    let (mut random, mut refused) = (XorShift::new(2), 0);
    for _ in 0..1000 {
        let (mut file, chunk) = write(&values(&mut random), &mut random);
        for _ in 0..3 {
            file[4 + random.next_below(chunk.compressed_size() as u32) as usize] = random.next_below(256) as u8;
        }
        match open(file, &chunk).read(0, ROWS, None) {
            Ok(decoded) => decoded.to_data().validate_full().unwrap(),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 100, "{refused}");
}

#[test]
#[allow(deprecated, reason = "old writers list BIT_PACKED")]
fn a_chunk_need_not_list_the_encoding_of_its_null_flags() {
    use parquet::basic::Encoding::{BIT_PACKED, PLAIN, RLE};
    let schema = parquet::schema::parser::parse_message_type("message m { optional int32 n; }").unwrap();
    let column = parquet::schema::types::SchemaDescriptor::new(schema.into()).column(0);
    let is_supported = |encodings: &[_]| {
        let chunk = super::ColumnChunkMetaData::builder(column.clone()).set_encodings(encodings.to_vec());
        super::is_supported(&chunk.build().unwrap())
    };
    assert!(is_supported(&[PLAIN]) && is_supported(&[PLAIN, RLE, BIT_PACKED]));
    assert!(!is_supported(&[PLAIN, BIT_PACKED]));
}
