//! Numbers as decimal digits: reading them, rounding them, and printing them as Java does.

use crate::functions::decimal::{divide_rounding, power_of_ten};
use crate::kernel::{Otherwise, RowResult};

/// `significand * 10^exponent`
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Digits {
    pub negative: bool,
    pub significand: u128,
    pub exponent: i32,
}

/// The floats that Java prints.
pub trait Float: ryu::Float + Into<f64> + std::str::FromStr {
    /// Whether every version of Java prints the shortest digits that identify this finite value.
    ///
    /// Before version 19, Java prints more digits or different ones for some subnormal numbers, large integers and
    /// powers of two.
    fn prints_shortest(self) -> bool;

    fn double(self) -> f64 {
        self.into()
    }
}

impl Float for f64 {
    fn prints_shortest(self) -> bool {
        const MANTISSA_BITS: u32 = 52;
        const EXPONENT_BIAS: i32 = 1023;
        let exponent = (self.abs().to_bits() >> MANTISSA_BITS) as i32 - EXPONENT_BIAS;
        let is_power_of_two = self.to_bits() << (u64::BITS - MANTISSA_BITS) == 0;
        self == 0.0 || matches!((exponent, is_power_of_two), (-20..53, _) | (-1022..53 | 100..1024, false))
    }
}

impl Float for f32 {
    fn prints_shortest(self) -> bool {
        const MANTISSA_BITS: u32 = 23;
        const EXPONENT_BIAS: i32 = 127;
        let exponent = (self.abs().to_bits() >> MANTISSA_BITS) as i32 - EXPONENT_BIAS;
        let is_power_of_two = self.to_bits() << (u32::BITS - MANTISSA_BITS) == 0;
        self == 0.0 || matches!((exponent, is_power_of_two), (-20..24, _) | (-126..24, false))
    }
}

impl Digits {
    pub fn of_decimal(unscaled: i128, scale: u8) -> Self {
        Self { negative: unscaled < 0, significand: unscaled.unsigned_abs(), exponent: -i32::from(scale) }
    }

    /// The digits that Java prints, without trailing zeros.
    pub fn of_float<F: Float>(value: F) -> RowResult<Self> {
        if !value.prints_shortest() {
            return Err(Otherwise::Ask);
        }
        let digits = Self::parse(ryu::Buffer::new().format_finite(value).as_bytes()).or(Err(Otherwise::Ask))?;
        let (mut significand, mut exponent) = (digits.significand as u64, digits.exponent);
        while significand != 0 && significand.is_multiple_of(10) {
            (significand, exponent) = (significand / 10, exponent + 1);
        }
        Ok(Self { significand: significand.into(), exponent: if significand == 0 { 0 } else { exponent }, ..digits })
    }

    /// Reads what `BigDecimal` reads. `Null` means that the text is certainly no number.
    #[inline]
    pub fn parse(text: &[u8]) -> RowResult<Self> {
        let (negative, mut rest) = split_sign(text);
        // The first 19 digits fit a `u64`. A longer significand continues in `wide`.
        let (mut narrow, mut count, mut point) = (0u64, 0, None);
        let mut wide = None;
        while let [next, after @ ..] = rest {
            match next {
                b'0'..=b'9' if count < 19 => narrow = narrow * 10 + u64::from(next - b'0'),
                b'0'..=b'9' => {
                    let sum = wide.unwrap_or(u128::from(narrow));
                    if sum >= power_of_ten(37) as u128 || count > 1000 {
                        return Err(Otherwise::Ask);
                    }
                    wide = Some(sum * 10 + u128::from(next - b'0'));
                }
                b'.' if point.is_none() => point = Some(count),
                _ => break,
            }
            count += i32::from(*next != b'.');
            rest = after;
        }
        let written_exponent = match rest {
            _ if !rest.is_ascii() => return Err(Otherwise::Ask),
            _ if count == 0 => return Err(Otherwise::Null),
            [] => 0,
            [b'e' | b'E', exponent @ ..] => {
                let exponent = str::from_utf8(exponent).ok().and_then(|text| text.parse::<i16>().ok());
                exponent.ok_or(Otherwise::Ask)?
            }
            _ => return Err(Otherwise::Null),
        };
        let exponent = i32::from(written_exponent) - (count - point.unwrap_or(count));
        Ok(Self { negative, significand: wide.unwrap_or(narrow.into()), exponent })
    }

    /// The magnitude in units of `10^-scale`, rounded half up.
    pub fn magnitude(self, scale: i32) -> Option<i128> {
        let significand = self.significand as i128;
        match self.exponent + scale {
            shift @ 0..=38 => significand.checked_mul(power_of_ten(shift as u8)),
            shift @ -38..0 => Some(divide_rounding(significand, power_of_ten(-shift as u8))),
            ..-38 => Some(0),
            _ => None,
        }
    }

