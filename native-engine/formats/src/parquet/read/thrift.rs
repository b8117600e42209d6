//! As much of Thrift's compact protocol as it takes to look at metadata before the Parquet library does.

use std::io::{self, Read};

use parquet::errors::{ParquetError, Result};

/// The types of fields and elements.
pub const I32: u8 = 5;
pub const BINARY: u8 = 8;
pub const LIST: u8 = 9;
pub const STRUCT: u8 = 12;

/// Parquet's own structs nest less deeply.
const MAX_DEPTH: usize = 16;

pub struct Thrift<R> {
    pub input: R,
    /// That of the next byte.
    pub position: u64,
}

pub fn malformed() -> ParquetError {
    ParquetError::General("the file's metadata is malformed".into())
}

impl<R: Read> Thrift<R> {
    /// The id and type of a struct's next field, given the id of the one before. Gives none at its end.
    pub fn field(&mut self, previous: i16) -> Result<Option<(i16, u8)>> {
        let tag = self.byte()?;
        let id = match (tag >> 4, tag & 15) {
            (_, 0) => return Ok(None),
            (0, _) => self.signed()? as i16,
            (step, _) => previous.wrapping_add(step.into()),
        };
        Ok(Some((id, tag & 15)))
    }

    /// Has `read` take or skip the value of each field of a struct, given its id and type.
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
        Ok((if tag >> 4 == 15 { self.unsigned()? } else { (tag >> 4).into() }, tag & 15))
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
        // A boolean field is all in its tag. Then come bytes, integers and doubles.
        match kind {
            1 | 2 => Ok(()),
            3 => self.skip_bytes(1),
            4..=6 => self.unsigned().map(drop),
            7 => self.skip_bytes(8),
            BINARY => self.skip_binary().map(drop),
            LIST => match self.list()? {
                (count, 1 | 2) => self.skip_bytes(count),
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

    pub fn signed(&mut self) -> Result<i64> {
        self.unsigned().map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }
}
