//! `format_string` and `format_number`, as Java formats for the United States.

use std::io::Write;

use arrow::array::AsArray;
use datafusion_common::{Result, exec_err};
use firesteel_columns::{SparkType, with_float, with_integer};

use super::encoding::{LOWERCASE_DIGITS, UPPERCASE_DIGITS, push_in_base};
use super::memo::Memo;
use super::output::{present, require_only};
use super::units::{LengthUnit, valid};
use crate::catalog::Table;
use crate::functions::cast::digits::{Digits, Float};
use crate::functions::cast::print::{Printer, atomic};
use crate::functions::decimal::as_i128;
use crate::kernel::{Args, Kernel, Otherwise, ResultBudget, RowResult, Signature, kernel};

pub const TABLE: Table = &[("format_string", format_string), ("format_number", format_number)];

/// The exact value of an integer or decimal, or else a double.
#[derive(Clone, Copy)]
enum Number {
    Exact(i128, u8),
    Double(f64),
}

type Numbers<'a> = Box<dyn Fn(usize) -> Number + 'a>;

fn numbers<'a>(args: &Args<'a>, index: usize, of: &SparkType) -> Option<Numbers<'a>> {
    if let Some((_, scale)) = of.digits() {
        return with_integer!(of.arrow(), T => {
            let values = args.numbers::<T>(index);
            Some(Box::new(move |row| Number::Exact(as_i128(values(row)), scale)))
        }, None);
    }
    with_float!(of.arrow(), T => {
        let values = args.numbers::<T>(index);
        Some(Box::new(move |row| Number::Double(values(row).double())))
    }, None)
}

/// Appends a number with commas between the groups of its whole part.
fn push_grouped(out: &mut Vec<u8>, text: &[u8], group: usize) {
    let whole = text.iter().position(|byte| *byte == b'.').unwrap_or(text.len());
    for (position, digits) in text[..whole].rchunks(group).rev().enumerate() {
        out.extend((position > 0).then_some(b','));
        out.extend(digits);
    }
    out.extend(&text[whole..]);
}

fn push_rounded(out: &mut Vec<u8>, magnitude: Option<i128>, places: usize) -> RowResult<()> {
    let significand = magnitude.ok_or(Otherwise::Ask)? as u128;
    Digits { negative: false, significand, exponent: -(places as i32) }.push_plain(out);
    Ok(())
}

/// `%[argument$][flags][width][.precision]conversion`
#[derive(Default)]
struct Specifier {
    argument: usize,
    left_justified: bool,
    zero_padded: bool,
    plus: bool,
    grouped: bool,
    width: usize,
    precision: Option<usize>,
    conversion: u8,
}

enum FormatSegment {
    Text(Vec<u8>),
    Value(Specifier),
}

fn parse_count(rest: &mut &[u8]) -> Option<usize> {
    let (digits, after) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let count = valid(digits).ok()?.parse::<u16>().ok()?;
    *rest = after;
    Some(count.into())
}

impl Specifier {
    /// Returns `None` for a specifier that is not supported here, which includes all that Java rejects.
    /// `next_argument` is the argument for the next specifier without an explicit index.
    fn parse(rest: &mut &[u8], next_argument: &mut usize) -> Option<Self> {
        let (mut specifier, mut ahead) = (Self::default(), *rest);
        if let (Some(position @ 1..), [b'$', after @ ..]) = (parse_count(&mut ahead), ahead) {
            (specifier.argument, *rest) = (position - 1, after);
        } else {
            specifier.argument = std::mem::replace(next_argument, *next_argument + 1);
        }
        while let [flag @ (b'-' | b'0' | b'+' | b','), after @ ..] = rest {
            let set = match flag {
                b'-' => &mut specifier.left_justified,
                b'0' => &mut specifier.zero_padded,
                b'+' => &mut specifier.plus,
                _ => &mut specifier.grouped,
            };
            let is_duplicate = std::mem::replace(set, true);
            if is_duplicate {
                return None;
            }
            *rest = after;
        }
        specifier.width = parse_count(rest).unwrap_or(0);
        if let [b'.', after @ ..] = rest {
            *rest = after;
            specifier.precision = Some(parse_count(rest)?);
        }
        specifier.conversion = *rest.split_off_first()?;
        let Self { left_justified, zero_padded, plus, grouped, width, precision, conversion, .. } = specifier;
        let allowed = match conversion {
            b's' => !(zero_padded || plus || grouped) && precision.is_none(),
            b'd' => precision.is_none(),
            b'x' | b'X' => !(plus || grouped) && precision.is_none(),
            b'f' => true,
            _ => false,
        };
        let has_valid_padding = !(left_justified && zero_padded) && (width > 0 || !(left_justified || zero_padded));
        (allowed && has_valid_padding).then_some(specifier)
    }

