//! Splits a CSV record into fields. Each step returns `None` if the record is *doubtful*, which means that Spark's
//! parser must read it; see [`crate::records::parser`].

use std::borrow::Cow;

use firesteel_expressions::records::Options;

use super::FieldText;

/// Its options are `delimiter`, `quote`, `escape`, `nullValue`, `emptyValue`, `ignoreLeadingWhiteSpace`,
/// `ignoreTrailingWhiteSpace`, `multiLine`, and `asciiOnly` for a character set other than UTF-8.
pub struct Dialect {
    delimiter: u8,
    quote: Option<u8>,
    escape: Option<u8>,
    null_value: Vec<u8>,
    empty_value: Vec<u8>,
    trims_start: bool,
    trims_end: bool,
    is_ascii_only: bool,
    pub is_multi_line: bool,
}

impl Dialect {
    pub fn new(options: &Options) -> Self {
        Self {
            delimiter: options.character("delimiter").unwrap_or(b','),
            quote: options.character("quote"),
            escape: options.character("escape"),
            null_value: options.text("nullValue").into(),
            empty_value: options.text("emptyValue").into(),
            trims_start: options.flag("ignoreLeadingWhiteSpace"),
            trims_end: options.flag("ignoreTrailingWhiteSpace"),
            is_ascii_only: options.flag("asciiOnly"),
            is_multi_line: options.flag("multiLine"),
        }
    }

    #[inline]
    pub fn fields<'a>(&'a self, record: &'a [u8]) -> Option<FieldSplitter<'a>> {
        // As signed bytes, both non-ASCII bytes and the control characters up to CR are at most CR. So one pass for
        // the minimum shows that most records need no further check.
        let least = record.iter().fold(i8::MAX, |least, byte| least.min(*byte as i8));
        (least > b'\r' as i8 || self.accepts_characters(record))
            .then_some(FieldSplitter { dialect: self, rest: Some(record) })
    }

    fn accepts_characters(&self, record: &[u8]) -> bool {
        let is_decoded_alike = if self.is_ascii_only { record.is_ascii() } else { str::from_utf8(record).is_ok() };
        is_decoded_alike && if self.is_multi_line { !record.contains(&0) } else { !ends_early(record) }
    }
}

/// Whether Spark's parser may stop before the end of the line. It takes a NUL byte for the end of its input, and
/// `from_csv` uses U+FFFF as its line separator.
pub fn ends_early(line: &[u8]) -> bool {
    memchr::memchr3(0, b'\n', b'\r', line).is_some() || memchr::memmem::find(line, "\u{FFFF}".as_bytes()).is_some()
}

pub struct FieldSplitter<'a> {
    dialect: &'a Dialect,
    /// None after the last field.
    rest: Option<&'a [u8]>,
}

enum RawField<'a> {
    Unquoted(&'a [u8]),
    /// Without its quotes.
    Quoted {
        text: &'a [u8],
        has_escapes: bool,
    },
}

impl<'a> FieldSplitter<'a> {
    pub fn is_done(&self) -> bool {
        self.rest.is_none()
    }

    #[inline]
    pub fn skip(&mut self) -> Option<()> {
        let whole = self.rest?;
        match self.next()? {
            RawField::Quoted { text, has_escapes } if has_escapes || text.is_empty() => {
                self.check_skipped_like_spark(whole)
            }
            _ => Some(()),
        }
    }

    /// Checks that Spark would skip an unwanted quoted field to the same position as we did. Spark skips to the first
    /// quote that does not follow an escape character, if a delimiter comes next. That quote may be in a later field,
    /// because the escape character may itself be escaped, or be the opening quote.
    fn check_skipped_like_spark(&self, whole: &[u8]) -> Option<()> {
        let Dialect { quote, escape, delimiter, .. } = self.dialect;
        let opening = whole.iter().position(|byte| Some(*byte) == *quote)?;
        let closing =
            (opening + 1..whole.len()).find(|at| Some(whole[*at]) == *quote && Some(whole[at - 1]) != *escape);
        let taken_rest = closing.and_then(|at| whole[at + 1..].strip_prefix(&[*delimiter]));
        taken_rest.is_none_or(|rest| Some(rest.len()) == self.rest.map(<[u8]>::len)).then_some(())
    }

