//! Finds a kernel by the name that the Scala side sends, and says what evaluation must know about it.

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use datafusion_common::Result;
use firesteel_columns::{SparkType, allowance, repeated, rows};

use crate::kernel::{Kernel, Signature};

/// Each entry chooses a kernel for a call's types and constants, once per task.
pub type Table = &'static [(&'static str, fn(&Signature) -> Result<Kernel>)];

/// Kernels that have the same properties.
pub struct Family {
    kernels: Table,
    pub(crate) access: RepeatedAccess,
    /// A second evaluation of a row would give another value, or have an effect.
    pub(crate) is_stateful: bool,
}

impl Family {
    pub const fn of(kernels: Table) -> Self {
        Self { kernels, access: RepeatedAccess::Copies, is_stateful: false }
    }

    pub const fn that(self, access: RepeatedAccess) -> Self {
        Self { access, ..self }
    }

    pub const fn stateful(self) -> Self {
        Self { is_stateful: true, ..self }
    }
}

/// The families of each crate that has kernels.
#[derive(Clone, Copy)]
pub struct Catalog(pub &'static [&'static [Family]]);

impl Catalog {
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        self.families().flat_map(|family| family.kernels).map(|(name, _)| *name)
    }

    pub(crate) fn bind(self, call: &Signature) -> Result<(Kernel, &'static Family)> {
        for family in self.families() {
            if let Some((_, bind)) = family.kernels.iter().find(|(name, _)| *name == call.name) {
                return Ok((bind(call)?, family));
            }
        }
        Err(call.unsupported())
    }

    fn families(self) -> impl Iterator<Item = &'static Family> {
        self.0.iter().copied().flatten()
    }
}

/// How a kernel reads an argument that is a [`repeated`] column.
#[derive(Clone, Copy)]
pub enum RepeatedAccess {
    /// It takes only what a row asks for.
    Picks,
    /// It prepares all elements of the original column first.
    Searches,
    /// It knows only ordinary columns.
    Copies,
}

impl RepeatedAccess {
    /// Brings an argument into a form that the kernel can read, within the allowance.
    pub fn prepare(self, column: &mut ArrayRef, active: Option<&BooleanBuffer>, result: &SparkType) -> Result<()> {
        let wanted = || active.map_or_else(|| Ok(column.clone()), |active| repeated::only(column, active));
        match self {
            Self::Searches if repeated::is_repeated(column) => *column = repeated::narrow(&wanted()?)?,
            Self::Copies if repeated::is_repeated(column) => *column = repeated::flatten(&wanted()?)?,
            _ => {}
        }
        // What a kernel builds from a string may be as large as that, however often it is repeated.
        if let (Self::Copies, true) = (self, result.is_variable()) {
            allowance::spend(rows::size_apart(column))?;
        }
        Ok(())
    }
}
