//! Reads one split of a local Parquet file.

use std::error::Error;
use std::fs::File;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, FieldRef, Schema, TimeUnit};
use datafusion_common::Result;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_schema};
use parquet::basic::Type as Physical;
use parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::shape::{Matcher, Members};
use super::{ParquetScan, Split};
use crate::batch::BATCH_ROWS;
use crate::{Metric, Metrics};

pub struct Reader {
    batches: ParquetRecordBatchReader,
    columns: Members,
    /// Some rows have been read.
    pub started: bool,
}

impl Reader {
    /// An error is the reason to leave the split to Spark.
    pub fn open(scan: &ParquetScan, split: &Split, metrics: &Metrics) -> Result<Self, Box<dyn Error>> {
        if split.path.is_empty() {
            return Err("the file is not local".into());
        }
        let file = File::open(&split.path)?;
        let footer = ParquetMetaDataReader::new().parse_and_finish(&file)?;
        let about = footer.file_metadata();
        let mut matcher = Matcher::new(scan, about);
        let columns = matcher.root()?;

        let mut groups: Vec<_> = footer.row_groups().iter().filter(|g| split.bytes.contains(&midpoint(g))).collect();
        let in_split = groups.len();
        groups.retain(|group| !scan.bounds.iter().any(|bound| bound.excludes(group, &columns)));
        metrics.add(Metric::RowGroupsSkipped, in_split - groups.len());
        let chunks = groups.iter().flat_map(|group| matcher.leaves.iter().map(|leaf| group.column(*leaf)));
        metrics.add(Metric::BytesRead, chunks.map(|chunk| chunk.compressed_size() as usize).sum());

        let plain = Arc::new(SchemaDescriptor::new(without_annotations(&about.schema_descr().root_schema_ptr())?));
        let hint =
            Schema::new(parquet_to_arrow_schema(&plain, None)?.fields().iter().map(decoded_as).collect::<Vec<_>>());
        let mask = ProjectionMask::leaves(&plain, matcher.leaves);
        let rows = groups.iter().map(|group| group.num_rows()).sum();
        let about = FileMetaData::new(about.version(), rows, None, None, plain, None);
        let footer = Arc::new(ParquetMetaData::new(about, groups.into_iter().cloned().collect()));
        let footer = ArrowReaderMetadata::try_new(footer, ArrowReaderOptions::new().with_schema(Arc::new(hint)))?;
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, footer);
        Ok(Self {
            batches: builder.with_projection(mask).with_batch_size(BATCH_ROWS).build()?,
            columns,
            started: false,
        })
    }

    pub fn next(&mut self) -> Result<Option<(Vec<ArrayRef>, usize)>> {
        let Some(batch) = self.batches.next().transpose()? else { return Ok(None) };
        let columns = self.columns.convert(batch.columns(), batch.num_rows())?;
        self.started = true;
        Ok(Some((columns, batch.num_rows())))
    }
}

/// A row group belongs to the split that holds this position.
fn midpoint(group: &RowGroupMetaData) -> u64 {
    let Some(first) = group.columns().first() else { return 0 };
    let data = first.data_page_offset();
    let start = first.dictionary_page_offset().filter(|offset| (1..data).contains(offset)).unwrap_or(data);
    (start + group.compressed_size() / 2) as u64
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
