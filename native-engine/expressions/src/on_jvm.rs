//! Has Spark evaluate an expression for some rows, in chunks that its heap can take.

use arrow::array::{Array, ArrayRef};
use arrow::compute::interleave;
use datafusion_common::{Result, internal_err};
use firesteel_columns::rows::{RowWriter, estimated_size};
use firesteel_columns::{SparkType, allowance};
use firesteel_jvm::{JvmCallback, Request};

use crate::{Expr, Value};

pub struct Question<'a> {
    pub callback: &'a JvmCallback,
    pub arguments: &'a [Expr],
    pub values: &'a [Value],
    pub result: &'a SparkType,
}

impl Question<'_> {
    /// Replaces the `asked` rows of `known` with what Spark makes of their arguments.
    pub fn ask(&self, asked: &[usize], known: ArrayRef) -> Result<ArrayRef> {
        if asked.is_empty() {
            return Ok(known);
        }
        let mut answers = self.answers(asked, known.len())?;
        if asked.len() == known.len() && answers.len() == 1 {
            return Ok(answers.swap_remove(0));
        }
        let mut sources: Vec<_> = (0..known.len()).map(|row| (answers.len(), row)).collect();
        let places = answers.iter().enumerate().flat_map(|(part, rows)| (0..rows.len()).map(move |row| (part, row)));
        asked.iter().zip(places).for_each(|(row, place)| sources[*row] = place);
        answers.push(firesteel_columns::repeated::flatten(&known)?);
        Ok(interleave(&answers.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>(), &sources)?)
    }

    /// The JVM answers only the first rows of a chunk if their values are large.
    fn answers(&self, mut asked: &[usize], rows: usize) -> Result<Vec<ArrayRef>> {
        let columns: Vec<_> = self.values.iter().map(|value| value.repeat(rows)).collect::<Result<_>>()?;
        let writer = RowWriter::new(&columns, self.arguments.iter().map(Expr::data_type))?;
        let (mut answers, mut most) = (Vec::new(), usize::MAX);
        while !asked.is_empty() {
            let chunk = writer.bounded_chunk(&mut asked.iter().copied().take(most))?;
            let values = self.callback.exchange(Request::Evaluate, &chunk, std::slice::from_ref(self.result))?;
            let count = values[0].len();
            if count == 0 {
                return internal_err!("Spark has evaluated no row of a chunk");
            }
            allowance::spend(estimated_size(&values, count))?;
            (asked, most) = (&asked[count..], 2 * count);
            answers.extend(values);
        }
        Ok(answers)
    }
}
