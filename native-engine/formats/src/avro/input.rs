//! Reads Avro's binary encoding. Each method returns `None` if the bytes are malformed or cut short.

use firesteel_columns::varint::unzigzag;
use firesteel_proto::AvroShape;
use firesteel_proto::avro_shape::Kind;

pub struct AvroDecoder<'a>(pub &'a [u8]);

impl<'a> AvroDecoder<'a> {
    #[inline]
    pub fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    #[inline]
    pub fn array<const LENGTH: usize>(&mut self) -> Option<[u8; LENGTH]> {
        self.take(LENGTH)?.first_chunk().copied()
    }

    #[inline]
    pub fn long(&mut self) -> Option<i64> {
        let mut zigzag = 0_u64;
        for shift in (0..70).step_by(7) {
            let byte = *self.0.split_off_first()?;
            zigzag |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(unzigzag(zigzag));
            }
        }
        None
    }

    /// Avro's library refuses an `int` of more than five bytes.
    #[inline]
    pub fn int(&mut self) -> Option<i32> {
        let before = self.0.len();
        self.long().filter(|_| before - self.0.len() <= 5)?.try_into().ok()
    }

    /// Reads the index of a union's branch, or of an enum's symbol.
    #[inline]
    pub fn index(&mut self) -> Option<usize> {
        self.int()?.try_into().ok()
    }

    /// Reads a length, which must not be negative.
    #[inline]
    pub fn count(&mut self) -> Option<usize> {
        self.long()?.try_into().ok()
    }

    #[inline]
    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.count()?;
        self.take(length)
    }

    /// Calls `read` for each item of an array or a map. An item that takes no bytes is refused, because a tiny file
    /// could then declare an endless number of them.
    #[inline]
    pub fn items(&mut self, mut read: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        loop {
            let count = self.long()?;
            if count == 0 {
                return Some(());
            } else if count < 0 {
                // A negative count is followed by the block's size in bytes, which is not needed.
                self.long()?;
            }
            for _ in 0..count.unsigned_abs() {
                let before = self.0.len();
                read(self).filter(|()| self.0.len() < before)?;
            }
        }
    }

    pub fn skip(&mut self, shape: &SkipSchema) -> Option<()> {
        match shape.kind {
            Kind::Null => Some(()),
            Kind::Boolean => self.take(1).map(drop),
            Kind::Int | Kind::Long | Kind::Enum => self.long().map(drop),
            Kind::Float => self.take(4).map(drop),
            Kind::Double => self.take(8).map(drop),
            Kind::Bytes | Kind::String => self.bytes().map(drop),
            Kind::Fixed => self.take(shape.fixed_size).map(drop),
            Kind::Array => self.items(|input| input.skip(shape.children.first()?)),
            Kind::Map => self.items(|input| input.bytes().and_then(|_| input.skip(shape.children.first()?))),
            Kind::Record => shape.children.iter().try_for_each(|field| self.skip(field)),
            Kind::Union => {
                let branch = shape.children.get(self.index()?)?;
                self.skip(branch)
            }
        }
    }
}

/// The part of an `AvroShape` that is needed to skip a value.
pub struct SkipSchema {
    kind: Kind,
    fixed_size: usize,
    children: Vec<SkipSchema>,
}

impl From<&AvroShape> for SkipSchema {
    fn from(shape: &AvroShape) -> Self {
        let children = shape.children.iter().map(Self::from).collect();
        Self { kind: shape.kind(), fixed_size: shape.fixed_size as usize, children }
    }
}
