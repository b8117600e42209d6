//! Hadoop's `.crc` files, which Spark verifies when it reads local files.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

const MAGIC: &[u8] = b"crc\0";
const HEADER_BYTES: u64 = 8;

/// Blocks are read whole, so a file that claims larger ones is left to Spark.
const MAX_BLOCK_BYTES: u32 = 16 << 20;

/// The hidden file in which Hadoop's local file system keeps a CRC-32 for each block of a data file.
pub struct CrcFile {
    sums: File,
    pub block: u64,
}

impl CrcFile {
    /// Opens the `.crc` file of a data file. Like Hadoop, this skips verification if it cannot be opened. A malformed
    /// one is an error, which leaves the split to Spark, because Hadoop's reaction depends on how it reads the file.
    pub fn beside(data: &Path) -> io::Result<Option<Self>> {
        let name = data.file_name().unwrap_or_default().to_string_lossy();
        let Ok(mut sums) = File::open(data.with_file_name(format!(".{name}.crc"))) else { return Ok(None) };
        let (mut magic, mut block) = ([0; 4], [0; 4]);
        sums.read_exact(&mut magic)?;
        sums.read_exact(&mut block)?;
        match u32::from_be_bytes(block) {
            block @ 1..=MAX_BLOCK_BYTES if magic == MAGIC => Ok(Some(Self { sums, block: block.into() })),
            _ => Err(io::Error::other("its .crc file has an unknown form")),
        }
    }

    /// `bytes` must start at a block boundary, and end at one or at the end of the file.
    pub fn verify(&self, start: u64, bytes: &[u8]) -> io::Result<()> {
        let blocks = bytes.chunks(self.block as usize);
        let mut sums = vec![[0; 4]; blocks.len()];
        self.sums.read_exact_at(sums.as_flattened_mut(), HEADER_BYTES + start / self.block * 4)?;
        let fresh = crc32fast::Hasher::new();
        let is_damaged = |(block, sum): (&[u8], [u8; 4])| {
            let mut hasher = fresh.clone();
            hasher.update(block);
            hasher.finalize() != u32::from_be_bytes(sum)
        };
        match blocks.zip(sums).position(is_damaged) {
            None => Ok(()),
            Some(number) => {
                let position = start + number as u64 * self.block;
                Err(io::Error::other(format!("the block at {position} does not match the .crc file")))
            }
        }
    }
}
