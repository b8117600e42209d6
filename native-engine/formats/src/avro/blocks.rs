//! Avro's object container format: a header, and then blocks of records, each followed by the file's sync marker.

use std::io::{BufReader, Read};
use std::ops::Range;

use flate2::bufread::DeflateDecoder;

use super::input::AvroDecoder;
use crate::error::{AnyError, declined};
use crate::scan::bytes::{FileBytes, SequentialReader};

const MARKER_BYTES: usize = 16;
const READ_BYTES: usize = 64 << 10;

/// Writers usually make blocks of 64 kB. A file with a block larger than this is left to Spark's reader.
const LARGEST_BLOCK: usize = 256 << 20;

/// Returns the bytes of the header, including its sync marker.
pub fn read_header(file: &FileBytes) -> Result<Vec<u8>, AnyError> {
    let mut length = READ_BYTES / 16;
    loop {
        let start = file.read_exactly(0, length.min(file.size() as usize))?;
        let mut input = AvroDecoder(start.strip_prefix(b"Obj\x01").ok_or("the file is no Avro file")?);
        let metadata = input.items(|entry| entry.bytes().and(entry.bytes()).map(drop));
        let marker = input.take(MARKER_BYTES);
        if metadata.is_some() && marker.is_some() {
            return Ok(start[..start.len() - input.0.len()].into());
        } else if start.len() < length || length > LARGEST_BLOCK {
            return Err("the header has no end".into());
        }
        length *= 4;
    }
}

enum Codec {
    None,
    Deflate,
    Snappy,
    Zstd,
}

/// The blocks of a split are those whose preceding marker starts within it.
pub struct Blocks {
    input: BufReader<SequentialReader>,
    codec: Codec,
    marker: Vec<u8>,
    /// Starts at the next block's position. A block that starts at or after its end belongs to a later split.
    starts: Range<u64>,
    stored: Vec<u8>,
}

impl Blocks {
    pub fn open(file: &FileBytes, header: &[u8], codec: &str, split: Range<u64>) -> Result<Self, AnyError> {
        let codec = match codec {
            "null" => Codec::None,
            "deflate" => Codec::Deflate,
            "snappy" => Codec::Snappy,
            "zstandard" => Codec::Zstd,
            other => return Err(declined(format!("the codec is {other}"))),
        };
        let marker = header[header.len() - MARKER_BYTES..].to_vec();
        if file.read_exactly(file.size() - MARKER_BYTES as u64, MARKER_BYTES)? != marker {
            return Err(declined("the file ends within a block"));
        }
        let first = after_marker(file, &marker, split.start)?;
        let starts = first..file.size().min(split.end + MARKER_BYTES as u64);
        let input = BufReader::with_capacity(4 * READ_BYTES, SequentialReader::new(file, first));
        Ok(Self { input, codec, marker, starts, stored: Vec::new() })
    }

    /// Puts the records of the next block into `block`, and returns their number.
    pub fn next(&mut self, block: &mut Vec<u8>) -> Result<Option<usize>, AnyError> {
        if self.starts.is_empty() {
            return Ok(None);
        }
        let (records, size) = (self.count()?, self.count()?);
        // Spark takes an empty block for the end of the file.
        if records == 0 || size > LARGEST_BLOCK {
            return Err("a block is empty or too large".into());
        }
        self.stored.resize(size + MARKER_BYTES, 0);
        self.input.read_exact(&mut self.stored)?;
        self.starts.start += self.stored.len() as u64;
        let stored = self.stored.strip_suffix(self.marker.as_slice()).ok_or("a block lacks its marker")?;
        block.clear();
        match self.codec {
            Codec::None => block.extend_from_slice(stored),
            Codec::Deflate => _ = DeflateDecoder::new(stored).take(LARGEST_BLOCK as u64).read_to_end(block)?,
            Codec::Zstd => _ = zstd::Decoder::with_buffer(stored)?.take(LARGEST_BLOCK as u64).read_to_end(block)?,
            Codec::Snappy => decompress_snappy(stored, block)?,
        }
        Ok(Some(records))
    }

    fn count(&mut self) -> Result<usize, AnyError> {
        let mut bytes = [0; 10];
        for byte in &mut bytes {
            self.input.read_exact(std::slice::from_mut(byte))?;
            self.starts.start += 1;
            if *byte < 0x80 {
                break;
            }
        }
        Ok(AvroDecoder(&bytes).count().ok_or("a block has a malformed count")?)
    }
}

/// The position after the first sync marker from `from` on, or the end of the file if there is none.
fn after_marker(file: &FileBytes, marker: &[u8], mut from: u64) -> Result<u64, AnyError> {
    while from < file.size() {
        let bytes = file.read_exactly(from, (READ_BYTES + MARKER_BYTES).min((file.size() - from) as usize))?;
        if let Some(at) = memchr::memmem::find(&bytes, marker) {
            return Ok(from + (at + MARKER_BYTES) as u64);
        }
        from += READ_BYTES as u64;
    }
    Ok(file.size())
}

fn decompress_snappy(stored: &[u8], block: &mut Vec<u8>) -> Result<(), AnyError> {
    let (compressed, checksum) = stored.split_last_chunk().ok_or("a block lacks its checksum")?;
    block.resize(snap::raw::decompress_len(compressed)?.min(LARGEST_BLOCK), 0);
    snap::raw::Decoder::new().decompress(compressed, block)?;
    if crc32fast::hash(block) == u32::from_be_bytes(*checksum) {
        Ok(())
    } else {
        Err("a block fails its checksum".into())
    }
}
