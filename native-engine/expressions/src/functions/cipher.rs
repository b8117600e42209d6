//! AES in the modes ECB, CBC and GCM. A message is its initial vector, its text, and for GCM its tag.

use aes::cipher::block_padding::Pkcs7;
use aes::cipher::consts::{U12, U16};
use aes::cipher::{
    BlockCipher, BlockDecrypt, BlockDecryptMut, BlockEncrypt, BlockEncryptMut, BlockSizeUser, KeyInit, KeyIvInit,
};
use aes::{Aes128, Aes192, Aes256};
use aes_gcm::{AeadInPlace, AesGcm};
use datafusion_common::Result;

use crate::catalog::Table;
use crate::kernel::{Kernel, Mode, Otherwise, RowResult, Signature, kernel};

pub const TABLE: Table = &[("aes_encrypt", encrypt), ("aes_decrypt", decrypt)];

const BLOCK: usize = 16;
const TAG: usize = 16;

#[derive(Clone, Copy, PartialEq)]
enum Chaining {
    Ecb,
    Cbc,
    Gcm,
}

impl Chaining {
    /// Java ignores the case of more than ASCII letters, so other names are Spark's to judge.
    fn named(mode: &[u8], padding: &[u8]) -> RowResult<Self> {
        let known: [(_, &[u8], &[u8]); 3] =
            [(Self::Ecb, b"ECB", b"PKCS"), (Self::Cbc, b"CBC", b"PKCS"), (Self::Gcm, b"GCM", b"NONE")];
        let is_default = padding.eq_ignore_ascii_case(b"DEFAULT");
        let found = known.into_iter().find(|(_, name, own_padding)| {
            mode.eq_ignore_ascii_case(name) && (is_default || padding.eq_ignore_ascii_case(own_padding))
        });
        found.map(|(chaining, ..)| chaining).ok_or(Otherwise::Ask)
    }

    fn vector_size(self) -> usize {
        match self {
            Self::Ecb => 0,
            Self::Cbc => BLOCK,
            Self::Gcm => 12,
        }
    }
}

trait Aes: BlockCipher + BlockSizeUser<BlockSize = U16> + BlockEncrypt + BlockDecrypt + KeyInit {}
impl Aes for Aes128 {}
impl Aes for Aes192 {}
impl Aes for Aes256 {}

struct Message<'a> {
    chaining: Chaining,
    key: &'a [u8],
    vector: &'a [u8],
    text: &'a [u8],
    /// Authenticated by GCM, but not part of the message.
    associated: &'a [u8],
}

impl Message<'_> {
    /// Gives `None` for a key of a wrong size.
    fn seal(&self, out: &mut Vec<u8>) -> Option<()> {
        match self.key.len() {
            16 => self.seal_with::<Aes128>(out),
            24 => self.seal_with::<Aes192>(out),
            _ => self.seal_with::<Aes256>(out),
        }
    }

    /// Gives `None` for a wrong key or a damaged message.
    fn open(&self, out: &mut Vec<u8>) -> Option<()> {
        match self.key.len() {
            16 => self.open_with::<Aes128>(out),
            24 => self.open_with::<Aes192>(out),
            _ => self.open_with::<Aes256>(out),
        }
    }

    fn seal_with<C: Aes>(&self, out: &mut Vec<u8>) -> Option<()> {
        let (start, length) = (self.vector.len(), self.text.len());
        out.extend(self.vector);
        out.extend(self.text);
        if self.chaining != Chaining::Gcm {
            out.resize(start + (length / BLOCK + 1) * BLOCK, 0);
        }
        let text = &mut out[start..];
        match self.chaining {
            Chaining::Ecb => {
                ecb::Encryptor::<C>::new_from_slice(self.key).ok()?.encrypt_padded_mut::<Pkcs7>(text, length).ok()?;
            }
            Chaining::Cbc => {
                let chain = cbc::Encryptor::<C>::new_from_slices(self.key, self.vector).ok()?;
                chain.encrypt_padded_mut::<Pkcs7>(text, length).ok()?;
            }
            Chaining::Gcm => {
                let counter = AesGcm::<C, U12>::new_from_slice(self.key).ok()?;
                let tag = counter.encrypt_in_place_detached(self.vector.into(), self.associated, text).ok()?;
                out.extend(tag);
            }
        }
        Some(())
    }

    fn open_with<C: Aes>(&self, out: &mut Vec<u8>) -> Option<()> {
        out.extend(self.text);
        let length = match self.chaining {
            Chaining::Ecb => {
                ecb::Decryptor::<C>::new_from_slice(self.key).ok()?.decrypt_padded_mut::<Pkcs7>(out).ok()?.len()
            }
            Chaining::Cbc => {
                let chain = cbc::Decryptor::<C>::new_from_slices(self.key, self.vector).ok()?;
                chain.decrypt_padded_mut::<Pkcs7>(out).ok()?.len()
            }
            Chaining::Gcm => {
                let (text, tag) = out.split_at_mut(self.text.len().checked_sub(TAG)?);
                let counter = AesGcm::<C, U12>::new_from_slice(self.key).ok()?;
                counter.decrypt_in_place_detached(self.vector.into(), self.associated, text, (&*tag).into()).ok()?;
                text.len()
            }
        };
        out.truncate(length);
        Some(())
    }
}

/// The system's random bytes, fetched for many rows at once.
#[derive(Default)]
struct Entropy {
    bytes: Vec<u8>,
    used: usize,
}

impl Entropy {
    fn take(&mut self, count: usize) -> RowResult<&[u8]> {
        if self.used + count > self.bytes.len() {
            let mut fresh = vec![0; 4096];
            getrandom::fill(&mut fresh).or(Err(Otherwise::Ask))?;
            (self.bytes, self.used) = (fresh, 0);
        }
        self.used += count;
        Ok(&self.bytes[self.used - count..self.used])
    }
}

fn encrypt(_: &Signature) -> Result<Kernel> {
    kernel(|args| {
        let [text, key, mode, padding, vector, associated] = [0, 1, 2, 3, 4, 5].map(|index| args.strings(index));
        let mut entropy = Entropy::default();
        args.each_string(|row, out| {
            let chaining = Chaining::named(mode(row), padding(row))?;
            let vector = if vector(row).is_empty() { entropy.take(chaining.vector_size())? } else { vector(row) };
            let message = Message { chaining, key: key(row), vector, text: text(row), associated: associated(row) };
            if vector.len() != chaining.vector_size() || chaining != Chaining::Gcm && !message.associated.is_empty() {
                return Err(Otherwise::Ask);
            }
            message.seal(out).ok_or(Otherwise::Ask)
        })
    })
}

fn decrypt(call: &Signature) -> Result<Kernel> {
    let failure = if call.mode == Mode::Try { Otherwise::Null } else { Otherwise::Ask };
    kernel(move |args| {
        let [whole, key, mode, padding, associated] = [0, 1, 2, 3, 4].map(|index| args.strings(index));
        args.each_string(|row, out| {
            let chaining = Chaining::named(mode(row), padding(row))?;
            let (vector, text) = whole(row).split_at_checked(chaining.vector_size()).ok_or(failure)?;
            let message = Message { chaining, key: key(row), vector, text, associated: associated(row) };
            // Java opens an empty text without its padding. Spark ignores associated data for ECB alone.
            if text.is_empty() || chaining == Chaining::Cbc && !message.associated.is_empty() {
                return Err(Otherwise::Ask);
            }
            message.open(out).ok_or(failure)
        })
    })
}
