//! Roots, which encode their child's output for the JVM.

use datafusion_common::{Result, plan_err};
use firesteel_columns::rows;
use firesteel_expressions::order::KeyEncoder;
use firesteel_formats::cache::CacheFill;
use firesteel_operators::shuffle::{self, Checksum, Partitioning};
use firesteel_runtime::{Plan, output};

use crate::proto::{self, Encoding, shuffle_write};
use crate::{NodeRequest, Planner};

impl Planner {
    pub fn output(&mut self, request: NodeRequest, spec: &proto::Output) -> Result<Plan> {
        let node = self.node(request, request.columns)?;
        match spec.encoding() {
            Encoding::Rows => output::rows(node, request.types()?),
            Encoding::Frames => output::frames(node),
            other => plan_err!("{other:?} are for inputs only"),
        }
    }

    pub fn cache_fill(&mut self, request: NodeRequest, spec: &proto::CacheFill) -> Result<Plan> {
        let fill = CacheFill { types: request.types()?, max_rows: spec.max_rows as usize, compresses: spec.compresses };
        fill.plan(self.node(request, request.columns)?)
    }

    pub fn shuffle_write(&mut self, request: NodeRequest, spec: &proto::ShuffleWrite) -> Result<Plan> {
        let partitioning = match &spec.partitioning {
            None => Partitioning::Single,
            Some(shuffle_write::Partitioning::RoundRobin(_)) => Partitioning::RoundRobin,
            Some(shuffle_write::Partitioning::PartitionId(id)) => Partitioning::Id(self.expr(id)?),
            Some(shuffle_write::Partitioning::Ranges(ranges)) => {
                let keys = KeyEncoder::new(self.sort_keys(&ranges.keys)?)?;
                let types: Vec<_> = keys.keys().iter().map(|key| key.expr.data_type().clone()).collect();
                let bounds = keys.encode(&rows::read(ranges.bounds.clone(), &types)?.0)?;
                Partitioning::Ranges { keys, bounds }
            }
        };
        let checksum = Checksum { total: self.checksum.clone(), adds_rows: spec.adds_to_checksum };
        shuffle::plan(self.node(request, request.columns)?, spec.partitions as usize, partitioning, checksum)
    }

    pub fn row_checksum(&mut self, request: NodeRequest) -> Result<Plan> {
        self.checksum.clone().plan(self.node(request, request.columns)?)
    }
}
