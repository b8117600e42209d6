//! Project and filter.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;
use datafusion_common::Result;
use firesteel_expressions::{Expr, Rows};

use crate::batch::{evaluate, keep};
use crate::coalesce::Coalesced;
use crate::node::{Node, Operator, Plan, Source};
use crate::scan::Inlet;

pub fn project(node: Node, exprs: Vec<Expr>) -> Result<Plan> {
    node.run("Project", |node, [source]| {
        let repeatable = exprs.iter().all(Expr::is_repeatable);
        let apply = move |batch: &RecordBatch| node.assemble(evaluate(&exprs, &Rows::of(batch))?, batch.num_rows());
        Ok(RowWise { source, apply, repeatable, halves: Vec::new() })
    })
}

pub fn filter(node: Node, condition: Expr) -> Result<Plan> {
    node.run("Filter", |node, [source]| {
        let (schema, repeatable) = (Arc::clone(&node.schema), condition.is_repeatable());
        let apply = move |batch: &RecordBatch| {
            let passing = condition.holds(&Rows::of(batch))?;
            keep(&node.assemble(batch.columns().to_vec(), batch.num_rows())?, passing)
        };
        Ok(Coalesced::new(schema, RowWise { source, apply, repeatable, halves: Vec::new() }))
    })
}

/// Has a scan output only the rows for which all terms are true.
pub fn filter_in_scan(inlet: &Inlet, terms: Vec<Expr>) {
    let check = move |rows: &Rows| {
        terms.iter().try_fold(BooleanBuffer::new_set(rows.len), |passing, term| term.holds(&rows.only(&passing)))
    };
    inlet.add(true, Box::new(check));
}

/// Outputs the rows before a failing one ahead of its error, since a limit above may stop there.
struct RowWise<F> {
    source: Source,
    apply: F,
    repeatable: bool,
    /// What is left of a batch that failed, last part first.
    halves: Vec<RecordBatch>,
}

impl<F: Fn(&RecordBatch) -> Result<RecordBatch> + Send + 'static> Operator for RowWise<F> {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        if self.halves.is_empty() {
            self.halves.extend(self.source.next().await?);
        }
        while let Some(batch) = self.halves.pop() {
            let half = batch.num_rows() / 2;
            match (self.apply)(&batch) {
                Err(_) if self.repeatable && half > 0 => {
                    self.halves.extend([batch.slice(half, batch.num_rows() - half), batch.slice(0, half)]);
                }
                outcome => return outcome.map(Some),
            }
        }
        Ok(None)
    }
}
