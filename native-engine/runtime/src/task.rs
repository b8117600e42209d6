//! What the operators of one native call share.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use datafusion_common::{Result, internal_err};
use datafusion_execution::SendableRecordBatchStream;
use firesteel_jvm::Jvm;

use crate::memory::{Account, Budget};

pub struct Task {
    pub jvm: Arc<dyn Jvm>,
    pub partition: i32,
    /// Takes over the output of another native call, given its handle.
    pub adopt: fn(u64) -> Result<SendableRecordBatchStream>,
    pub memory: Arc<Account>,
    pub spill_folders: Vec<PathBuf>,
    pub encrypts_spills: bool,
    /// The time that operators have been charged with so far.
    pub charged_nanos: AtomicU64,
}

impl Task {
    /// A task outside Spark, which has this much memory to itself.
    pub fn standalone(jvm: Arc<dyn Jvm>, limit: usize) -> Self {
        Self {
            jvm,
            partition: 0,
            adopt: |handle| internal_err!("no call {handle}"),
            memory: Arc::new(Account::new(Budget { limit, slots: 1, task: 0 }, None)),
            spill_folders: vec![std::env::temp_dir()],
            encrypts_spills: false,
            charged_nanos: 0.into(),
        }
    }
}
