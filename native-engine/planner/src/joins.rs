use datafusion_common::{Result, plan_err};
use firesteel_operators::join::{Join, Kind, LEFT, RIGHT};
use firesteel_operators::{Plan, key_filter};

use crate::proto::{self, join};
use crate::{Planner, Wanted, required};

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

        let passed = if kind == Kind::Existence { Wanted { columns: &at.columns[..width], ..at } } else { at };
        let mut read = passed.passes_and_reads(keys[LEFT].iter().chain(&condition));
        keys[RIGHT].iter().for_each(|key| key.mark_columns(&mut read[width..]));

        // Plans that read different columns of one join cannot share its table.
        let name = format!("{} {read:?}", how.shared_table);
        let broadcast = (!how.shared_table.is_empty()).then_some((if how.build_left { LEFT } else { RIGHT }, name));
        let streamed = broadcast.as_ref().filter(|_| at.node.harmless).map(|(build, _)| 1 - build);
        let inlet = streamed.and_then(|side| self.inlet(&at.node.children[side], &keys[side]));
        Join { kind, keys, condition, broadcast }.plan(self.node(at, &read)?, inlet)
    }

    pub fn key_set(&mut self, at: Wanted, how: &proto::KeySet) -> Result<Plan> {
        let key = self.expr(required(&how.key, "a key")?)?;
        key_filter::collect(self.node(at, &at.reads([&key]))?, key, how.bytes as usize)
    }

    pub fn key_filter(&mut self, at: Wanted, how: &proto::KeyFilter) -> Result<Plan> {
        let key = self.expr(required(&how.key, "a key")?)?;
        let inlet = self.inlet(&at.node.children[0], std::slice::from_ref(&key));
        let read = at.passes_and_reads(inlet.is_none().then_some(&key));
        key_filter::filter(self.node(at, &read)?, key, self.peer(how.peer), inlet)
    }
}