    /// Writes the digits of a number, and tells whether it is negative.
    fn digits(&self, number: Number, of: &SparkType, text: &mut Vec<u8>) -> RowResult<bool> {
        match (self.conversion, number, of) {
            (_, _, SparkType::Decimal { .. }) => Err(Otherwise::Ask),
            (b'd', Number::Exact(value, _), _) => push_rounded(text, Some(value.abs()), 0).map(|()| value < 0),
            (b'x' | b'X', Number::Exact(value @ 0.., _), _) => {
                push_in_base(
                    text,
                    value as u64,
                    16,
                    if self.conversion == b'x' { LOWERCASE_DIGITS } else { UPPERCASE_DIGITS },
                );
                Ok(false)
            }
            (b'f', Number::Double(value), _) => {
                let (digits, places) = (Digits::of_float(value)?, self.precision.unwrap_or(6));
                push_rounded(text, digits.magnitude(places as i32), places).map(|()| digits.negative)
            }
            _ => Err(Otherwise::Ask),
        }
    }

    fn write(&self, argument: &Argument, row: usize, text: &mut Vec<u8>, out: &mut Vec<u8>) -> RowResult<()> {
        let start = out.len();
        let mut fill = (start, b' ');
        match ((argument.present)(row), self.conversion, &argument.numbers) {
            (false, b's' | b'd' | b'x', _) => out.extend(b"null"),
            (true, b's', _) => (argument.print)(row & argument.mask, out)?,
            (true, _, Some(numbers)) => {
                text.clear();
                let negative = self.digits(numbers(row), argument.of, text)?;
                out.extend(if negative { Some(b'-') } else { self.plus.then_some(b'+') });
                fill = if self.zero_padded { (out.len(), b'0') } else { fill };
                push_grouped(out, text, if self.grouped { 3 } else { usize::MAX });
            }
            _ => return Err(Otherwise::Ask),
        }
        // Java measures the width in UTF-16 units, so a character of four bytes counts twice.
        let written = &out[start..];
        let characters = LengthUnit::Character.measure(written)?.count;
        let surrogate_pairs = written.iter().filter(|byte| **byte >= 0xF0).count();
        let (fill_position, fill_byte) = fill;
        let at = if self.left_justified { out.len() } else { fill_position };
        out.splice(at..at, std::iter::repeat_n(fill_byte, self.width.saturating_sub(characters + surrogate_pairs)));
        Ok(())
    }
}

fn parse_format(format: &[u8]) -> Option<Vec<FormatSegment>> {
    let (mut rest, mut segments, mut next_argument) = (valid(format).ok()?.as_bytes(), Vec::new(), 0);
    while let Some(at) = memchr::memchr(b'%', rest) {
        let escaped = usize::from(rest.get(at + 1) == Some(&b'%'));
        segments.push(FormatSegment::Text(rest[..at + escaped].to_vec()));
        rest = &rest[at + escaped + 1..];
        if escaped == 0 {
            segments.push(FormatSegment::Value(Specifier::parse(&mut rest, &mut next_argument)?));
        }
    }
    segments.push(FormatSegment::Text(rest.to_vec()));
    Some(segments)
}

struct Argument<'a> {
    of: &'a SparkType,
    mask: usize,
    present: Box<dyn Fn(usize) -> bool + 'a>,
    print: Printer<'a>,
    numbers: Option<Numbers<'a>>,
}

fn format_string(call: &Signature) -> Result<Kernel> {
    let types: Vec<_> = call.arguments.iter().map(|argument| argument.data_type().clone()).collect();
    let formats = Memo::new();
    kernel(move |args| {
        let mut arguments = Vec::new();
        for (index, (value, of)) in args.values.iter().zip(&types).enumerate().skip(1) {
            let (present, print) = (Box::new(present(args, index)), atomic(&value.array, of, false)?);
            arguments.push(Argument {
                of,
                mask: value.index_mask(),
                present,
                print,
                numbers: numbers(args, index, of),
            });
        }
        let format = args.strings(0);
        let mut formats = formats.lock();
        let mut text = Vec::new();
        let mut room = ResultBudget::new();
        require_only(args, 1);
        args.each_string(|row, out| {
            for segment in formats.get(format(row), parse_format)? {
                let before = out.len();
                match segment {
                    FormatSegment::Text(text) => out.extend(&*text),
                    FormatSegment::Value(specifier) => {
                        specifier.write(
                            arguments.get(specifier.argument).ok_or(Otherwise::Ask)?,
                            row,
                            &mut text,
                            out,
                        )?;
                    }
                }
                room.take(out.len() - before)?;
            }
            Ok(())
        })
    })
}

