//! Avro's binary encoding. Each step gives none if the bytes are malformed or cut short.

use firesteel_proto::AvroShape;
use firesteel_proto::avro_shape::Kind;

pub struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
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
                return Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
            }
        }
        None
    }

    /// A length, or an index.
    #[inline]
    pub fn count(&mut self) -> Option<usize> {
        self.long()?.try_into().ok()
    }

    #[inline]
    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.count()?;
        self.take(length)
    }

    /// Reads each item of an array or a map. Items without bytes could be countless, and are refused.
    #[inline]
    pub fn items(&mut self, mut read: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        loop {
            let count = self.long()?;
            if count == 0 {
                return Some(());
            } else if count < 0 {
                // The size of these items in bytes.
                self.long()?;
            }
            for _ in 0..count.unsigned_abs() {
                let before = self.0.len();
                read(self).filter(|()| self.0.len() < before)?;
            }
        }
    }

    pub fn skip(&mut self, shape: &Shape) -> Option<()> {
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
                let branch = shape.children.get(self.count()?)?;
                self.skip(branch)
            }
        }
    }
}

/// As much of an `AvroShape` as it takes to skip a value.
pub struct Shape {
    kind: Kind,
    fixed_size: usize,
    children: Vec<Shape>,
}

impl From<&AvroShape> for Shape {
    fn from(shape: &AvroShape) -> Self {
        let children = shape.children.iter().map(Self::from).collect();
        Self { kind: shape.kind(), fixed_size: shape.fixed_size as usize, children }
    }
}
