//! Feeds arbitrary bytes to each parser and decoder that we wrote.
//!
//! An input may be refused. A finding is a panic, an overflow, an invalid array, a huge allocation, a
//! crash or a hang. The first byte of an input chooses among a target's readers and their settings.

mod avro;
mod buffers;
mod engine;
pub mod findings;
mod kernels;
mod messages;
mod orc;
mod parquet;
mod records;
pub mod runner;
mod text;
mod variants;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub struct Target {
    pub name: &'static str,
    pub run: fn(&[u8]) -> Outcome,
    /// Valid inputs to start from.
    pub seeds: fn() -> Outcome<Vec<Vec<u8>>>,
}

pub const TARGETS: &[Target] = &[
    Target { name: "parquet", run: parquet::run, seeds: parquet::seeds },
    Target { name: "orc", run: orc::run, seeds: orc::seeds },
    Target { name: "avro", run: avro::run, seeds: avro::seeds },
    Target { name: "messages", run: messages::run, seeds: messages::seeds },
    Target { name: "records", run: records::run, seeds: records::seeds },
    Target { name: "variants", run: variants::run, seeds: variants::seeds },
    Target { name: "buffers", run: buffers::run, seeds: buffers::seeds },
    Target { name: "kernels", run: kernels::run, seeds: kernels::seeds },
    Target { name: "text", run: text::run, seeds: text::seeds },
];

/// Separates the arguments of a function within an input.
const SEPARATOR: u8 = 0x1F;

fn choice_and_rest(input: &[u8]) -> Outcome<(usize, &[u8])> {
    let (choice, rest) = input.split_first().ok_or("the input is empty")?;
    Ok((usize::from(*choice), rest))
}

fn with_choice(choice: usize, rest: &[u8]) -> Vec<u8> {
    [&[choice as u8], rest].concat()
}
