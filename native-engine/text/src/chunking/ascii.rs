//! text-splitter's chunks for the commonest call: text that is ASCII but for some punctuation and
//! accents, sized in characters, with no overlap.
//!
//! The library segments all of the text, and searches the segments for the last that fits. Here the
//! furthest end that fits is known at once, and the boundary is sought backwards from it. The rules
//! are those of Unicode's annex 29, as far as they concern ASCII.

use std::ops::Range;

fn is_plain(byte: u8) -> bool {
    matches!(byte, b' '..=b'~' | b'\t' | b'\n' | b'\r')
}

/// An ASCII character that the rules for words and for sentences both treat alike.
fn stand_in(character: char) -> Option<char> {
    Some(match character {
        '‘' | '’' => '\'',
        '“' | '”' | '«' | '»' => '(',
        '–' | '—' => '-',
        '…' | '°' | '£' | '€' | '•' => '#',
        'À'..='Ö' | 'Ø'..='Þ' => 'A',
        'ß'..='ö' | 'ø'..='ÿ' => 'a',
        _ => return Some(character).filter(|_| u8::try_from(character).is_ok_and(is_plain)),
    })
}

/// Returns false, and emits nothing, if the text has other characters.
pub fn split<'a>(text: &'a str, size: usize, mut emit: impl FnMut(&'a str)) -> bool {
    if text.bytes().fold(true, |all, byte| all & is_plain(byte)) {
        split_plain(text, size, |chunk| emit(&text[chunk]));
        return true;
    }
    let Some(plain) = text.chars().map(stand_in).collect::<Option<String>>() else { return false };
    let starts: Vec<_> = text.char_indices().map(|(at, _)| at).chain([text.len()]).collect();
    split_plain(&plain, size, |chunk| emit(&text[starts[chunk.start]..starts[chunk.end]]));
    true
}

fn split_plain(whole: &str, size: usize, mut emit: impl FnMut(Range<usize>)) {
    let mut text = whole;
    while !text.is_empty() {
        let start = whole.len() - text.trim_ascii_start().len();
        let after_space = |at: usize| text.len() - text.get(at..).unwrap_or("").trim_ascii_start().len();
        // Chunks are trimmed, so whitespace at either end is free.
        let (bytes, reach) = (text.as_bytes(), after_space(after_space(0) + size));
        let end = Some(reach)
            .filter(|_| reach == text.len())
            .or_else(|| line_end(&bytes[..reach]))
            .or_else(|| sentence_end(bytes, reach))
            .or_else(|| (1..=reach).rfind(|at| ends_word(bytes, *at)))
            .unwrap_or(reach);
        let chunk;
        (chunk, text) = text.split_at(end);
        if !chunk.trim_ascii().is_empty() {
            emit(start..start + chunk.trim_ascii().len());
        }
    }
}

/// The end of the last of the longest runs of line breaks.
fn line_end(text: &[u8]) -> Option<usize> {
    let (mut longest, mut breaks, mut run_end) = (None, 0, 0);
    for at in memchr::memchr2_iter(b'\n', b'\r', text) {
        breaks = if at == run_end { breaks } else { 0 } + usize::from(!text[..=at].ends_with(b"\r\n"));
        run_end = at + 1;
        longest = longest.max(Some((breaks, run_end)));
    }
    longest.map(|(_, end)| end)
}

/// There is no line break before `reach`.
fn sentence_end(text: &[u8], reach: usize) -> Option<usize> {
    let is_stop = |byte: &u8| b".!?\r\n".contains(byte);
    memchr::memrchr3_iter(b'.', b'!', b'?', &text[..reach]).find_map(|stop| {
        let closed = stop + 1 + text[stop + 1..].iter().take_while(|byte| b"\"'()[]{}".contains(byte)).count();
        let end = closed + text[closed..].iter().take_while(|byte| b" \t".contains(byte)).count();
        let next = text.get(end).filter(|next| end <= reach && !is_stop(next) && !b",-:;".contains(next))?;
        let after_letter = text[..stop].last().is_some_and(u8::is_ascii_alphabetic);
        let inside_word = end == stop + 1 && (next.is_ascii_digit() || after_letter && next.is_ascii_uppercase());
        let first_letter = text[end..].iter().find(|byte| byte.is_ascii_alphabetic() || is_stop(byte));
        let abbreviation = inside_word || first_letter.is_some_and(u8::is_ascii_lowercase);
        (text[stop] != b'.' || !abbreviation).then_some(end)
    })
}

fn ends_word(text: &[u8], at: usize) -> bool {
    let in_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    let joins = |middle: usize| match middle.checked_sub(1).and_then(|start| text.get(start..middle + 2)) {
        Some([a, b':' | b'.' | b'\'', b]) if a.is_ascii_alphabetic() && b.is_ascii_alphabetic() => true,
        Some([a, b',' | b';' | b'.' | b'\'', b]) => a.is_ascii_digit() && b.is_ascii_digit(),
        _ => false,
    };
    !(in_word(text[at - 1]) && in_word(text[at]) || text[at - 1..=at] == *b"  " || joins(at - 1) || joins(at))
}
