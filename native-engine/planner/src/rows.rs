//! Nodes that compute, pick or reorder the rows of one child.

use datafusion_common::Result;
use firesteel_operators::generate::Generate;
use firesteel_operators::{expand, limit, sample, select, sort};
use firesteel_runtime::Plan;

use crate::{Planner, Wanted, all_columns, proto, required};

impl Planner {
    pub fn project(&mut self, at: Wanted, projection: &proto::Projection) -> Result<Plan> {
        let exprs = self.exprs(&projection.exprs)?;
        let computed = exprs.iter().zip(at.columns).filter(|(expr, wanted)| **wanted || expr.as_column().is_none());
        select::project(self.node(at, &at.reads(computed.map(|(expr, _)| expr)))?, exprs)
    }

    pub fn filter(&mut self, at: Wanted, filter: &proto::Filter) -> Result<Plan> {
        let condition = required(&filter.condition, "a condition")?;
        if at.node.harmless && self.give_to_scan(&at.node.children[0], condition)? {
            return self.pass_through(at);
        }
        let condition = self.expr(condition)?;
        select::filter(self.node(at, &at.passes_and_reads([&condition]))?, condition)
    }

    pub fn expand(&mut self, at: Wanted, how: &proto::Expand) -> Result<Plan> {
        let projections: Vec<_> = how.projections.iter().map(|p| self.exprs(&p.exprs)).collect::<Result<_>>()?;
        expand::plan(self.node(at, &at.reads(projections.iter().flatten()))?, projections, how.in_order)
    }

    pub fn generate(&mut self, at: Wanted, how: &proto::Generate) -> Result<Plan> {
        let collection = self.expr(required(&how.collection, "a collection")?)?;
        let kept: Vec<_> = how.kept.iter().map(|index| *index as usize).collect();
        let mut read = at.reads([&collection]);
        kept.iter().zip(at.columns).for_each(|(index, wanted)| read[*index] |= wanted);
        let proto::Generate { position, spread_fields, outer, .. } = *how;
        Generate { collection, kept, position, spread_fields, outer }.plan(self.node(at, &read)?)
    }

    pub fn sample(&mut self, at: Wanted, how: &proto::Sample) -> Result<Plan> {
        sample::plan(self.node(at, at.columns)?, how.lower..how.upper, how.seed)
    }

    pub fn pass_through(&mut self, at: Wanted) -> Result<Plan> {
        select::pass_through(self.node(at, at.columns)?)
    }

    pub fn limit(&mut self, at: Wanted, how: &proto::Limit) -> Result<Plan> {
        limit::plan(self.node(at, at.columns)?, how.skip as usize, how.fetch.map(|rows| rows as usize))
    }

    pub fn sort(&mut self, at: Wanted, how: &proto::Sort) -> Result<Plan> {
        let keys = self.sort_keys(&how.keys)?;
        let fetch = how.fetch.map(|rows| rows as usize);
        let first = keys.first().filter(|_| fetch.is_some()).map(|key| std::slice::from_ref(&key.expr));
        let scan = first.and_then(|first| self.filter_slot(&at.node.children[0], first));
        sort::plan(self.node(at, &all_columns(at.node))?, keys, how.eager_keys as usize, fetch, scan)
    }
}
