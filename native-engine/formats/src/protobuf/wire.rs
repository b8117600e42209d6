//! Reads protobuf's wire format. Each method returns `None` if the bytes are malformed or unusual.

use firesteel_proto::protobuf_field::Kind;

#[derive(Clone, Copy, PartialEq)]
pub enum WireType {
    Varint,
    Fixed64,
    Delimited,
    Fixed32,
}

impl WireType {
    pub fn of(kind: Kind) -> Self {
        match kind {
            Kind::Message | Kind::String | Kind::Bytes => Self::Delimited,
            Kind::Fixed32 | Kind::Sfixed32 | Kind::Float => Self::Fixed32,
            Kind::Fixed64 | Kind::Sfixed64 | Kind::Double => Self::Fixed64,
            _ => Self::Varint,
        }
    }
}

/// A value before its field's type is applied.
#[derive(Clone, Copy)]
pub struct WireValue<'a> {
    pub bits: u64,
    pub bytes: &'a [u8],
}

pub struct Wire<'a>(pub &'a [u8]);

impl<'a> Wire<'a> {
    /// Java's library may take any number of ten bytes as negative, even if its last byte says otherwise.
    #[inline]
    fn varint(&mut self) -> Option<u64> {
        let before = self.0.len();
        let value = prost::encoding::decode_varint(&mut self.0).ok()?;
        (before - self.0.len() < 10 || value.cast_signed() < 0).then_some(value)
    }

    /// The number of the next field, and how its value is stored. Groups are left to Spark.
    #[inline]
    pub fn tag(&mut self) -> Option<(u32, WireType)> {
        let tag = u32::try_from(self.varint()?).ok().filter(|tag| tag >> 3 > 0)?;
        let wire_type = match tag & 7 {
            0 => WireType::Varint,
            1 => WireType::Fixed64,
            2 => WireType::Delimited,
            5 => WireType::Fixed32,
            _ => return None,
        };
        Some((tag >> 3, wire_type))
    }

    #[inline]
    pub fn value(&mut self, wire_type: WireType) -> Option<WireValue<'a>> {
        let bits = match wire_type {
            WireType::Varint => self.varint()?,
            WireType::Fixed64 => u64::from_le_bytes(*self.0.split_off(..8)?.first_chunk()?),
            WireType::Fixed32 => u32::from_le_bytes(*self.0.split_off(..4)?.first_chunk()?).into(),
            WireType::Delimited => {
                let length = usize::try_from(self.varint()?).ok()?;
                return Some(WireValue { bits: 0, bytes: self.0.split_off(..length)? });
            }
        };
        Some(WireValue { bits, bytes: &[] })
    }
}
