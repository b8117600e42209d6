//! `LIMIT` and `OFFSET` within one partition.

use arrow::array::RecordBatch;
use datafusion_common::Result;
use firesteel_runtime::{Node, Operator, Plan, Source};

pub fn plan(node: Node, skip: usize, fetch: Option<usize>) -> Result<Plan> {
    node.run("Limit", move |_, [source]| Ok(Limit { source, skip, fetch: fetch.unwrap_or(usize::MAX) }))
}

struct Limit {
    source: Source,
    skip: usize,
    fetch: usize,
}

impl Operator for Limit {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        if self.fetch == 0 {
            return Ok(None);
        }
        let Some(batch) = self.source.next_repeated().await? else { return Ok(None) };
        let skipped = self.skip.min(batch.num_rows());
        let fetched = self.fetch.min(batch.num_rows() - skipped);
        (self.skip, self.fetch) = (self.skip - skipped, self.fetch - fetched);
        Ok(Some(batch.slice(skipped, fetched)))
    }
}
