//! `format_string` and `format_number`, as Java formats for the United States.

use std::io::Write;

use arrow::array::AsArray;
use datafusion_common::{Result, exec_err};
use firesteel_columns::{SparkType, with_float, with_integer};

use super::encoding::{CAPITAL_DIGITS, SMALL_DIGITS, push_in_base};
use super::memo::Memo;
use super::output::{present, require_only};
use super::units::{Unit, valid};
use crate::catalog::Table;
use crate::functions::cast::digits::{Digits, Float};
use crate::functions::cast::print::{Printer, atomic};
use crate::functions::decimal::wide;
use crate::kernel::{Args, Kernel, Otherwise, Room, RowResult, Signature, kernel};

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
            Some(Box::new(move |row| Number::Exact(wide(values(row)), scale)))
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
    left: bool,
    zeros: bool,
    plus: bool,
    grouped: bool,
    width: usize,
    precision: Option<usize>,
    conversion: u8,
}

enum Piece {
    Text(Vec<u8>),
    Value(Specifier),
}

fn count(rest: &mut &[u8]) -> Option<usize> {
    let (digits, after) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let count = valid(digits).ok()?.parse::<u16>().ok()?;
    *rest = after;
    Some(count.into())
}

impl Specifier {
    /// `None` also for all that Java rejects.
    fn parse(rest: &mut &[u8], ordinary: &mut usize) -> Option<Self> {
        let (mut specifier, mut ahead) = (Self::default(), *rest);
        if let (Some(position @ 1..), [b'$', after @ ..]) = (count(&mut ahead), ahead) {
            (specifier.argument, *rest) = (position - 1, after);
        } else {
            specifier.argument = std::mem::replace(ordinary, *ordinary + 1);
        }
        while let [flag @ (b'-' | b'0' | b'+' | b','), after @ ..] = rest {
            let set = match flag {
                b'-' => &mut specifier.left,
                b'0' => &mut specifier.zeros,
                b'+' => &mut specifier.plus,
                _ => &mut specifier.grouped,
            };
            (!std::mem::replace(set, true)).then_some(())?;
            *rest = after;
        }
        specifier.width = count(rest).unwrap_or(0);
        if let [b'.', after @ ..] = rest {
            *rest = after;
            specifier.precision = Some(count(rest)?);
        }
        specifier.conversion = *rest.split_off_first()?;
        let Self { left, zeros, plus, grouped, width, precision, conversion, .. } = specifier;
        let allowed = match conversion {
            b's' => !(zeros || plus || grouped) && precision.is_none(),
            b'd' => precision.is_none(),
            b'x' | b'X' => !(plus || grouped) && precision.is_none(),
            b'f' => true,
            _ => false,
        };
        (allowed && !(left && zeros) && (width > 0 || !(left || zeros))).then_some(specifier)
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
                    if self.conversion == b'x' { SMALL_DIGITS } else { CAPITAL_DIGITS },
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
                fill = if self.zeros { (out.len(), b'0') } else { fill };
                push_grouped(out, text, if self.grouped { 3 } else { usize::MAX });
            }
            _ => return Err(Otherwise::Ask),
        }
        // Java measures in UTF-16.
        let written = &out[start..];
        let length = Unit::Character.measure(written)?.count + written.iter().filter(|byte| **byte >= 0xF0).count();
        let at = if self.left { out.len() } else { fill.0 };
        out.splice(at..at, std::iter::repeat_n(fill.1, self.width.saturating_sub(length)));
        Ok(())
    }
}

fn parse_format(format: &[u8]) -> Option<Vec<Piece>> {
    let (mut rest, mut pieces, mut ordinary) = (valid(format).ok()?.as_bytes(), Vec::new(), 0);
    while let Some(at) = memchr::memchr(b'%', rest) {
        let escaped = usize::from(rest.get(at + 1) == Some(&b'%'));
        pieces.push(Piece::Text(rest[..at + escaped].to_vec()));
        rest = &rest[at + escaped + 1..];
        if escaped == 0 {
            pieces.push(Piece::Value(Specifier::parse(&mut rest, &mut ordinary)?));
        }
    }
    pieces.push(Piece::Text(rest.to_vec()));
    Some(pieces)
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
        let (format, mut formats, mut text, mut room) = (args.strings(0), formats.lock(), Vec::new(), Room::new());
        require_only(args, 1);
        args.each_string(|row, out| {
            for piece in formats.get(format(row), parse_format)? {
                let before = out.len();
                match piece {
                    Piece::Text(text) => out.extend(&*text),
                    Piece::Value(specifier) => {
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
struct Layout {
    group: usize,
    least_whole: usize,
    least_places: usize,
    most_places: usize,
}

impl Layout {
    fn with_places(places: usize) -> Self {
        Self { group: 3, least_whole: 1, least_places: places, most_places: places }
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
            least_whole: whole.matches('0').count() + implied,
            least_places: fraction.matches('0').count(),
            most_places: fraction.len(),
        })
    }

    /// Rounds half to even. A tie in the digits of a double is settled by its exact value.
    fn round(self, number: Number, text: &mut Vec<u8>) -> RowResult<bool> {
        let digits = match number {
            Number::Exact(unscaled, scale) => Digits::of_decimal(unscaled, scale),
            Number::Double(value) => Digits::of_float(value)?,
        };
        let places = Some(self.most_places).filter(|places| *places <= 38).ok_or(Otherwise::Ask)?;
        let rounded = digits.magnitude(places as i32);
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
        let mut whole = text.len() - self.most_places - usize::from(self.most_places > 0);
        let optional = text.iter().rev().take(self.most_places - self.least_places);
        text.truncate(text.len() - optional.take_while(|digit| **digit == b'0').count());
        text.pop_if(|last| *last == b'.');
        if self.least_whole == 0 && text.starts_with(b"0.") {
            text.remove(0);
            whole = 0;
        }
        text.splice(..0, std::iter::repeat_n(b'0', self.least_whole.saturating_sub(whole)));
        push_grouped(out, text, self.group);
        Ok(())
    }
}

/// The second argument is a number of places, or a pattern.
fn format_number(call: &Signature) -> Result<Kernel> {
    let (of, layouts) = (call.argument(0).clone(), Memo::new());
    kernel(move |args| {
        let Some(number) = numbers(args, 0, &of) else { return exec_err!("cannot format {of:?}") };
        let (mut text, mut layouts) = (Vec::new(), layouts.lock());
        if args.values[1].array.as_binary_view_opt().is_some() {
            let pattern = args.strings(1);
            return args
                .each_string(|row, out| layouts.get(pattern(row), Layout::parse)?.write(number(row), &mut text, out));
        }
        let places = args.numbers::<i32>(1);
        args.each_string(|row, out| {
            let places = usize::try_from(places(row)).or(Err(Otherwise::Null))?;
            Layout::with_places(places).write(number(row), &mut text, out)
        })
    })
}
