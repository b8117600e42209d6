//! Parses JSON into a tape, as simdjson does: a flat list of tokens, in which each array or object knows where it
//! ends.
//!
//! Only strict JSON of moderate size is read, and other documents are left to Spark. Jackson, as Spark configures it,
//! accepts more than strict JSON, and notices some errors only if it reads that far.

use super::escapes::{find_special, push_string};
use crate::functions::cast::digits::push_float;
use crate::functions::string::output::push_char;
use crate::functions::string::valid;
use crate::kernel::{Otherwise, RowResult};

/// Bounds the recursion that reads and writes documents.
const MAX_DEPTH: usize = 64;

// These limits are below the sizes that Jackson refuses.
pub const MAX_DOCUMENT: usize = 4 << 20;
const MAX_KEY: usize = 10_000;
const MAX_NUMBER: usize = 100;

/// A one in each byte.
const ONES: u64 = u64::MAX / 255;
/// The high bit of each byte.
const HIGH_BITS: u64 = ONES << 7;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Null,
    Boolean,
    Integer,
    Fraction,
    PlainString,
    EscapedString,
    Array,
    /// Followed by a string and a value for each member.
    Object,
}

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub kind: Kind,
    /// The token's text in the document. For a string, it excludes the quotes.
    pub text: &'a [u8],
    /// The index after this token and those inside it.
    end: u32,
}

#[derive(Default)]
pub struct Tape<'a> {
    pub tokens: Vec<Token<'a>>,
    /// Whether the latest document ended where more had to follow.
    is_truncated: bool,
}

#[inline]
pub fn skip_space(mut rest: &[u8]) -> &[u8] {
    while let [b' ' | b'\t' | b'\n' | b'\r', after @ ..] = rest {
        rest = after;
    }
    rest
}

/// Compares keys of 4 to 32 bytes by their first and last bytes, in two loads that may overlap. That is cheaper than
/// calling `memcmp`.
#[inline]
pub fn is_same_key(a: &[u8], b: &[u8]) -> bool {
    fn has_same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk::<N>() && a.last_chunk::<N>() == b.last_chunk::<N>()
    }
    a.len() == b.len()
        && match a.len() {
            4..8 => has_same_ends::<4>(a, b),
            8..16 => has_same_ends::<8>(a, b),
            16..=32 => has_same_ends::<16>(a, b),
            _ => a == b,
        }
}

#[inline]
fn skip_digits(text: &[u8]) -> Option<&[u8]> {
    // Tests the first eight bytes at once (SWAR). Most numbers end within them, and a branch for each byte would be
    // mispredicted.
    let non_digits = text.first_chunk().map_or(0, |word| {
        // A digit becomes its value, and any other byte becomes 10 or more.
        let values = u64::from_le_bytes(*word) ^ (ONES * u64::from(b'0'));
        let high_bit_from_ten = values.wrapping_add(ONES * (0x80 - 10));
        (values | high_bit_from_ten) & HIGH_BITS
    });
    let count = match non_digits {
        0 => text.iter().take_while(|byte| byte.is_ascii_digit()).count(),
        _ => non_digits.trailing_zeros() as usize / 8,
    };
    (count > 0).then(|| &text[count..])
}

/// The character of the escape that follows a backslash, and what comes after it.
fn escape(text: &[u8]) -> Option<(char, &[u8])> {
    fn utf16_unit(text: &[u8]) -> Option<(u16, &[u8])> {
        let (digits, rest) = text.split_at_checked(4)?;
        let value =
            digits.iter().try_fold(0, |value, digit| Some(value << 4 | char::from(*digit).to_digit(16)? as u16))?;
        Some((value, rest))
    }
    let (first, rest) = text.split_first()?;
    let plain = match first {
        b'"' | b'\\' | b'/' => char::from(*first),
        b'b' => '\x08',
        b'f' => '\x0C',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        b'u' => {
            let (high, rest) = utf16_unit(rest)?;
            if let Some(whole) = char::from_u32(high.into()) {
                return Some((whole, rest));
            }
            let (low, rest) = utf16_unit(rest.strip_prefix(b"\\u")?)?;
            return Some((char::decode_utf16([high, low]).next()?.ok()?, rest));
        }
        _ => return None,
    };
    Some((plain, rest))
}

