//! A stable sort in Spark's order, on DataFusion's spilling sort and top-k.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::SortOptions;
use arrow::datatypes::DataType;
use datafusion_common::{Result, internal_datafusion_err};
use datafusion_physical_expr::expressions::Column;
use datafusion_physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion_physical_plan::ExecutionPlan;
use datafusion_physical_plan::sorts::sort::SortExec;
use firesteel_expressions::Rows;
use firesteel_expressions::order::SortKey;
use firesteel_expressions::primitive::Primitive;

use crate::node::{Node, Operator, Plan, Source};
use crate::{Metric, schema};

pub fn plan(node: Node, keys: Vec<SortKey>, fetch: Option<usize>) -> Result<Plan> {
    let input = node.children[0].schema();
    let mut types: Vec<_> = input.fields().iter().map(|field| field.data_type().clone()).collect();
    let (mut order, mut computed) = (Vec::new(), Vec::new());
    for key in keys {
        match key.expr.as_column() {
            Some(index) if !types[index].is_nested() && !types[index].is_floating() => order.push((index, key.options)),
            _ => {
                for (of, options) in key.fields() {
                    order.push((types.len(), options));
                    types.push(of);
                }
                computed.push(key);
            }
        }
    }
    order.push((types.len(), SortOptions::default()));
    types.push(DataType::Int64);

    let keyed = node.helper(schema(types));
    let keyed = keyed.run("SortKeys", |node, [source]| Ok(Keying { node, source, keys: computed, seen: 0 }))?;
    let column =
        |(index, options): (usize, _)| PhysicalSortExpr::new(Arc::new(Column::new(&index.to_string(), index)), options);
    let order = LexOrdering::new(order.into_iter().map(column)).ok_or_else(|| internal_datafusion_err!("no order"))?;
    let sort = Arc::new(SortExec::new(order, keyed).with_fetch(fetch));
    Node { children: Vec::new(), ..node }.run("Sort", |node, []| {
        let sorted = Source::new(sort.execute(0, node.task.sort_context()?)?);
        Ok(Sorted { node, sort, sorted })
    })
}

/// Appends the keys that are not plain columns, and then the row's number to break ties.
struct Keying {
    node: Node,
    source: Source,
    keys: Vec<SortKey>,
    seen: i64,
}

impl Operator for Keying {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let Some(batch) = self.source.next().await? else { return Ok(None) };
        let mut columns = crate::batch::compact(&batch)?.columns().to_vec();
        for key in &self.keys {
            columns.extend(SortKey::columns(&key.expr.array(&Rows::of(&batch))?)?);
        }
        let numbers = self.seen..self.seen + batch.num_rows() as i64;
        self.seen = numbers.end;
        columns.push(i64::array(numbers.collect(), None));
        self.node.assemble(columns, batch.num_rows()).map(Some)
    }
}

struct Sorted {
    node: Node,
    sort: Arc<SortExec>,
    sorted: Source,
}

impl Operator for Sorted {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let Some(batch) = self.sorted.next().await? else {
            let spilled = self.sort.metrics().and_then(|metrics| metrics.spilled_bytes());
            self.node.metrics.add(Metric::SpilledBytes, spilled.unwrap_or(0));
            return Ok(None);
        };
        self.node.assemble(batch.columns()[..self.node.schema.fields().len()].to_vec(), batch.num_rows()).map(Some)
    }
}
