//! URLs, as `java.net.URI` and HTML forms understand them.

use std::sync::LazyLock;

use datafusion_common::Result;

use super::encoding::{UPPERCASE_DIGITS, hex_byte, push_hex, string_to_string};
use super::output::each_slice;
use super::units::valid;
use crate::catalog::Table;
use crate::kernel::{Kernel, Otherwise, RowResult, Signature, kernel};

pub const TABLE: Table = &[
    ("url_encode", |_| string_to_string(encode)),
    ("url_decode", |_| string_to_string(decode)),
    ("parse_url", parse_url),
];

/// The byte that each byte is encoded as, or zero if it needs a `%` escape. The table avoids a branch on the kind of
/// character.
static ENCODED: LazyLock<[u8; 256]> = LazyLock::new(|| {
    std::array::from_fn(|byte| match byte as u8 {
        b' ' => b'+',
        kept @ (b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'.' | b'-' | b'*' | b'_') => kept,
        _ => 0,
    })
});

fn encode(text: &[u8], out: &mut Vec<u8>) -> RowResult<()> {
    let encoded = &*ENCODED;
    for byte in valid(text)?.bytes() {
        match encoded[usize::from(byte)] {
            0 => {
                out.push(b'%');
                push_hex(out, &[byte], UPPERCASE_DIGITS);
            }
            single => out.push(single),
        }
    }
    Ok(())
}

fn decode(text: &[u8], out: &mut Vec<u8>) -> RowResult<()> {
    let mut rest = valid(text)?.as_bytes();
    while let [next, after @ ..] = rest {
        rest = after;
        match next {
            b'+' => out.push(b' '),
            b'%' => {
                out.push(after.get(..2).and_then(hex_byte).ok_or(Otherwise::Ask)?);
                rest = &after[2..];
            }
            _ => out.push(*next),
        }
    }
    valid(out).map(drop)
}

/// `scheme://[user@]host[:port][/path][?query][#fragment]`
struct Url<'a> {
    scheme: &'a str,
    authority: &'a str,
    user: Option<&'a str>,
    host: &'a str,
    /// The path with the query.
    file: &'a str,
    path: &'a str,
    query: Option<&'a str>,
    fragment: Option<&'a str>,
}

fn split_optional(text: &str, at: char) -> (&str, Option<&str>) {
    text.split_once(at).map_or((text, None), |(before, after)| (before, Some(after)))
}

/// Whether there are only characters that RFC 2396 allows in a query, and well-formed escapes.
fn is_well_formed(text: &str) -> bool {
    let bytes = text.as_bytes();
    bytes.iter().enumerate().all(|(at, byte)| match byte {
        b'%' => bytes.get(at + 1..at + 3).and_then(hex_byte).is_some(),
        b'!' | b'$' | b'&'..=b';' | b'=' | b'?'..=b'Z' | b'_' | b'a'..=b'z' | b'~' => true,
        _ => false,
    })
}

fn is_host(host: &str) -> bool {
    let is_label = |label: &str| {
        let inner = label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        inner && !label.is_empty() && !label.starts_with('-') && !label.ends_with('-')
    };
    let named = host.rsplit('.').next().is_some_and(|last| last.starts_with(|first: char| first.is_ascii_alphabetic()));
    if named { host.split('.').all(is_label) } else { host.parse::<std::net::Ipv4Addr>().is_ok() }
}

impl<'a> Url<'a> {
    /// `None` for any other form.
    fn parse(text: &'a str) -> Option<Self> {
        let (located, fragment) = split_optional(text, '#');
        let (scheme, rest) = located.split_once(':')?;
        let rest = rest.strip_prefix("//")?;
        let (authority, file) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (user, server) = authority.split_once('@').map_or((None, authority), |(user, server)| (Some(user), server));
        let ((host, port), (path, query)) = (split_optional(server, ':'), split_optional(file, '?'));
        let plain = scheme.starts_with(|first: char| first.is_ascii_alphabetic())
            && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
            && is_well_formed(rest)
            && fragment.is_none_or(is_well_formed)
            && is_host(host)
            && port.is_none_or(|port| port.len() < 10 && port.bytes().all(|byte| byte.is_ascii_digit()));
        plain.then_some(Self { scheme, authority, user, host, file, path, query, fragment })
    }

    fn part(&self, name: &[u8]) -> Option<&'a str> {
        match name {
            b"PROTOCOL" => Some(self.scheme),
            b"AUTHORITY" => Some(self.authority),
            b"USERINFO" => self.user,
            b"HOST" => Some(self.host),
            b"FILE" => Some(self.file),
            b"PATH" => Some(self.path),
            b"QUERY" => self.query,
            b"REF" => self.fragment,
            _ => None,
        }
    }

    fn parameter(&self, key: &[u8]) -> Option<&'a str> {
        let mut pairs = self.query?.split('&').filter_map(|pair| pair.split_once('='));
        pairs.find(|pair| pair.0.as_bytes() == key).map(|pair| pair.1)
    }
}

fn parse_url(call: &Signature) -> Result<Kernel> {
    let keyed = call.arguments.len() == 3;
    kernel(move |args| {
        let (name, key) = (args.strings(1), keyed.then(|| args.strings(2)));
        each_slice(args, |row, text| {
            let url = Url::parse(valid(text)?).ok_or(Otherwise::Ask)?;
            let part = match key.as_ref().map(|key| key(row)) {
                None => url.part(name(row)),
                // Spark takes the key as a regular expression.
                Some(key) if !key.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(byte)) => {
                    return Err(Otherwise::Ask);
                }
                Some(key) => url.parameter(key).filter(|_| name(row) == b"QUERY"),
            };
            let part = part.ok_or(Otherwise::Null)?;
            let start = part.as_ptr().addr() - text.as_ptr().addr();
            Ok(start..start + part.len())
        })
    })
}
