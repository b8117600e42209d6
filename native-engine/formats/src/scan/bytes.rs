//! The bytes of a file, from the local disk or through Hadoop's `FileSystem`.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use datafusion_common::DataFusionError;
use firesteel_jvm::{JvmCallback, Request};
use firesteel_proto::file_split::Access;
use firesteel_proto::{ExpectedReads, FileSplit};

use super::crc::CrcFile;
use crate::error::{AnyError, declined};

#[derive(Clone)]
pub struct FileBytes(Arc<SharedFile>);

struct SharedFile {
    location: FileLocation,
    size: u64,
    /// The latest error of the file system. It is kept here because a library that passes it on may keep only its
    /// text.
    failure: Mutex<Option<DataFusionError>>,
}

enum FileLocation {
    Local(File, Option<CrcFile>),
    /// The callback knows the file by the number of its split.
    Remote(Arc<JvmCallback>, u64),
}

type Fetched = datafusion_common::Result<Bytes>;

fn send(callback: &JvmCallback, request: Request, numbers: impl IntoIterator<Item = u64>) -> Fetched {
    let payload: Vec<_> = numbers.into_iter().flat_map(u64::to_le_bytes).collect();
    Ok(callback.send(request, &payload)?.unwrap_or_default().into())
}

/// Returns fewer bytes only at the end of the file.
fn read_local(file: &File, start: u64, length: usize) -> io::Result<Bytes> {
    let mut bytes = Vec::with_capacity(length);
    while bytes.len() < length {
        let position = start + bytes.len() as u64;
        match rustix::io::pread(file, rustix::buffer::spare_capacity(&mut bytes), position) {
            Ok(0) => break,
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
    bytes.truncate(length);
    Ok(bytes.into())
}

/// Reads all checksum blocks that the range touches, verifies them, and returns only the range.
fn read_verified(file: &File, checksums: &CrcFile, start: u64, length: usize) -> io::Result<Bytes> {
    let offset_in_block = (start % checksums.block) as usize;
    let first_block = start - offset_in_block as u64;
    let blocks = read_local(file, first_block, (offset_in_block + length).next_multiple_of(checksums.block as usize))?;
    checksums.verify(first_block, &blocks)?;
    Ok(blocks.slice(offset_in_block.min(blocks.len())..(offset_in_block + length).min(blocks.len())))
}

impl FileBytes {
    pub fn open(split: &FileSplit, number: u64, callback: &Arc<JvmCallback>) -> io::Result<Self> {
        let path = Path::new(&split.path);
        let location = match split.access() {
            Access::ThroughCallback => FileLocation::Remote(Arc::clone(callback), number),
            Access::Local => FileLocation::Local(File::open(path)?, None),
            Access::LocalWithCrc => FileLocation::Local(File::open(path)?, CrcFile::beside(path)?),
        };
        Ok(Self(Arc::new(SharedFile { location, size: split.file_size, failure: Mutex::default() })))
    }

    pub fn size(&self) -> u64 {
        self.0.size
    }

    /// Declines the split if the file's size has changed since it was listed. Spark's readers of text and Avro use
    /// the current size, while ours use the listed one.
    pub fn require_listed_size(&self) -> Result<(), AnyError> {
        let has_changed = match &self.0.location {
            FileLocation::Local(file, _) => file.metadata()?.len() != self.0.size,
            FileLocation::Remote(callback, _) => {
                !self.record_failure(send(callback, Request::ProbeEnd, []))?.is_empty()
            }
        };
        if has_changed { Err(declined("the file's size has changed since it was listed")) } else { Ok(()) }
    }

    pub fn is_local(&self) -> bool {
        matches!(self.0.location, FileLocation::Local(..))
    }

    /// Tells the JVM which byte ranges of a remote file may be read. Each comes with a group number, and the ranges
    /// of one group are fetched together.
    pub fn expect(&self, how: ExpectedReads, parts: impl Iterator<Item = (u64, Range<u64>)>) -> io::Result<()> {
        let FileLocation::Remote(callback, split) = &self.0.location else { return Ok(()) };
        let triples = parts.flat_map(|(group, part)| [group, part.start, part.end]);
        let numbers = [*split, how as u64].into_iter().chain(triples);
        self.record_failure(send(callback, Request::ExpectReads, numbers)).map(drop)
    }

    /// Why the latest read failed, if the cause lies with the file system.
    pub fn take_failure(&self) -> Option<DataFusionError> {
        self.0.failure.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    fn record_failure(&self, fetched: Fetched) -> io::Result<Bytes> {
        fetched.map_err(|error| {
            let summary = io::Error::other(error.to_string());
            *self.0.failure.lock().unwrap_or_else(PoisonError::into_inner) = Some(error);
            summary
        })
    }

    /// May return fewer bytes than `length`.
    fn read(&self, start: u64, length: usize) -> io::Result<Bytes> {
        self.record_failure(match &self.0.location {
            FileLocation::Local(file, None) => read_local(file, start, length).map_err(Into::into),
            FileLocation::Local(file, Some(checksums)) => {
                read_verified(file, checksums, start, length).map_err(Into::into)
            }
            FileLocation::Remote(callback, split) => send(callback, Request::ReadBytes, [*split, start, length as u64]),
        })
    }

    pub fn cursor(&self, position: u64) -> FileCursor {
        FileCursor { file: self.clone(), position }
    }

    pub fn read_exactly(&self, start: u64, length: usize) -> io::Result<Bytes> {
        if length as u64 > self.0.size.saturating_sub(start) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let front = self.read(start, length)?;
        if front.len() == length {
            return Ok(front);
        }
        let mut bytes = Vec::from(front);
        let done = bytes.len();
        bytes.resize(length, 0);
        self.cursor(start + done as u64).read_exact(&mut bytes[done..])?;
        Ok(bytes.into())
    }
}

/// Reads to the end of a file in large steps, as formats without an index do.
pub struct SequentialReader {
    file: FileBytes,
    position: u64,
}

impl SequentialReader {
    pub fn new(file: &FileBytes, position: u64) -> Self {
        Self { file: file.clone(), position }
    }
}

impl Read for SequentialReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = buffer.len().min(self.file.size().saturating_sub(self.position) as usize);
        if length == 0 {
            return Ok(0);
        }
        match self.file.read(self.position, length)?.as_ref().read(buffer)? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            count => {
                self.position += count as u64;
                Ok(count)
            }
        }
    }
}

/// Reads a few bytes at a time, as for a page header.
pub struct FileCursor {
    file: FileBytes,
    position: u64,
}

impl Read for FileCursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = match &self.file.0.location {
            // The read stops at the end of a checksum block. The next block may belong to a column that is not read,
            // and damage there must not cause an error.
            FileLocation::Local(_, Some(checksums)) => {
                buffer.len().min((checksums.block - self.position % checksums.block) as usize)
            }
            _ => buffer.len(),
        };
        let count = self.file.read(self.position, length)?.as_ref().read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}
