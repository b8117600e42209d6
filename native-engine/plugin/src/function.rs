//! What a plug-in declares about its functions.

use crate::{Bound, Call, Parameter, Result};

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
