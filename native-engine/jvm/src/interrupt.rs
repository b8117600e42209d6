//! Lets long loops notice that Spark has killed their task.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use datafusion_common::Result;

use crate::Jvm;

/// The least time between two calls that ask the JVM whether the task is alive.
const INTERVAL: Duration = Duration::from_millis(50);

/// The clock is read once in this many steps. A step is a few nanoseconds of work.
const STEPS_PER_CHECK: usize = 1 << 20;

struct WatchedTask {
    jvm: Arc<dyn Jvm>,
    last_alive: Instant,
}

thread_local! {
    static CURRENT: RefCell<Option<WatchedTask>> = const { RefCell::new(None) };
}

/// A guard that makes [`check`] ask about the task of one native call. Dropping it restores the previous task.
pub struct WatchGuard(Option<WatchedTask>);

impl WatchGuard {
    pub fn start(jvm: &Arc<dyn Jvm>, last_alive: Instant) -> Self {
        Self(CURRENT.replace(Some(WatchedTask { jvm: Arc::clone(jvm), last_alive })))
    }

    /// When the task was last known to be alive.
    pub fn end(self) -> Option<Instant> {
        CURRENT.with_borrow(|watched| watched.as_ref().map(|watched| watched.last_alive))
    }
}

impl Drop for WatchGuard {
    fn drop(&mut self) {
        CURRENT.set(self.0.take());
    }
}

/// Fails if the task has been killed, and keeps failing after that. It calls the JVM at most once per
/// `INTERVAL` while the task is alive.
pub fn check() -> Result<()> {
    check_with(|jvm| jvm.check_alive())
}

/// For a plug-in, which may have switched to a stack of its own. The JVM must not be entered on such a
/// stack, so another thread asks it.
pub fn is_alive_on_any_stack() -> bool {
    let check_on_new_thread = |jvm: &dyn Jvm| {
        std::thread::scope(|scope| {
            let spawned = std::thread::Builder::new().spawn_scoped(scope, || jvm.check_alive());
            spawned.ok().and_then(|thread| thread.join().ok()).unwrap_or(Ok(()))
        })
    };
    check_with(check_on_new_thread).is_ok()
}

fn check_with(check_alive: impl FnOnce(&dyn Jvm) -> Result<()>) -> Result<()> {
    CURRENT.with_borrow_mut(|watched| {
        if let Some(watched) = watched.as_mut().filter(|watched| watched.last_alive.elapsed() > INTERVAL) {
            check_alive(watched.jvm.as_ref())?;
            watched.last_alive = Instant::now();
        }
        Ok(())
    })
}

/// Calls [`check`] once per fixed amount of work, for loops in which even reading the clock would be too slow.
#[derive(Default)]
pub struct Steps(usize);

impl Steps {
    /// The steps that a kernel counts for a row whose cost it does not know.
    pub const ROW: usize = STEPS_PER_CHECK / 64;

    #[inline]
    pub fn take(&mut self, steps: usize) -> Result<()> {
        self.0 += steps;
        if self.0 < STEPS_PER_CHECK {
            return Ok(());
        }
        self.0 = 0;
        check()
    }
}
