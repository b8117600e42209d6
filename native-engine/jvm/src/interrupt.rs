//! Lets long loops notice that Spark has killed their task.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use datafusion_common::Result;

use crate::Jvm;

const INTERVAL: Duration = Duration::from_millis(50);

/// Steps of a few nanoseconds each between looks at the clock.
const STEPS: usize = 1 << 20;

struct Watched {
    jvm: Arc<dyn Jvm>,
    last_alive: Instant,
}

thread_local! {
    static CURRENT: RefCell<Option<Watched>> = const { RefCell::new(None) };
}

/// While this lives, [`check`] asks about the task of one native call.
pub struct Watching(Option<Watched>);

impl Watching {
    pub fn start(jvm: &Arc<dyn Jvm>, last_alive: Instant) -> Self {
        Self(CURRENT.replace(Some(Watched { jvm: Arc::clone(jvm), last_alive })))
    }

    /// When the task was last known to be alive.
    pub fn end(self) -> Option<Instant> {
        CURRENT.with_borrow(|watched| watched.as_ref().map(|watched| watched.last_alive))
    }
}

impl Drop for Watching {
    fn drop(&mut self) {
        CURRENT.set(self.0.take());
    }
}

/// Fails if the task has been killed, and from then on. It calls the JVM only now and then.
pub fn check() -> Result<()> {
    check_by(|jvm| jvm.check_alive())
}

/// For a plug-in, which may have switched to a stack of its own. The JVM must not be entered on such a
/// stack, so another thread asks it.
pub fn is_alive_on_any_stack() -> bool {
    let ask_aside = |jvm: &dyn Jvm| {
        std::thread::scope(|scope| {
            let asking = std::thread::Builder::new().spawn_scoped(scope, || jvm.check_alive());
            asking.ok().and_then(|thread| thread.join().ok()).unwrap_or(Ok(()))
        })
    };
    check_by(ask_aside).is_ok()
}

fn check_by(ask: impl FnOnce(&dyn Jvm) -> Result<()>) -> Result<()> {
    CURRENT.with_borrow_mut(|watched| {
        if let Some(watched) = watched.as_mut().filter(|watched| watched.last_alive.elapsed() > INTERVAL) {
            ask(watched.jvm.as_ref())?;
            watched.last_alive = Instant::now();
        }
        Ok(())
    })
}

/// Counts the work of a loop in which even a look at the clock would show.
#[derive(Default)]
pub struct Steps(usize);

impl Steps {
    /// About what a kernel takes for a row whose cost it does not know.
    pub const ROW: usize = STEPS / 64;

    #[inline]
    pub fn take(&mut self, steps: usize) -> Result<()> {
        self.0 += steps;
        if self.0 < STEPS {
            return Ok(());
        }
        self.0 = 0;
        check()
    }
}
