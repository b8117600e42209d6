//! Date patterns, with the meaning that Java's `DateTimeFormatter` gives them in Spark.
//!
//! `DatePatterns.scala` knows the same letters, to tell which constant patterns have a kernel.

use chrono::Datelike;

use super::padded::{write_number, write_year};
use super::scanner::Scanner;
use super::{
    DAY, DAY_NAMES, HOUR, MINUTE, MONTH_NAMES, SECOND, date_of, day_of, local_time, naive_date, or_ask, time_of,
};
use crate::kernel::{Otherwise, RowResult};

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Literal(u8),
    /// A letter, and how often it is repeated.
    Field(u8, usize),
}

pub struct DatePattern(Vec<Part>);

/// A local time, and its offset if the text has one.
pub struct ParsedTimestamp {
    pub local: i64,
    pub offset: Option<i64>,
}

impl DatePattern {
    pub fn for_formatting(pattern: &[u8]) -> RowResult<Self> {
        let reserved = |byte: &u8| byte.is_ascii_control() || b"[]{}#".contains(byte);
        let sections: Vec<_> = pattern.split(|byte| *byte == b'\'').collect();
        let doubled_quote = pattern.windows(2).any(|pair| pair == b"''");
        if str::from_utf8(pattern).is_err() || pattern.iter().any(reserved) || doubled_quote || sections.len() % 2 == 0
        {
            return Err(Otherwise::Ask);
        }
        let mut parts = Vec::new();
        for (index, section) in sections.iter().enumerate() {
            for run in section.chunk_by(|a, b| a == b) {
                // Every second section is between quotes, and so is literal text.
                if index % 2 == 1 || !run[0].is_ascii_alphabetic() {
                    parts.extend(run.iter().copied().map(Part::Literal));
                } else if run.len() <= max_repeats(run[0]) {
                    parts.push(Part::Field(run[0], run.len()));
                } else {
                    return Err(Otherwise::Ask);
                }
            }
        }
        Ok(Self(parts))
    }

    /// Leaves a pattern to Spark if two of its fields could contradict each other, or if it is unclear where one
    /// number ends and the next starts.
    pub fn for_parsing(pattern: &[u8]) -> RowResult<Self> {
        let Self(parts) = Self::for_formatting(pattern)?;
        let count = |letters: &[u8]| {
            parts.iter().filter(|part| matches!(part, Part::Field(l, _) if letters.contains(l))).count()
        };
        // The letters of each group set the same part of the result, so a pattern may have only one of them.
        let exclusive_groups: [&[u8]; 10] = [b"y", b"MLD", b"dD", b"HhKk", b"Hka", b"m", b"s", b"S", b"XxZ", b"a"];
        let is_consistent = count(b"EQq") == 0 && exclusive_groups.iter().all(|letters| count(letters) <= 1);
        let is_delimited = parts.iter().enumerate().all(|(index, part)| {
            let mut following = parts[index + 1..].iter().copied().take_while(|next| digit_range(*next).is_some());
            match (*part, digit_range(*part)) {
                (Part::Field(b'y', 4), _) => following.all(has_fixed_width),
                (Part::Field(b'y', 3 | 5..), _) => false,
                (_, Some(_)) => has_fixed_width(*part) || following.next().is_none(),
                _ => true,
            }
        });
        if is_consistent && is_delimited && !parts.is_empty() { Ok(Self(parts)) } else { Err(Otherwise::Ask) }
    }

    pub fn is_time_only(&self) -> bool {
        self.0.iter().all(|part| !matches!(part, Part::Field(letter, _) if !b"HhKkmsSa".contains(letter)))
    }

