use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, RecordBatch};
use arrow::datatypes::Schema;
use firesteel_expressions::columnar::Field;
use firesteel_expressions::columnar::logical::{self, Strings};
use firesteel_expressions::primitive::Primitive;
use firesteel_expressions::{SparkType, struct_array};
use firesteel_proto::parquet_read::{Abilities, Skipping};
use firesteel_proto::{FileSplit, ParquetRead};
use parquet::arrow::ArrowWriter;
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use super::Parquet;
use super::sizing::batch_rows;
use crate::scan::failure::AnyError;
use crate::scan::tests::open;
use crate::scan::{Format, SplitRequest};
use crate::{Metrics, testing};

const MODERN: Abilities =
    Abilities { is_vectorised: true, widens: true, decodes_byte_stream_split: false, keeps_empty_structs: true };

/// Writes one column, and reads it as another. Gives none if the file is taken to lack it.
fn reread(written: &Field, column: &ArrayRef, wanted: Field, spark: Abilities) -> Result<Option<ArrayRef>, AnyError> {
    let field = logical::arrow_field(written, Strings::Replacing)?;
    let exported = logical::export(column, field.data_type())?;
    let batch = RecordBatch::try_new(Arc::new(Schema::new(vec![field])), vec![exported])?;
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None)?;
    writer.write(&batch)?;
    let file = open(&writer.into_inner()?, None);

    let how = ParquetRead { skipping: Some(Skipping::default()), abilities: Some(spark), ..ParquetRead::default() };
    let format = Parquet { how, fields: vec![wanted], rebase_callback: testing::callback(Vec::new()).into() };
    let split = FileSplit { length: file.size(), ..FileSplit::default() };
    let metrics = Metrics::default();
    let request = SplitRequest {
        split: &split,
        file: &file,
        metrics: &metrics,
        is_filtered: false,
        row_filters: Default::default(),
        ignores_damage: false,
        stops_early: false,
    };
    let mut reader = format.open(&request)?;
    assert_eq!(reader.advance()?, Some(0..column.len() as u64));
    reader.column(0, None)
}

#[test]
fn types_are_widened_only_if_spark_does_so() {
    let decimal = |precision, scale| SparkType::Decimal { precision, scale };
    let (ints, longs) = (i32::collect([Some(-3), None]), i64::collect([Some(-3), None]));
    for (stored, column, wanted, expected) in [
        (SparkType::Int, &ints, SparkType::Long, longs.clone()),
        (SparkType::Int, &ints, SparkType::Double, f64::collect([Some(-3.0), None])),
        (SparkType::Date, &ints, SparkType::TimestampNtz, i64::collect([Some(-259_200_000_000), None])),
        (decimal(5, 1), &longs, decimal(9, 3), i64::collect([Some(-300), None])),
        (decimal(12, 1), &longs, decimal(30, 1), i128::collect([Some(-3), None])),
        (SparkType::Long, &longs, decimal(22, 2), i128::collect([Some(-300), None])),
    ] {
        let read = |spark| reread(&Field::new("n", &stored), column, Field::new("N", &wanted), spark);
        assert_eq!(read(MODERN).unwrap(), Some(expected));
        assert!(read(Abilities { widens: false, ..MODERN }).is_err());
    }
    let narrower = Field::new("n", &decimal(5, 2));
    assert!(reread(&Field::new("n", &decimal(5, 1)), &longs, narrower, MODERN).is_err());
}

fn with_member(name: &str, id: Option<i32>) -> Field {
    let mut field = Field::new("outer", &SparkType::Struct(vec![(name.into(), SparkType::Int)]));
    field.children[0].id = id;
    field
}

#[test]
fn a_field_with_an_id_is_found_by_that_alone() {
    let present = || Some(vec![true, false].into());
    let column = struct_array(vec![i32::collect([Some(1), None])], present()).unwrap();
    let read = |wanted, spark| reread(&with_member("before", Some(4)), &column, wanted, spark).unwrap();
    assert_eq!(read(with_member("after", Some(4)), MODERN), Some(column.clone()));
    assert_eq!(read(with_member("before", None), MODERN), Some(column.clone()));

    let emptied = struct_array(vec![i32::collect([None, None])], present()).unwrap();
    assert_eq!(read(with_member("before", Some(5)), MODERN), Some(emptied));
    assert_eq!(read(with_member("before", Some(5)), Abilities { keeps_empty_structs: false, ..MODERN }), None);
}

#[test]
fn a_run_of_wide_rows_makes_batches_smaller() {
    let wide = vec![b'x'; 1 << 16];
    let values = (0..100_000).map(|row| if (50_000..50_640).contains(&row) { &wide[..] } else { b"" });
    let column: ArrayRef = Arc::new(BinaryArray::from_iter_values(values));
    let batch = RecordBatch::try_from_iter([("text", column)]).unwrap();
    for has_index in [true, false] {
        let properties = WriterProperties::builder()
            .set_dictionary_enabled(false)
            .set_write_batch_size(16)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_offset_index_disabled(!has_index);
        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
        writer.write(&batch).unwrap();
        let file = open(&writer.into_inner().unwrap(), None);
        let footer = ParquetMetaDataReader::new().parse_and_finish(&file).unwrap();
        assert_eq!(footer.row_group(0).column(0).offset_index_range().is_some(), has_index);
        assert_eq!(batch_rows(&file, footer.row_group(0), &[0]).unwrap(), 256);
    }
}
