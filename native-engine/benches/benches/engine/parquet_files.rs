//! Our Parquet decoder and encoder beside those of the `parquet` crate, on uncompressed pages.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Float64Array, RecordBatch};
use arrow::compute::{filter_record_batch, nullif};
use bytes::Bytes;
use criterion::Criterion;
use datafusion_common::{DataFusionError, Result};
use firesteel_columns::SparkType;
use firesteel_columns::columnar::Field;
use firesteel_formats::parquet::read::flat;
use firesteel_formats::parquet::write::ParquetEncoder;
use firesteel_formats::write::{FileEncoder, Segments};
use firesteel_proto::parquet_leaf::Storage;
use firesteel_proto::{ParquetLeaf, ParquetWrite};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReaderBuilder, RowSelection};
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::serialized_reader::SerializedPageReader;

use crate::harness::{BATCH_ROWS, jvm, names, numbers};
use crate::{ROWS, time};

fn columns() -> Result<Vec<(&'static str, SparkType, Storage, ArrayRef)>> {
    let (few, many) = (numbers(1, ROWS, 1000), numbers(2, ROWS, 1 << 30));
    let doubles: Float64Array = many.unary(|number| number as f64 / 7.0);
    Ok(vec![
        ("few integers", SparkType::Long, Storage::Int64, Arc::new(few.clone())),
        ("few integers and nulls", SparkType::Long, Storage::Int64, nullif(&few, &one_in(10))?),
        ("distinct integers", SparkType::Long, Storage::Int64, Arc::new(many.clone())),
        ("distinct doubles and nulls", SparkType::Double, Storage::Double, nullif(&doubles, &one_in(10))?),
        ("few strings", SparkType::String, Storage::Binary, Arc::new(names(&few))),
        ("distinct strings", SparkType::String, Storage::Binary, Arc::new(names(&many))),
    ])
}

fn one_in(rows: u32) -> BooleanArray {
    BooleanArray::from_unary(&numbers(3, ROWS, rows), |number| number == 0)
}

fn failed(error: ParquetError) -> DataFusionError {
    DataFusionError::External(error.into())
}

fn batch_starts() -> impl Iterator<Item = usize> {
    (0..ROWS).step_by(BATCH_ROWS)
}

fn written_by_the_crate(column: &ArrayRef) -> Result<Bytes> {
    let batch = RecordBatch::try_from_iter_with_nullable([("column", Arc::clone(column), true)])?;
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).map_err(failed)?;
    batch_starts().try_for_each(|first| writer.write(&batch.slice(first, BATCH_ROWS))).map_err(failed)?;
    Ok(writer.into_inner().map_err(failed)?.into())
}

fn decode(file: &Bytes, wanted: Option<&BooleanArray>) -> parquet::errors::Result<usize> {
    let footer = ParquetMetaDataReader::new().parse_and_finish(file)?;
    let chunk = footer.row_group(0).column(0);
    let mut column = flat::open(chunk, Box::new(SerializedPageReader::new(Arc::new(file.clone()), chunk, ROWS, None)?));
    let read = |first: usize| {
        let rows: Option<Vec<_>> =
            wanted.map(|mask| mask.values().slice(first, BATCH_ROWS).set_indices_u32().collect());
        Ok(column.read(first, BATCH_ROWS, rows.as_deref())?.len())
    };
    batch_starts().map(read).sum()
}

/// The crate can skip the unwanted rows, or decode all and filter them. Both are timed.
fn decode_with_the_crate(file: &Bytes, wanted: Option<&BooleanArray>, skips: bool) -> Result<usize> {
    let mut reader =
        ParquetRecordBatchReaderBuilder::try_new(file.clone()).map_err(failed)?.with_batch_size(BATCH_ROWS);
    if let (Some(mask), true) = (wanted, skips) {
        reader = reader.with_row_selection(RowSelection::from_filters(std::slice::from_ref(mask)));
    }
    let mut rows = 0;
    for (first, batch) in batch_starts().zip(reader.build().map_err(failed)?) {
        rows += match wanted.filter(|_| !skips) {
            Some(mask) => filter_record_batch(&batch?, &mask.slice(first, BATCH_ROWS))?.num_rows(),
            None => batch?.num_rows(),
        };
    }
    Ok(rows)
}

pub fn decoding(criterion: &mut Criterion) -> Result<()> {
    let some = one_in(20);
    for (name, _, _, column) in columns()? {
        let file = written_by_the_crate(&column)?;
        for (share, wanted) in [("all", None), ("5%", Some(&some))] {
            let group = format!("parquet decoding, {share} of {name}");
            time(criterion, [&group, "ours"], ROWS, || decode(&file, wanted).map_err(failed))?;
            time(criterion, [&group, "crate"], ROWS, || decode_with_the_crate(&file, wanted, false))?;
            if wanted.is_some() {
                time(criterion, [&group, "crate, skipping"], ROWS, || decode_with_the_crate(&file, wanted, true))?;
            }
        }
    }
    Ok(())
}

fn encode(of: &SparkType, storage: Storage, column: &ArrayRef) -> Result<Segments> {
    let how = ParquetWrite {
        leaves: vec![ParquetLeaf { storage: storage.into(), has_dictionary: true, ..ParquetLeaf::default() }],
        row_group_bytes: 128 << 20,
        row_group_rows: u32::MAX,
        page_bytes: 1 << 20,
        page_rows: 20_000,
        dictionary_bytes: 1 << 20,
        ..ParquetWrite::default()
    };
    let mut encoder = ParquetEncoder::new(&how, vec![Field::new("column", of)], &jvm(Vec::new()))?;
    let mut segments = Segments::new();
    let mut first = 0;
    while first < ROWS {
        let rows = BATCH_ROWS.min(ROWS - first);
        first += encoder.write(&[column.slice(first, rows)], rows, &mut segments)?;
    }
    encoder.flush(&mut segments)?;
    Ok(segments)
}

pub fn encoding(criterion: &mut Criterion) -> Result<()> {
    for (name, of, storage, column) in columns()? {
        let group = format!("parquet encoding, {name}");
        time(criterion, [&group, "ours"], ROWS, || encode(&of, storage, &column))?;
        time(criterion, [&group, "crate"], ROWS, || written_by_the_crate(&column))?;
    }
    Ok(())
}