    #[inline]
    pub fn read(&mut self) -> Option<FieldText<'a>> {
        let dialect = self.dialect;
        let text = match self.next()? {
            RawField::Unquoted([]) => return Some(None),
            RawField::Quoted { text: [], .. } => Cow::Borrowed(dialect.empty_value.as_slice()),
            RawField::Unquoted(text) | RawField::Quoted { text, has_escapes: false } => Cow::Borrowed(text),
            RawField::Quoted { text, .. } => Cow::Owned(unescaped(text, dialect.escape)),
        };
        Some(Some(text).filter(|text| **text != *dialect.null_value))
    }

    #[inline]
    fn next(&mut self) -> Option<RawField<'a>> {
        let dialect = self.dialect;
        let mut rest = self.rest?;
        if dialect.trims_start {
            // Spark reads a field of only spaces sometimes as null and sometimes as empty. So its last space is kept,
            // which makes `unquoted` report the record as doubtful.
            let spaces = rest.iter().take_while(|byte| **byte == b' ').count();
            let is_blank = rest.get(spaces).is_none_or(|next| *next == dialect.delimiter);
            rest = &rest[spaces.saturating_sub(is_blank.into())..];
        }
        let (field, after) = match rest.split_first() {
            Some((first, inside)) if Some(*first) == dialect.quote => self.quoted(inside, *first)?,
            _ => self.unquoted(rest)?,
        };
        self.rest = match after {
            [] => None,
            [next, rest @ ..] => Some((*next == dialect.delimiter).then_some(rest)?),
        };
        Some(field)
    }

    /// Returns an unquoted field and the text after it.
    #[inline]
    fn unquoted(&self, rest: &'a [u8]) -> Option<(RawField<'a>, &'a [u8])> {
        let dialect = self.dialect;
        let (mut text, after) = rest.split_at(find(rest, dialect.delimiter));
        if dialect.trims_end {
            // A field of only spaces keeps one, so that the record is reported as doubtful below.
            let last_non_space = text.iter().rposition(|byte| *byte != b' ');
            text = &text[..last_non_space.map_or(text.len().min(1), |last| last + 1)];
        }
        let is_space = |byte: Option<&u8>| byte.is_some_and(|byte| *byte <= b' ');
        let has_other_spaces =
            dialect.trims_start && is_space(text.first()) || dialect.trims_end && is_space(text.last());
        // In multi-line mode, the record's end was found by counting quotes. A quote or a line end in an unquoted
        // field means that it may have been found wrongly.
        let may_have_wrong_end =
            dialect.is_multi_line && memchr::memchr3(dialect.quote.unwrap_or(0), b'\n', b'\r', text).is_some();
        (!has_other_spaces && !may_have_wrong_end).then_some((RawField::Unquoted(text), after))
    }

    /// Returns a quoted field and the text after it. `inside` starts after the opening quote.
    fn quoted(&self, inside: &'a [u8], quote: u8) -> Option<(RawField<'a>, &'a [u8])> {
        let escape = self.dialect.escape?;
        let mut has_escapes = false;
        let mut end = 0;
        loop {
            end += memchr::memchr2(quote, escape, &inside[end..])?;
            let is_escape = inside[end] == escape;
            if is_escape && inside.get(end + 1).is_some_and(|next| *next == quote || *next == escape) {
                has_escapes = true;
                end += 2;
            } else if inside[end] == quote {
                break;
            } else {
                return None;
            }
        }
        let text = &inside[..end];
        // What Spark makes of a quoted carriage return depends on the file's first line ending.
        let has_return = self.dialect.is_multi_line && text.contains(&b'\r');
        (!has_return).then_some((RawField::Quoted { text, has_escapes }, &inside[end + 1..]))
    }
}

fn unescaped(text: &[u8], escape: Option<u8>) -> Vec<u8> {
    let mut bytes = text.iter().copied();
    std::iter::from_fn(|| bytes.next().and_then(|byte| if Some(byte) == escape { bytes.next() } else { Some(byte) }))
        .collect()
}

/// The position of a byte, or else the text's length. Most fields are too short to pay for a call of `memchr`, so the
/// first 16 bytes are searched as one integer, with the SWAR test for a zero byte.
#[inline]
fn find(text: &[u8], wanted: u8) -> usize {
    const LOW_BITS: u128 = u128::MAX / 255;
    const HIGH_BITS: u128 = LOW_BITS << 7;
    let Some(front) = text.first_chunk::<16>() else {
        return text.iter().position(|byte| *byte == wanted).unwrap_or(text.len());
    };
    let differences = u128::from_le_bytes(*front) ^ (LOW_BITS * u128::from(wanted));
    // The lowest set bit lies in the first byte of `differences` that is zero.
    let zero_byte_marks = differences.wrapping_sub(LOW_BITS) & !differences & HIGH_BITS;
    match zero_byte_marks {
        0 => memchr::memchr(wanted, &text[16..]).map_or(text.len(), |later| 16 + later),
        zeros => zeros.trailing_zeros() as usize / 8,
    }
}
