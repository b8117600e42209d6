//! Several projections of each row, for grouping sets and distinct aggregates.

use std::vec;

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::compute::interleave;
use datafusion_common::Result;
use firesteel_expressions::{Expr, Rows};

use crate::batch::{BATCH_ROWS, evaluate};
use crate::node::{Node, Operator, Plan, Source};

/// With `in_order`, a row's projections are adjacent, as in Spark. That costs a copy.
pub fn plan(node: Node, projections: Vec<Vec<Expr>>, in_order: bool) -> Result<Plan> {
    let ready = Vec::new().into_iter();
    node.run("Expand", move |node, [source]| Ok(Expand { node, source, projections, in_order, ready }))
}

struct Expand {
    node: Node,
    source: Source,
    projections: Vec<Vec<Expr>>,
    in_order: bool,
    ready: vec::IntoIter<RecordBatch>,
}

impl Expand {
    fn expand(&self, batch: &RecordBatch) -> Result<Vec<RecordBatch>> {
        let rows = batch.num_rows();
        let parts: Vec<_> = self.projections.iter().map(|p| evaluate(p, &Rows::of(batch))).collect::<Result<_>>()?;
        if !self.in_order {
            return parts.into_iter().map(|columns| self.node.assemble(columns, rows)).collect();
        }
        let order: Vec<_> = (0..rows).flat_map(|row| (0..parts.len()).map(move |part| (part, row))).collect();
        let weave = |order: &[(usize, usize)]| {
            let column = |index: usize| -> Result<ArrayRef> {
                let sources: Vec<&dyn Array> = parts.iter().map(|part| part[index].as_ref()).collect();
                Ok(interleave(&sources, order)?)
            };
            self.node.assemble((0..self.node.schema.fields().len()).map(column).collect::<Result<_>>()?, order.len())
        };
        order.chunks(BATCH_ROWS).map(weave).collect()
    }
}

impl Operator for Expand {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        if self.ready.len() == 0
            && let Some(batch) = self.source.next().await?
        {
            self.ready = self.expand(&batch)?.into_iter();
        }
        Ok(self.ready.next())
    }
}
