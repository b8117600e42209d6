//! The bytes of a file, from the local disk or through Hadoop's `FileSystem`.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::Bytes;
use firesteel_expressions::{Peer, Request};
use parquet::errors::Result;
use parquet::file::reader::{ChunkReader, Length};

use super::Split;

/// Enough for a page header with statistics.
const HEADER_BYTES: usize = 512;

#[derive(Clone)]
pub struct FileBytes {
    place: Place,
    size: u64,
}

#[derive(Clone)]
enum Place {
    Local(Arc<File>),
    Remote(Arc<Peer>),
}

fn send(peer: &Peer, request: Request, numbers: impl IntoIterator<Item = u64>) -> io::Result<Vec<u8>> {
    let payload: Vec<_> = numbers.into_iter().flat_map(u64::to_le_bytes).collect();
    peer.send(request, &payload).map(Option::unwrap_or_default).map_err(io::Error::other)
}

impl FileBytes {
    pub fn open(split: &Split, peer: &Arc<Peer>) -> io::Result<Self> {
        let place = match split.path.as_str() {
            "" => Place::Remote(Arc::clone(peer)),
            path => Place::Local(Arc::new(File::open(path)?)),
        };
        Ok(Self { place, size: split.file_size })
    }

    /// Announces column chunks with their row groups, so that they are fetched together and ahead.
    pub fn expect(&self, chunks: impl Iterator<Item = (u64, Range<u64>)>) -> io::Result<()> {
        let Place::Remote(peer) = &self.place else { return Ok(()) };
        send(peer, Request::ExpectReads, chunks.flat_map(|(group, chunk)| [group, chunk.start, chunk.end])).map(drop)
    }

    fn cursor(&self, position: u64) -> Cursor {
        Cursor { place: self.place.clone(), position }
    }
}

impl Length for FileBytes {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for FileBytes {
    type T = BufReader<Cursor>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        Ok(BufReader::with_capacity(HEADER_BYTES, self.cursor(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        if length as u64 > self.size.saturating_sub(start) {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        let mut bytes = Vec::with_capacity(length);
        if let Place::Local(file) = &self.place {
            rustix::io::pread(file, rustix::buffer::spare_capacity(&mut bytes), start).map_err(io::Error::from)?;
        }
        let read = bytes.len().min(length);
        bytes.resize(length, 0);
        self.cursor(start + read as u64).read_exact(&mut bytes[read..])?;
        Ok(bytes.into())
    }
}

pub struct Cursor {
    place: Place,
    position: u64,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match &self.place {
            Place::Local(file) => file.read_at(buffer, self.position)?,
            Place::Remote(peer) => {
                send(peer, Request::ReadBytes, [self.position, buffer.len() as u64])?.as_slice().read(buffer)?
            }
        };
        self.position += count as u64;
        Ok(count)
    }
}
