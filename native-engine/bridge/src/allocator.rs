//! mimalloc, with a count of the bytes that are allocated.

use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;

use mimalloc::MiMalloc;

/// Only allocations of at least this size are checked for a new peak.
const PEAK_CHECK_BYTES: isize = 32 << 10;

#[repr(align(128))]
struct Counter(AtomicIsize);

/// A sharded counter, in which a block's address picks the shard. Threads allocate from different pages, so
/// they seldom share a shard.
static COUNTERS: [Counter; 32] = [const { Counter(AtomicIsize::new(0)) }; 32];
static PEAK: AtomicIsize = AtomicIsize::new(0);

pub fn in_use() -> isize {
    COUNTERS.iter().map(|counter| counter.0.load(Relaxed)).sum()
}

pub fn allocated() -> usize {
    in_use().max(0) as usize
}

/// Gives freed pages back to the system. By itself, mimalloc does so only while it is being used.
pub fn purge() {
    unsafe extern "C" {
        safe fn mi_collect(force: bool);
    }
    // mimalloc collects nothing for a thread that has never allocated.
    drop(std::hint::black_box(Box::new(0u8)));
    mi_collect(true);
}

/// Gives the pages that lie wholly within these zeros back to the system. They still read as zeros.
/// Returns false if the system refuses, as it does for locked memory and huge pages of its own pool.
pub fn vacate(zeros: &mut [i8]) -> bool {
    // SAFETY: this only reads a constant of the system.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let Some(aligned) = zeros.get_mut(zeros.as_ptr().align_offset(page)..) else { return false };
    // SAFETY: the range is within the slice, and holds zeros whether or not the system drops its pages.
    unsafe { libc::madvise(aligned.as_mut_ptr().cast(), aligned.len() / page * page, libc::MADV_DONTNEED) == 0 }
}

/// The most that was in use since the last call.
pub fn take_peak() -> isize {
    PEAK.swap(in_use(), Relaxed)
}

fn count(block: *mut u8, bytes: isize) -> *mut u8 {
    if !block.is_null() {
        let shard = (block.addr() >> 16) % COUNTERS.len();
        COUNTERS[shard].0.fetch_add(bytes, Relaxed);
        if bytes >= PEAK_CHECK_BYTES {
            PEAK.fetch_max(in_use(), Relaxed);
        }
    }
    block
}

struct CountingAllocator;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

// SAFETY: each method passes its arguments to mimalloc, and returns what that returns.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        count(unsafe { MiMalloc.alloc(layout) }, layout.size() as isize)
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        count(unsafe { MiMalloc.alloc_zeroed(layout) }, layout.size() as isize)
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        count(unsafe { MiMalloc.realloc(block, layout, size) }, size as isize - layout.size() as isize)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { MiMalloc.dealloc(count(block, -(layout.size() as isize)), layout) }
    }
}