    pub fn format(&self, local: i64, offset: i64, out: &mut Vec<u8>) -> RowResult<()> {
        let (date, time) = (naive_date(day_of(local))?, local.rem_euclid(DAY));
        let hour = time / HOUR;
        for part in &self.0 {
            let (letter, count) = match *part {
                Part::Field(letter, count) => (letter, count),
                Part::Literal(byte) => {
                    out.push(byte);
                    continue;
                }
            };
            let name = |name: &'static str| &name.as_bytes()[..if count == 4 { name.len() } else { 3 }];
            match (letter, count) {
                (b'y', 2) => write_number(out, i64::from(date.year().abs() % 100), 2),
                (b'y', _) => write_year(out, date.year(), count),
                (b'M' | b'L', 3..) => out.extend(name(MONTH_NAMES[date.month0() as usize])),
                (b'M' | b'L', _) => write_number(out, date.month().into(), count),
                (b'Q' | b'q', _) => write_number(out, date.quarter().into(), count),
                (b'd', _) => write_number(out, date.day().into(), count),
                (b'D', _) => write_number(out, date.ordinal().into(), count),
                (b'E', _) => out.extend(name(DAY_NAMES[date.weekday() as usize])),
                (b'a', _) => out.extend(if hour < 12 { b"AM" } else { b"PM" }),
                (b'H', _) => write_number(out, hour, count),
                (b'k', _) => write_number(out, (hour + 23) % 24 + 1, count),
                (b'K', _) => write_number(out, hour % 12, count),
                (b'h', _) => write_number(out, (hour + 11) % 12 + 1, count),
                (b'm', _) => write_number(out, time % HOUR / MINUTE, count),
                (b's', _) => write_number(out, time % MINUTE / SECOND, count),
                (b'S', _) => {
                    write_number(out, time % SECOND * 1000, 9);
                    out.truncate(out.len() - 9 + count);
                }
                _ => write_offset(out, offset, letter, count)?,
            }
        }
        Ok(())
    }

    /// `invalid` is the outcome for a text that Java is sure to refuse.
    pub fn parse(&self, text: &[u8], invalid: Otherwise) -> RowResult<ParsedTimestamp> {
        let invalid = if text.is_ascii() { invalid } else { Otherwise::Ask };
        let mut rest = Scanner(text);
        let (mut year, mut month, mut day, mut day_of_year) = (1970, 1, 1, None);
        let (mut hour, mut minute, mut micros, mut offset) = (0, 0, 0, None);
        for (index, part) in self.0.iter().enumerate() {
            let value = match (*part, digit_range(*part)) {
                (Part::Literal(byte), _) => rest.skip_word(&[byte]).then_some(0),
                (Part::Field(b'S', count), _) => rest.fraction(count),
                (_, Some(_)) if matches!(rest.0, [b'+' | b'-', ..]) => return Err(Otherwise::Ask),
                (Part::Field(b'y', 4), _) => {
                    // The year takes all digits that the numeric fields right after it do not need. A year of more
                    // than four digits is invalid without a sign.
                    let adjacent_widths = self.0[index + 1..].iter().map_while(|next| digit_range(*next));
                    let reserved: usize = adjacent_widths.map(|(least, _)| least).sum();
                    if rest.count_digits() > 4 + reserved { None } else { rest.number(4, 4) }
                }
                (_, Some((_, 10..))) if rest.count_digits() > 9 => return Err(Otherwise::Ask),
                (_, Some((least, most))) => rest.number(least, most),
                (Part::Field(b'a', _), _) => rest.one_of(["AM", "PM"]),
                (Part::Field(b'M' | b'L', 3), _) => rest.one_of(MONTH_NAMES.map(|name| &name[..3])).map(|m| m + 1),
                (Part::Field(b'M' | b'L', _), _) => rest.one_of(MONTH_NAMES).map(|month| month + 1),
                (Part::Field(letter, count), _) => Some(or_ask(read_offset(&mut rest, letter, count))?),
            };
            let Part::Field(letter, count) = *part else {
                value.ok_or(invalid)?;
                continue;
            };
            match (letter, value.ok_or(invalid)?) {
                (b'y', value) => year = if count == 2 { 2000 + value } else { value },
                (b'M' | b'L', value) => month = value,
                (b'd', value) => day = value,
                (b'D', value) => day_of_year = Some(value),
                (b'H', value) | (b'K', value @ ..12) => hour += value,
                (b'k', value @ 1..=24) => hour = value % 24,
                (b'h', value @ 1..=12) => hour += value % 12,
                (b'a', value) => hour += 12 * value,
                (b'm', value) => minute = value,
                (b's', value) => micros += i64::from(value) * SECOND,
                (b'S', value) => micros += i64::from(value),
                (b'X' | b'x' | b'Z', value) => offset = Some(i64::from(value) * MINUTE),
                _ => return Err(invalid),
            }
        }
        if !rest.0.is_empty() {
            return Err(invalid);
        }
        let mut date = date_of(year, month, day, invalid)?;
        if let Some(day_of_year) = day_of_year {
            let days_in_year = date_of(year, 12, 31, invalid)? - date + 1;
            date += (1..=days_in_year).contains(&day_of_year).then_some(day_of_year - 1).ok_or(invalid)?;
        }
        Ok(ParsedTimestamp { local: local_time(date, time_of(hour, minute, micros, invalid)?)?, offset })
    }
}

