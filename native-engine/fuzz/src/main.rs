//! Runs one target under libFuzzer. `dev/fuzz` builds and starts it.

#![no_main]

use firesteel_fuzz::runner;

#[global_allocator]
static ALLOCATOR: runner::Bounded = runner::Bounded;

libfuzzer_sys::fuzz_target!(init: runner::start(), |input: &[u8]| runner::run(input));
