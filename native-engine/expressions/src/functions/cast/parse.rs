//! Casts from strings.

use datafusion_common::Result;
use firesteel_columns::primitive::{Integer, Primitive};
use firesteel_columns::{with_float, with_integer};

use super::digits::{Digits, Float, split_sign};
use crate::Mode;
use crate::functions::decimal::with_unscaled;
use crate::functions::string::slice_and_pad::trimmed_range;
use crate::functions::string::valid;
use crate::kernel::{Kernel, Otherwise, RowResult, Signature, kernel};

/// Integers and booleans may be surrounded by spaces and control characters.
fn trim_controls(text: &[u8]) -> &[u8] {
    &text[trimmed_range(text, true, true, |byte| byte <= b' ' || byte == 0x7F)]
}

/// As Java's `String.trim`.
fn trim(text: &[u8]) -> &[u8] {
    &text[trimmed_range(text, true, true, |byte| byte <= b' ')]
}

/// `parse` returns `Null` for a malformed string, which becomes a null or, in ANSI mode, Spark's error.
fn parse_kernel<O: Primitive>(
    call: &Signature,
    parse: impl Fn(&[u8]) -> RowResult<O> + Send + Sync + 'static,
) -> Result<Kernel> {
    let malformed = call.on_error();
    kernel(move |args| {
        let text = args.strings(0);
        args.each(|row| parse(text(row)).map_err(|why| if why == Otherwise::Null { malformed } else { why }))
    })
}

#[inline]
pub fn integer(text: &[u8], allows_fraction: bool) -> Option<i128> {
    let (negative, mut rest) = split_sign(trim_controls(text));
    let mut magnitude = rest.first().map(|_| 0u64)?;
    while let [digit @ b'0'..=b'9', after @ ..] = rest {
        magnitude = magnitude.checked_mul(10)?.checked_add((digit - b'0').into())?;
        rest = after;
    }
    let complete = match rest {
        [b'.', fraction @ ..] => allows_fraction && fraction.iter().all(u8::is_ascii_digit),
        other => other.is_empty(),
    };
    complete.then_some(if negative { -i128::from(magnitude) } else { magnitude.into() })
}

pub fn to_integer(call: &Signature) -> Result<Kernel> {
    let allows_fraction = call.mode == Mode::Legacy;
    with_integer!(
        call.result.arrow(),
        O => parse_kernel(call, move |text| super::checked_narrow::<O>(
            integer(text, allows_fraction).ok_or(Otherwise::Null)?,
            Otherwise::Null
        )),
        Err(call.unsupported())
    )
}

/// Java's `parseDouble`, and the names of infinity and NaN in any case.
fn float<F: Float>(text: &[u8]) -> RowResult<F> {
    let text = trim(text);
    let number = match split_sign(text).1 {
        [b'0', b'x' | b'X', ..] => return Err(Otherwise::Ask),
        b"NaN" => b"NaN",
        [b'n' | b'N', ..] if !text.eq_ignore_ascii_case(b"nan") => return Err(Otherwise::Null),
        [.., b'0'..=b'9' | b'.', b'd' | b'D' | b'f' | b'F'] => &text[..text.len() - 1],
        _ => text,
    };
    valid(number).ok().and_then(|number| number.parse().ok()).ok_or(Otherwise::Null)
}

pub fn to_float(call: &Signature) -> Result<Kernel> {
    with_float!(call.result.arrow(), O => parse_kernel(call, float::<O>), Err(call.unsupported()))
}

pub fn to_decimal(call: &Signature, precision: u8, scale: u8) -> Result<Kernel> {
    let decimal = move |text: &[u8]| {
        let digits = Digits::parse(trim(text))?;
        // Spark has checks of its own for extreme exponents, even those of zero.
        if !(-100..38).contains(&digits.exponent) || digits.exponent + i32::from(scale) > 38 {
            return Err(Otherwise::Ask);
        }
        digits.unscaled(precision, scale).ok_or(Otherwise::Null)
    };
    with_unscaled!(call, call.result, O => parse_kernel(call, move |text| decimal(text).map(O::truncate)))
}

pub fn to_boolean(call: &Signature) -> Result<Kernel> {
    let malformed = call.on_error();
    kernel(move |args| {
        let text = args.strings(0);
        args.each_boolean(|row| {
            let word = trim_controls(text(row));
            let among = |words: [&str; 5]| words.iter().any(|known| known.as_bytes().eq_ignore_ascii_case(word));
            if among(["true", "1", "t", "y", "yes"]) {
                return Ok(true);
            }
            if among(["false", "0", "f", "n", "no"]) { Ok(false) } else { Err(malformed) }
        })
    })
}
