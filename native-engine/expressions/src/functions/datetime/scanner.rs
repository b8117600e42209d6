//! Reads the numbers and words of a date or time from the start of a text.

use super::{SECOND, time_of};
use crate::kernel::Otherwise;

/// The part of a text that is still to be read.
pub struct Scanner<'a>(pub &'a [u8]);

impl<'a> Scanner<'a> {
    /// Without the spaces and control characters around the text.
    pub fn trimmed(mut text: &'a [u8]) -> Self {
        while let [..=b' ' | 0x7f, rest @ ..] | [rest @ .., ..=b' ' | 0x7f] = text {
            text = rest;
        }
        Self(text)
    }

    pub fn skip(&mut self, byte: u8) -> bool {
        self.0.strip_prefix(&[byte]).map(|rest| self.0 = rest).is_some()
    }

    /// Ignores case.
    pub fn skip_word(&mut self, word: &[u8]) -> bool {
        let found = self.0.split_at_checked(word.len()).filter(|(start, _)| start.eq_ignore_ascii_case(word));
        found.map(|(_, rest)| self.0 = rest).is_some()
    }

    /// Skips the first of `words` that matches, ignoring case, and returns its index.
    pub fn one_of<const N: usize>(&mut self, words: [&str; N]) -> Option<i32> {
        words.iter().position(|word| self.skip_word(word.as_bytes())).map(|position| position as i32)
    }

    pub fn count_digits(&self) -> usize {
        self.0.iter().take_while(|byte| byte.is_ascii_digit()).count()
    }

    /// Reads no more than nine digits.
    #[inline]
    pub fn number(&mut self, least: usize, most: usize) -> Option<i32> {
        let digits = self.0.iter().take(most.min(9)).take_while(|byte| byte.is_ascii_digit());
        let (count, number) =
            digits.fold((0, 0), |(count, sum), digit| (count + 1, sum * 10 + i32::from(digit - b'0')));
        (count >= least).then(|| {
            self.0 = &self.0[count..];
            number
        })
    }

    /// The microseconds of between one and `most` digits after a decimal point.
    pub fn fraction(&mut self, most: usize) -> Option<i32> {
        let digits;
        (digits, self.0) = self.0.split_at(self.count_digits().min(most));
        let padded = (0..6).map(|place| digits.get(place).map_or(0, |digit| i32::from(digit - b'0')));
        (!digits.is_empty()).then(|| padded.fold(0, |sum, digit| sum * 10 + digit))
    }

    /// Fills `numbers` with numbers of one or two digits that each follow `separator`. Returns whether all were
    /// there, or `None` if a separator has no digit after it.
    fn separated_numbers(&mut self, separator: u8, numbers: &mut [i32]) -> Option<bool> {
        for number in numbers {
            if !self.skip(separator) {
                return Some(false);
            }
            *number = self.number(1, 2)?;
        }
        Some(true)
    }

    /// Reads `[+-]year[-month[-day]]`. The text must end there, except that a space or `T` may follow the day.
    pub fn date(&mut self, year_digits: usize) -> Option<[i32; 3]> {
        let sign = 1 - 2 * self.one_of(["+", "-"]).unwrap_or(0);
        let mut date = [sign * self.number(4, year_digits)?, 1, 1];
        let is_complete = self.separated_numbers(b'-', &mut date[1..])?;
        (self.0.is_empty() || is_complete && matches!(self.0[0], b' ' | b'T')).then_some(date)
    }

    /// Reads `hour[:minute[:second[.fraction]]]` as microseconds since midnight. More text may follow only if the
    /// seconds are there.
    pub fn time(&mut self) -> Option<i64> {
        let mut time = [self.number(1, 2)?, 0, 0];
        let is_complete = self.separated_numbers(b':', &mut time[1..])?;
        let fraction = if is_complete && self.skip(b'.') { self.fraction(usize::MAX).unwrap_or(0) } else { 0 };
        let micros = i64::from(time[2]) * SECOND + i64::from(fraction);
        let ended = self.0.first().is_none_or(|next| is_complete && !next.is_ascii_digit());
        time_of(time[0], time[1], micros, Otherwise::Null).ok().filter(|_| ended)
    }
}