impl<'a> Tape<'a> {
    /// Appends a document's tokens, and returns the index of its root. An empty or truncated document gives `Null`.
    pub fn read(&mut self, document: &'a [u8]) -> RowResult<usize> {
        let (root, text) = (self.tokens.len(), valid(document)?.as_bytes());
        self.is_truncated = false;
        if text.len() > MAX_DOCUMENT || self.value(text, 0).is_none_or(|rest| !skip_space(rest).is_empty()) {
            self.tokens.truncate(root);
            return Err(if self.is_truncated { Otherwise::Null } else { Otherwise::Ask });
        }
        Ok(root)
    }

    /// Forgets all documents and reads one, whose root has the index 0.
    pub fn read_alone(&mut self, document: &'a [u8]) -> RowResult<Kind> {
        self.tokens.clear();
        self.read(document).map(|root| self.tokens[root].kind)
    }

    /// Skips white space, and marks the document as truncated if nothing follows.
    #[inline(always)]
    fn expect_more(&mut self, rest: &'a [u8]) -> Option<&'a [u8]> {
        let rest = skip_space(rest);
        self.is_truncated = rest.is_empty();
        (!self.is_truncated).then_some(rest)
    }

    #[inline(always)]
    fn push_token(&mut self, kind: Kind, text: &'a [u8], length: usize) -> &'a [u8] {
        self.tokens.push(Token { kind, text: &text[..length], end: self.tokens.len() as u32 + 1 });
        &text[length..]
    }

    /// Reads a value from the start of `text` and returns the remaining text, as do `key`, `string`, `number` and
    /// `container`.
    #[inline(always)]
    pub fn value(&mut self, text: &'a [u8], depth: usize) -> Option<&'a [u8]> {
        let text = self.expect_more(text)?;
        match text {
            [b'"', rest @ ..] => self.string(rest),
            [b'[', ..] if depth < MAX_DEPTH => self.container(Kind::Array, b']', text, depth + 1),
            [b'{', ..] if depth < MAX_DEPTH => self.container(Kind::Object, b'}', text, depth + 1),
            [b'n', b'u', b'l', b'l', ..] => Some(self.push_token(Kind::Null, text, 4)),
            [b't', b'r', b'u', b'e', ..] => Some(self.push_token(Kind::Boolean, text, 4)),
            [b'f', b'a', b'l', b's', b'e', ..] => Some(self.push_token(Kind::Boolean, text, 5)),
            _ => self.number(text),
        }
    }

    /// A member's key, with the colon after it.
    #[inline(always)]
    pub fn key(&mut self, text: &'a [u8]) -> Option<&'a [u8]> {
        let after = self.string(text.strip_prefix(b"\"")?).filter(|after| text.len() - after.len() < MAX_KEY)?;
        self.expect_more(after)?.strip_prefix(b":")
    }

    #[inline(always)]
    fn string(&mut self, text: &'a [u8]) -> Option<&'a [u8]> {
        let (mut rest, mut kind) = (text, Kind::PlainString);
        loop {
            let special = find_special(rest);
            self.is_truncated = special.is_none();
            match &rest[special?..] {
                [b'"', after @ ..] => return Some(&self.push_token(kind, text, text.len() - after.len() - 1)[1..]),
                [b'\\', after @ ..] => (rest, kind) = (escape(after)?.1, Kind::EscapedString),
                _ => return None,
            }
        }
    }

    #[inline(always)]
    fn number(&mut self, text: &'a [u8]) -> Option<&'a [u8]> {
        let unsigned = text.strip_prefix(b"-").unwrap_or(text);
        let after_whole = unsigned.strip_prefix(b"0").or_else(|| skip_digits(unsigned))?;
        let mut rest = after_whole.strip_prefix(b".").map_or(Some(after_whole), skip_digits)?;
        // An optional exponent, with or without a sign.
        if let [b'e' | b'E', b'+' | b'-', exponent @ ..] | [b'e' | b'E', exponent @ ..] = rest {
            rest = skip_digits(exponent)?;
        }
        let kind = if rest.len() == after_whole.len() { Kind::Integer } else { Kind::Fraction };
        let length = text.len() - rest.len();
        (length <= MAX_NUMBER).then(|| self.push_token(kind, text, length))
    }

    #[inline(never)]
    fn container(&mut self, kind: Kind, close: u8, text: &'a [u8], depth: usize) -> Option<&'a [u8]> {
        let index = self.tokens.len();
        self.push_token(kind, text, 0);
        let mut rest = self.expect_more(&text[1..])?;
        while rest[0] != close {
            if self.tokens.len() > index + 1 {
                rest = self.expect_more(rest.strip_prefix(b",")?)?;
            }
            if kind == Kind::Object {
                rest = self.key(rest)?;
            }
            rest = self.value(rest, depth).and_then(|after| self.expect_more(after))?;
        }
        self.tokens[index] = Token { kind, text: &text[..=text.len() - rest.len()], end: self.tokens.len() as u32 };
        Some(&rest[1..])
    }

    /// The indexes of the tokens directly inside an array or object.
    pub fn children(&self, parent: usize) -> impl Iterator<Item = usize> {
        let (mut next, end) = (parent + 1, self.tokens[parent].end as usize);
        std::iter::from_fn(move || {
            let child = Some(next).filter(|next| *next < end)?;
            next = self.tokens[child].end as usize;
            Some(child)
        })
    }

    /// The indexes of an object's keys. Each value is at the next index.
    pub fn keys(&self, object: usize) -> impl Iterator<Item = usize> {
        self.children(object).step_by(2)
    }

    /// The value of a string, which is in `scratch` if it had escapes.
    #[inline]
    pub fn unescaped<'s>(&'s self, index: usize, scratch: &'s mut Vec<u8>) -> &'s [u8] {
        let Token { kind, text: mut rest, .. } = self.tokens[index];
        if kind != Kind::EscapedString {
            return rest;
        }
        scratch.clear();
        while let Some(at) = memchr::memchr(b'\\', rest)
            && let Some((next, after)) = escape(&rest[at + 1..])
        {
            scratch.extend(&rest[..at]);
            push_char(scratch, next);
            rest = after;
        }
        scratch.extend(rest);
        scratch
    }

    /// Writes a value as Jackson copies it: without white space, and with fractions as doubles.
    pub fn copy(&self, index: usize, out: &mut Vec<u8>) -> RowResult<()> {
        let Token { kind, text, .. } = self.tokens[index];
        match kind {
            Kind::Integer if text == b"-0" => out.push(b'0'),
            Kind::Null | Kind::Boolean | Kind::Integer => out.extend(text),
            Kind::Fraction => {
                let number = valid(text)?.parse::<f64>().ok().filter(|number| number.is_finite());
                push_float(out, number.ok_or(Otherwise::Ask)?)?;
            }
            Kind::PlainString | Kind::EscapedString => {
                let mut scratch = Vec::new();
                let text = self.unescaped(index, &mut scratch);
                // Whether Jackson escapes a surrogate pair depends on its version and its output.
                if text.iter().any(|byte| *byte >= 0xF0) {
                    return Err(Otherwise::Ask);
                }
                push_string(out, text);
            }
            Kind::Array | Kind::Object => {
                out.push(if kind == Kind::Array { b'[' } else { b'{' });
                for (position, child) in self.children(index).enumerate() {
                    let after_key = kind == Kind::Object && position % 2 == 1;
                    out.extend((position > 0).then_some(if after_key { b':' } else { b',' }));
                    self.copy(child, out)?;
                }
                out.push(if kind == Kind::Array { b']' } else { b'}' });
            }
        }
        Ok(())
    }

    /// Appends a string's value, or the JSON of anything else.
    pub fn push_text(&self, index: usize, scratch: &mut Vec<u8>, out: &mut Vec<u8>) -> RowResult<()> {
        if !matches!(self.tokens[index].kind, Kind::PlainString | Kind::EscapedString) {
            return self.copy(index, out);
        }
        out.extend(self.unescaped(index, scratch));
        Ok(())
    }
}
