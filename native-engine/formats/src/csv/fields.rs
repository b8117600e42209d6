//! Cuts an ordinary record into fields. Each step gives none if the record is doubtful.

use std::borrow::Cow;

use firesteel_expressions::records::Options;

use super::Text;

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
    pub fn fields<'a>(&'a self, record: &'a [u8]) -> Option<Fields<'a>> {
        // One pass shows that most records have neither a control character nor a byte of a longer one.
        let least = record.iter().fold(i8::MAX, |least, byte| least.min(*byte as i8));
        (least > b'\r' as i8 || self.accepts_characters(record)).then_some(Fields { dialect: self, rest: Some(record) })
    }

    fn accepts_characters(&self, record: &[u8]) -> bool {
        let is_decoded_alike = if self.is_ascii_only { record.is_ascii() } else { str::from_utf8(record).is_ok() };
        is_decoded_alike && if self.is_multi_line { !record.contains(&0) } else { !ends_early(record) }
    }
}

/// Whether Spark's parser may stop within a line. It takes a zero for the end of its input, and U+FFFF
/// is the line end of `from_csv`.
pub fn ends_early(line: &[u8]) -> bool {
    memchr::memchr3(0, b'\n', b'\r', line).is_some() || memchr::memmem::find(line, "\u{FFFF}".as_bytes()).is_some()
}

pub struct Fields<'a> {
    dialect: &'a Dialect,
    /// None after the last field.
    rest: Option<&'a [u8]>,
}

enum Field<'a> {
    Bare(&'a [u8]),
    /// Without its quotes.
    Quoted {
        text: &'a [u8],
        has_escapes: bool,
    },
}

impl<'a> Fields<'a> {
    pub fn is_done(&self) -> bool {
        self.rest.is_none()
    }

    #[inline]
    pub fn skip(&mut self) -> Option<()> {
        let whole = self.rest?;
        match self.next()? {
            Field::Quoted { text, has_escapes } if has_escapes || text.is_empty() => self.is_skipped_alike(whole),
            _ => Some(()),
        }
    }

    /// Spark skips a field up to the first quote that follows no escape, if a delimiter comes next.
    /// That may be in a later field, since the escape may itself be escaped, or be the opening quote.
    fn is_skipped_alike(&self, whole: &[u8]) -> Option<()> {
        let Dialect { quote, escape, delimiter, .. } = self.dialect;
        let opening = whole.iter().position(|byte| Some(*byte) == *quote)?;
        let closing =
            (opening + 1..whole.len()).find(|at| Some(whole[*at]) == *quote && Some(whole[at - 1]) != *escape);
        let taken_rest = closing.and_then(|at| whole[at + 1..].strip_prefix(&[*delimiter]));
        taken_rest.is_none_or(|rest| Some(rest.len()) == self.rest.map(<[u8]>::len)).then_some(())
    }

    #[inline]
    pub fn read(&mut self) -> Option<Text<'a>> {
        let dialect = self.dialect;
        let text = match self.next()? {
            Field::Bare([]) => return Some(None),
            Field::Quoted { text: [], .. } => Cow::Borrowed(dialect.empty_value.as_slice()),
            Field::Bare(text) | Field::Quoted { text, has_escapes: false } => Cow::Borrowed(text),
            Field::Quoted { text, .. } => Cow::Owned(unescaped(text, dialect.escape)),
        };
        Some(Some(text).filter(|text| **text != *dialect.null_value))
    }

    #[inline]
    fn next(&mut self) -> Option<Field<'a>> {
        let dialect = self.dialect;
        let mut rest = self.rest?;
        if dialect.trims_start {
            // Nothing but spaces is sometimes null and sometimes empty, so the last stays and raises doubt.
            let spaces = rest.iter().take_while(|byte| **byte == b' ').count();
            let is_blank = rest.get(spaces).is_none_or(|next| *next == dialect.delimiter);
            rest = &rest[spaces.saturating_sub(is_blank.into())..];
        }
        let (field, after) = match rest.split_first() {
            Some((first, inside)) if Some(*first) == dialect.quote => self.quoted(inside, *first)?,
            _ => self.bare(rest)?,
        };
        self.rest = match after {
            [] => None,
            [next, rest @ ..] => Some((*next == dialect.delimiter).then_some(rest)?),
        };
        Some(field)
    }

    /// Each of these gives the field, and what follows it.
    #[inline]
    fn bare(&self, rest: &'a [u8]) -> Option<(Field<'a>, &'a [u8])> {
        let dialect = self.dialect;
        let (mut text, after) = rest.split_at(find(rest, dialect.delimiter));
        if dialect.trims_end {
            // Likewise.
            text = &text[..text.iter().rposition(|byte| *byte != b' ').map_or(text.len().min(1), |last| last + 1)];
        }
        let is_space = |byte: Option<&u8>| byte.is_some_and(|byte| *byte <= b' ');
        let has_other_spaces =
            dialect.trims_start && is_space(text.first()) || dialect.trims_end && is_space(text.last());
        // There, the record's end was found by counting quotes.
        let has_misled =
            dialect.is_multi_line && memchr::memchr3(dialect.quote.unwrap_or(0), b'\n', b'\r', text).is_some();
        (!has_other_spaces && !has_misled).then_some((Field::Bare(text), after))
    }

    fn quoted(&self, inside: &'a [u8], quote: u8) -> Option<(Field<'a>, &'a [u8])> {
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
        // What becomes of a carriage return depends on the first line end of the file.
        let has_return = self.dialect.is_multi_line && text.contains(&b'\r');
        (!has_return).then_some((Field::Quoted { text, has_escapes }, &inside[end + 1..]))
    }
}

fn unescaped(text: &[u8], escape: Option<u8>) -> Vec<u8> {
    let mut bytes = text.iter().copied();
    std::iter::from_fn(|| bytes.next().and_then(|byte| if Some(byte) == escape { bytes.next() } else { Some(byte) }))
        .collect()
}

/// The position of a byte, or else the length. Most fields are too short to pay for a call of `memchr`.
#[inline]
fn find(text: &[u8], wanted: u8) -> usize {
    const ONES: u128 = u128::MAX / 255;
    let Some(front) = text.first_chunk::<16>() else {
        return text.iter().position(|byte| *byte == wanted).unwrap_or(text.len());
    };
    let differences = u128::from_le_bytes(*front) ^ (ONES * u128::from(wanted));
    match differences.wrapping_sub(ONES) & !differences & (ONES << 7) {
        0 => memchr::memchr(wanted, &text[16..]).map_or(text.len(), |later| 16 + later),
        zeros => zeros.trailing_zeros() as usize / 8,
    }
}
