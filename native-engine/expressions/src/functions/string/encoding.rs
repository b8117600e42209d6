//! Character sets, Base64, and numbers in other bases.

use arrow::array::AsArray;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use datafusion_common::Result;

use super::output::{each_slice, push_char};
use super::slice_and_pad::trimmed_range;
use super::units::valid;
use crate::catalog::Table;
use crate::kernel::{Kernel, Otherwise, RowResult, Signature, kernel};

pub const TABLE: Table = &[
    ("encode", |_| with_charset(encode)),
    ("decode", |_| with_charset(decode)),
    ("is_valid_utf8", |_| {
        kernel(|args| {
            let text = args.strings(0);
            args.each_boolean(|row| Ok(valid(text(row)).is_ok()))
        })
    }),
    ("validate_utf8", validate_utf8),
    ("make_valid_utf8", |_| {
        string_to_string(|text, out| {
            out.extend(String::from_utf8_lossy(text).as_bytes());
            Ok(())
        })
    }),
    ("base64", base64),
    ("unbase64", unbase64),
    ("hex_of_bytes", |_| {
        string_to_string(|bytes, out| {
            push_hex(out, bytes, UPPERCASE_DIGITS);
            Ok(())
        })
    }),
    ("hex_of_number", |_| in_base::<16>()),
    ("bin", |_| in_base::<2>()),
    ("unhex", unhex),
    ("conv", conv),
];

pub const UPPERCASE_DIGITS: &[u8; 36] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
pub const LOWERCASE_DIGITS: &[u8; 36] = b"0123456789abcdefghijklmnopqrstuvwxyz";

/// A kernel from one string to another.
pub fn string_to_string(
    convert: impl Fn(&[u8], &mut Vec<u8>) -> RowResult<()> + Send + Sync + 'static,
) -> Result<Kernel> {
    kernel(move |args| {
        let input = args.strings(0);
        args.each_string(|row, out| convert(input(row), out))
    })
}

#[derive(Clone, Copy)]
enum Charset {
    Utf8,
    Ascii,
    Latin1,
    Utf16 { big_endian: bool },
    Utf16WithBom,
}

fn with_charset(
    convert: impl Fn(&[u8], Charset, &mut Vec<u8>) -> RowResult<()> + Send + Sync + 'static,
) -> Result<Kernel> {
    const NAMES: [(&[u8], Charset); 6] = [
        (b"UTF-8", Charset::Utf8),
        (b"US-ASCII", Charset::Ascii),
        (b"ISO-8859-1", Charset::Latin1),
        (b"UTF-16BE", Charset::Utf16 { big_endian: true }),
        (b"UTF-16LE", Charset::Utf16 { big_endian: false }),
        (b"UTF-16", Charset::Utf16WithBom),
    ];
    kernel(move |args| {
        let (input, name) = (args.strings(0), args.strings(1));
        args.each_string(|row, out| {
            let charset = NAMES.iter().find(|known| known.0.eq_ignore_ascii_case(name(row)));
            convert(input(row), charset.ok_or(Otherwise::Ask)?.1, out)
        })
    })
}

fn encode(bytes: &[u8], charset: Charset, out: &mut Vec<u8>) -> RowResult<()> {
    let text = valid(bytes)?;
    match charset {
        Charset::Ascii if !text.is_ascii() => return Err(Otherwise::Ask),
        Charset::Utf8 | Charset::Ascii => out.extend(bytes),
        Charset::Latin1 => {
            for next in text.chars() {
                out.push(u8::try_from(next).or(Err(Otherwise::Ask))?);
            }
        }
        Charset::Utf16 { big_endian: true } => out.extend(text.encode_utf16().flat_map(u16::to_be_bytes)),
        Charset::Utf16 { big_endian: false } => out.extend(text.encode_utf16().flat_map(u16::to_le_bytes)),
        Charset::Utf16WithBom if text.is_empty() => {}
        Charset::Utf16WithBom => out.extend([0xFEFF].into_iter().chain(text.encode_utf16()).flat_map(u16::to_be_bytes)),
    }
    Ok(())
}

fn decode(bytes: &[u8], charset: Charset, out: &mut Vec<u8>) -> RowResult<()> {
    match (charset, bytes) {
        (Charset::Utf8 | Charset::Ascii, _) => encode(bytes, charset, out)?,
        (Charset::Latin1, _) => bytes.iter().for_each(|byte| push_char(out, char::from(*byte))),
        (Charset::Utf16WithBom, [0xFF, 0xFE, rest @ ..]) => decode(rest, Charset::Utf16 { big_endian: false }, out)?,
        (Charset::Utf16WithBom, [0xFE, 0xFF, rest @ ..] | rest) => {
            decode(rest, Charset::Utf16 { big_endian: true }, out)?
        }
        (Charset::Utf16 { big_endian }, _) => {
            let (pairs, []) = bytes.as_chunks() else { return Err(Otherwise::Ask) };
            let unit = if big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
            for next in char::decode_utf16(pairs.iter().map(|pair| unit(*pair))) {
                push_char(out, next.ok().filter(|next| *next != '\u{FFFE}').ok_or(Otherwise::Ask)?);
            }
        }
    }
    Ok(())
}

