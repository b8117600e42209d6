//! Keeps the rows of each window partition whose rank is within a limit.

use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;
use datafusion_common::Result;
use firesteel_expressions::Rows;
use firesteel_expressions::order::SortKey;
use firesteel_runtime::batch::keep;
use firesteel_runtime::{Node, Operator, Plan, Source};

use super::{Function, Ranking};
use crate::runs::Runs;

pub struct GroupLimit {
    pub partition_by: Vec<SortKey>,
    pub order_by: Vec<SortKey>,
    pub ranking: Function,
    pub limit: usize,
}

impl GroupLimit {
    pub fn plan(self, node: Node) -> Result<Plan> {
        let Self { partition_by, order_by, ranking, limit } = self;
        let (partitions, order) = (Runs::new(partition_by)?, Runs::new(order_by)?);
        node.run("WindowGroupLimit", move |node, [source]| {
            Ok(Limiting { node, source, partitions, order, ranking, limit, number: 0, rank: 0 })
        })
    }
}

struct Limiting {
    node: Node,
    source: Source,
    partitions: Runs,
    order: Runs,
    ranking: Function,
    limit: usize,
    number: usize,
    rank: usize,
}

impl Operator for Limiting {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let Some(batch) = self.source.next().await? else { return Ok(None) };
        let rows = Rows::of(&batch);
        let (partitions, peers) = (self.partitions.starts(&rows)?, self.order.starts(&rows)?);
        let within = partitions.iter().zip(&peers).map(|(new_partition, new_peers)| {
            self.number = if new_partition { 1 } else { self.number + 1 };
            self.rank = match self.ranking {
                _ if new_partition => 1,
                Function::Ranking(Ranking::RowNumber) => self.number,
                _ if !new_peers => self.rank,
                Function::Ranking(Ranking::DenseRank) => self.rank + 1,
                _ => self.number,
            };
            self.rank <= self.limit
        });
        let within = BooleanBuffer::from_iter(within);
        keep(&self.node.assemble(batch.columns().to_vec(), rows.len)?, within).map(Some)
    }
}
