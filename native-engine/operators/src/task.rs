//! What the operators of one native call share.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use datafusion_common::Result;
use datafusion_execution::config::SessionConfig;
use datafusion_execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion_execution::memory_pool::{GreedyMemoryPool, MemoryConsumer, MemoryPool, MemoryReservation};
use datafusion_execution::runtime_env::RuntimeEnvBuilder;
use datafusion_execution::{SendableRecordBatchStream, TaskContext};
use firesteel_expressions::Jvm;

use crate::batch::BATCH_ROWS;

pub struct Task {
    pub jvm: Arc<dyn Jvm>,
    pub partition: i32,
    /// Takes over the output of another native call, given its handle.
    pub adopt: fn(u64) -> Result<SendableRecordBatchStream>,
    pub(crate) spill_folders: Vec<PathBuf>,
    /// The time that operators have been charged with so far.
    pub(crate) charged_nanos: AtomicU64,
    pool: Arc<dyn MemoryPool>,
}

impl Task {
    pub fn new(
        jvm: Arc<dyn Jvm>,
        partition: i32,
        memory_limit: usize,
        spill_folders: Vec<PathBuf>,
        adopt: fn(u64) -> Result<SendableRecordBatchStream>,
    ) -> Self {
        Self { jvm, partition, adopt, spill_folders, charged_nanos: 0.into(), pool: executor_pool(memory_limit) }
    }

    pub(crate) fn reservation(&self, name: &str) -> MemoryReservation {
        MemoryConsumer::new(name).with_can_spill(true).register(&self.pool)
    }

    /// For DataFusion's own sort. It creates folders, so it is made only where a sort runs.
    pub(crate) fn sort_context(&self) -> Result<Arc<TaskContext>> {
        let disks = DiskManagerBuilder::default()
            .with_mode(DiskManagerMode::Directories(self.spill_folders.clone()))
            .with_max_temp_directory_size(u64::MAX);
        let runtime =
            RuntimeEnvBuilder::new().with_memory_pool(Arc::clone(&self.pool)).with_disk_manager_builder(disks);
        let config = SessionConfig::new().with_batch_size(BATCH_ROWS).with_sort_spill_reservation_bytes(1 << 20);
        Ok(Arc::new(TaskContext::default().with_session_config(config).with_runtime(runtime.build_arc()?)))
    }
}

/// Tasks that name the same limit share it.
fn executor_pool(limit: usize) -> Arc<dyn MemoryPool> {
    static POOLS: Mutex<Vec<(usize, Arc<GreedyMemoryPool>)>> = Mutex::new(Vec::new());
    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    pools.retain(|(size, pool)| *size == limit || Arc::strong_count(pool) > 1);
    let index = pools.iter().position(|(size, _)| *size == limit).unwrap_or_else(|| {
        pools.push((limit, Arc::new(GreedyMemoryPool::new(limit))));
        pools.len() - 1
    });
    pools[index].1.clone()
}

/// See `Metric` in `plan.proto`.
#[derive(Clone, Copy)]
pub enum Metric {
    OutputRows,
    Nanoseconds,
    SpilledBytes,
    DataSize,
    BytesRead,
    RowGroupsSkipped,
    SplitsReadBySpark,
}

#[derive(Default)]
pub struct Metrics([AtomicU64; Metric::SplitsReadBySpark as usize + 1]);

impl Metrics {
    pub fn add(&self, metric: Metric, amount: usize) {
        self.0[metric as usize].fetch_add(amount as u64, Relaxed);
    }

    /// Each metric's number, and its growth since the last call.
    pub fn drain(&self) -> impl Iterator<Item = (usize, u64)> {
        self.0.iter().map(|value| value.swap(0, Relaxed)).enumerate().filter(|(_, amount)| *amount > 0)
    }
}
