//! String arguments that name a unit, a pattern or a zone.

use arrow::array::{AsArray, BinaryViewArray};
use hashbrown::HashMap;

use crate::kernel::{Args, RowResult};

/// A string argument whose distinct values are each parsed only once per batch.
pub struct ParsedArgument<'a, T, F> {
    texts: &'a BinaryViewArray,
    constant: bool,
    parse: F,
    positions: HashMap<&'a [u8], usize>,
    parsed: Vec<RowResult<T>>,
}

impl<'a, T, F: FnMut(&[u8]) -> RowResult<T>> ParsedArgument<'a, T, F> {
    pub fn new(args: &Args<'a>, index: usize, parse: F) -> Self {
        let value = &args.values[index];
        let (texts, constant) = (value.array.as_binary_view(), value.scalar);
        Self { texts, constant, parse, positions: HashMap::new(), parsed: Vec::new() }
    }

    #[inline]
    pub fn get(&mut self, row: usize) -> RowResult<&T> {
        let position = match self.constant {
            true if !self.parsed.is_empty() => 0,
            constant => self.position(self.texts.value(if constant { 0 } else { row })),
        };
        self.parsed[position].as_ref().map_err(|otherwise| *otherwise)
    }

    /// Parses a string that does not come from the argument, through the same cache.
    pub fn get_by_text(&mut self, text: &'a [u8]) -> RowResult<&T> {
        let position = self.position(text);
        self.parsed[position].as_ref().map_err(|otherwise| *otherwise)
    }

    fn position(&mut self, text: &'a [u8]) -> usize {
        *self.positions.entry(text).or_insert_with(|| {
            self.parsed.push((self.parse)(text));
            self.parsed.len() - 1
        })
    }
}
