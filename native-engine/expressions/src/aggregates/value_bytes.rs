//! Values of any type as runs of bytes, so that states need no code for each type.

use std::sync::Arc;

use arrow::array::{Array, ArrayData, ArrayRef, AsArray, BinaryViewArray, BinaryViewBuilder, BooleanArray, make_array};
use arrow::buffer::{Buffer, MutableBuffer, NullBuffer, OffsetBuffer};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use datafusion_common::{Result, exec_datafusion_err};
use firesteel_columns::rows::RowWriter;
use firesteel_columns::{SparkType, list_array, rows};

/// A column whose values can be read as bytes. A number gives its own bytes, a string its content, and a nested
/// value an UnsafeRow with that one field.
pub enum ValueBytes {
    Fixed(Buffer, usize),
    Variable(BinaryViewArray),
}

impl ValueBytes {
    pub fn new(values: &ArrayRef, of: &SparkType) -> Result<Self> {
        Ok(match (values.data_type(), values.data_type().primitive_width()) {
            (DataType::Boolean, _) => Self::new(&cast(values, &DataType::Int8)?, of)?,
            (DataType::BinaryView, _) => Self::Variable(values.as_binary_view().clone()),
            (_, Some(width)) => {
                let data = values.to_data();
                Self::Fixed(data.buffers()[0].slice(data.offset() * width), width)
            }
            _ => Self::Variable(unsafe_rows(std::slice::from_ref(values), [of])?),
        })
    }

    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        match self {
            Self::Fixed(bytes, width) => &bytes[row * width..][..*width],
            Self::Variable(values) => values.value(row),
        }
    }
}

/// The reverse of `ValueBytes::new`.
pub fn column<'a>(values: impl Iterator<Item = Option<&'a [u8]>>, of: &SparkType) -> Result<ArrayRef> {
    let to = of.arrow();
    Ok(match (&to, to.primitive_width()) {
        (DataType::Boolean, _) => Arc::new(values.map(|value| Some(value? != [0])).collect::<BooleanArray>()),
        (DataType::BinaryView, _) => Arc::new(values.collect::<BinaryViewArray>()),
        (_, Some(width)) => {
            let mut bytes = MutableBuffer::new(0);
            let append = |value: Option<&[u8]>| {
                bytes.extend_from_slice(value.unwrap_or(&[0; 16][..width]));
                value.is_some()
            };
            let nulls: NullBuffer = values.map(append).collect();
            make_array(ArrayData::builder(to).len(nulls.len()).add_buffer(bytes.into()).nulls(Some(nulls)).build()?)
        }
        _ => {
            /// An UnsafeRow whose only field has its null bit set.
            const NULL_ROW: [u8; 16] = 1u128.to_le_bytes();
            read_rows(values.map(|value| value.unwrap_or(&NULL_ROW)), std::slice::from_ref(of))?.swap_remove(0)
        }
    })
}

pub fn unsafe_rows<'t>(
    columns: &[ArrayRef],
    types: impl IntoIterator<Item = &'t SparkType>,
) -> Result<BinaryViewArray> {
    let (writer, count) = (RowWriter::new(columns, types)?, columns[0].len());
    let (mut all, mut bytes) = (BinaryViewBuilder::with_capacity(count), Vec::new());
    for row in 0..count {
        bytes.clear();
        writer.append(&mut bytes, row)?;
        all.try_append_value(&bytes)?;
    }
    Ok(all.finish())
}

pub fn read_rows<'a>(unsafe_rows: impl Iterator<Item = &'a [u8]>, types: &[SparkType]) -> Result<Vec<ArrayRef>> {
    let mut chunk = Vec::new();
    for row in unsafe_rows {
        chunk.extend((row.len() as u32).to_le_bytes());
        chunk.extend_from_slice(row);
    }
    u32::try_from(chunk.len()).map_err(|_| too_large())?;
    Ok(rows::read(chunk, types)?.0)
}

/// Cuts `elements` into arrays of these lengths. A length of `None` gives a null.
pub fn lists(lengths: impl Iterator<Item = Option<usize>> + Clone, elements: ArrayRef) -> Result<ArrayRef> {
    i32::try_from(elements.len()).map_err(|_| too_large())?;
    let nulls = lengths.clone().map(|length| length.is_some()).collect();
    list_array(OffsetBuffer::from_lengths(lengths.map(Option::unwrap_or_default)), elements, Some(nulls))
}

pub fn too_large() -> datafusion_common::DataFusionError {
    exec_datafusion_err!("an aggregate has collected more than fits in one batch")
}

/// Takes the next bytes of a buffer that Spark or Firesteel has serialized.
pub fn take_bytes<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N]> {
    let (first, rest) = bytes.split_first_chunk().ok_or_else(cut_short)?;
    *bytes = rest;
    Ok(*first)
}

pub fn cut_short() -> datafusion_common::DataFusionError {
    exec_datafusion_err!("the buffer of an aggregate is cut short")
}
