//! Integers of variable length, as Parquet, ORC and Avro store them.

/// Writes seven bits in each byte, the lowest first.
#[inline]
pub fn push_varint(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Moves the sign to the lowest bit, so that numbers near zero are small.
#[inline(always)]
pub fn zigzag(integer: impl Into<i64>) -> u64 {
    let integer = integer.into();
    (integer << 1 ^ integer >> 63) as u64
}

#[inline(always)]
pub fn unzigzag(number: u64) -> i64 {
    (number >> 1) as i64 ^ -((number & 1) as i64)
}
