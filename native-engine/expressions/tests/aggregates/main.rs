//! Aggregate functions beside simple oracles, without a JVM. What only Spark knows is tested in the Scala suites.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test's helpers")]

mod collections;
mod gates;
mod harness;
mod picks;
mod statistics;
mod totals;
mod values;
