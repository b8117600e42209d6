//! Functions on binary values, and on strings with the default, binary collation.

pub(crate) mod case;
pub(crate) mod characters;
pub(crate) mod encoding;
pub(crate) mod format;
pub(crate) mod memo;
pub(crate) mod number_format;
pub(crate) mod output;
pub(crate) mod search;
pub(crate) mod slice_and_pad;
mod units;
pub(crate) mod url;

pub use units::valid;
