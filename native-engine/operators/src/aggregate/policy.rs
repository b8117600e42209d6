//! How hard a partial aggregate tries to group, given that a later stage merges again.
//!
//! It eases off only after a trial has shown that a large table gains nothing. Keys may recur
//! further apart than a trial can see, so each easy spell ends with a longer trial.

const FIRST_TRIAL_GROUPS: usize = 256 << 10;
/// An easy spell has this many rows for each row of the trial before it.
const SPELL: usize = 16;
/// A table of this many groups stays in the cache.
const CACHED_GROUPS: usize = 16 << 10;

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Trial,
    /// Equal keys are adjacent, so the table is output while it is small.
    SmallTables,
    /// There is nearly one group per row, so each row is output as a group.
    Ungrouped,
}

pub struct PartialAggregatePolicy {
    way: Way,
    trial_groups: usize,
    rows_left_in_spell: usize,
    rows_in_table: usize,
    groups: usize,
    /// No batch has gone back to a group before the table's last one.
    clustered: bool,
}

impl PartialAggregatePolicy {
    pub fn new() -> Self {
        let trial_groups = FIRST_TRIAL_GROUPS;
        Self { way: Way::Trial, trial_groups, rows_left_in_spell: 0, rows_in_table: 0, groups: 0, clustered: true }
    }

    /// Whether the next batch is to be grouped. A batch that is not finds the table empty.
    pub fn groups_batch(&mut self, rows: usize) -> bool {
        if self.rows_left_in_spell == 0 {
            self.way = Way::Trial;
        }
        self.rows_left_in_spell = self.rows_left_in_spell.saturating_sub(rows);
        self.way != Way::Ungrouped
    }

    /// Takes the group of each row of a batch, and the number of groups after it.
    pub fn observe(&mut self, ids: &[usize], groups: usize) {
        self.clustered = self.clustered && ids.iter().all(|id| id + 1 >= self.groups);
        (self.groups, self.rows_in_table) = (groups, self.rows_in_table + ids.len());
    }

    /// Whether the table is to be output now, as it always is when memory is `full`.
    pub fn outputs_table(&mut self, full: bool) -> bool {
        let reduces = self.rows_in_table * 10 > self.groups * 11;
        let tried = self.groups >= if full { FIRST_TRIAL_GROUPS } else { self.trial_groups };
        if self.way == Way::Trial && tried && (self.clustered || !reduces) {
            self.way = if reduces { Way::SmallTables } else { Way::Ungrouped };
            (self.trial_groups, self.rows_left_in_spell) = (4 * self.groups, SPELL * self.rows_in_table);
        } else if self.way == Way::SmallTables && !self.clustered {
            self.rows_left_in_spell = 0;
        }
        let outputs = full || (self.way != Way::Trial && self.clustered && self.groups > CACHED_GROUPS);
        let outputs = outputs || self.way == Way::Ungrouped;
        if outputs {
            (self.groups, self.rows_in_table, self.clustered) = (0, 0, true);
        }
        outputs
    }
}

#[cfg(test)]
mod tests {
    use firesteel_runtime::batch::BATCH_ROWS;
    use hashbrown::HashMap;

    use super::*;

    /// The rows that are output, and the most groups in any table after the first.
    fn run(rows: usize, key: impl Fn(usize) -> usize) -> (usize, usize) {
        let (mut policy, mut table, mut output, mut largest) = (PartialAggregatePolicy::new(), HashMap::new(), 0, 0);
        for first in (0..rows).step_by(BATCH_ROWS) {
            if !policy.groups_batch(BATCH_ROWS) {
                assert!(table.is_empty());
                output += BATCH_ROWS;
                continue;
            }
            let mut id = |row| {
                let next = table.len();
                *table.entry(key(row)).or_insert(next)
            };
            let ids: Vec<_> = (first..first + BATCH_ROWS).map(&mut id).collect();
            policy.observe(&ids, table.len());
            if output > 0 {
                largest = largest.max(table.len());
            }
            if policy.outputs_table(false) {
                output += std::mem::take(&mut table).len();
            }
        }
        (output + table.len(), largest)
    }

    #[test]
    fn unique_keys_are_left_ungrouped() {
        assert_eq!(run(1 << 21, |row| row), (1 << 21, 0));
    }

    #[test]
    fn adjacent_keys_are_grouped_in_small_tables() {
        let (output, largest) = run(1 << 22, |row| row / 4);
        assert_eq!(output, 1 << 20);
        assert!(largest <= CACHED_GROUPS + BATCH_ROWS);
    }

    #[test]
    fn a_rollup_keeps_its_table_although_some_batches_have_only_new_keys() {
        let key = |row: usize| if row / BATCH_ROWS % 2 == 1 { 0 } else { 1 + row % 100_001 };
        assert_eq!(run(1 << 22, key), (100_002, 0));
    }

    #[test]
    fn adjacent_keys_that_come_round_again_are_output_once() {
        assert_eq!(run(1 << 22, |row| row / 2 % 100_000), (100_000, 0));
    }

    #[test]
    fn keys_that_recur_beyond_the_first_trial_are_grouped_by_the_next() {
        let (output, _) = run(1 << 24, |row| row % 500_000);
        assert_eq!(output, (1 + SPELL) * FIRST_TRIAL_GROUPS + 500_000);
    }
}
