//! `explode`, `posexplode` and `inline`.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int32Builder, RecordBatch, UInt32Array, UInt32Builder};
use arrow::buffer::NullBuffer;
use datafusion_common::Result;
use firesteel_columns::repeated;
use firesteel_expressions::{Expr, Lists, Rows};
use firesteel_runtime::paced::Paced;
use firesteel_runtime::{Node, Operator, Plan, Source};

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
        let input = Paced::new(node.pace(Expr::repetition([&self.collection])));
        node.run("Generate", |node, [source]| Ok(Generating { node, source, input, how: self, current: None }))
    }

    fn start(&self, batch: &RecordBatch) -> Result<Exploding> {
        let (collections, rows) = (self.collection.evaluate(&Rows::of(batch))?, batch.num_rows());
        let kept = self.kept.iter().map(|index| Arc::clone(batch.column(*index))).collect();
        let lists = Lists::new(&collections);
        let parts = match self.spread_fields {
            true => lists.elements.as_struct().flatten().1,
            false => vec![Arc::clone(&lists.elements)],
        };
        Ok(Exploding { kept, lists, parts, nulls: collections.nulls(rows), rows, row: 0, position: 0 })
    }
}

struct Generating {
    node: Node,
    source: Source,
    input: Paced,
    how: Generate,
    current: Option<Exploding>,
}

struct Exploding {
    kept: Vec<ArrayRef>,
    lists: Lists,
    /// The elements, or their fields.
    parts: Vec<ArrayRef>,
    nulls: Option<NullBuffer>,
    rows: usize,
    row: usize,
    position: usize,
}

impl Generating {
    fn advance(&self, at: &mut Exploding) -> Result<RecordBatch> {
        let (mut rows, mut elements, mut positions) = (Vec::new(), UInt32Builder::new(), Int32Builder::new());
        let most_rows = self.node.batch_rows();
        while at.row < at.rows && rows.len() < most_rows {
            let is_null = at.nulls.as_ref().is_some_and(|nulls| nulls.is_null(at.row));
            let all = if is_null { 0..0 } else { at.lists.range(at.row) };
            if !all.is_empty() || self.how.outer {
                rows.push(at.row as u32);
                positions.append_option((!all.is_empty()).then_some(at.position as i32));
                elements.append_option((!all.is_empty()).then_some((all.start + at.position) as u32));
            }
            at.position += 1;
            if at.position >= all.len() {
                (at.row, at.position) = (at.row + 1, 0);
            }
        }
        let (rows, elements) = (UInt32Array::from(rows), elements.finish());
        let kept = at.kept.iter().map(|column| repeated::repeat(column, &rows));
        let position = self.how.position.then(|| Ok(Arc::new(positions.finish()) as ArrayRef));
        let parts = at.parts.iter().map(|part| repeated::repeat(part, &elements));
        self.node.assemble(kept.chain(position).chain(parts).collect::<Result<_>>()?, rows.len())
    }
}

impl Operator for Generating {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        if self.current.is_none() {
            self.input.read(&mut self.source).await?;
            self.current = self.input.work(|batch| self.how.start(batch))?;
        }
        let Some(mut progress) = self.current.take() else { return Ok(None) };
        let batch = self.advance(&mut progress)?;
        self.current = (progress.row < progress.rows).then_some(progress);
        Ok(Some(batch))
    }
}
