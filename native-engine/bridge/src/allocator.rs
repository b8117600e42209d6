//! mimalloc, with a count of the bytes that are allocated.

use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use mimalloc::MiMalloc;

/// Only blocks of this size are checked for a new peak.
const LARGE: isize = 32 << 10;

#[repr(align(128))]
struct Counter(AtomicIsize);

/// Picked by address. Threads allocate from different pages, so they seldom share a counter.
static COUNTERS: [Counter; 32] = [const { Counter(AtomicIsize::new(0)) }; 32];
static PEAK: AtomicIsize = AtomicIsize::new(0);

pub fn in_use() -> isize {
    COUNTERS.iter().map(|counter| counter.0.load(Relaxed)).sum()
}

/// The most that was in use since the last call.
pub fn take_peak() -> isize {
    PEAK.swap(in_use(), Relaxed)
}

fn count(block: *mut u8, bytes: isize) -> *mut u8 {
    if !block.is_null() {
        COUNTERS[(block.addr() >> 16) % COUNTERS.len()].0.fetch_add(bytes, Relaxed);
        if bytes >= LARGE {
            PEAK.fetch_max(in_use(), Relaxed);
        }
    }
    block
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: each method passes its arguments to mimalloc, and returns what that returns.
unsafe impl GlobalAlloc for Counting {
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
