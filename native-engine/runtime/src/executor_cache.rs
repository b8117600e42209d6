//! What an executor has built once for all its tasks, and keeps for those that may follow.
//!
//! A value is kept until every task that has used it has ended, since a task may go on for long after its
//! native plan. It then lingers for a multiple of the time that it took to build. So whatever the
//! pauses between tasks, building it again is a small part of the job's time.

use std::any::Any;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const LINGER_PER_BUILDING: u32 = 50;
const SHORTEST_LINGER: Duration = Duration::from_millis(500);
const LONGEST_LINGER: Duration = Duration::from_secs(60);

type Value = Arc<dyn Any + Send + Sync>;

struct Entry {
    value: Value,
    /// The tasks that have used it and are still running.
    users: BTreeSet<i64>,
    linger: Duration,
    last_used: Instant,
}

fn all() -> MutexGuard<'static, Vec<Entry>> {
    static ALL: Mutex<Vec<Entry>> = Mutex::new(Vec::new());
    ALL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Notes that a task uses a value, whose building has taken this long.
pub fn keep(value: Value, task: i64, building: Duration) {
    let mut all = all();
    if let Some(known) = all.iter_mut().find(|entry| Arc::ptr_eq(&entry.value, &value)) {
        known.users.insert(task);
    } else {
        let linger = (building * LINGER_PER_BUILDING).clamp(SHORTEST_LINGER, LONGEST_LINGER);
        all.push(Entry { value, users: [task].into(), linger, last_used: Instant::now() });
    }
}

pub fn end_task(task: i64) {
    for entry in all().iter_mut() {
        if entry.users.remove(&task) {
            entry.last_used = Instant::now();
        }
    }
    drop_expired();
}

/// Returns whether anything is still kept.
pub fn drop_expired() -> bool {
    drop_unused(|entry| entry.last_used.elapsed() > entry.linger);
    !all().is_empty()
}

/// Frees all that only lingers, since memory is short. Returns whether there was any.
pub fn drop_lingering() -> bool {
    drop_unused(|_| true)
}

fn drop_unused(may_go: impl Fn(&Entry) -> bool) -> bool {
    let dropped: Vec<_> = all().extract_if(.., |entry| entry.users.is_empty() && may_go(entry)).collect();
    !dropped.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_outlives_its_tasks_until_memory_is_short() {
        let value = Arc::new(7);
        let is_kept = || Arc::strong_count(&value) > 1;
        keep(value.clone(), 101, Duration::from_secs(1));
        keep(value.clone(), 102, Duration::ZERO);
        end_task(101);
        drop_lingering();
        assert!(is_kept());
        end_task(102);
        assert!(drop_expired() && is_kept());
        assert!(drop_lingering() && !is_kept());
    }
}
