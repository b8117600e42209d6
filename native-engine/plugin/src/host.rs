//! What a plug-in may ask of Firesteel.

use std::sync::OnceLock;

use crate::abi::Host;

static HOST: OnceLock<&'static Host> = OnceLock::new();

pub(crate) unsafe extern "C" fn connect(host: *const Host) {
    // SAFETY: the host's description lives as long as the process, and has at least the first fields.
    HOST.get_or_init(|| unsafe { &*host });
}

/// False once Spark has killed the task that the kernel works for, as when its job is cancelled.
///
/// A kernel that can run for long should ask now and then, and return any error if the answer is no.
/// A call costs about as much as reading the clock. It must come from the thread that runs the kernel.
pub fn task_is_alive() -> bool {
    HOST.get().is_none_or(|host| (host.task_is_alive)())
}
