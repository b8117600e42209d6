//! `to_char` and `to_number`, for formats of the shape `[$]digits[.digits][S]`.
//!
//! Spark has checked the format by the time it gets here.

use arrow::array::AsArray;
use datafusion_common::Result;
use firesteel_columns::primitive::Integer;

use crate::catalog::Table;
use crate::functions::cast::digits::{Digits, split_sign};
use crate::functions::decimal::{as_i128, with_unscaled};
use crate::kernel::{Kernel, Otherwise, RowResult, Signature, kernel};

pub const TABLE: Table = &[("to_char", to_char), ("to_number", to_number)];

/// The digits between two commas. A group whose format starts with `0` is padded with zeros instead of spaces.
struct DigitGroup {
    width: usize,
    zero_padded: bool,
}

struct NumberFormat {
    dollar: bool,
    groups: Vec<DigitGroup>,
    places: usize,
    signed: bool,
}

impl NumberFormat {
    fn new(call: &Signature) -> Result<Self> {
        let text = call.literal(1)?.as_binary_view().value(0).to_ascii_uppercase();
        let (dollar, signed) = (text.starts_with(b"$"), text.ends_with(b"S"));
        let mut parts = text[usize::from(dollar)..text.len() - usize::from(signed)].split(|byte| b".D".contains(byte));
        let group = |digits: &[u8]| DigitGroup { width: digits.len(), zero_padded: digits.starts_with(b"0") };
        let groups = parts.next().unwrap_or_default().split(|byte| b",G".contains(byte)).map(group).collect();
        Ok(Self { dollar, groups, places: parts.next().map_or(0, <[u8]>::len), signed })
    }

    /// A number that does not fit, or has no digit to show, is left to Spark.
    fn write(&self, unscaled: i128, scale: u8, text: &mut Vec<u8>, out: &mut Vec<u8>) -> RowResult<()> {
        text.clear();
        Digits::of_decimal(unscaled, scale).push_plain(text);
        let (whole, fraction) = split_point(text);
        let whole = whole.strip_prefix(b"0").unwrap_or(whole);
        let (shown, hidden) = fraction.split_at(fraction.len().min(self.places));
        let width: usize = self.groups.iter().map(|group| group.width).sum();
        if whole.len() > width || hidden.iter().any(|digit| *digit != b'0') || whole.is_empty() && self.places == 0 {
            return Err(Otherwise::Ask);
        }
        out.extend(self.dollar.then_some(b'$'));
        let mut digits = std::iter::repeat_n(None, width - whole.len()).chain(whole.iter().copied().map(Some));
        for (position, group) in self.groups.iter().enumerate() {
            if position > 0 {
                out.push(if out.last().is_some_and(u8::is_ascii_digit) { b',' } else { b' ' });
            }
            let blank = if group.zero_padded { b'0' } else { b' ' };
            out.extend(digits.by_ref().take(group.width).map(|digit| digit.unwrap_or(blank)));
        }
        if self.places > 0 {
            if let Some(last @ b' ') = out.last_mut() {
                *last = b'0';
            }
            out.push(b'.');
            out.extend(shown);
            out.resize(out.len() + self.places - shown.len(), b'0');
        }
        out.extend(self.signed.then_some(if unscaled < 0 { b'-' } else { b'+' }));
        Ok(())
    }

    /// The unscaled value of a text that clearly matches the format, or `None` for any other text.
    fn read(&self, text: &[u8]) -> Option<i128> {
        let text = if self.dollar { text.strip_prefix(b"$")? } else { text };
        let (text, sign) = match text {
            [rest @ .., b'-' | b'+'] if self.signed => text.split_at(rest.len()),
            _ => (text, &[][..]),
        };
        let (whole, fraction) = split_point(text);
        let mut given = whole.rsplit(|byte| *byte == b',');
        let fits = |group: &DigitGroup| match given.next() {
            Some(digits) => {
                digits.len() == group.width || !group.zero_padded && (1..group.width).contains(&digits.len())
            }
            None => !group.zero_padded,
        };
        let plain = self.groups.iter().rev().all(fits) && given.next().is_none();
        if !plain || fraction.len() > self.places || text.ends_with(b".") {
            return None;
        }
        let digits = whole.iter().filter(|byte| **byte != b',').chain(fraction).copied();
        let mut digits = digits.chain(std::iter::repeat_n(b'0', self.places - fraction.len()));
        let add = |sum: i128, digit: u8| sum.checked_mul(10)?.checked_add(char::from(digit).to_digit(10)?.into());
        digits.try_fold(0, add).map(|magnitude| if split_sign(sign).0 { -magnitude } else { magnitude })
    }
}

fn split_point(text: &[u8]) -> (&[u8], &[u8]) {
    memchr::memchr(b'.', text).map_or((text, &[]), |point| (&text[..point], &text[point + 1..]))
}

fn to_char(call: &Signature) -> Result<Kernel> {
    let (format, (_, scale)) = (NumberFormat::new(call)?, call.argument(0).digits().ok_or_else(|| call.unsupported())?);
    with_unscaled!(call, call.argument(0), A => kernel(move |args| {
        let (unscaled, mut text) = (args.numbers::<A>(0), Vec::new());
        args.each_string(|row, out| format.write(as_i128(unscaled(row)), scale, &mut text, out))
    }))
}

fn to_number(call: &Signature) -> Result<Kernel> {
    let format = NumberFormat::new(call)?;
    with_unscaled!(call, call.result, O => kernel(move |args| {
        let text = args.strings(0);
        args.each(|row| format.read(text(row)).map(O::truncate).ok_or(Otherwise::Ask))
    }))
}
