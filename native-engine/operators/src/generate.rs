//! `explode`, `posexplode` and `inline`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int32Builder, ListArray, RecordBatch, UInt32Builder};
use arrow::compute::take;
use datafusion_common::Result;
use firesteel_expressions::{Expr, Rows};

use crate::batch::{BATCH_ROWS, gather};
use crate::node::{Node, Operator, Plan, Source};

pub struct Generate {
    pub collection: Expr,
    pub kept: Vec<usize>,
    pub position: bool,
    pub spread_fields: bool,
    /// A null or empty collection gives one row of nulls.
    pub outer: bool,
}

impl Generate {
    pub fn plan(self, node: Node) -> Result<Plan> {
        node.run("Generate", |node, [source]| Ok(Generating { node, source, how: self, current: None }))
    }
}

struct Generating {
    node: Node,
    source: Source,
    how: Generate,
    current: Option<Progress>,
}

struct Progress {
    kept: Vec<ArrayRef>,
    lists: ListArray,
    row: usize,
    position: i32,
}

impl Generating {
    fn advance(&self, at: &mut Progress) -> Result<RecordBatch> {
        let (mut rows, mut elements, mut positions) = (Vec::new(), UInt32Builder::new(), Int32Builder::new());
        while at.row < at.lists.len() && rows.len() < BATCH_ROWS {
            let length = if at.lists.is_null(at.row) { 0 } else { at.lists.value_length(at.row) };
            if length > 0 || self.how.outer {
                rows.push(at.row as u32);
                positions.append_option((length > 0).then_some(at.position));
                elements.append_option((length > 0).then_some((at.lists.offsets()[at.row] + at.position) as u32));
            }
            at.position += 1;
            if at.position >= length {
                (at.row, at.position) = (at.row + 1, 0);
            }
        }
        let count = rows.len();
        let mut columns = gather(&at.kept, &rows.into())?;
        if self.how.position {
            columns.push(Arc::new(positions.finish()));
        }
        let elements = take(at.lists.values(), &elements.finish(), None)?;
        if self.how.spread_fields {
            columns.extend(elements.as_struct().flatten().1);
        } else {
            columns.push(elements);
        }
        self.node.assemble(columns, count)
    }
}

impl Operator for Generating {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let mut progress = match self.current.take() {
            Some(progress) => progress,
            None => {
                let Some(batch) = self.source.next().await? else { return Ok(None) };
                let lists = self.how.collection.array(&Rows::of(&batch))?.as_list().clone();
                let kept = self.how.kept.iter().map(|index| Arc::clone(batch.column(*index))).collect();
                Progress { kept, lists, row: 0, position: 0 }
            }
        };
        let batch = self.advance(&mut progress)?;
        self.current = (progress.row < progress.lists.len()).then_some(progress);
        Ok(Some(batch))
    }
}
