//! Shares an executor's native memory between its tasks and their operators.
//!
//! Half of the limit is set aside in equal parts for the executor's task slots, so no task has to
//! wait for another. The running tasks share the other half. An operator may take half of what its
//! task has free, which leaves room for its own copies and for the operators after it.
//!
//! The executor's container may have less room than the limit, and neither batches in flight nor broadcast
//! tables can spill. So the JVM is told how much native code will soon need in all, and makes room if it
//! can. It answers with the container's capacity, which lowers the limit if it is less.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use datafusion_common::{Result, internal_datafusion_err};
use firesteel_jvm::{JvmCallback, Request};

use crate::{Metric, Metrics, executor_cache};

/// An operator always gets this much. With less, it would spill tiny parts without end.
const LEAST_BYTES: usize = 1 << 20;
/// Arrow's offsets have 32 bits, so an operator spills rather than hold much more in one batch.
const MOST_BYTES: usize = 1 << 31;
/// Spark's memory manager and the container are asked for multiples of this.
const GRANT_BYTES: usize = 4 << 20;
/// What a task may allocate before it next asks for room.
const STEP_BYTES: usize = 4 << 20;
/// The heap changes, so the container is asked again after this long.
const ANSWER_LASTS: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub struct Budget {
    /// For all tasks of the executor together.
    pub limit: usize,
    /// How many tasks the executor runs at once.
    pub slots: usize,
    /// The native calls of one Spark task have the same id.
    pub task: i64,
}

struct Ledger {
    tasks: BTreeMap<i64, TaskUsage>,
    /// What [`Pinned`] holds for all tasks.
    pinned: usize,
}

#[derive(Default)]
struct TaskUsage {
    calls: usize,
    bytes: usize,
}

impl Ledger {
    fn reserved(&self) -> usize {
        self.tasks.values().map(|usage| usage.bytes).sum()
    }

    /// How much more a task may hold, while the library has `allocated` bytes in all.
    fn free(&self, Budget { limit, slots, task }: Budget, allocated: usize) -> usize {
        let floor = limit / (2 * slots.max(1));
        // What no operator has reserved is tables, batches in flight and pages being decoded.
        let unreserved = allocated.saturating_sub(self.reserved()).max(self.pinned);
        let shared = (limit / 2).saturating_sub(unreserved);
        let others = self.tasks.iter().filter(|(id, _)| **id != task);
        let taken: usize = others.map(|(_, other)| other.bytes.saturating_sub(floor)).sum();
        let share = (shared / self.tasks.len().max(1)).min(shared.saturating_sub(taken));
        (floor + share).saturating_sub(self.tasks.get(&task).map_or(0, |own| own.bytes))
    }

    /// How much of the process native code may soon take. An operator may copy all that it holds.
    fn forecast(&self, limit: usize, allocated: usize) -> usize {
        let with_copies = (resident(allocated) + self.reserved()).min(limit + resident(self.pinned));
        with_copies.max(resident(allocated))
    }
}

