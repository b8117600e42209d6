//! The shapes of result that several families share.

use std::sync::Arc;

use firesteel_plugin::arrow_array::builder::{ArrayBuilder, StringBuilder};
use firesteel_plugin::arrow_array::{ArrayRef, ListArray, StringArray, StructArray};
use firesteel_plugin::arrow_buffer::OffsetBuffer;
use firesteel_plugin::arrow_schema::{DataType, Field, Fields};
use firesteel_plugin::{Bound, Result};

/// A function from one string to another, or to NULL.
pub fn strings(parameter: &'static str, apply: impl Fn(&str) -> Option<String> + Send + 'static) -> Bound {
    Bound::new(DataType::Utf8, move |batch| {
        Ok(batch.strings(parameter)?.iter().map(|text| apply(text?)).collect::<StringArray>())
    })
}

/// Collects the elements of all rows of a batch.
pub trait Elements: Default {
    fn count(&self) -> usize;

    fn finish(self) -> Result<ArrayRef>;
}

impl Elements for StringBuilder {
    fn count(&self) -> usize {
        self.len()
    }

    fn finish(mut self) -> Result<ArrayRef> {
        Ok(ArrayBuilder::finish(&mut self))
    }
}

pub fn list_type<E: Elements>() -> Result<DataType> {
    Ok(DataType::new_list(E::default().finish()?.data_type().clone(), true))
}

/// `fill` appends the elements for one text, or returns false for NULL.
pub fn list_array<E: Elements>(
    texts: &StringArray,
    mut fill: impl FnMut(&str, &mut E) -> Result<bool>,
) -> Result<ListArray> {
    let (mut elements, mut offsets, mut valid) = (E::default(), vec![0], Vec::new());
    for text in texts {
        valid.push(text.map_or(Ok(false), |text| fill(text, &mut elements))?);
        offsets.push(i32::try_from(elements.count())?);
    }
    let elements = elements.finish()?;
    let field = Field::new_list_field(elements.data_type().clone(), true);
    Ok(ListArray::try_new(field.into(), OffsetBuffer::new(offsets.into()), elements, Some(valid.into()))?)
}

/// A function from a string to an array; see [`list_array`].
pub fn lists<E: Elements>(
    parameter: &'static str,
    mut fill: impl FnMut(&str, &mut E) -> Result<bool> + Send + 'static,
) -> Result<Bound> {
    Ok(Bound::new(list_type::<E>()?, move |batch| list_array(batch.strings(parameter)?, &mut fill)))
}

pub fn structs<const N: usize>(members: [(&str, &mut dyn ArrayBuilder); N]) -> Result<ArrayRef> {
    let columns = members.map(|(name, builder)| (name, builder.finish()));
    let fields: Fields = columns.iter().map(|(name, of)| Field::new(*name, of.data_type().clone(), true)).collect();
    Ok(Arc::new(StructArray::try_new(fields, columns.map(|column| column.1).into(), None)?))
}
