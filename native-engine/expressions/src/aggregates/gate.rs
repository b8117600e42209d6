//! The rows for which Spark evaluates the value of `first`, `min_by` or `max_by`.
//!
//! Spark evaluates the value only for a row that is about to replace the one picked so far. So the value of any
//! other row must not fail, call a UDF or take time here.

use std::cmp::Ordering;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::BooleanBuffer;
use datafusion_common::{Result, plan_err};

use crate::functions::nested::keys::ComparableKeys;
use crate::{Expr, Rows};

pub struct Gate {
    rule: GateRule,
    picked: Vec<PickedKey>,
    key_bytes: usize,
}

/// The ordering key of the row that a group has picked, or `None` before it picks one. For `first` it is empty.
type PickedKey = Option<Box<[u8]>>;

#[derive(Clone, Copy)]
enum GateRule {
    First,
    FirstNotNull,
    /// `min_by` or `max_by`. A row loses if comparing its key with the picked key gives this ordering.
    By(Ordering),
}

impl Gate {
    /// Takes the name of the aggregate's kernel.
    pub fn new(name: &str) -> Result<Self> {
        let rule = match name {
            "first" => GateRule::First,
            "first_not_null" => GateRule::FirstNotNull,
            "min_by" => GateRule::By(Ordering::Greater),
            "max_by" => GateRule::By(Ordering::Less),
            other => return plan_err!("the aggregate {other} evaluates its arguments for all rows"),
        };
        Ok(Self { rule, picked: Vec::new(), key_bytes: 0 })
    }

    pub fn size(&self) -> usize {
        size_of_val(self.picked.as_slice()) + self.key_bytes
    }

    pub fn reset(&mut self) {
        self.picked = Vec::new();
        self.key_bytes = 0;
    }

    /// Evaluates the arguments, and returns them with a mask of the active rows that their group may pick.
    /// `ids` has each row's group, and is `None` if there is only one.
    pub fn admit(
        &mut self,
        arguments: &[Expr],
        rows: &Rows,
        ids: Option<&[usize]>,
        groups: usize,
    ) -> Result<(Vec<ArrayRef>, BooleanBuffer)> {
        self.picked.resize(groups, None);
        let group = |row: usize| ids.map_or(0, |ids| ids[row]);
        let active = rows.mask();
        let mut admit = |admits: &mut dyn FnMut(usize, &mut PickedKey) -> bool| {
            BooleanBuffer::collect_bool(rows.len, |row| active.value(row) && admits(row, &mut self.picked[group(row)]))
        };
        match self.rule {
            GateRule::First => {
                let admitted = admit(&mut |_, picked| picked.replace(Box::default()).is_none());
                Ok((vec![arguments[0].array(&rows.only(&admitted))?], admitted))
            }
            GateRule::FirstNotNull => {
                let open = admit(&mut |_, picked| picked.is_none());
                self.first_not_null(&arguments[0], rows, open, group)
            }
            GateRule::By(losing) => {
                let order = arguments[1].array(rows)?;
                let keys = ComparableKeys::new(&order)?;
                let mut key_bytes = self.key_bytes;
                let admitted = admit(&mut |row, picked| {
                    let mut scratch = [0; 8];
                    let key = keys.bytes(row, &mut scratch);
                    let wins = order.is_valid(row) && picked.as_deref().is_none_or(|best| key.cmp(best) != losing);
                    if wins {
                        let replaced = picked.replace(key.into()).map_or(0, |old| old.len().next_multiple_of(16));
                        key_bytes = key_bytes + key.len().next_multiple_of(16) - replaced;
                    }
                    wins
                });
                self.key_bytes = key_bytes;
                Ok((vec![arguments[0].array(&rows.only(&admitted))?, order], admitted))
            }
        }
    }

    /// `open` has the rows whose group has no value yet. They are first evaluated all at once. If that fails,
    /// Spark might never have reached the failing row, so they are evaluated again one at a time.
    fn first_not_null(
        &mut self,
        value: &Expr,
        rows: &Rows,
        open: BooleanBuffer,
        group: impl Fn(usize) -> usize,
    ) -> Result<(Vec<ArrayRef>, BooleanBuffer)> {
        if let Ok(values) = value.array(&rows.only(&open)) {
            for row in open.set_indices().filter(|row| values.is_valid(*row)) {
                self.picked[group(row)] = Some(Box::default());
            }
            return Ok((vec![values], open));
        }
        let mut firsts = vec![false; rows.len];
        for row in open.set_indices() {
            let picked = &mut self.picked[group(row)];
            if picked.is_none() && rows.slice(row..row + 1, |one| value.array(one))?.is_valid(0) {
                *picked = Some(Box::default());
                firsts[row] = true;
            }
        }
        let firsts = BooleanBuffer::from(firsts);
        Ok((vec![value.array(&rows.only(&firsts))?], firsts))
    }
}
