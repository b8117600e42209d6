//! Window nodes and their functions.

use arrow::compute::SortOptions;
use datafusion_common::{Result, plan_datafusion_err};
use firesteel_expressions::order::SortKey;
use firesteel_operators::window::group_limit::GroupLimit;
use firesteel_operators::window::{CountedEdge, Edge, Function, Ranking, Window, WindowFrame};
use firesteel_runtime::Plan;

use crate::proto::window::edge;
use crate::proto::window::function::Kind;
use crate::{NodeRequest, Planner, all_columns, proto, required};

impl Planner {
    pub fn window(&mut self, request: NodeRequest, spec: &proto::Window) -> Result<Plan> {
        let window = Window {
            partition_by: self.partition_keys(&spec.partition_by)?,
            order_by: self.sort_keys(&spec.order_by)?,
            functions: spec.functions.iter().map(|function| self.function(function)).collect::<Result<_>>()?,
        };
        window.plan(self.node(request, &all_columns(request.node))?)
    }

    pub fn window_group_limit(&mut self, request: NodeRequest, spec: &proto::WindowGroupLimit) -> Result<Plan> {
        let limit = GroupLimit {
            partition_by: self.partition_keys(&spec.partition_by)?,
            order_by: self.sort_keys(&spec.order_by)?,
            ranking: self.function(&proto::window::Function { kind: spec.ranking, ..Default::default() })?,
            limit: spec.limit as usize,
        };
        limit.plan(self.node(request, &all_columns(request.node))?)
    }

    fn partition_keys(&self, keys: &[proto::Expr]) -> Result<Vec<SortKey>> {
        Ok(self.exprs(keys)?.into_iter().map(|expr| SortKey { expr, options: SortOptions::default() }).collect())
    }

    fn function(&self, function: &proto::window::Function) -> Result<Function> {
        let proto::window::Function { number, ignore_nulls, .. } = *function;
        let mut arguments = self.exprs(&function.arguments)?.into_iter();
        let mut argument =
            || arguments.next().ok_or_else(|| plan_datafusion_err!("a window function lacks an argument"));
        let frame = || -> Result<_> {
            Ok(WindowFrame { lower: self.edge(&function.lower)?, upper: self.edge(&function.upper)? })
        };
        Ok(match function.kind() {
            Kind::RowNumber => Function::Ranking(Ranking::RowNumber),
            Kind::Rank => Function::Ranking(Ranking::Rank),
            Kind::DenseRank => Function::Ranking(Ranking::DenseRank),
            Kind::PercentRank => Function::Ranking(Ranking::PercentRank),
            Kind::CumeDist => Function::Ranking(Ranking::CumeDist),
            Kind::Ntile => Function::Ranking(Ranking::Ntile(number as usize)),
            Kind::Shift => Function::Shift { input: argument()?, default: argument()?, offset: number, ignore_nulls },
            Kind::NthValue => {
                Function::NthValue { input: argument()?, number: number as usize, ignore_nulls, frame: frame()? }
            }
            Kind::Aggregate => Function::Aggregate(
                self.aggregate_call(required(&function.aggregate, "an aggregate")?)?.into(),
                frame()?,
            ),
        })
    }

    fn edge(&self, edge: &Option<proto::window::Edge>) -> Result<Edge> {
        Ok(match required(&required(edge, "a frame")?.kind, "a frame's edge")? {
            edge::Kind::Unbounded(_) => Edge::Counted(CountedEdge::Unbounded),
            edge::Kind::RowOffset(offset) => Edge::Counted(CountedEdge::RowOffset(*offset)),
            edge::Kind::Peers(_) => Edge::Counted(CountedEdge::Peers),
            edge::Kind::KeyValue(value) => Edge::KeyValue(self.expr(value)?),
        })
    }
}
