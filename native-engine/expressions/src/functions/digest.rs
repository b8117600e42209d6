//! Checksums and cryptographic digests.

use datafusion_common::Result;
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use super::string::encoding::{LOWERCASE_DIGITS, push_hex, string_to_string};
use crate::catalog::Table;
use crate::kernel::{Kernel, Otherwise, RowResult, Signature, kernel};

pub const TABLE: Table = &[
    ("md5", |_| string_to_string(digest::<Md5>)),
    ("sha1", |_| string_to_string(digest::<Sha1>)),
    ("sha2", sha2),
    ("crc32", crc32),
];

fn digest<D: Digest>(bytes: &[u8], out: &mut Vec<u8>) -> RowResult<()> {
    push_hex(out, &D::digest(bytes), LOWERCASE_DIGITS);
    Ok(())
}

fn sha2(_: &Signature) -> Result<Kernel> {
    kernel(|args| {
        let (bytes, bits) = (args.strings(0), args.numbers::<i32>(1));
        args.each_string(|row, out| match bits(row) {
            224 => digest::<Sha224>(bytes(row), out),
            0 | 256 => digest::<Sha256>(bytes(row), out),
            384 => digest::<Sha384>(bytes(row), out),
            512 => digest::<Sha512>(bytes(row), out),
            _ => Err(Otherwise::Null),
        })
    })
}

fn crc32(_: &Signature) -> Result<Kernel> {
    let empty = crc32fast::Hasher::new();
    kernel(move |args| {
        let bytes = args.strings(0);
        args.each(|row| {
            let mut hasher = empty.clone();
            hasher.update(bytes(row));
            Ok(i64::from(hasher.finalize()))
        })
    })
}