fn validate_utf8(call: &Signature) -> Result<Kernel> {
    let invalid = call.on_error();
    kernel(move |args| each_slice(args, |_, text| valid(text).map(|_| 0..text.len()).or(Err(invalid))))
}

pub fn push_base64(out: &mut Vec<u8>, bytes: &[u8]) -> RowResult<()> {
    let start = out.len();
    out.resize(start + bytes.len().div_ceil(3) * 4, 0);
    STANDARD.encode_slice(bytes, &mut out[start..]).map(drop).or(Err(Otherwise::Ask))
}

/// If the second argument is true, the output has MIME's lines of 76 characters, each of which encodes 57 bytes.
fn base64(call: &Signature) -> Result<Kernel> {
    let line = if call.literal(1)?.as_boolean().value(0) { 57 } else { usize::MAX };
    string_to_string(move |bytes, out| {
        bytes.chunks(line).try_for_each(|line| {
            if !out.is_empty() {
                out.extend(b"\r\n");
            }
            push_base64(out, line)
        })
    })
}

fn unbase64(_: &Signature) -> Result<Kernel> {
    kernel(|args| {
        let (text, mut joined) = (args.strings(0), Vec::new());
        args.each_string(|row, out| {
            let mut text = text(row);
            // A line break next to the padding is left for Spark to judge.
            if text.len() > 76 && memchr::memchr2(b'\r', b'\n', &text[text.len() - 3..]).is_none() {
                joined.clear();
                text.split(|byte| matches!(byte, b'\r' | b'\n')).for_each(|line| joined.extend(line));
                text = &joined;
            }
            let engine = if text.ends_with(b"=") { &STANDARD } else { &STANDARD_NO_PAD };
            engine.decode_vec(text, out).or(Err(Otherwise::Ask))
        })
    })
}

pub fn push_hex(out: &mut Vec<u8>, bytes: &[u8], digits: &[u8; 36]) {
    out.extend(bytes.iter().flat_map(|byte| [digits[usize::from(byte >> 4)], digits[usize::from(byte & 15)]]));
}

#[inline]
pub fn push_in_base(out: &mut Vec<u8>, mut number: u64, base: u64, digits: &[u8; 36]) {
    let (mut text, mut start) = ([0; 64], 64);
    while number > 0 || start == 64 {
        start -= 1;
        text[start] = digits[(number % base) as usize];
        number /= base;
    }
    out.extend(&text[start..]);
}

fn in_base<const BASE: u64>() -> Result<Kernel> {
    kernel(|args| {
        let number = args.numbers::<i64>(0);
        args.each_string(|row, out| {
            push_in_base(out, number(row) as u64, BASE, UPPERCASE_DIGITS);
            Ok(())
        })
    })
}

pub fn hex_byte(digits: &[u8]) -> Option<u8> {
    digits.iter().try_fold(0, |byte, digit| Some(byte << 4 | char::from(*digit).to_digit(16)? as u8))
}

/// With an odd number of digits, the first digit is a byte by itself.
fn unhex(call: &Signature) -> Result<Kernel> {
    let invalid = call.on_error();
    string_to_string(move |text, out| {
        for digits in text.rchunks(2).rev() {
            out.push(hex_byte(digits).ok_or(invalid)?);
        }
        Ok(())
    })
}

/// Reads digits up to the first character that is not one. With a negative target base the result is signed, and
/// otherwise it is unsigned.
fn conv(_: &Signature) -> Result<Kernel> {
    kernel(|args| {
        let (text, from, to) = (args.strings(0), args.numbers::<i32>(1), args.numbers::<i32>(2));
        args.each_string(|row, out| {
            let (text, from, base) = (text(row), from(row) as u32, to(row).unsigned_abs());
            let text = &text[trimmed_range(text, true, true, |byte| byte == b' ')];
            if text.is_empty() || !(2..=36).contains(&from) || !(2..=36).contains(&base) {
                return Err(Otherwise::Null);
            }
            let digits = text.strip_prefix(b"-").unwrap_or(text);
            let mut values = digits.iter().map_while(|digit| char::from(*digit).to_digit(from));
            let magnitude = values.try_fold(0u64, |sum, value| sum.checked_mul(from.into())?.checked_add(value.into()));
            let bits = match magnitude {
                Some(magnitude) if digits.len() == text.len() => magnitude,
                Some(magnitude @ 1..0x8000_0000_0000_0000) => magnitude.wrapping_neg(),
                _ => return Err(Otherwise::Ask),
            };
            let signed = to(row) < 0 && (bits as i64) < 0;
            out.extend(signed.then_some(b'-'));
            push_in_base(out, if signed { bits.wrapping_neg() } else { bits }, base.into(), UPPERCASE_DIGITS);
            Ok(())
        })
    })
}
