//! What a plug-in declares about its functions.

use crate::{Bound, Call, Result};

#[derive(Clone, Copy)]
pub struct Function {
    pub(crate) name: &'static str,
    pub(crate) description: &'static str,
    pub(crate) parameters: &'static [Parameter],
    pub(crate) deterministic: bool,
    pub(crate) bind: fn(&Call) -> Result<Bound>,
}

impl Function {
    /// `DESCRIBE FUNCTION` shows the description. `bind` runs on the driver while a query is
    /// analysed, where its error is an `AnalysisException`, and again in each task.
    pub const fn new(
        name: &'static str,
        description: &'static str,
        parameters: &'static [Parameter],
        bind: fn(&Call) -> Result<Bound>,
    ) -> Self {
        Self { name, description, parameters, deterministic: true, bind }
    }

    /// Keeps Spark from folding, merging or repeating calls.
    pub const fn nondeterministic(self) -> Self {
        Self { deterministic: false, ..self }
    }
}

/// Its type is written as in Spark SQL, such as `ARRAY<STRING>`. With `ANY`, the argument keeps
/// its own type, which [`Call::data_type`] gives.
#[derive(Clone, Copy)]
pub struct Parameter {
    pub(crate) name: &'static str,
    pub(crate) sql_type: &'static str,
    pub(crate) constant: bool,
    pub(crate) default: Option<&'static str>,
}

impl Parameter {
    /// Has a value in each row of a [`Batch`](crate::Batch). A literal is repeated in every row.
    pub const fn column(name: &'static str, sql_type: &'static str) -> Self {
        Self { name, sql_type, constant: false, default: None }
    }

    /// Has one value, which is read from the [`Call`]. A query cannot pass NULL.
    pub const fn constant(name: &'static str, sql_type: &'static str) -> Self {
        Self { constant: true, ..Self::column(name, sql_type) }
    }

    /// Lets a query leave the argument out. `sql` is a literal, such as `0`, `'char'` or `NULL`.
    pub const fn default(self, sql: &'static str) -> Self {
        Self { default: Some(sql), ..self }
    }
}
