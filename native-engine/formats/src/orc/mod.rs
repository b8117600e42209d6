//! Reads and writes ORC files as ORC's Java library does under Spark.
//!
//! A file is a series of *stripes*. A stripe stores each column as a few *streams*, such as one of bits that says
//! which values are present. An index gives the position of each *row group* in those streams, and its statistics.

pub mod read;
pub mod write;

use datafusion_common::{Result, internal_datafusion_err};
use firesteel_jvm::{JvmCallback, Request};
use firesteel_proto::{Message, OrcZone};

/// The kinds of streams, by ORC's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum StreamKind {
    Present = 0,
    Data = 1,
    Length = 2,
    DictionaryData = 3,
    Secondary = 5,
    RowIndex = 6,
    BloomFilter = 7,
    BloomFilterUtf8 = 8,
}

/// How a column is encoded in a stripe, by ORC's numbers. The second versions have another encoding of integers.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Encoding {
    Direct = 0,
    Dictionary = 1,
    DirectV2 = 2,
    DictionaryV2 = 3,
}

/// The widths to which integers can be packed, in bits. A run's header holds the index of its width.
const BIT_WIDTHS: [u8; 32] = [
    1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 26, 28, 30, 32, 40, 48, 56,
    64,
];

/// The index of the least width that has at least this many bits.
fn width_code(bits: u32) -> usize {
    BIT_WIDTHS.partition_point(|width| u32::from(*width) < bits)
}

/// The least width that has at least this many bits, which must be at most 64.
fn closest_width(bits: u32) -> u32 {
    BIT_WIDTHS[width_code(bits)].into()
}

fn utc() -> OrcZone {
    const START_OF_2015: i64 = 1_420_070_400;
    OrcZone { name: "UTC".into(), epoch: START_OF_2015, is_default: false, is_utc: true }
}

/// An empty name stands for the JVM's default zone.
fn describe_zone(callback: &JvmCallback, name: &[u8]) -> Result<OrcZone> {
    let answer = callback.send(Request::DescribeZone, name)?.unwrap_or_default();
    OrcZone::decode(answer.as_slice()).map_err(|error| internal_datafusion_err!("{error}"))
}
