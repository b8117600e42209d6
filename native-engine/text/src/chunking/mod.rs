//! Cutting text into chunks of a bounded size.

mod ascii;

use bpe_openai::cl100k_base;
use firesteel_plugin::arrow_array::builder::StringBuilder;
use firesteel_plugin::arrow_array::cast::AsArray;
use firesteel_plugin::{Bound, Call, Function, Parameter, Result};
use regex::Regex;
use text_splitter::{ChunkConfig, ChunkSizer, TextSplitter};

use crate::tokens::Counter;
use crate::{options, results};

const TEXT: Parameter = Parameter::column("text", "STRING");
const SIZE: Parameter = Parameter::constant("size", "BIGINT");
const OVERLAP: Parameter = Parameter::constant("overlap_pct", "BIGINT").default("0");
const UNIT: Parameter = Parameter::constant("unit", "STRING").default("'char'");

pub const FUNCTIONS: &[Function] = &[
    Function::new(
        "chunk_fixed",
        "Windows of `size` units, which are 'char', 'word' or 'token'.",
        &[TEXT, SIZE, OVERLAP, UNIT],
        |call| {
            let shape = Shape::of(call)?;
            results::lists("text", move |text, chunks: &mut StringBuilder| {
                shape.windows(text, |chunk| chunks.append_value(chunk));
                Ok(true)
            })
        },
    ),
    Function::new(
        "chunk_recursive",
        "Chunks of at most `size` units, cut at the largest boundary that fits: paragraph, line, sentence or word.",
        &[TEXT, SIZE, OVERLAP, UNIT, Parameter::constant("separators", "ARRAY<STRING>").default("NULL")],
        chunk_recursive,
    ),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Unit {
    Character,
    Word,
    Token,
}

#[derive(Clone, Copy, Debug)]
struct Shape {
    size: usize,
    overlap: usize,
    unit: Unit,
}

impl Shape {
    fn of(call: &Call) -> Result<Self> {
        let units = [("char", Unit::Character), ("word", Unit::Word), ("token", Unit::Token)];
        let size = options::number(call, "size", options::POSITIVE)?;
        Self::new(size, options::number(call, "overlap_pct", 0..=99)?, options::choice(call, "unit", &units)?.1)
    }

    fn new(size: usize, percent: usize, unit: Unit) -> Result<Self> {
        let overlap = ((size * percent) as f64 / 100.0).round_ties_even() as usize;
        if overlap >= size {
            return Err(format!("`overlap_pct` of {percent} rounds to the whole `size` of {size}").into());
        }
        Ok(Self { size, overlap, unit })
    }

    fn windows(self, text: &str, mut emit: impl FnMut(&str)) {
        let ranges = |count: usize| {
            (0..count).step_by(self.size - self.overlap).map(move |start| start..count.min(start + self.size))
        };
        match self.unit {
            Unit::Character if text.is_ascii() => ranges(text.len()).for_each(|range| emit(&text[range])),
            Unit::Character => {
                let starts: Vec<_> = text.char_indices().map(|(at, _)| at).chain([text.len()]).collect();
                ranges(starts.len() - 1).for_each(|range| emit(&text[starts[range.start]..starts[range.end]]));
            }
            Unit::Word => {
                let words: Vec<_> = text.split_whitespace().collect();
                ranges(words.len()).for_each(|range| emit(&words[range].join(" ")));
            }
            Unit::Token => {
                let (tokens, bpe) = (cl100k_base().encode(text), &cl100k_base().bpe);
                ranges(tokens.len())
                    .for_each(|range| emit(&String::from_utf8_lossy(&bpe.decode_tokens(&tokens[range]))));
            }
        }
    }
}

enum Sizer {
    Characters,
    Words,
    Tokens(Counter),
}

impl ChunkSizer for Sizer {
    fn size(&self, text: &str) -> usize {
        match self {
            Self::Characters => text.chars().count(),
            Self::Words => text.split_whitespace().count(),
            Self::Tokens(counter) => counter.count(text),
        }
    }
}

struct Splitter {
    shape: Shape,
    splitter: TextSplitter<Sizer>,
    separators: Option<Regex>,
}

impl Splitter {
    fn new(shape: Shape, separators: &mut [&str]) -> Result<Self> {
        let sizer = match shape.unit {
            Unit::Character => Sizer::Characters,
            Unit::Word => Sizer::Words,
            Unit::Token => Sizer::Tokens(Counter::new(cl100k_base)),
        };
        // Of separators that start at the same place, the longest is taken.
        separators.sort_by_key(|separator| std::cmp::Reverse(separator.len()));
        let pattern = separators.iter().map(|separator| regex::escape(separator)).collect::<Vec<_>>().join("|");
        Ok(Self {
            shape,
            splitter: TextSplitter::new(ChunkConfig::new(shape.size).with_overlap(shape.overlap)?.with_sizer(sizer)),
            separators: (!separators.is_empty()).then(|| Regex::new(&pattern)).transpose()?,
        })
    }

    fn split<'a>(&self, text: &'a str, mut emit: impl FnMut(&'a str)) {
        let Shape { size, overlap, unit } = self.shape;
        let mut cut = |part| {
            if !(overlap == 0 && unit == Unit::Character && ascii::split(part, size, &mut emit)) {
                self.splitter.chunks(part).for_each(&mut emit);
            }
        };
        match &self.separators {
            Some(separators) => separators.split(text).for_each(cut),
            None => cut(text),
        }
    }
}

fn chunk_recursive(call: &Call) -> Result<Bound> {
    let mut separators = Vec::new();
    let given = call.constant("separators")?.map(|list| list.as_list::<i32>().value(0));
    if let Some(given) = &given {
        separators.extend(given.as_string::<i32>().iter().map(Option::unwrap_or_default));
        if separators.is_empty() || separators.contains(&"") {
            return Err("`separators` must hold at least one string, and none that is empty or NULL".into());
        }
    }
    let splitter = Splitter::new(Shape::of(call)?, &mut separators)?;
    results::lists("text", move |text, chunks: &mut StringBuilder| {
        splitter.split(text, |chunk| chunks.append_value(chunk));
        Ok(true)
    })
}

#[cfg(test)]
mod tests;
