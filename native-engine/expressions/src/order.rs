//! Spark's equality and order of values, for comparisons, keys and sorts alike.
//!
//! NaN equals NaN and is greatest, and -0.0 equals 0.0. Inside arrays and structs, null is least.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::{SortOptions, is_null};
use arrow::datatypes::DataType;
use arrow::row::{self, RowConverter, SortField};
use datafusion_common::Result;
use firesteel_columns::primitive::Primitive;
use firesteel_columns::{list_array, struct_array, with_float};

use crate::{Expr, Rows};

/// Rewrites floats at any depth, so that Arrow's order and equality are Spark's.
pub fn normalize(array: &ArrayRef) -> Result<ArrayRef> {
    let nulls = array.nulls().cloned();
    match array.data_type() {
        DataType::Struct(_) => {
            let fields = array.as_struct().columns().iter().map(normalize);
            struct_array(fields.collect::<Result<_>>()?, nulls)
        }
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            list_array(list.offsets().clone(), normalize(list.values())?, nulls)
        }
        other => Ok(with_float!(
            other,
            T => T::array(T::values(array).iter().map(|value| value.normal()).collect(), nulls),
            Arc::clone(array)
        )),
    }
}

pub struct SortKey {
    pub expr: Expr,
    pub options: SortOptions,
}

impl SortKey {
    /// The Arrow sort columns for this key. Arrow applies `nulls_first` at every depth, but in Spark a null
    /// inside an array or struct is always least. So a nested key gets an extra first column that says whether
    /// it is null.
    pub fn fields(&self) -> Vec<(DataType, SortOptions)> {
        let of = self.expr.data_type().arrow();
        if !of.is_nested() {
            return vec![(of, self.options)];
        }
        let SortOptions { descending, nulls_first } = self.options;
        vec![(DataType::Boolean, SortOptions::new(nulls_first, false)), (of, SortOptions::new(descending, !descending))]
    }

    /// The columns that `fields` describes, for values of this key.
    pub fn columns(values: &ArrayRef) -> Result<Vec<ArrayRef>> {
        let mut columns = vec![normalize(values)?];
        if values.data_type().is_nested() {
            columns.insert(0, Arc::new(is_null(values)?));
        }
        Ok(columns)
    }
}

/// Encodes sort keys as byte strings that compare as Spark compares the keys.
pub struct KeyEncoder {
    keys: Vec<SortKey>,
    converter: RowConverter,
}

impl KeyEncoder {
    pub fn new(keys: Vec<SortKey>) -> Result<Self> {
        let field = |(of, options)| SortField::new_with_options(of, options);
        let converter = RowConverter::new(keys.iter().flat_map(SortKey::fields).map(field).collect())?;
        Ok(Self { keys, converter })
    }

    pub fn keys(&self) -> &[SortKey] {
        &self.keys
    }

    pub fn evaluate(&self, rows: &Rows) -> Result<row::Rows> {
        let values: Vec<_> = self.keys.iter().map(|key| key.expr.array(rows)).collect::<Result<_>>()?;
        self.encode(&values)
    }

    pub fn encode(&self, values: &[ArrayRef]) -> Result<row::Rows> {
        let columns: Vec<_> = values.iter().map(SortKey::columns).collect::<Result<_>>()?;
        Ok(self.converter.convert_columns(&columns.concat())?)
    }
}