fn max_repeats(letter: u8) -> usize {
    match letter {
        b'a' => 1,
        b'd' | b'H' | b'h' | b'K' | b'k' | b'm' | b's' | b'Q' | b'q' => 2,
        b'D' | b'X' | b'x' | b'Z' => 3,
        b'M' | b'L' | b'E' => 4,
        b'y' => 6,
        b'S' => 9,
        _ => 0,
    }
}

/// The fewest and most digits that are parsed for a numeric field.
fn digit_range(part: Part) -> Option<(usize, usize)> {
    match part {
        Part::Literal(_) | Part::Field(b'a' | b'E' | b'X' | b'x' | b'Z', _) | Part::Field(b'M' | b'L', 3..) => None,
        Part::Field(b'S', count) => Some((1, count)),
        Part::Field(b'D', count @ 2..) => Some((count, 3)),
        Part::Field(_, 2) => Some((2, 2)),
        Part::Field(_, count) => Some((count, 19)),
    }
}

fn has_fixed_width(part: Part) -> bool {
    !matches!(part, Part::Field(b'S', _)) && digit_range(part).is_some_and(|(least, most)| least == most)
}

/// Offsets with seconds, which only old dates have, are left to Spark.
fn write_offset(out: &mut Vec<u8>, offset: i64, letter: u8, count: usize) -> RowResult<()> {
    if offset % MINUTE != 0 {
        return Err(Otherwise::Ask);
    }
    if offset == 0 && letter == b'X' {
        out.push(b'Z');
        return Ok(());
    }
    out.push(if offset < 0 { b'-' } else { b'+' });
    write_number(out, offset.abs() / HOUR, 2);
    if letter != b'Z' && count == 3 {
        out.push(b':');
    }
    if letter == b'Z' || count > 1 || offset % HOUR != 0 {
        write_number(out, offset.abs() % HOUR / MINUTE, 2);
    }
    Ok(())
}

/// The minutes of an offset in its usual form.
fn read_offset(rest: &mut Scanner, letter: u8, count: usize) -> Option<i32> {
    if letter == b'X' && rest.skip(b'Z') {
        return Some(0);
    }
    let sign = 1 - 2 * rest.one_of(["+", "-"])?;
    let hours = rest.number(2, 2).filter(|hours| *hours < 18)?;
    let minutes = match (letter, count) {
        (b'X', 1) if rest.count_digits() == 0 => 0,
        // The pattern `x` prints a zero offset as `+00`. When parsing, Java takes that as the whole offset, even if
        // minutes follow.
        (b'x', 1) if hours == 0 => return None,
        (b'X' | b'x', 3) if !rest.skip(b':') => return None,
        _ => rest.number(2, 2).filter(|minutes| *minutes < 60)?,
    };
    Some(sign * (hours * 60 + minutes))
}
