//! The settings of a parser or printer, as the Scala side has resolved them from the user's options.

use std::collections::HashMap;

use arrow::array::AsArray;
use datafusion_common::Result;

use crate::kernel::Signature;

#[derive(Clone, Default)]
pub struct Options(pub HashMap<String, String>);

impl Options {
    /// A function's arguments after the first are names and values in turn.
    pub fn of_call(call: &Signature) -> Result<Self> {
        let text = |index| {
            call.literal(index).map(|text| String::from_utf8_lossy(text.as_binary_view().value(0)).into_owned())
        };
        let pairs = (1..call.arguments.len()).step_by(2).map(|name| Ok((text(name)?, text(name + 1)?)));
        pairs.collect::<Result<_>>().map(Self)
    }

    /// Empty if it is not set.
    pub fn text(&self, name: &str) -> &[u8] {
        self.0.get(name).map_or(&[], String::as_bytes)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.text(name) == b"true"
    }

    pub fn character(&self, name: &str) -> Option<u8> {
        self.text(name).first().copied()
    }

    /// Parses an option that is a comma-separated list. An item that is not a number gives `None`.
    pub fn numbers(&self, name: &str) -> Vec<Option<usize>> {
        let list = self.0.get(name).into_iter().flat_map(|list| list.split_terminator(','));
        list.map(|number| number.parse().ok()).collect()
    }
}
