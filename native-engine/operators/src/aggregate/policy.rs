//! Adaptive partial aggregation: decides whether grouping before a shuffle is worth its cost.
//!
//! A later stage merges the groups again, so a partial aggregate may output a group many times. It starts
//! with a trial, in which it groups as usual. If the trial shows that a large table gains nothing, it switches
//! to a cheaper mode for some rows. Keys may recur further apart than one trial can see, so a longer
//! trial follows each such stretch.

/// The first trial lasts until the table has this many groups.
const FIRST_TRIAL_GROUPS: usize = 256 << 10;
/// A cheaper mode lasts for this many rows for each row of the trial before it.
const ROWS_PER_TRIAL_ROW: usize = 16;
/// A table of this many groups stays in the cache.
const CACHED_GROUPS: usize = 16 << 10;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Trial,
    /// Equal keys are adjacent, so the table is output while it is small.
    SmallTables,
    /// There is nearly one group per row, so each row is output as a group.
    Ungrouped,
}

pub struct PartialAggregatePolicy {
    mode: Mode,
    trial_groups: usize,
    rows_until_trial: usize,
    rows_in_table: usize,
    groups: usize,
    /// So far, each batch has added only to the last group of the batch before, and to new groups.
    keys_are_adjacent: bool,
}

impl PartialAggregatePolicy {
    pub fn new() -> Self {
        Self {
            mode: Mode::Trial,
            trial_groups: FIRST_TRIAL_GROUPS,
            rows_until_trial: 0,
            rows_in_table: 0,
            groups: 0,
            keys_are_adjacent: true,
        }
    }

    /// Whether the next batch is to be grouped. If it is not, the table is empty.
    pub fn groups_batch(&mut self, rows: usize) -> bool {
        if self.rows_until_trial == 0 {
            self.mode = Mode::Trial;
        }
        self.rows_until_trial = self.rows_until_trial.saturating_sub(rows);
        self.mode != Mode::Ungrouped
    }

    /// Takes the group of each row of a batch, and the number of groups after it.
    pub fn observe(&mut self, ids: &[usize], groups: usize) {
        self.keys_are_adjacent = self.keys_are_adjacent && ids.iter().all(|id| id + 1 >= self.groups);
        (self.groups, self.rows_in_table) = (groups, self.rows_in_table + ids.len());
    }

    /// Whether the table is to be output now, as it always is when memory is `full`.
    pub fn outputs_table(&mut self, full: bool) -> bool {
        self.choose_mode(full);
        let has_left_cache = self.mode != Mode::Trial && self.keys_are_adjacent && self.groups > CACHED_GROUPS;
        let outputs = full || has_left_cache || self.mode == Mode::Ungrouped;
        if outputs {
            (self.groups, self.rows_in_table, self.keys_are_adjacent) = (0, 0, true);
        }
        outputs
    }

    fn choose_mode(&mut self, full: bool) {
        // Grouping is of use if it saves at least one row in eleven.
        let reduces_rows = self.rows_in_table * 10 > self.groups * 11;
        let groups_to_decide = if full { FIRST_TRIAL_GROUPS } else { self.trial_groups };
        let trial_is_over = self.mode == Mode::Trial && self.groups >= groups_to_decide;
        if trial_is_over && (self.keys_are_adjacent || !reduces_rows) {
            self.mode = if reduces_rows { Mode::SmallTables } else { Mode::Ungrouped };
            self.trial_groups = 4 * self.groups;
            self.rows_until_trial = ROWS_PER_TRIAL_ROW * self.rows_in_table;
        } else if self.mode == Mode::SmallTables && !self.keys_are_adjacent {
            self.rows_until_trial = 0;
        }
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
        assert_eq!(output, (1 + ROWS_PER_TRIAL_ROW) * FIRST_TRIAL_GROUPS + 500_000);
    }
}
