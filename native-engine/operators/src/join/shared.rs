//! The hash tables of broadcast joins, which an executor builds once for all its tasks.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use datafusion_common::Result;

use super::Table;

/// How long a table outlives its last task, in case the stage has more.
const LINGER: Duration = Duration::from_millis(500);

type Slot = Arc<futures::lock::Mutex<Weak<Table>>>;

pub async fn table(name: &str, build: impl Future<Output = Result<Table>>) -> Result<Arc<Table>> {
    let slot = slot(name);
    let mut known = slot.lock().await;
    if let Some(table) = known.upgrade() {
        return Ok(table);
    }
    let table = Arc::new(build.await?);
    *known = Arc::downgrade(&table);
    tokio::spawn(keep_while_used(Arc::clone(&table)));
    Ok(table)
}

fn slot(name: &str) -> Slot {
    static SLOTS: Mutex<BTreeMap<String, Slot>> = Mutex::new(BTreeMap::new());
    let mut slots = SLOTS.lock().unwrap_or_else(PoisonError::into_inner);
    slots.retain(|_, slot| Arc::strong_count(slot) > 1 || slot.try_lock().is_none_or(|table| table.strong_count() > 0));
    Arc::clone(slots.entry(name.to_owned()).or_default())
}

async fn keep_while_used(table: Arc<Table>) {
    let mut idle_checks = 0;
    while idle_checks < 5 {
        tokio::time::sleep(LINGER / 5).await;
        idle_checks = if Arc::strong_count(&table) > 1 { 0 } else { idle_checks + 1 };
    }
}
