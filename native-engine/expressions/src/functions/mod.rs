//! The kernels, by family. Each family has a table of names that the Scala side also uses.

mod arithmetic;
mod cast;
mod compare;
pub mod datetime;
pub mod decimal;
mod digest;
pub mod hash;
mod json;
mod like;
mod maths;
pub mod nested;
pub mod random;
mod regex;
mod rounding;
mod string;

use datafusion_common::Result;

use crate::kernel::{Kernel, Signature};

/// Each entry chooses a kernel for a call's types and constants, once per task.
pub(crate) type Table = &'static [(&'static str, fn(&Signature) -> Result<Kernel>)];

const FAMILIES: &[Table] = &[
    crate::plugins::TABLE,
    arithmetic::TABLE,
    cast::TABLE,
    compare::TABLE,
    datetime::TABLE,
    datetime::intervals::TABLE,
    datetime::text::TABLE,
    datetime::timestamps::TABLE,
    decimal::TABLE,
    digest::TABLE,
    hash::TABLE,
    json::TABLE,
    like::TABLE,
    maths::TABLE,
    nested::TABLE,
    nested::lambdas::TABLE,
    nested::maps::TABLE,
    nested::reshape::TABLE,
    nested::search::TABLE,
    nested::sets::TABLE,
    random::TABLE,
    regex::TABLE,
    rounding::TABLE,
    string::case::TABLE,
    string::encoding::TABLE,
    string::format::TABLE,
    string::letters::TABLE,
    string::number_format::TABLE,
    string::search::TABLE,
    string::shape::TABLE,
    string::url::TABLE,
];

pub fn bind(call: &Signature) -> Result<Kernel> {
    let entry = FAMILIES.iter().copied().flatten().find(|entry| entry.0 == call.name);
    entry.ok_or_else(|| call.unsupported())?.1(call)
}

pub fn is_stateful(name: &str) -> bool {
    name == crate::plugins::VOLATILE || random::TABLE.iter().any(|entry| entry.0 == name)
}

#[test]
fn no_two_kernels_share_a_name() {
    let mut seen = std::collections::HashSet::new();
    let names = FAMILIES.iter().copied().flatten().map(|entry| entry.0);
    assert_eq!(names.filter(|name| !seen.insert(*name)).collect::<Vec<_>>(), [""; 0]);
}
