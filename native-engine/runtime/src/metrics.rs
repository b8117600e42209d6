//! The counters of one node, which the JVM collects for Spark's UI.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use firesteel_proto::Metric;

/// Each metric is at the place of its number.
#[derive(Default)]
pub struct Metrics([AtomicU64; 16]);

impl Metrics {
    pub fn add(&self, metric: Metric, amount: usize) {
        self.0[metric as usize].fetch_add(amount as u64, Relaxed);
    }

    /// Each metric's number, and its growth since the last call.
    pub fn drain(&self) -> impl Iterator<Item = (usize, u64)> {
        self.0.iter().map(|value| value.swap(0, Relaxed)).enumerate().filter(|(_, amount)| *amount > 0)
    }
}
