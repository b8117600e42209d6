//! Byte-pair tokens.

use std::cell::Cell;

use bpe_openai::Tokenizer;
use firesteel_plugin::arrow_array::Int32Array;
use firesteel_plugin::arrow_schema::DataType;
use firesteel_plugin::{Bound, Call, Function, Parameter, Result};

use crate::options;

pub const FUNCTIONS: &[Function] = &[Function::new(
    "count_tokens",
    "The number of byte-pair tokens, under 'cl100k_base' or 'o200k_base'.",
    &[Parameter::column("text", "STRING"), Parameter::constant("encoding", "STRING").default("'cl100k_base'")],
    bind,
)];

/// Reads a vocabulary on its first call in the process, which analysis alone does not make.
type Encoding = fn() -> &'static Tokenizer;

const ENCODINGS: [(&str, Encoding); 2] =
    [("cl100k_base", bpe_openai::cl100k_base), ("o200k_base", bpe_openai::o200k_base)];

fn bind(call: &Call) -> Result<Bound> {
    let counter = Counter::new(options::choice(call, "encoding", &ENCODINGS)?.1);
    Ok(Bound::new(DataType::Int32, move |batch| {
        Ok(batch.strings("text")?.iter().map(|text| Some(counter.count(text?) as i32)).collect::<Int32Array>())
    }))
}

/// Counts tokens, and remembers the counts of short pieces, since words repeat.
pub struct Counter {
    encoding: Encoding,
    /// A piece of up to 15 bytes, then four bits each for its length and its count.
    known: Box<[Cell<u128>]>,
}

impl Counter {
    const SLOT_BITS: u32 = 15;
    const COUNT_SHIFT: u32 = 124;

    pub fn new(encoding: Encoding) -> Self {
        Self { encoding, known: vec![Cell::new(0); 1 << Self::SLOT_BITS].into() }
    }

    pub fn count(&self, text: &str) -> usize {
        let tokenizer = (self.encoding)();
        let (mut rest, mut total) = (text, 0);
        while let Some(length) = plain_word(rest.as_bytes()).or_else(|| tokenizer.split(rest).next().map(str::len)) {
            total += self.count_piece(tokenizer, rest.as_bytes(), length);
            rest = &rest[length..];
        }
        total
    }

    /// The piece is the first `length` bytes of `text`.
    fn count_piece(&self, tokenizer: &Tokenizer, text: &[u8], length: usize) -> usize {
        if length > 15 {
            return tokenizer.bpe.count(&text[..length]);
        }
        let bytes =
            text.first_chunk().copied().unwrap_or_else(|| std::array::from_fn(|at| *text.get(at).unwrap_or(&0)));
        let key = u128::from_le_bytes(bytes) & ((1 << (8 * length)) - 1) | (length as u128) << 120;
        let hash = (key as u64 ^ ((key >> 64) as u64).rotate_left(29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let slot = &self.known[(hash >> (64 - Self::SLOT_BITS)) as usize];
        if slot.get() & ((1 << Self::COUNT_SHIFT) - 1) != key {
            slot.set(key | (tokenizer.bpe.count(&text[..length]) as u128) << Self::COUNT_SHIFT);
        }
        (slot.get() >> Self::COUNT_SHIFT) as usize
    }
}

/// The length of a leading word such as ` Word`, which is one piece under both encodings' patterns.
/// Finding it here is several times faster than asking their regular expressions.
fn plain_word(text: &[u8]) -> Option<usize> {
    let first = usize::from(*text.first()? == b' ');
    text.get(first).filter(|letter| letter.is_ascii_alphabetic())?;
    let end = first + 1 + text[first + 1..].iter().take_while(|letter| letter.is_ascii_lowercase()).count();
    text.get(end).is_none_or(|next| next.is_ascii() && !next.is_ascii_alphabetic() && *next != b'\'').then_some(end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_counter_agrees_with_the_tokenizer() {
        let parts = [
            " ",
            " ",
            "  ",
            "\n",
            "\r\n",
            "\t",
            "a",
            "the",
            "The",
            "HTTP",
            "camelCase",
            "'s",
            "'LL",
            "'",
            "1",
            "2024",
            ".",
            "/",
            "é",
            "\u{301}",
            "数据",
            "🦀",
            "\0",
            "internationalisation",
            "<|endoftext|>",
            "\u{a0}",
        ];
        let mut random = fastrand::Rng::with_seed(7);
        for (_, encoding) in ENCODINGS {
            let counter = Counter::new(encoding);
            for _ in 0..5000 {
                let text: String = (0..random.usize(..20)).map(|_| parts[random.usize(..parts.len())]).collect();
                assert_eq!(counter.count(&text), encoding().count(text.as_str()), "{text:?}");
            }
        }
    }
}
