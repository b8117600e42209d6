//! The kernels, by family. Each family has a table of names that the Scala side also uses.

mod arithmetic;
mod cast;
mod compare;
mod datetime;
pub mod decimal;
pub mod hash;
mod like;
mod nested;
pub mod random;
mod string;

use datafusion_common::Result;

use crate::kernel::{Kernel, Signature};

/// Each entry chooses a kernel for a call's types and constants, once per task.
type Table = &'static [(&'static str, fn(&Signature) -> Result<Kernel>)];

const FAMILIES: &[Table] = &[
    arithmetic::TABLE,
    cast::TABLE,
    compare::TABLE,
    datetime::TABLE,
    decimal::TABLE,
    hash::TABLE,
    like::TABLE,
    nested::TABLE,
    random::TABLE,
    string::TABLE,
];

pub fn bind(call: &Signature) -> Result<Kernel> {
    let entry = FAMILIES.iter().copied().flatten().find(|entry| entry.0 == call.name);
    entry.ok_or_else(|| call.unsupported())?.1(call)
}

pub fn is_stateful(name: &str) -> bool {
    random::TABLE.iter().any(|entry| entry.0 == name)
}
