//! Keeps a user's filter or template from ending the process.
//!
//! Their interpreters recurse, so they run on a stack of their own. MiniJinja's fuel bounds what a
//! template builds. jaq has nothing of the kind, so the allocator counts what each thread holds, and
//! the values that jaq works on call [`reserve`], which unwinds out of a row that has gone too far, or
//! whose task has been killed.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use mimalloc::MiMalloc;

/// Only the pages that are touched take memory. What a row may not use is for dropping its values.
const STACK_BYTES: usize = 1 << 30;
const ROW_STACK_BYTES: usize = 32 << 20;

/// The steps of a filter between questions about its task.
const STEPS_PER_CHECK: u32 = 256;

struct Account {
    steps: Cell<u32>,
    /// Meaningless by itself, since threads free each other's memory. Only its growth counts.
    held: Cell<isize>,
    most_held: Cell<isize>,
    lowest_address: Cell<usize>,
}

thread_local! {
    static ACCOUNT: Account =
        const { Account { steps: Cell::new(0), held: Cell::new(0), most_held: Cell::new(isize::MAX), lowest_address: Cell::new(0) } };
}

pub fn on_large_stack<T>(body: impl FnOnce() -> T) -> T {
    stacker::grow(STACK_BYTES, body)
}

/// Runs one row, inside [`on_large_stack`]. The error tells which limit or panic ended it.
pub fn within<T>(bytes: usize, body: impl FnOnce() -> T) -> Result<T, String> {
    let set = |most_held, lowest_address| {
        ACCOUNT.with(|account| (account.most_held.set(most_held), account.lowest_address.set(lowest_address)))
    };
    let held = ACCOUNT.with(|account| account.held.get());
    set(held.saturating_add_unsigned(bytes), stack_address().saturating_sub(ROW_STACK_BYTES));
    let outcome = catch_unwind(AssertUnwindSafe(body));
    set(isize::MAX, 0);
    outcome.map_err(|cause| {
        let text = cause.downcast_ref::<&str>().copied().or(cause.downcast_ref::<String>().map(String::as_str));
        text.unwrap_or("the filter failed").to_owned()
    })
}

/// Ends the row unless it has room for `bytes` more.
#[inline]
pub fn reserve(bytes: usize) {
    ACCOUNT.with(|account| {
        if account.held.get().saturating_add_unsigned(bytes) > account.most_held.get() {
            give_up("the filter needs too much memory for one row");
        }
        if stack_address() < account.lowest_address.get() {
            give_up("the filter recurses too deeply");
        }
        let steps = account.steps.replace(account.steps.get().wrapping_add(1));
        let is_in_row = account.lowest_address.get() > 0;
        if steps.is_multiple_of(STEPS_PER_CHECK) && is_in_row && !firesteel_plugin::task_is_alive() {
            give_up("the task has been killed");
        }
    })
}

/// Ends the row in a way that the filter's own `try` cannot catch.
#[cold]
pub fn give_up(reason: &'static str) -> ! {
    resume_unwind(Box::new(reason))
}

#[inline]
fn stack_address() -> usize {
    let local = 0u8;
    (&raw const local).addr()
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[inline]
fn count(bytes: isize) {
    ACCOUNT.with(|account| account.held.set(account.held.get().wrapping_add(bytes)));
}

// SAFETY: every request goes to mimalloc unchanged, and counting neither allocates nor unwinds.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's promises are passed on.
        unsafe { MiMalloc.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller's promises are passed on.
        unsafe { MiMalloc.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size as isize - layout.size() as isize);
        // SAFETY: the caller's promises are passed on.
        unsafe { MiMalloc.realloc(block, layout, size) }
    }
}
