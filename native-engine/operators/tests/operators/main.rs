//! Operators beside simple oracles, without a JVM, both in memory and when they spill.
#![allow(clippy::unwrap_used, reason = "a test's helpers")]

mod aggregates;
mod plans;
mod windows;
