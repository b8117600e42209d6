//! Functions on binary values, and on strings with the default, binary collation.

pub mod case;
pub mod encoding;
pub mod format;
pub mod letters;
pub mod memo;
pub mod number_format;
pub mod output;
pub mod search;
pub mod shape;
mod units;
pub mod url;

pub use units::valid;
