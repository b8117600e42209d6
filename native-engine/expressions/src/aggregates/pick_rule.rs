//! Which row's value an aggregate keeps.

#[derive(Clone, Copy)]
pub enum PickRule {
    Least,
    Greatest,
    First { skips_nulls: bool },
    Last { skips_nulls: bool },
}
