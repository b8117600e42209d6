//! Several projections of each row, for grouping sets and distinct aggregates.

use std::collections::HashMap;

use arrow::array::{Array, ArrayRef, RecordBatch, new_null_array};
use arrow::compute::interleave;
use arrow::datatypes::DataType;
use datafusion_common::Result;
use firesteel_columns::{allowance, repeated};
use firesteel_expressions::{Expr, Rows, Value};
use firesteel_runtime::batch::BATCH_ROWS;
use firesteel_runtime::paced::Paced;
use firesteel_runtime::{Node, Operator, Plan, Source};

/// With `in_order`, a row's projections are adjacent, as in Spark. That costs a copy.
pub fn plan(node: Node, projections: Vec<Vec<Expr>>, in_order: bool) -> Result<Plan> {
    let input = Paced::new(node.pace(Expr::repetition(projections.iter().flatten())));
    if in_order {
        return node.run("Expand", move |node, [source]| Ok(ByRow { node, source, input, projections }));
    }
    node.run("Expand", move |node, [source]| {
        Ok(ByProjection { node, source, input, projections, batch: None, current: 0, nulls: HashMap::new() })
    })
}

/// Outputs one projection of a batch at a time.
struct ByProjection {
    node: Node,
    source: Source,
    input: Paced,
    projections: Vec<Vec<Expr>>,
    batch: Option<RecordBatch>,
    current: usize,
    /// A whole batch of nulls for each type. With many distinct aggregates, most columns are that.
    nulls: HashMap<DataType, ArrayRef>,
}

impl Operator for ByProjection {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        if self.input.is_empty() {
            self.current += 1;
            if self.batch.is_none() || self.current == self.projections.len() {
                (self.batch, self.current) = (self.source.next_repeated().await?, 0);
            }
            self.input.refill(self.batch.clone());
        }
        self.input.work_on_at_most(BATCH_ROWS, |batch| {
            let column = |expr: &Expr| match expr.as_literal().filter(|value| value.is_null(0)) {
                None => expr.repeated(&Rows::of(batch)),
                Some(null) => {
                    let all = self.nulls.entry(null.data_type().clone());
                    Ok(all.or_insert_with_key(|of| new_null_array(of, BATCH_ROWS)).slice(0, batch.num_rows()))
                }
            };
            let columns = self.projections[self.current].iter().map(column).collect::<Result<_>>()?;
            self.node.assemble(columns, batch.num_rows())
        })
    }
}

/// Outputs all projections of some rows at a time.
struct ByRow {
    node: Node,
    source: Source,
    input: Paced,
    projections: Vec<Vec<Expr>>,
}

impl Operator for ByRow {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        self.input.read(&mut self.source).await?;
        let Self { node, input, projections, .. } = self;
        input.work_on_at_most((BATCH_ROWS / projections.len()).max(1), |batch| {
            let interleaved =
                |index: usize| interleave_values(projections.iter().map(|exprs| &exprs[index]), &Rows::of(batch));
            let columns = (0..node.schema.fields().len()).map(interleaved).collect::<Result<_>>()?;
            node.assemble(columns, batch.num_rows() * projections.len())
        })
    }
}

/// For each row, the value of each expression.
fn interleave_values<'a>(exprs: impl Iterator<Item = &'a Expr>, rows: &Rows) -> Result<ArrayRef> {
    let parts: Vec<Value> = exprs.map(|expr| expr.evaluate(rows)?.pickable(rows.len)).collect::<Result<_>>()?;
    let of_row = |row: usize| parts.iter().enumerate().map(move |(part, value)| (part, row & value.index_mask()));
    let order: Vec<_> = (0..rows.len).flat_map(of_row).collect();
    let arrays: Vec<&dyn Array> = parts.iter().map(|part| part.array.as_ref()).collect();
    allowance::spend(arrays.iter().map(|array| repeated::copied_size(*array, 0..array.len())).sum())?;
    Ok(interleave(&arrays, &order)?)
}
