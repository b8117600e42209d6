use datafusion_common::Result;
use firesteel_columns::SparkType;
use firesteel_expressions::Expr;
use firesteel_expressions::aggregates::{Definition, Gate, accumulator};
use firesteel_expressions::order::KeyEncoder;
use firesteel_operators::aggregate::{Aggregate, SortFallback};
use firesteel_runtime::Plan;
use firesteel_runtime::aggregate_call::AggregateCall;

use crate::expressions::mode;
use crate::{Planner, Wanted, proto, types};

impl Planner {
    pub fn aggregate(&mut self, at: Wanted, how: &proto::Aggregate) -> Result<Plan> {
        let keys = self.exprs(&how.keys)?;
        let calls: Vec<_> = how.calls.iter().map(|call| self.aggregate_call(call)).collect::<Result<_>>()?;
        let read = at.reads(calls.iter().flat_map(|call| call.arguments.iter().chain(&call.filter)).chain(&keys));
        let sort_fallback = how.sorts_after_groups.map(|groups| self.sort_fallback(&how.keys, groups)).transpose()?;
        Aggregate { keys, calls, may_repeat_groups: how.may_repeat_groups, sort_fallback }.plan(self.node(at, &read)?)
    }

    fn sort_fallback(&self, keys: &[proto::Expr], after_groups: u32) -> Result<SortFallback> {
        let ascending =
            |key: &proto::Expr| proto::SortKey { expr: Some(key.clone()), descending: false, nulls_first: true };
        let keys: Vec<_> = keys.iter().map(ascending).collect();
        let (sort_keys, encoder) = (self.sort_keys(&keys)?, KeyEncoder::new(self.sort_keys(&keys)?)?);
        Ok(SortFallback { after_groups: after_groups as usize, sort_keys, encoder })
    }

    pub fn aggregate_call(&self, call: &proto::AggregateCall) -> Result<AggregateCall> {
        let (arguments, buffers) = (self.exprs(&call.arguments)?, types::list(&call.buffers)?);
        let value = self.optional_expr(&call.value)?;
        let accumulator = accumulator(Definition {
            name: call.name.clone(),
            callback: self.optional_callback(call.callback),
            mode: mode(call.mode()),
            arguments: arguments.iter().map(Expr::data_type).cloned().collect(),
            buffers: buffers.clone(),
            result: value.as_ref().map_or(SparkType::Null, |value| value.data_type().clone()),
            constants: self.exprs(&call.constants)?,
            bounded_buffers: call.bounded_buffers,
        })?;
        let filter = self.optional_expr(&call.filter)?;
        let gate = call.gated.then(|| Gate::new(&call.name)).transpose()?;
        Ok(AggregateCall { accumulator, arguments, gate, merges: call.merges, filter, buffers, value })
    }
}
