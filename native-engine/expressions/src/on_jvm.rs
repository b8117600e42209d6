//! Has Spark evaluate an expression for some rows, in chunks that its heap can take.

use arrow::array::{Array, ArrayRef};
use arrow::compute::interleave;
use datafusion_common::{Result, internal_err};
use firesteel_columns::rows::{RowWriter, estimated_size};
use firesteel_columns::{SparkType, allowance};
use firesteel_jvm::{JvmCallback, Request};

use crate::{Expr, Value};

/// An expression that Spark evaluates, with the values that its arguments already have.
pub struct JvmEvaluation<'a> {
    pub callback: &'a JvmCallback,
    pub arguments: &'a [Expr],
    pub values: &'a [Value],
    pub result: &'a SparkType,
}

impl JvmEvaluation<'_> {
    /// Replaces the `requested` rows of `known` with the values that Spark computes for them.
    pub fn replace_rows(&self, requested: &[usize], known: ArrayRef) -> Result<ArrayRef> {
        if requested.is_empty() {
            return Ok(known);
        }
        let mut answers = self.evaluate(requested, known.len())?;
        if requested.len() == known.len() && answers.len() == 1 {
            return Ok(answers.swap_remove(0));
        }
        let mut sources: Vec<_> = (0..known.len()).map(|row| (answers.len(), row)).collect();
        let answer_sources =
            answers.iter().enumerate().flat_map(|(part, rows)| (0..rows.len()).map(move |row| (part, row)));
        requested.iter().zip(answer_sources).for_each(|(row, source)| sources[*row] = source);
        answers.push(firesteel_columns::repeated::flatten(&known)?);
        Ok(interleave(&answers.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>(), &sources)?)
    }

    /// Spark's values for the requested rows, in several arrays. If values are large, the JVM answers for only
    /// the first rows of a chunk, and the next chunk then has at most twice that many.
    fn evaluate(&self, mut requested: &[usize], rows: usize) -> Result<Vec<ArrayRef>> {
        let columns: Vec<_> = self.values.iter().map(|value| value.repeat(rows)).collect::<Result<_>>()?;
        let writer = RowWriter::new(&columns, self.arguments.iter().map(Expr::data_type))?;
        let mut answers = Vec::new();
        let mut max_rows = usize::MAX;
        while !requested.is_empty() {
            let chunk = writer.bounded_chunk(&mut requested.iter().copied().take(max_rows))?;
            let values = self.callback.exchange(Request::Evaluate, &chunk, std::slice::from_ref(self.result))?;
            let count = values[0].len();
            if count == 0 {
                return internal_err!("Spark has evaluated no row of a chunk");
            }
            allowance::spend(estimated_size(&values, count))?;
            requested = &requested[count..];
            max_rows = 2 * count;
            answers.extend(values);
        }
        Ok(answers)
    }
}