    /// The unscaled value in a decimal type, if it fits.
    #[inline]
    pub fn unscaled(self, precision: u8, scale: u8) -> Option<i128> {
        let magnitude = self.magnitude(scale.into()).filter(|magnitude| *magnitude < power_of_ten(precision))?;
        Some(if self.negative { -magnitude } else { magnitude })
    }

    /// The same as `parse` followed by `unscaled`, with a fast path for short numbers that have no exponent and need
    /// no rounding.
    #[inline(always)]
    pub fn unscaled_of(text: &[u8], precision: u8, scale: u8) -> Option<i128> {
        let (negative, digits) = split_sign(text);
        let mut significand = 0_u64;
        let mut point = None;
        let mut is_plain = (1..=18).contains(&digits.len()) && digits != b".";
        for (place, digit) in digits.iter().enumerate().take(18) {
            match digit {
                b'0'..=b'9' => significand = significand * 10 + u64::from(digit - b'0'),
                b'.' if point.is_none() => point = Some(place + 1),
                _ => is_plain = false,
            }
        }
        let places = point.map_or(0, |point| digits.len() - point);
        match usize::from(scale).checked_sub(places) {
            Some(missing @ ..=18) if is_plain => {
                let magnitude = i128::from(significand) * i128::from(power_of_ten(missing as u8) as u64);
                (magnitude < power_of_ten(precision)).then_some(if negative { -magnitude } else { magnitude })
            }
            _ => Self::parse(text).ok()?.unscaled(precision, scale),
        }
    }

    /// Writes the magnitude with a point and no exponent.
    pub fn push_plain(self, out: &mut Vec<u8>) {
        let mut buffer = itoa::Buffer::new();
        let digits = text_of(self.significand, &mut buffer);
        let places = (-self.exponent).max(0) as usize;
        let (whole, fraction) = digits.split_at(digits.len().saturating_sub(places));
        out.extend(if whole.is_empty() { b"0" } else { whole });
        out.resize(out.len() + self.exponent.max(0) as usize, b'0');
        if places > 0 {
            out.push(b'.');
            out.resize(out.len() + places - fraction.len(), b'0');
            out.extend(fraction);
        }
    }

    /// The exponent in scientific notation, which is the power of ten of the first digit.
    fn scientific_exponent(self) -> i32 {
        self.significand.checked_ilog10().unwrap_or(0) as i32 + self.exponent
    }
}

fn text_of(number: u128, buffer: &mut itoa::Buffer) -> &[u8] {
    match u64::try_from(number) {
        Ok(narrow) => buffer.format(narrow).as_bytes(),
        Err(_) => buffer.format(number).as_bytes(),
    }
}

/// Whether the text starts with a minus, and what follows its sign.
pub fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] | rest => (false, rest),
    }
}

pub fn push_integer(out: &mut Vec<u8>, number: i64) {
    out.extend(itoa::Buffer::new().format(number).as_bytes());
}

/// Matches `BigDecimal.toPlainString` if `plain` is set. Otherwise it matches `BigDecimal.toString`, which prints
/// very small numbers with an exponent.
pub fn push_decimal(out: &mut Vec<u8>, unscaled: i128, scale: u8, plain: bool) {
    let digits = Digits::of_decimal(unscaled, scale);
    out.extend(digits.negative.then_some(b'-'));
    if plain || scale <= 6 || digits.scientific_exponent() >= -6 {
        return digits.push_plain(out);
    }
    Digits { exponent: digits.exponent - digits.scientific_exponent(), ..digits }.push_plain(out);
    out.push(b'E');
    push_integer(out, digits.scientific_exponent().into());
}

/// As `Double.toString` and `Float.toString`.
pub fn push_float<F: Float>(out: &mut Vec<u8>, value: F) -> RowResult<()> {
    let wide = value.double();
    if !wide.is_finite() {
        let sign = if wide < 0.0 { "-Infinity" } else { "Infinity" };
        out.extend(if wide.is_nan() { "NaN" } else { sign }.as_bytes());
        return Ok(());
    }
    // In this range, ryu also lays the digits out as Java does.
    if (1e-3..1e7).contains(&wide.abs()) {
        out.extend(ryu::Buffer::new().format_finite(value).as_bytes());
        return Ok(());
    }
    let digits = Digits::of_float(value)?;
    out.extend(digits.negative.then_some(b'-'));
    Digits { exponent: digits.exponent - digits.scientific_exponent(), ..digits }.push_plain(out);
    if digits.significand < 10 {
        out.extend(b".0");
    }
    if wide != 0.0 {
        out.push(b'E');
        push_integer(out, digits.scientific_exponent().into());
    }
    Ok(())
}