/// A pattern of `DecimalFormat` with nothing but digits, commas and a point.
#[derive(Clone, Copy)]
struct DecimalFormat {
    group: usize,
    min_integer_digits: usize,
    min_fraction_digits: usize,
    max_fraction_digits: usize,
}

impl DecimalFormat {
    fn with_places(places: usize) -> Self {
        Self { group: 3, min_integer_digits: 1, min_fraction_digits: places, max_fraction_digits: places }
    }

    fn parse(pattern: &[u8]) -> Option<Self> {
        let pattern = valid(pattern).ok()?;
        let (whole, fraction) = pattern.split_once('.').unwrap_or((pattern, ""));
        let plain = whole.ends_with(['#', '0'])
            && whole.trim_start_matches(['#', ',']).trim_start_matches(['0', ',']).is_empty()
            && fraction.trim_start_matches('0').trim_start_matches('#').is_empty()
            && !pattern.ends_with('.');
        // Java reads `#.#` as `0.#`.
        let implied = usize::from(!fraction.is_empty() && !pattern.contains('0'));
        plain.then(|| Self {
            group: whole.rsplit_once(',').map_or(usize::MAX, |(_, last)| last.len()),
            min_integer_digits: whole.matches('0').count() + implied,
            min_fraction_digits: fraction.matches('0').count(),
            max_fraction_digits: fraction.len(),
        })
    }

    /// Writes the magnitude rounded half to even, and returns whether the number is negative. If a double's printed
    /// digits are a tie, its exact binary value decides.
    fn round(self, number: Number, text: &mut Vec<u8>) -> RowResult<bool> {
        let digits = match number {
            Number::Exact(unscaled, scale) => Digits::of_decimal(unscaled, scale),
            Number::Double(value) => Digits::of_float(value)?,
        };
        let places = Some(self.max_fraction_digits).filter(|places| *places <= 38).ok_or(Otherwise::Ask)?;
        let rounded = digits.magnitude(places as i32);
        // The digits are a tie if lowering the last one changes how they round half up.
        let lower = Digits { significand: digits.significand.saturating_sub(1), ..digits };
        let is_tie = digits.exponent < -(places as i32) && lower.magnitude(places as i32) != rounded;
        match number {
            // Java treats a tie with no digit before it differently.
            _ if is_tie && rounded == Some(1) => return Err(Otherwise::Ask),
            Number::Double(value) if is_tie => write!(text, "{:.places$}", value.abs()).or(Err(Otherwise::Ask))?,
            _ => push_rounded(text, rounded.map(|rounded| if is_tie { rounded & !1 } else { rounded }), places)?,
        }
        Ok(digits.negative)
    }

    fn write(self, number: Number, text: &mut Vec<u8>, out: &mut Vec<u8>) -> RowResult<()> {
        text.clear();
        out.extend(self.round(number, text)?.then_some(b'-'));
        let mut whole = text.len() - self.max_fraction_digits - usize::from(self.max_fraction_digits > 0);
        let optional = text.iter().rev().take(self.max_fraction_digits - self.min_fraction_digits);
        text.truncate(text.len() - optional.take_while(|digit| **digit == b'0').count());
        text.pop_if(|last| *last == b'.');
        if self.min_integer_digits == 0 && text.starts_with(b"0.") {
            text.remove(0);
            whole = 0;
        }
        text.splice(..0, std::iter::repeat_n(b'0', self.min_integer_digits.saturating_sub(whole)));
        push_grouped(out, text, self.group);
        Ok(())
    }
}

/// The second argument is a number of places, or a pattern.
fn format_number(call: &Signature) -> Result<Kernel> {
    let (of, formats) = (call.argument(0).clone(), Memo::new());
    kernel(move |args| {
        let Some(number) = numbers(args, 0, &of) else { return exec_err!("cannot format {of:?}") };
        let (mut text, mut formats) = (Vec::new(), formats.lock());
        if args.values[1].array.as_binary_view_opt().is_some() {
            let pattern = args.strings(1);
            return args.each_string(|row, out| {
                formats.get(pattern(row), DecimalFormat::parse)?.write(number(row), &mut text, out)
            });
        }
        let places = args.numbers::<i32>(1);
        args.each_string(|row, out| {
            let places = usize::try_from(places(row)).or(Err(Otherwise::Null))?;
            DecimalFormat::with_places(places).write(number(row), &mut text, out)
        })
    })
}
