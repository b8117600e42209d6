//! The running plans. The JVM knows them by handle, so a stale handle is an error and not a crash.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use arrow::array::Array;
use arrow::ffi::FFI_ArrowArray;
use datafusion_common::{Result, exec_datafusion_err};
use datafusion_execution::{SendableRecordBatchStream, TaskContext};
use firesteel_jvm::{Jvm, JvmCallback};
use firesteel_planner::proto::TaskDefinition;
use firesteel_planner::{PlanMetrics, decode, plan};
use firesteel_runtime::{Account, Budget, Process, Task};
use futures::TryStreamExt;
use tokio::runtime::{Builder, EnterGuard, Runtime};

use crate::{allocator, idle};

struct RunningPlan {
    stream: Option<SendableRecordBatchStream>,
    /// The batch that the JVM is reading.
    exported: FFI_ArrowArray,
    metrics: PlanMetrics,
}

static NEXT_HANDLE: AtomicU64 = AtomicU64::new(1);
static CALLS: Mutex<BTreeMap<u64, Arc<Mutex<RunningPlan>>>> = Mutex::new(BTreeMap::new());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn find(handle: u64) -> Result<Arc<Mutex<RunningPlan>>> {
    lock(&CALLS).get(&handle).cloned().ok_or_else(|| exec_datafusion_err!("native call {handle} has ended"))
}

/// Plans run on their task's thread. The runtime's own thread serves timers.
fn enter_runtime() -> Result<EnterGuard<'static>> {
    static RUNTIME: LazyLock<std::io::Result<Runtime>> =
        LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).thread_name("firesteel").enable_time().build());
    RUNTIME.as_ref().map(Runtime::enter).map_err(|error| exec_datafusion_err!("cannot start the runtime: {error}"))
}

pub fn start(root: &[u8], task: &[u8], jvm: Arc<dyn Jvm>) -> Result<u64> {
    static CONTEXT: LazyLock<Arc<TaskContext>> = LazyLock::new(Arc::default);
    let _runtime = enter_runtime()?;
    let task: TaskDefinition = decode(task)?;
    idle::note_call(Some(task.task_id).filter(|id| *id >= 0), count);
    let (plan, metrics) = plan(&decode(root)?, Arc::new(new_task(task, jvm)))?;
    let call = RunningPlan {
        stream: Some(plan.execute(0, Arc::clone(&CONTEXT))?),
        exported: FFI_ArrowArray::empty(),
        metrics,
    };
    let handle = NEXT_HANDLE.fetch_add(1, Relaxed);
    lock(&CALLS).insert(handle, Arc::new(Mutex::new(call)));
    Ok(handle)
}

fn new_task(definition: TaskDefinition, jvm: Arc<dyn Jvm>) -> Task {
    let TaskDefinition { partition, spill_folders, encrypt_spills, .. } = definition;
    let budget =
        Budget { limit: definition.memory_limit as usize, slots: definition.slots as usize, task: definition.task_id };
    let callback = |id| JvmCallback::new(&jvm, id);
    let process = Process { allocated: allocator::allocated, container: definition.container_callback.map(callback) };
    Task {
        memory: Arc::new(Account::new(budget, definition.memory_callback.map(callback)).within(process)),
        jvm,
        partition,
        adopt,
        spill_folders: spill_folders.into_iter().map(Into::into).collect(),
        encrypts_spills: encrypt_spills,
        charged_nanos: 0.into(),
    }
}

pub fn count() -> usize {
    lock(&CALLS).len()
}

/// Takes over the stream of another running plan, so that a plan can read it without going through the JVM.
fn adopt(handle: u64) -> Result<SendableRecordBatchStream> {
    lock(&*find(handle)?).stream.take().ok_or_else(|| exec_datafusion_err!("native call {handle} has a reader"))
}

/// The address of an `ArrowArray` that lives until the next call with this handle, or 0 at the end.
pub fn next_batch(handle: u64) -> Result<usize> {
    let _runtime = enter_runtime()?;
    let call = find(handle)?;
    let mut call = lock(&call);
    call.exported = FFI_ArrowArray::empty();
    // A stream that fails or panics is dropped, and never polled again.
    let mut stream = call.stream.take().ok_or_else(|| exec_datafusion_err!("native call {handle} has failed"))?;
    let Some(batch) = pollster::block_on(stream.try_next())? else { return Ok(0) };
    call.stream = Some(stream);
    call.exported = FFI_ArrowArray::new(&batch.column(0).to_data());
    Ok(std::ptr::from_ref(&call.exported).expose_provenance())
}

/// Frees a call, and returns its metrics as triples of node, metric and amount.
pub fn finish(handle: u64) -> Vec<i64> {
    let Some(call) = lock(&CALLS).remove(&handle) else { return Vec::new() };
    let call = lock(&call);
    let triples = call.metrics.iter().flat_map(|(node, metrics)| {
        metrics.drain().flat_map(|(metric, amount)| [*node as i64, metric as i64, amount as i64])
    });
    triples.collect()
}
