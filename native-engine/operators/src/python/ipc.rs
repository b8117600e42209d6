//! Record batches in Arrow's IPC format. The JVM sends and checks their schema.

use std::mem::{swap, take};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions, StructArray};
use arrow::buffer::Buffer;
use arrow::datatypes::{DataType, Field as ArrowField, Fields, Schema, SchemaRef};
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;
use datafusion_common::{DataFusionError, Result, exec_datafusion_err};
use firesteel_columns::SparkType;
use firesteel_columns::columnar::logical::Strings;
use firesteel_columns::columnar::{Field, logical};
use firesteel_runtime::batch::elements_of;

/// Strings have the layout of bytes, and need not be valid that way.
pub fn fields(types: &[SparkType], large_offsets: bool) -> Result<Fields> {
    let strings = if large_offsets { Strings::AsLargeBytes } else { Strings::AsBytes };
    let fields = types.iter().map(|of| logical::arrow_field(&Field::new("", of), strings));
    fields.collect::<logical::Result<_>>().map_err(DataFusionError::External)
}

pub struct Encoder {
    fields: Fields,
    as_struct: bool,
    schema: SchemaRef,
    writer: StreamWriter<Vec<u8>>,
}

impl Encoder {
    pub fn new(fields: Fields, as_struct: bool) -> Result<Self> {
        let top =
            if as_struct { vec![ArrowField::new_struct("", fields.clone(), true)].into() } else { fields.clone() };
        let schema = Arc::new(Schema::new(top));
        let writer = StreamWriter::try_new(Vec::new(), &schema)?;
        Ok(Self { fields, as_struct, schema, writer })
    }

    pub fn append(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        let columns = batch.columns().iter().zip(&self.fields);
        let columns = columns.map(|(column, field)| logical::export(column, field.data_type()));
        let mut columns = columns.collect::<logical::Result<Vec<_>>>().map_err(DataFusionError::External)?;
        let rows = batch.num_rows();
        if self.as_struct {
            columns = vec![Arc::new(StructArray::try_new_with_length(self.fields.clone(), columns, None, rows)?)];
        }
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let exported = RecordBatch::try_new_with_options(Arc::clone(&self.schema), columns, &options)?;
        swap(self.writer.get_mut(), out);
        let written = self.writer.write(&exported);
        swap(self.writer.get_mut(), out);
        Ok(written?)
    }
}

pub struct Decoder(StreamDecoder);

impl Decoder {
    pub fn new(fields: Fields) -> Result<Self> {
        let start = take(StreamWriter::try_new(Vec::new(), &Schema::new(fields))?.get_mut());
        let mut decoder = StreamDecoder::new();
        decoder.decode(&mut Buffer::from_vec(start))?;
        Ok(Self(decoder))
    }

    /// The columns of a batch, and its number of rows.
    pub fn read(&mut self, message: Vec<u8>, types: &[SparkType]) -> Result<(Vec<ArrayRef>, usize)> {
        let batch = self.0.decode(&mut Buffer::from_vec(message))?;
        let batch = batch.ok_or_else(|| exec_datafusion_err!("a batch from Python is cut short"))?;
        let columns = batch.columns().iter().zip(types).map(|(column, of)| logical::import(column, of));
        Ok((columns.collect::<logical::Result<_>>().map_err(DataFusionError::External)?, batch.num_rows()))
    }
}

/// The size by which Spark ends a batch: that of the buffers in Arrow's Java vectors.
pub fn java_size(column: &ArrayRef, exported: &DataType) -> usize {
    let rows = column.len();
    let flags = rows.div_ceil(8);
    let strings = |offset_width: usize| {
        let lengths = column.as_binary_view().lengths().enumerate();
        let valid = lengths.filter(|(row, _)| column.is_valid(*row));
        offset_width * (rows + 1) + valid.map(|(_, length)| length as usize).sum::<usize>()
    };
    let values = match exported {
        _ if rows == 0 => return 0,
        DataType::Null => return 0,
        DataType::Boolean => flags,
        DataType::Binary => strings(4),
        DataType::LargeBinary => strings(8),
        DataType::List(element) | DataType::Map(element, _) => {
            4 * (rows + 1) + java_size(&elements_of(column.as_list()), element.data_type())
        }
        DataType::Struct(fields) => java_size_of_all(column.as_struct().columns(), fields),
        fixed => rows * fixed.primitive_width().unwrap_or(0),
    };
    flags + values
}

pub fn java_size_of_all(columns: &[ArrayRef], fields: &Fields) -> usize {
    columns.iter().zip(fields).map(|(column, field)| java_size(column, field.data_type())).sum()
}
