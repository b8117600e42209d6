//! A parser for each format. They are given LF line endings, and return `None` for a malformed text.

use std::borrow::Cow;

use super::time::{digits, spoken_time, subtitle_time};

#[derive(Debug, PartialEq)]
pub struct Cue<'a> {
    pub index: Option<i64>,
    pub speaker: Option<&'a str>,
    pub start: f64,
    pub end: Option<f64>,
    pub content: Cow<'a, str>,
}

/// The text that has not been read, starting at a line.
#[derive(Clone, Copy)]
struct Lines<'a>(&'a str);

impl<'a> Lines<'a> {
    fn next(&mut self) -> Option<&'a str> {
        let length = memchr::memchr(b'\n', self.0.as_bytes()).map_or(self.0.len(), |end| end + 1);
        let line;
        (line, self.0) = self.0.split_at(length);
        (length > 0).then(|| line.trim())
    }

    /// Reads lines while `belongs` holds for the line and what follows it. Trims them on the right.
    fn take_while(&mut self, belongs: impl Fn(&str, Self) -> bool) -> &'a str {
        let (start, mut ahead) = (self.0, *self);
        while ahead.next().is_some_and(|line| belongs(line, ahead)) {
            *self = ahead;
        }
        start[..start.len() - self.0.len()].trim_end()
    }

    fn next_filled(&mut self) -> Option<&'a str> {
        std::iter::from_fn(|| self.next()).find(|line| !line.is_empty())
    }
}

pub fn srt(text: &str) -> Option<Vec<Cue<'_>>> {
    fn timing(line: &str) -> Option<(f64, f64)> {
        line.starts_with(|first: char| first.is_ascii_digit()).then_some(())?;
        let (start, end) = split_arrow(line)?;
        Some((subtitle_time(start, b",.", true)?, subtitle_time(end, b",.", true)?))
    }
    let (mut lines, mut cues) = (Lines(text), Vec::new());
    while let Some(first) = lines.next_filled() {
        let index = digits(first).map(i64::try_from).transpose().ok()?;
        let (start, end) = timing(if index.is_some() { lines.next_filled()? } else { first })?;
        let content = lines.take_while(|line, mut rest| {
            !line.is_empty() && timing(if digits(line).is_some() { rest.next().unwrap_or("") } else { line }).is_none()
        });
        cues.push(Cue { index, speaker: None, start, end: Some(end), content: content.into() });
    }
    Some(cues)
}

pub fn webvtt(text: &str) -> Option<Vec<Cue<'_>>> {
    let starts_with_word = |line: &str, word| {
        line.strip_prefix(word).is_some_and(|rest: &str| rest.is_empty() || rest.starts_with([' ', '\t']))
    };
    let in_block = |line: &str, _: Lines| !line.is_empty() && split_arrow(line).is_none();
    let (mut lines, mut cues) = (Lines(text), Vec::new());
    lines.next_filled().filter(|line| starts_with_word(line, "WEBVTT"))?;
    lines.take_while(in_block);
    while let Some(first) = lines.next_filled() {
        if ["NOTE", "STYLE", "REGION"].into_iter().any(|word| starts_with_word(first, word)) {
            lines.take_while(|line, _| !line.is_empty());
            continue;
        }
        let (start, rest) = split_arrow(first).or_else(|| split_arrow(lines.next()?))?;
        let end = rest.split([' ', '\t']).next()?;
        let (start, end) = (subtitle_time(start, b".", false)?, subtitle_time(end, b".", false)?);
        let (speaker, content) = without_tags(lines.take_while(in_block));
        cues.push(Cue { index: Some(cues.len() as i64 + 1), speaker, start, end: Some(end), content });
    }
    Some(cues)
}

fn split_arrow(line: &str) -> Option<(&str, &str)> {
    let head = memchr::memchr_iter(b'>', line.as_bytes()).find(|at| line[..*at].ends_with("--"))?;
    Some((line[..head - 2].trim_end(), line[head + 1..].trim_start()))
}

/// The name in the first voice tag, and the text on one line.
fn without_tags(payload: &str) -> (Option<&str>, Cow<'_, str>) {
    if memchr::memchr2(b'<', b'\n', payload.as_bytes()).is_none() {
        return (None, payload.trim().into());
    }
    let (mut voice, mut text, mut rest) = (None, String::with_capacity(payload.len()), payload);
    while let Some((before, (tag, after))) = rest.split_once('<').and_then(|(a, b)| Some((a, b.split_once('>')?))) {
        let (name, annotation) = tag.split_once(char::is_whitespace).unwrap_or((tag, ""));
        if name == "v" || name.starts_with("v.") {
            voice.get_or_insert(annotation.trim());
        }
        text.push_str(before);
        rest = after;
    }
    text.push_str(rest);
    let lines: Vec<_> = text.split('\n').map(str::trim).filter(|line| !line.is_empty()).collect();
    (voice.filter(|name| !name.is_empty()), lines.join(" ").into())
}

pub fn generic(text: &str) -> Option<Vec<Cue<'_>>> {
    fn header(line: &str) -> Option<(&str, f64)> {
        let (speaker, time) = line.strip_suffix(')')?.rsplit_once('(')?;
        Some((speaker.trim_end(), spoken_time(time)?))
    }
    let (mut lines, mut cues) = (Lines(text), Vec::<Cue>::new());
    while let Some(first) = lines.next_filled() {
        let (speaker, start) = header(first)?;
        if let Some(previous) = cues.last_mut() {
            previous.end = Some(start);
        }
        let (index, speaker) = (Some(cues.len() as i64 + 1), Some(speaker).filter(|name| !name.is_empty()));
        let content = lines.take_while(|line, _| header(line).is_none()).into();
        cues.push(Cue { index, speaker, start, end: None, content });
    }
    Some(cues)
}
