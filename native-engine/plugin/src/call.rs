//! What a function is given, when it is bound and for each batch.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BooleanArray, Float64Array, Int64Array, StringArray};
use arrow_schema::DataType;

use crate::{Parameter, Result};

/// One call in a query, before any row is seen. Arguments are found by their parameter's name.
pub struct Call {
    pub(crate) parameters: &'static [Parameter],
    pub(crate) types: Vec<DataType>,
    pub(crate) constants: Vec<Option<ArrayRef>>,
}

impl Call {
    pub fn data_type(&self, name: &str) -> Result<&DataType> {
        Ok(&self.types[self.position(name)?])
    }

    /// An array of one row, or `None` if the argument is NULL or may differ between rows.
    ///
    /// A column parameter has a value here when its argument is known to be constant. That may be
    /// found out after analysis, so the result's type must not depend on it.
    pub fn constant(&self, name: &str) -> Result<Option<&ArrayRef>> {
        Ok(self.constants[self.position(name)?].as_ref().filter(|value| value.logical_null_count() == 0))
    }

    /// As [`constant`](Self::constant), for a `STRING`.
    pub fn optional_string(&self, name: &str) -> Result<Option<&str>> {
        self.constant(name)?.map(|_| self.string(name)).transpose()
    }

    /// A `STRING` constant.
    pub fn string(&self, name: &str) -> Result<&str> {
        Ok(self.typed::<StringArray>(name)?.value(0))
    }

    /// A `BIGINT` constant.
    pub fn long(&self, name: &str) -> Result<i64> {
        Ok(self.typed::<Int64Array>(name)?.value(0))
    }

    /// A `DOUBLE` constant.
    pub fn double(&self, name: &str) -> Result<f64> {
        Ok(self.typed::<Float64Array>(name)?.value(0))
    }

    /// A `BOOLEAN` constant.
    pub fn boolean(&self, name: &str) -> Result<bool> {
        Ok(self.typed::<BooleanArray>(name)?.value(0))
    }

    fn typed<A: 'static>(&self, name: &str) -> Result<&A> {
        downcast(self.constant(name)?.ok_or_else(|| format!("`{name}` has no constant value"))?, name)
    }

    fn position(&self, name: &str) -> Result<usize> {
        let position = self.parameters.iter().position(|parameter| parameter.name == name);
        Ok(position.ok_or_else(|| format!("no parameter is named `{name}`"))?)
    }
}

/// Some rows of the column parameters. Rows that Spark would skip, as in an `IF`, are not among them.
pub struct Batch {
    pub(crate) columns: Vec<(&'static str, ArrayRef)>,
    pub(crate) rows: usize,
}

impl Batch {
    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn column(&self, name: &str) -> Result<&ArrayRef> {
        let column = self.columns.iter().find(|column| column.0 == name);
        Ok(&column.ok_or_else(|| format!("no column parameter is named `{name}`"))?.1)
    }

    /// A column as one of Arrow's array types, such as `Int64Array`.
    pub fn typed<A: 'static>(&self, name: &str) -> Result<&A> {
        downcast(self.column(name)?, name)
    }

    pub fn strings(&self, name: &str) -> Result<&StringArray> {
        self.typed(name)
    }
}

fn downcast<'a, A: 'static>(array: &'a ArrayRef, name: &str) -> Result<&'a A> {
    let mismatch =
        || format!("`{name}` is {}, and cannot be read as {}", array.data_type(), std::any::type_name::<A>());
    Ok(array.as_any().downcast_ref().ok_or_else(mismatch)?)
}

type Kernel = Box<dyn FnMut(&Batch) -> Result<ArrayRef> + Send>;

/// A call that is ready to run.
pub struct Bound {
    pub(crate) result: DataType,
    pub(crate) kernel: Kernel,
}

impl Bound {
    /// `kernel` returns an array of type `result`, with as many rows as the batch. It owns whatever
    /// was prepared from the constants, and is called by one thread at a time.
    pub fn new<A: Array + 'static>(
        result: DataType,
        mut kernel: impl FnMut(&Batch) -> Result<A> + Send + 'static,
    ) -> Self {
        Self { result, kernel: Box::new(move |batch| Ok(Arc::new(kernel(batch)?))) }
    }
}
