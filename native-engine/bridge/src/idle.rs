//! Gives memory back once the executor has been idle for a moment.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use firesteel_runtime::executor_cache;

use crate::allocator;

const PAUSE: Duration = Duration::from_millis(500);

struct Activity {
    /// The tasks that have made a native call and have not ended.
    tasks: BTreeSet<i64>,
    /// A native call has started since `watch` last woke up.
    is_busy: bool,
    /// `watch` is running.
    is_watched: bool,
}

fn activity() -> MutexGuard<'static, Activity> {
    static ACTIVITY: Mutex<Activity> =
        Mutex::new(Activity { tasks: BTreeSet::new(), is_busy: false, is_watched: false });
    ACTIVITY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Records the start of a native call, and spawns `watch` unless it is running, so the caller must have entered
/// the tokio runtime. `task` is `None` for a call on the driver.
pub fn note_call(task: Option<i64>, running_calls: fn() -> usize) {
    let mut activity = activity();
    activity.tasks.extend(task);
    activity.is_busy = true;
    if !std::mem::replace(&mut activity.is_watched, true) {
        tokio::spawn(watch(running_calls));
    }
}

pub fn end_task(task: i64) {
    activity().tasks.remove(&task);
    executor_cache::end_task(task);
}

/// Wakes up periodically, and frees memory if no native call has run in the meantime. It ends when nothing is
/// left to free.
async fn watch(running_calls: fn() -> usize) {
    loop {
        tokio::time::sleep(PAUSE).await;
        let keeps_tables = executor_cache::drop_expired();
        if std::mem::take(&mut activity().is_busy) || running_calls() > 0 {
            continue;
        }
        let has_tasks = !activity().tasks.is_empty();
        if !has_tasks {
            firesteel_expressions::clear_pattern_cache();
        }
        allocator::purge();
        let mut activity = activity();
        if !(has_tasks || keeps_tables || activity.is_busy) {
            activity.is_watched = false;
            return;
        }
    }
}