/// About what blocks of this many bytes take, with the allocator's rounding and part-filled pages.
pub fn resident(allocated: usize) -> usize {
    allocated + allocated / 8
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

static LEDGER: Mutex<Ledger> = Mutex::new(Ledger { tasks: BTreeMap::new(), pinned: 0 });

/// The memory of one native call.
pub struct Account {
    budget: Budget,
    /// Spark's `TaskMemoryManager`, when its off-heap memory is on.
    spark: Option<Mutex<Grant>>,
    process: Option<Process>,
    room: Mutex<Option<ContainerAnswer>>,
}

/// The container's latest answer.
#[derive(Clone, Copy)]
struct ContainerAnswer {
    wanted: usize,
    capacity: usize,
    received: Instant,
}

/// The process that the library shares with the JVM.
pub struct Process {
    /// The bytes that the library has allocated now.
    pub allocated: fn() -> usize,
    /// The driver has none.
    pub container: Option<JvmCallback>,
}

/// Says how many bytes are wanted in all, and returns how many can be had.
fn reserve(from: &JvmCallback, wanted: usize) -> Result<usize> {
    let answer = from.send(Request::Reserve, &(wanted as u64).to_le_bytes())?.and_then(|bytes| bytes.try_into().ok());
    Ok(u64::from_le_bytes(answer.ok_or_else(|| internal_datafusion_err!("no answer about memory"))?) as usize)
}

struct Grant {
    manager: JvmCallback,
    used: usize,
    granted: usize,
}

impl Grant {
    /// Returns whether Spark has granted all that is now used.
    fn replace(&mut self, old: usize, new: usize) -> Result<bool> {
        self.used = self.used - old + new;
        if self.used > self.granted || self.used + 2 * GRANT_BYTES < self.granted || (self.used == 0 && old > 0) {
            self.granted = reserve(&self.manager, self.used.next_multiple_of(GRANT_BYTES))?;
        }
        Ok(self.used <= self.granted)
    }
}

impl Account {
    pub fn new(budget: Budget, spark: Option<JvmCallback>) -> Self {
        lock(&LEDGER).tasks.entry(budget.task).or_default().calls += 1;
        let spark = spark.map(|manager| Mutex::new(Grant { manager, used: 0, granted: 0 }));
        Self { budget, spark, process: None, room: Mutex::default() }
    }

    pub fn within(mut self, process: Process) -> Self {
        self.process = Some(process);
        self
    }

    pub fn task(&self) -> i64 {
        self.budget.task
    }

    /// The budget, with no higher a limit than the container has room for.
    fn present_budget(&self) -> Budget {
        let capacity = lock(&self.room).map_or(usize::MAX, |room| room.capacity);
        Budget { limit: self.budget.limit.min(capacity), ..self.budget }
    }

    /// Whether an operator may hold this much. Its task's usage has been updated already, so it is allowed as
    /// much as the task still has free.
    fn allows(&self, size: usize) -> bool {
        let budget = self.present_budget();
        size <= lock(&LEDGER).free(budget, self.allocated()).min(MOST_BYTES)
    }

    /// Whether broadcast tables have taken all of the half that tasks share.
    pub fn is_crowded(&self) -> bool {
        let limit = self.present_budget().limit;
        lock(&LEDGER).pinned > limit / 2
    }

    /// Tells the container what native code will soon need, with `coming` bytes more.
    pub fn make_room(&self, coming: usize) -> Result<()> {
        let Some(Process { allocated, container: Some(container) }) = &self.process else { return Ok(()) };
        let limit = self.present_budget().limit;
        let forecast = {
            let ledger = lock(&LEDGER);
            ledger.forecast(limit, allocated() + coming) + STEP_BYTES * ledger.tasks.len()
        };
        let mut room = lock(&self.room);
        if room.is_none_or(|room| forecast > room.wanted || room.received.elapsed() > ANSWER_LASTS) {
            let wanted = forecast.next_multiple_of(GRANT_BYTES);
            let capacity = reserve(container, wanted)?;
            *room = Some(ContainerAnswer { wanted, capacity, received: Instant::now() });
            if wanted > capacity {
                executor_cache::drop_lingering();
            }
        }
        Ok(())
    }

    fn allocated(&self) -> usize {
        self.process.as_ref().map_or(0, |process| (process.allocated)())
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        let mut ledger = lock(&LEDGER);
        ledger.tasks.entry(self.budget.task).and_modify(|own| own.calls -= 1);
        ledger.tasks.retain(|_, usage| usage.calls > 0);
    }
}

/// What one operator holds.
pub struct Reservation {
    account: Arc<Account>,
    metrics: Arc<Metrics>,
    size: usize,
    peak: usize,
}

impl Reservation {
    pub fn new(account: &Arc<Account>, metrics: &Arc<Metrics>) -> Self {
        Self { account: Arc::clone(account), metrics: Arc::clone(metrics), size: 0, peak: 0 }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Records what the operator holds now. If that is more than its share, this returns false,
    /// and the operator should spill.
    pub fn resize(&mut self, size: usize) -> Result<bool> {
        let old = std::mem::replace(&mut self.size, size);
        self.metrics.add(Metric::PeakMemory, size.saturating_sub(self.peak));
        self.peak = self.peak.max(size);
        lock(&LEDGER).tasks.entry(self.account.task()).and_modify(|own| own.bytes = own.bytes - old + size);
        if size > old {
            self.account.make_room(0)?;
        }
        let within_share = self.account.allows(size) || executor_cache::drop_lingering() && self.account.allows(size);
        let granted = self.account.spark.as_ref().map_or(Ok(true), |spark| lock(spark).replace(old, size))?;
        Ok((within_share && granted) || size <= LEAST_BYTES)
    }

    pub fn grow(&mut self, bytes: usize) -> Result<bool> {
        self.resize(self.size + bytes)
    }

    pub fn free(&mut self) -> Result<()> {
        self.resize(0).map(drop)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // If Spark cannot be told now, it takes its grant back when the call ends.
        let _ = self.free();
    }
}

/// Memory that outlives its task and cannot spill. The tasks share what it leaves.
#[derive(Default)]
pub struct Pinned(usize);

impl Pinned {
    pub fn grow(&mut self, bytes: usize) {
        lock(&LEDGER).pinned += bytes;
        self.0 += bytes;
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        lock(&LEDGER).pinned -= self.0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BUDGET: Budget = Budget { limit: 800, slots: 4, task: 0 };

    fn ledger(held: &[usize], pinned: usize) -> Ledger {
        Ledger {
            tasks: (0..).zip(held).map(|(id, bytes)| (id, TaskUsage { calls: 1, bytes: *bytes })).collect(),
            pinned,
        }
    }

    fn free(held: &[usize], pinned: usize) -> usize {
        ledger(held, pinned).free(BUDGET, 0)
    }

    #[test]
    fn what_is_in_flight_comes_out_of_the_shared_half() {
        assert_eq!(ledger(&[120], 0).free(BUDGET, 120), 380);
        assert_eq!(ledger(&[120], 0).free(BUDGET, 220), 280);
        assert_eq!(ledger(&[120], 100).free(BUDGET, 220), 280);
    }

    #[test]
    fn only_what_cannot_spill_takes_the_forecast_past_the_limit() {
        assert_eq!(ledger(&[80], 0).forecast(800, 160), 260);
        assert_eq!(ledger(&[400], 0).forecast(800, 480), 800);
        assert_eq!(ledger(&[0], 1600).forecast(800, 1600), 1800);
        assert_eq!(ledger(&[0], 0).forecast(800, 1600), 1800);
    }

    #[test]
    fn a_lone_task_leaves_only_the_floors_of_the_other_slots() {
        assert_eq!(free(&[0], 0), 500);
        assert_eq!(free(&[120], 0), 380);
    }

    #[test]
    fn running_tasks_share_equally() {
        assert_eq!(free(&[0, 0, 0, 0], 0), 200);
    }

    #[test]
    fn a_late_task_gets_its_floor() {
        assert_eq!(free(&[0, 500], 0), 100);
    }

    #[test]
    fn broadcast_tables_come_out_of_the_shared_half() {
        assert_eq!(free(&[0], 300), 200);
        assert_eq!(free(&[0], 5000), 100);
    }
}
