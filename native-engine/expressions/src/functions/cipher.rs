//! AES in the modes ECB, CBC and GCM. An encrypted message is the initialization vector (IV), the ciphertext, and for
//! GCM the authentication tag.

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

const BLOCK_BYTES: usize = 16;
const TAG_BYTES: usize = 16;

#[derive(Clone, Copy, PartialEq)]
enum BlockMode {
    Ecb,
    Cbc,
    Gcm,
}

impl BlockMode {
    /// Any other name is left to Spark, since Java's case-insensitive comparison also folds letters outside ASCII.
    fn named(mode: &[u8], padding: &[u8]) -> RowResult<Self> {
        let known: [(_, &[u8], &[u8]); 3] =
            [(Self::Ecb, b"ECB", b"PKCS"), (Self::Cbc, b"CBC", b"PKCS"), (Self::Gcm, b"GCM", b"NONE")];
        let is_default = padding.eq_ignore_ascii_case(b"DEFAULT");
        let found = known.into_iter().find(|(_, name, own_padding)| {
            mode.eq_ignore_ascii_case(name) && (is_default || padding.eq_ignore_ascii_case(own_padding))
        });
        found.map(|(block_mode, ..)| block_mode).ok_or(Otherwise::Ask)
    }

    fn iv_size(self) -> usize {
        match self {
            Self::Ecb => 0,
            Self::Cbc => BLOCK_BYTES,
            Self::Gcm => 12,
        }
    }
}

trait Aes: BlockCipher + BlockSizeUser<BlockSize = U16> + BlockEncrypt + BlockDecrypt + KeyInit {}
impl Aes for Aes128 {}
impl Aes for Aes192 {}
impl Aes for Aes256 {}

struct Message<'a> {
    block_mode: BlockMode,
    key: &'a [u8],
    iv: &'a [u8],
    text: &'a [u8],
    /// Additional authenticated data: GCM's tag covers it, but it is not stored in the message.
    aad: &'a [u8],
}

impl Message<'_> {
    /// Gives `None` for a key of a wrong size.
    fn encrypt(&self, out: &mut Vec<u8>) -> Option<()> {
        match self.key.len() {
            16 => self.encrypt_with::<Aes128>(out),
            24 => self.encrypt_with::<Aes192>(out),
            _ => self.encrypt_with::<Aes256>(out),
        }
    }

    /// Gives `None` for a wrong key or a damaged message.
    fn decrypt(&self, out: &mut Vec<u8>) -> Option<()> {
        match self.key.len() {
            16 => self.decrypt_with::<Aes128>(out),
            24 => self.decrypt_with::<Aes192>(out),
            _ => self.decrypt_with::<Aes256>(out),
        }
    }

    fn encrypt_with<C: Aes>(&self, out: &mut Vec<u8>) -> Option<()> {
        let (start, length) = (self.iv.len(), self.text.len());
        out.extend(self.iv);
        out.extend(self.text);
        if self.block_mode != BlockMode::Gcm {
            out.resize(start + (length / BLOCK_BYTES + 1) * BLOCK_BYTES, 0);
        }
        let text = &mut out[start..];
        match self.block_mode {
            BlockMode::Ecb => {
                ecb::Encryptor::<C>::new_from_slice(self.key).ok()?.encrypt_padded_mut::<Pkcs7>(text, length).ok()?;
            }
            BlockMode::Cbc => {
                let cipher = cbc::Encryptor::<C>::new_from_slices(self.key, self.iv).ok()?;
                cipher.encrypt_padded_mut::<Pkcs7>(text, length).ok()?;
            }
            BlockMode::Gcm => {
                let cipher = AesGcm::<C, U12>::new_from_slice(self.key).ok()?;
                let tag = cipher.encrypt_in_place_detached(self.iv.into(), self.aad, text).ok()?;
                out.extend(tag);
            }
        }
        Some(())
    }

    fn decrypt_with<C: Aes>(&self, out: &mut Vec<u8>) -> Option<()> {
        out.extend(self.text);
        let length = match self.block_mode {
            BlockMode::Ecb => {
                ecb::Decryptor::<C>::new_from_slice(self.key).ok()?.decrypt_padded_mut::<Pkcs7>(out).ok()?.len()
            }
            BlockMode::Cbc => {
                let cipher = cbc::Decryptor::<C>::new_from_slices(self.key, self.iv).ok()?;
                cipher.decrypt_padded_mut::<Pkcs7>(out).ok()?.len()
            }
            BlockMode::Gcm => {
                let (text, tag) = out.split_at_mut(self.text.len().checked_sub(TAG_BYTES)?);
                let cipher = AesGcm::<C, U12>::new_from_slice(self.key).ok()?;
                cipher.decrypt_in_place_detached(self.iv.into(), self.aad, text, (&*tag).into()).ok()?;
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
        let [text, key, mode, padding, iv, aad] = [0, 1, 2, 3, 4, 5].map(|index| args.strings(index));
        let mut entropy = Entropy::default();
        args.each_string(|row, out| {
            let block_mode = BlockMode::named(mode(row), padding(row))?;
            let iv = if iv(row).is_empty() { entropy.take(block_mode.iv_size())? } else { iv(row) };
            let message = Message { block_mode, key: key(row), iv, text: text(row), aad: aad(row) };
            if iv.len() != block_mode.iv_size() || block_mode != BlockMode::Gcm && !message.aad.is_empty() {
                return Err(Otherwise::Ask);
            }
            message.encrypt(out).ok_or(Otherwise::Ask)
        })
    })
}

fn decrypt(call: &Signature) -> Result<Kernel> {
    let failure = if call.mode == Mode::Try { Otherwise::Null } else { Otherwise::Ask };
    kernel(move |args| {
        let [input, key, mode, padding, aad] = [0, 1, 2, 3, 4].map(|index| args.strings(index));
        args.each_string(|row, out| {
            let block_mode = BlockMode::named(mode(row), padding(row))?;
            let (iv, text) = input(row).split_at_checked(block_mode.iv_size()).ok_or(failure)?;
            let message = Message { block_mode, key: key(row), iv, text, aad: aad(row) };
            // Java decrypts an empty ciphertext although it has no padding. Spark ignores additional authenticated
            // data only for ECB.
            if text.is_empty() || block_mode == BlockMode::Cbc && !message.aad.is_empty() {
                return Err(Otherwise::Ask);
            }
            message.decrypt(out).ok_or(failure)
        })
    })
}
