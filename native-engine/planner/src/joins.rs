use arrow::compute::SortOptions;
use datafusion_common::{Result, plan_err};
use firesteel_expressions::Expr;
use firesteel_expressions::order::SortKey;
use firesteel_operators::join::{Join, Kind, LEFT, Method, RIGHT, Sides, UnusedRead};
use firesteel_operators::key_filter;
use firesteel_runtime::Plan;

use crate::proto::{self, join};
use crate::{Planner, Wanted, required};

fn sides(how: &proto::Join) -> Sides {
    let unused_reads = [how.left_reading(), how.right_reading()].map(|reading| match reading {
        join::Reading::Nothing => UnusedRead::Nothing,
        join::Reading::Start => UnusedRead::Start,
        join::Reading::Whole => UnusedRead::Whole,
    });
    let build = if how.build_left { LEFT } else { RIGHT };
    Sides { build, build_waits_for_key: how.build_waits_for_key, latest_first: how.latest_first, unused_reads }
}

/// The order in which Spark sorts the sides of a sort-merge join.
fn ascending(keys: Vec<Expr>) -> Vec<SortKey> {
    keys.into_iter()
        .map(|expr| SortKey { expr, options: SortOptions { descending: false, nulls_first: true } })
        .collect()
}

impl Planner {
    pub fn join(&mut self, at: Wanted, how: &proto::Join) -> Result<Plan> {
        let [left, _] = at.node.children.as_slice() else { return plan_err!("a join takes two children") };
        let width = left.output.len();
        let kind = match how.kind() {
            join::Kind::Inner => Kind::Inner,
            join::Kind::LeftOuter => Kind::LeftOuter,
            join::Kind::RightOuter => Kind::RightOuter,
            join::Kind::FullOuter => Kind::FullOuter,
            join::Kind::LeftSemi => Kind::LeftSemi,
            join::Kind::LeftAnti => Kind::LeftAnti,
            join::Kind::NullAwareAnti => Kind::NullAwareAnti,
            join::Kind::Existence => Kind::Existence,
        };
        let keys = [self.exprs(&how.left_keys)?, self.exprs(&how.right_keys)?];
        let condition = self.optional_expr(&how.condition)?;

        let order = self.sort_keys(&how.streamed_order)?;
        let mut columns = at.columns.to_vec();
        order.iter().for_each(|key| key.expr.mark_columns(&mut columns));
        let at = Wanted { columns: &columns, ..at };

        let passed = if kind == Kind::Existence { Wanted { columns: &at.columns[..width], ..at } } else { at };
        let mut read = passed.passes_and_reads(keys[LEFT].iter().chain(&condition));
        keys[RIGHT].iter().for_each(|key| key.mark_columns(&mut read[width..]));

        let sides = sides(how);
        let method = match how.method() {
            _ if !how.shared_table.is_empty() => {
                let streamed = 1 - sides.build;
                let filter_slot =
                    at.node.harmless.then(|| self.filter_slot(&at.node.children[streamed], &keys[streamed]));
                // Joins that read different columns of one broadcast cannot share a table.
                let built_columns = if sides.build == LEFT { &read[..width] } else { &read[width..] };
                let name = format!("{} {} {built_columns:?}", how.shared_table, sides.latest_first);
                Method::Broadcast { name, rows: how.broadcast_rows as usize, filter_slot: filter_slot.flatten() }
            }
            join::Method::SmallerSide => Method::SmallerSide,
            join::Method::SparksSide => Method::SparksSide { order },
            join::Method::Merge => {
                Method::Merge { keys: [self.exprs(&how.left_keys)?, self.exprs(&how.right_keys)?].map(ascending) }
            }
        };
        Join { kind, keys, condition, sides }.plan(self.node(at, &read)?, method)
    }

    pub fn key_set(&mut self, at: Wanted, how: &proto::KeySet) -> Result<Plan> {
        let key = self.expr(required(&how.key, "a key")?)?;
        key_filter::collect(self.node(at, &at.reads([&key]))?, key, how.bytes as usize)
    }

    pub fn key_filter(&mut self, at: Wanted, how: &proto::KeyFilter) -> Result<Plan> {
        let key = self.expr(required(&how.key, "a key")?)?;
        let filter_slot = self.filter_slot(&at.node.children[0], std::slice::from_ref(&key));
        let read = at.passes_and_reads((filter_slot.is_none() || how.is_repeatable).then_some(&key));
        key_filter::filter(self.node(at, &read)?, key, self.callback(how.callback), filter_slot, how.is_repeatable)
    }
}
