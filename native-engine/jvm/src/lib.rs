//! What native code asks of the JVM. The `bridge` crate carries these requests over JNI, and tests answer
//! them in Rust.

mod callback;
pub mod interrupt;
pub mod rebase;

pub use callback::{Jvm, JvmCallback, Request};
