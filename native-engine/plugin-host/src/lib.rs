//! Functions from plug-in libraries. Unlike the built-in kernels they have no twin in Spark, so they
//! raise their own errors, and are shown only the rows that Spark would evaluate.

mod library;

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array, new_null_array};
use arrow::compute::{concat, take};
use arrow::datatypes::DataType;
use datafusion_common::DataFusionError;
use firesteel_columns::SparkType;
use firesteel_columns::columnar::logical::Strings;
pub use firesteel_columns::columnar::logical::{Error, Result};
use firesteel_columns::columnar::{Field, logical};
use firesteel_columns::rows::estimated_size;
use firesteel_expressions::Value;
use firesteel_expressions::catalog::Family;
use firesteel_expressions::kernel::{Kernel, Signature, kernel};
use firesteel_jvm::interrupt;
pub use library::{Function, Library, Parameter};

/// The second kernel is for functions that are not deterministic.
pub const FAMILIES: &[Family] =
    &[Family::of(&[("plugin", plugin)]), Family::of(&[("volatile_plugin", plugin)]).stateful()];

/// The most input that a plug-in gets in one call. Its arrays have 32-bit offsets, so this leaves room for
/// results that are much larger than the input.
const BATCH_BYTES: usize = 16 << 20;

/// The arguments are the library's key, the function's name, and then the function's own.
fn plugin(call: &Signature) -> datafusion_common::Result<Kernel> {
    let to_engine_error = |error: Error| {
        error.downcast().map_or_else(|error| DataFusionError::Execution(error.to_string()), |own: Box<_>| *own)
    };
    let text = |index| call.literal(index).map(|text| String::from_utf8_lossy(text.as_binary_view().value(0)));
    let arguments = call.arguments[2..].iter().map(|of| (of.data_type().clone(), of.as_literal().cloned()));
    let instance =
        Instance::bind(&text(0)?, &text(1)?, arguments.collect(), Some(call.result)).map_err(to_engine_error)?;
    kernel(move |args| {
        let columns = instance.columns.iter().map(|(index, _)| &args.values[2 + index]);
        let Some(active) = args.active.filter(|active| active.count_set_bits() < args.rows) else {
            let columns = columns.map(|column| column.expand(args.rows));
            return instance
                .evaluate(&columns.collect::<datafusion_common::Result<Vec<_>>>()?, args.rows)
                .map_err(to_engine_error);
        };
        let active_rows: UInt32Array = active.set_indices_u32().collect();
        let take_active = |column: &Value| Ok(take(&column.expand(args.rows)?, &active_rows, None)?);
        let columns: Vec<_> = columns.map(take_active).collect::<datafusion_common::Result<_>>()?;
        let results = instance.evaluate(&columns, active_rows.len()).map_err(to_engine_error)?;
        let mut next = 0..;
        let result_indices: UInt32Array = active.iter().map(|active| if active { next.next() } else { None }).collect();
        if results.is_empty() {
            return Ok(new_null_array(results.data_type(), args.rows));
        }
        Ok(take(&results, &result_indices, None)?)
    })
}

/// The plug-in ABI promises Arrow's ordinary types, and only valid UTF-8.
fn public_type(of: &SparkType) -> Result<DataType> {
    Ok(logical::arrow_field(&Field::new("", of), Strings::Replacing)?.data_type().clone())
}

/// One call of a function, bound to its types and constants.
pub struct Instance {
    name: &'static str,
    state: library::PluginState,
    /// The position and type of each parameter that is not constant.
    columns: Vec<(usize, SparkType)>,
    result: SparkType,
}

impl Instance {
    /// Each argument has a type, and a value if it is constant. `expected` is the result's type as it was when
    /// Spark analysed the query.
    pub fn bind(
        library: &str,
        name: &str,
        arguments: Vec<(SparkType, Option<ArrayRef>)>,
        expected: Option<&SparkType>,
    ) -> Result<Self> {
        let bind = || -> Result<Self> {
            let function = Library::find(library)?.function(name)?;
            let types: Vec<_> = arguments.iter().map(|(of, _)| public_type(of)).collect::<Result<_>>()?;
            let constant = |(of, value): &(SparkType, Option<ArrayRef>)| {
                value.as_ref().map(|value| logical::export(value, &public_type(of)?)).transpose()
            };
            let constants: Vec<_> = arguments.iter().map(constant).collect::<Result<_>>()?;
            let (state, declared) = function.bind(&types, &constants)?;
            let result = logical::spark_type(&declared)?;
            if expected.is_some_and(|expected| *expected != result) {
                return Err(format!("the result's type has changed to {declared} since analysis").into());
            }
            let columns = arguments.into_iter().map(|(of, _)| of).enumerate();
            let columns = columns.filter(|(index, _)| !function.parameters[*index].constant).collect();
            Ok(Self { name: &function.name, state, columns, result })
        };
        bind().map_err(|error| format!("{name}: {error}").into())
    }

    pub fn column_types(&self) -> Vec<SparkType> {
        self.columns.iter().map(|(_, of)| of.clone()).collect()
    }

    pub fn result(&self) -> &SparkType {
        &self.result
    }

    pub fn evaluate(&self, columns: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        let result = self.evaluate_range(columns, 0..rows);
        // A plug-in may stop early once it sees that the task was killed. Spark then expects its own exception,
        // whatever the plug-in returned.
        interrupt::check()?;
        result.map_err(|error| format!("{}: {error}", self.name).into())
    }

    fn evaluate_range(&self, columns: &[ArrayRef], rows: Range<usize>) -> Result<ArrayRef> {
        if rows.is_empty() {
            return Ok(new_null_array(&self.result.arrow(), 0));
        }
        let slices: Vec<_> = columns.iter().map(|column| column.slice(rows.start, rows.len())).collect();
        if rows.len() > 1 && estimated_size(&slices, rows.len()) > BATCH_BYTES {
            let middle = rows.start + rows.len() / 2;
            let first = self.evaluate_range(columns, rows.start..middle)?;
            return Ok(concat(&[&first, &self.evaluate_range(columns, middle..rows.end)?])?);
        }
        let exported =
            slices.iter().zip(&self.columns).map(|(slice, (_, of))| logical::export(slice, &public_type(of)?));
        let result = self.state.invoke(&exported.collect::<Result<Vec<_>>>()?, rows.len())?;
        if logical::spark_type(result.data_type()).ok().as_ref() != Some(&self.result) {
            let declared = public_type(&self.result)?;
            return Err(format!("the plug-in returned {}, but declared {declared}", result.data_type()).into());
        }
        if result.len() != rows.len() {
            return Err(format!("the plug-in returned {} rows for a batch of {}", result.len(), rows.len()).into());
        }
        logical::import(&result, &self.result)
    }
}
