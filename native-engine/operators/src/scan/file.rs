//! Finds the row groups and columns of one split of a Parquet file.

use std::error::Error;
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Schema, TimeUnit};
use datafusion_common::Result;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{Encoding, Type as Physical};
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData,
};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::bytes::FileBytes;
use super::shape::{Matcher, Members};
use super::{ParquetScan, Split};
use crate::{Metric, Metrics};

/// What is to be read of a split.
pub struct Layout {
    pub file: FileBytes,
    /// With only the row groups to read.
    pub footer: ArrowReaderMetadata,
    pub columns: Members,
    pub leaves: Vec<usize>,
}

impl Layout {
    /// An error is the reason to leave the split to Spark.
    pub fn of(scan: &ParquetScan, split: &Split, metrics: &Metrics) -> Result<Self, Box<dyn Error>> {
        let file = FileBytes::open(split, &scan.peer)?;
        let footer = ParquetMetaDataReader::new().parse_and_finish(&file)?;
        let about = footer.file_metadata();
        let mut matcher = Matcher::new(scan, &footer);
        let columns = matcher.root()?;
        let leaves = matcher.leaves;

        let mut groups: Vec<_> = footer.row_groups().iter().filter(|g| split.bytes.contains(&midpoint(g))).collect();
        let in_split = groups.len();
        groups.retain(|group| !scan.bounds.iter().any(|bound| bound.excludes(group, &columns)));
        metrics.add(Metric::RowGroupsSkipped, in_split - groups.len());
        if groups.iter().any(|group| leaves.iter().any(|leaf| may_be_refused(group.column(*leaf)))) {
            return Err("only some of Spark's readers accept a column's encoding".into());
        }
        let numbered = (0..).zip(&groups);
        let chunks = numbered.flat_map(|(n, group)| leaves.iter().map(move |leaf| (n, bytes_of(group.column(*leaf)))));
        if chunks.clone().any(|(_, chunk)| chunk.start > chunk.end || chunk.end > split.file_size) {
            return Err("a column chunk lies outside the file".into());
        }
        metrics.add(Metric::BytesRead, chunks.clone().map(|(_, chunk)| (chunk.end - chunk.start) as usize).sum());
        file.expect(chunks)?;

        let plain = Arc::new(SchemaDescriptor::new(without_annotations(&about.schema_descr().root_schema_ptr())?));
        let hint =
            Schema::new(parquet_to_arrow_schema(&plain, None)?.fields().iter().map(decoded_as).collect::<Vec<_>>());
        let rows = groups.iter().map(|group| group.num_rows()).sum();
        let about = FileMetaData::new(about.version(), rows, None, None, plain, None);
        let footer = Arc::new(ParquetMetaData::new(about, groups.into_iter().cloned().collect()));
        let footer = ArrowReaderMetadata::try_new(footer, ArrowReaderOptions::new().with_schema(Arc::new(hint)))?;
        Ok(Self { file, footer, columns, leaves })
    }
}

fn may_be_refused(chunk: &ColumnChunkMetaData) -> bool {
    let is_narrow_decimal = (1..=18).contains(&chunk.column_descr().type_precision());
    is_narrow_decimal && chunk.column_type() == Physical::BYTE_ARRAY
        || chunk.encodings().any(|encoding| encoding == Encoding::BYTE_STREAM_SPLIT)
}

/// A row group belongs to the split that holds this position.
fn midpoint(group: &RowGroupMetaData) -> u64 {
    group.columns().first().map_or(0, |first| bytes_of(first).start + group.compressed_size() as u64 / 2)
}

fn bytes_of(chunk: &ColumnChunkMetaData) -> Range<u64> {
    let data = chunk.data_page_offset();
    let start = chunk.dictionary_page_offset().filter(|offset| (1..data).contains(offset)).unwrap_or(data);
    start as u64..start.saturating_add(chunk.compressed_size()) as u64
}

/// The schema with bare leaves, which decode without conversion and without a check for UTF-8.
fn without_annotations(of: &TypePtr) -> parquet::errors::Result<TypePtr> {
    let info = of.get_basic_info();
    if of.is_primitive() {
        let is_decimal = of.get_precision() > 0;
        return Ok(match of.get_physical_type() {
            Physical::FIXED_LEN_BYTE_ARRAY => Arc::clone(of),
            Physical::BYTE_ARRAY if is_decimal => Arc::clone(of),
            physical => {
                Arc::new(Type::primitive_type_builder(of.name(), physical).with_repetition(info.repetition()).build()?)
            }
        });
    }
    let fields = of.get_fields().iter().map(without_annotations).collect::<Result<_, _>>()?;
    Ok(Arc::new(Type::GroupType { basic_info: info.clone(), fields }))
}

fn decoded_as(field: &FieldRef) -> FieldRef {
    let of = match field.data_type() {
        DataType::Binary => DataType::BinaryView,
        // Only INT96 is still a timestamp. In nanoseconds it would overflow.
        DataType::Timestamp(..) => DataType::Timestamp(TimeUnit::Microsecond, None),
        DataType::List(element) => DataType::List(decoded_as(element)),
        DataType::Map(entry, sorted) => DataType::Map(decoded_as(entry), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(decoded_as).collect()),
        other => other.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(of))
}
