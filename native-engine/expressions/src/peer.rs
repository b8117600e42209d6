//! Objects in the JVM that native code calls: inputs, Spark's own expressions and aggregates.

use std::sync::{Arc, OnceLock};

use arrow::array::ArrayRef;
use datafusion_common::{Result, internal_datafusion_err};

use crate::{SparkType, rows};

/// See `PeerRequest` in `expressions.proto`.
#[derive(Clone, Copy, Debug)]
pub enum Request {
    Next,
    Evaluate,
    ReadSplit,
    Update,
    Merge,
    Buffers,
    Results,
    FrameInput,
    FrameBounds,
    Reset,
    Reserve,
    ExpectReads,
    ReadBytes,
    ZoneRules,
}

/// The JVM's side of one native call. An exception comes back as an error that can be rethrown.
pub trait Jvm: Send + Sync {
    /// Starts a new instance of a peer.
    fn open(&self, peer: u64) -> Result<i32>;

    fn send(&self, instance: i32, request: Request, payload: &[u8]) -> Result<Option<Vec<u8>>>;

    /// Fails if Spark has killed the task.
    fn check_alive(&self) -> Result<()>;
}

/// Starts on first use, since most twins are never needed.
pub struct Peer {
    jvm: Arc<dyn Jvm>,
    id: u64,
    instance: OnceLock<i32>,
}

impl Peer {
    pub fn new(jvm: &Arc<dyn Jvm>, id: u64) -> Self {
        Self { jvm: Arc::clone(jvm), id, instance: OnceLock::new() }
    }

    pub fn send(&self, request: Request, payload: &[u8]) -> Result<Option<Vec<u8>>> {
        let instance = match self.instance.get() {
            Some(instance) => *instance,
            None => {
                let opened = self.jvm.open(self.id)?;
                *self.instance.get_or_init(|| opened)
            }
        };
        self.jvm.send(instance, request, payload)
    }

    /// Sends a row chunk, and reads the rows of the answer.
    pub fn exchange(&self, request: Request, chunk: &[u8], answer: &[SparkType]) -> Result<Vec<ArrayRef>> {
        let bytes = self.send(request, chunk)?;
        let bytes = bytes.ok_or_else(|| internal_datafusion_err!("no answer to {request:?}"))?;
        Ok(rows::read(bytes, answer)?.0)
    }
}
