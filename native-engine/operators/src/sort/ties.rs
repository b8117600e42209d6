//! Sorts rows for which a later key raises an error that Spark might never meet.
//!
//! Spark evaluates a key only to compare rows whose earlier keys are equal. So these rows are sorted
//! by one more key at a time, which is evaluated only for those that tie.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;
use datafusion_common::Result;
use firesteel_expressions::order::SortKey;
use firesteel_expressions::{Expr, Rows};
use firesteel_runtime::batch::assemble;
use firesteel_runtime::{Operator, Source, schema};

use super::{KeyColumns, RunBuilder};
use crate::runs::Runs;

/// Sorts what has been gathered, then the batch that failed, and then the rest.
pub(super) async fn sort(gathered: RunBuilder, failed: RecordBatch, rest: Source) -> Result<Source> {
    let (node, keys, fetch) = (gathered.node.clone(), Arc::clone(&gathered.keys), gathered.fetch);
    let width = rest.schema.fields().len();
    let as_columns = |count: usize| -> Vec<SortKey> {
        let column = |(key, index): (&SortKey, usize)| SortKey {
            expr: Expr::column(key.expr.data_type().clone(), index),
            options: key.options,
        };
        keys.encoder.keys()[..count].iter().zip(width..).map(column).collect()
    };
    let mut rows = Source::of(
        Arc::clone(&rest.schema),
        Concatenated { sorted: gathered.finish().await?, failed: Some(failed), rest },
    );
    for (index, key) in keys.encoder.keys().iter().enumerate() {
        let types = rows.schema.fields().iter().map(|field| field.data_type().clone());
        let schema = schema(types.chain([key.expr.data_type().arrow()]));
        let with_key = WithKey {
            source: rows,
            schema: Arc::clone(&schema),
            keys: Arc::clone(&keys),
            index,
            ties: Runs::new(as_columns(index))?,
            waiting: None,
            wanted: fetch,
        };
        let mut builder =
            RunBuilder::new(&node, KeyColumns::new(as_columns(index + 1), index + 1, &schema)?, usize::MAX);
        builder.gather(&mut Source::of(schema, with_key)).await?;
        rows = builder.finish().await?;
    }
    Ok(rows)
}

struct Concatenated {
    /// These rows have their keys as further columns.
    sorted: Source,
    failed: Option<RecordBatch>,
    rest: Source,
}

impl Operator for Concatenated {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        if let Some(batch) = self.sorted.next().await? {
            let columns = batch.columns()[..self.rest.schema.fields().len()].to_vec();
            return assemble(&self.rest.schema, columns, batch.num_rows()).map(Some);
        }
        match self.failed.take() {
            None => self.rest.next().await,
            failed => Ok(failed),
        }
    }
}

/// Appends a key to rows that are sorted by those before it. A row without a tie gets any value.
struct WithKey {
    source: Source,
    schema: SchemaRef,
    keys: Arc<KeyColumns>,
    index: usize,
    ties: Runs,
    /// A batch whose last row may tie with the next, and its rows that do not tie with the one before.
    waiting: Option<(RecordBatch, BooleanBuffer)>,
    /// Past this many more rows, only those that tie with the last one matter.
    wanted: usize,
}

impl WithKey {
    async fn read(&mut self) -> Result<Option<(RecordBatch, BooleanBuffer)>> {
        let Some(batch) = self.source.next().await? else { return Ok(None) };
        let starts = self.ties.starts(&Rows::of(&batch))?;
        let end = starts.set_indices().find(|row| *row >= self.wanted).unwrap_or(batch.num_rows());
        self.wanted = self.wanted.saturating_sub(end);
        if end < batch.num_rows() {
            self.source.close();
        }
        Ok((end > 0).then(|| (batch.slice(0, end), starts.slice(0, end))))
    }
}

impl Operator for WithKey {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        if self.waiting.is_none() {
            self.waiting = self.read().await?;
        }
        let next = self.read().await?;
        let ends_run = next.as_ref().is_none_or(|(_, starts)| starts.value(0));
        let Some((batch, starts)) = std::mem::replace(&mut self.waiting, next) else { return Ok(None) };
        let rows = batch.num_rows();
        let is_alone = |row: usize| starts.value(row) && if row + 1 < rows { starts.value(row + 1) } else { ends_run };
        let needed = BooleanBuffer::collect_bool(rows, |row| self.index < self.keys.eager || !is_alone(row));
        let key = self.keys.encoder.keys()[self.index].expr.array(&Rows::of(&batch).only(&needed))?;
        assemble(&self.schema, [batch.columns(), &[key]].concat(), rows).map(Some)
    }
}
