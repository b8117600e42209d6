//! A minimal reader of Thrift's compact protocol, to inspect metadata before the `parquet` crate parses it.

use std::io::{self, Read};

use parquet::errors::{ParquetError, Result};

/// The compact protocol's codes for the types of fields and list elements.
const STOP: u8 = 0;
const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
pub const I32: u8 = 5;
const I64: u8 = 6;
const DOUBLE: u8 = 7;
pub const BINARY: u8 = 8;
pub const LIST: u8 = 9;
pub const STRUCT: u8 = 12;

/// Parquet's own structs nest less deeply.
const MAX_DEPTH: usize = 16;

pub struct ThriftReader<R> {
    pub input: R,
    /// The position of the next byte.
    pub position: u64,
}

pub fn malformed() -> ParquetError {
    ParquetError::General("the file's metadata is malformed".into())
}

impl<R: Read> ThriftReader<R> {
    /// Reads the id and type of a struct's next field, given the previous field's id. Returns `None` at the struct's
    /// end.
    pub fn field(&mut self, previous: i16) -> Result<Option<(i16, u8)>> {
        let tag = self.byte()?;
        let (id_delta, kind) = (tag >> 4, tag & 15);
        let id = match (id_delta, kind) {
            (_, STOP) => return Ok(None),
            (0, _) => self.signed()? as i16,
            _ => previous.wrapping_add(id_delta.into()),
        };
        Ok(Some((id, kind)))
    }

    /// Calls `read` with the id and type of each field of a struct. `read` must consume or skip the field's value.
    pub fn each_field(&mut self, mut read: impl FnMut(&mut Self, i16, u8) -> Result<()>) -> Result<()> {
        let mut previous = 0;
        while let Some((id, kind)) = self.field(previous)? {
            read(self, id, kind)?;
            previous = id;
        }
        Ok(())
    }

    /// The number and type of a list's elements.
    pub fn list(&mut self) -> Result<(u64, u8)> {
        let tag = self.byte()?;
        let (short_count, kind) = (tag >> 4, tag & 15);
        let count = if short_count == 15 { self.unsigned()? } else { short_count.into() };
        Ok((count, kind))
    }

    /// Returns the length of the string.
    pub fn skip_binary(&mut self) -> Result<u64> {
        let length = self.unsigned()?;
        self.skip_bytes(length).map(|()| length)
    }

    pub fn skip(&mut self, kind: u8) -> Result<()> {
        self.skip_nested(kind, MAX_DEPTH)
    }

    fn skip_nested(&mut self, kind: u8, depth_left: usize) -> Result<()> {
        let depth_left = depth_left.checked_sub(1).ok_or_else(malformed)?;
        // A boolean field has its value in its type code, while a boolean in a list takes a byte.
        match kind {
            TRUE | FALSE => Ok(()),
            BYTE => self.skip_bytes(1),
            I16 | I32 | I64 => self.unsigned().map(drop),
            DOUBLE => self.skip_bytes(8),
            BINARY => self.skip_binary().map(drop),
            LIST => match self.list()? {
                (count, TRUE | FALSE) => self.skip_bytes(count),
                (count, element) => (0..count).try_for_each(|_| self.skip_nested(element, depth_left)),
            },
            STRUCT => self.each_field(|thrift, _, kind| thrift.skip_nested(kind, depth_left)),
            _ => Err(malformed()),
        }
    }

    pub fn skip_bytes(&mut self, count: u64) -> Result<()> {
        if io::copy(&mut self.input.by_ref().take(count), &mut io::sink())? < count {
            return Err(malformed());
        }
        self.position += count;
        Ok(())
    }

    pub fn byte(&mut self) -> Result<u8> {
        let mut byte = [0];
        self.input.read_exact(&mut byte)?;
        self.position += 1;
        Ok(byte[0])
    }

    /// Reads a varint.
    pub fn unsigned(&mut self) -> Result<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(malformed())
    }

    /// Reads a zigzag varint.
    pub fn signed(&mut self) -> Result<i64> {
        self.unsigned().map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }
}
