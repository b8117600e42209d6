//! What the program needs around a target: its choice, its first inputs, and a limit on allocations.

use std::alloc::{GlobalAlloc, Layout, System};
use std::path::Path;
use std::sync::OnceLock;
use std::{env, fs, process};

use crate::{Outcome, TARGETS, Target, findings};

/// No input is larger than a few kilobytes.
const MAX_ALLOCATION: usize = 512 << 20;

static CHOSEN: OnceLock<&Target> = OnceLock::new();

/// Refuses a size that only damaged input can have claimed, which ends the process.
pub struct Bounded;

// SAFETY: each call is passed on to the system's allocator, or else reports a failure with null.
unsafe impl GlobalAlloc for Bounded {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps to the same contract.
        if layout.size() > MAX_ALLOCATION { std::ptr::null_mut() } else { unsafe { System.alloc(layout) } }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from `alloc`.
        unsafe { System.dealloc(block, layout) }
    }
}

/// `FIRESTEEL_FUZZ_TARGET` names the target, and `FIRESTEEL_FUZZ_CORPUS` the folder for its seeds.
pub fn start() {
    if let Err(error) = choose() {
        eprintln!("{error}");
        process::exit(2);
    }
    findings::watch();
}

fn choose() -> Outcome {
    let (name, corpus) = (env::var("FIRESTEEL_FUZZ_TARGET")?, env::var("FIRESTEEL_FUZZ_CORPUS")?);
    let target = TARGETS.iter().find(|target| target.name == name).ok_or("there is no such target")?;
    for (number, seed) in (CHOSEN.get_or_init(|| target).seeds)()?.iter().enumerate() {
        if let Err(error) = (target.run)(seed) {
            eprintln!("Seed {number} is refused: {error}");
        }
        fs::write(Path::new(&corpus).join(format!("seed-{number}")), seed)?;
    }
    Ok(())
}

pub fn run(input: &[u8]) {
    if let Some(finding) = CHOSEN.get().and_then(|target| findings::of(target, input)) {
        eprintln!("{finding}");
        process::abort();
    }
}
