//! What a plug-in declares about one parameter of a function.

/// Its type is written as in Spark SQL, such as `ARRAY<STRING>`. With `ANY`, the argument keeps
/// its own type, which [`Call::data_type`](crate::Call::data_type) gives.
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

    /// Has one value, which is read from the [`Call`](crate::Call). A query cannot pass NULL.
    pub const fn constant(name: &'static str, sql_type: &'static str) -> Self {
        Self { constant: true, ..Self::column(name, sql_type) }
    }

    /// Lets a query leave the argument out. `sql` is a literal, such as `0`, `'char'` or `NULL`.
    pub const fn default(self, sql: &'static str) -> Self {
        Self { default: Some(sql), ..self }
    }
}
