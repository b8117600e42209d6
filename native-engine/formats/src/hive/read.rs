//! Parses lines of Hive's text format. Missing fields are null, and those past the last column are ignored.
//!
//! A record that this parser cannot be sure of is *doubtful*, and goes to Hive's own; see [`crate::records::parser`].

use std::borrow::Cow;
use std::sync::OnceLock;

use arrow::array::{ArrayRef, make_comparator};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::SortOptions;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use datafusion_common::{Result, exec_datafusion_err};
use firesteel_columns::{SparkType, allowance, fixed_bytes_per_row, list_array, struct_array};
use firesteel_expressions::records::Options;
use firesteel_expressions::records::sql_times::SqlTimes;
use firesteel_jvm::JvmCallback;

use super::{Dialect, LengthLimit};
use crate::csv::fields::find;
use crate::records::parser::{Parsed, RecordParser};
use crate::records::values::{FieldConverter, FieldText, strings};

/// A record that is longer than this is doubtful if it has nested columns, whose elements take far more than their text.
const LONGEST_NESTED_RECORD: usize = 4 << 20;

/// Besides those of [`Dialect`], its options are:
///
/// - `fields`: how many the table has.
/// - `positions`: for each column, the field that it is read from.
/// - `lastTakesRest`: the last field of a struct runs on over any further separators.
pub struct HiveParser {
    dialect: Dialect,
    options: Options,
    types: Vec<SparkType>,
    /// For each field up to the last wanted one, the column that it is read into, if any.
    targets: Vec<Option<usize>>,
    field_count: usize,
    last_takes_rest: bool,
    times: OnceLock<Option<SqlTimes>>,
}

impl HiveParser {
    pub fn new(options: Options, types: Vec<SparkType>) -> Self {
        let positions: Vec<_> = options.numbers("positions").into_iter().flatten().collect();
        let mut targets = vec![None; positions.iter().max().map_or(0, |last| last + 1)];
        positions.iter().enumerate().for_each(|(column, position)| targets[*position] = Some(column));
        Self {
            dialect: Dialect::new(&options),
            field_count: options.numbers("fields").pop().flatten().unwrap_or(0),
            last_takes_rest: options.flag("lastTakesRest"),
            options,
            types,
            targets,
            times: OnceLock::new(),
        }
    }

    /// The text before the first separator that is not escaped, and the text after that separator if there is one.
    #[inline]
    fn split_first<'a>(&self, text: &'a [u8], separator: u8) -> (&'a [u8], Option<&'a [u8]>) {
        let end = match self.dialect.escape {
            None => find(text, separator),
            Some(escape) => find_unescaped(text, separator, escape),
        };
        (&text[..end], text.get(end + 1..))
    }

    #[inline]
    fn value<'a>(&self, text: &'a [u8]) -> FieldText<'a> {
        let null = &self.dialect.null;
        let is_null = text.len() == null.len() && text.first() == null.first() && text == null;
        (!is_null).then_some(Cow::Borrowed(text))
    }

    /// Splits structs of `count` fields, and returns the texts of each target.
    fn members<'a>(
        &self,
        structs: impl ExactSizeIterator<Item = Option<&'a [u8]>>,
        separator: u8,
        targets: &[Option<usize>],
        count: usize,
    ) -> Vec<Vec<FieldText<'a>>> {
        let mut members = vec![vec![None; structs.len()]; targets.iter().flatten().count()];
        let takes_rest = if self.last_takes_rest { count.wrapping_sub(1) } else { usize::MAX };
        for (row, mut rest) in structs.enumerate() {
            for (position, target) in targets.iter().enumerate() {
                let Some(text) = rest else { break };
                let field;
                (field, rest) = if position == takes_rest { (text, None) } else { self.split_first(text, separator) };
                if let Some(member) = target {
                    members[*member][row] = self.value(field);
                }
            }
        }
        members
    }

    fn separator(&self, level: usize) -> Result<u8> {
        self.dialect.separators.get(level).copied().ok_or_else(|| exec_datafusion_err!("a type is nested too deeply"))
    }
}

fn find_unescaped(text: &[u8], wanted: u8, escape: u8) -> usize {
    let mut at = 0;
    while let Some(offset) = text.get(at..).and_then(|rest| memchr::memchr2(wanted, escape, rest)) {
        if text[at + offset] == wanted {
            return at + offset;
        }
        at += offset + 2;
    }
    text.len()
}

/// Returns `None` if the text ends with a lone escape.
fn unescaped(text: &[u8], escape: u8) -> Option<Vec<u8>> {
    let (mut bytes, mut string) = (text.iter().copied(), Vec::with_capacity(text.len()));
    while let Some(byte) = bytes.next() {
        string.push(match if byte == escape { Some(bytes.next()?) } else { None } {
            Some(b'r') => b'\r',
            Some(b'n') => b'\n',
            escaped => escaped.unwrap_or(byte),
        });
    }
    Some(string)
}

/// The texts of nested values are slices of their record.
fn borrowed<'a>(text: &FieldText<'a>) -> Option<&'a [u8]> {
    match text {
        Some(Cow::Borrowed(text)) => Some(text),
        _ => None,
    }
}

impl RecordParser for HiveParser {
    fn is_record(&self, _: &[u8]) -> bool {
        true
    }

    fn parse(&self, records: &[&[u8]], twin: &JvmCallback) -> Result<Parsed> {
        let is_nested = |of: &SparkType| matches!(of, SparkType::Array(_) | SparkType::Map(..) | SparkType::Struct(_));
        let longest = if self.types.iter().any(is_nested) { LONGEST_NESTED_RECORD } else { usize::MAX };
        let mut doubtful: Vec<_> = (0..records.len()).filter(|row| records[*row].len() > longest).collect();
        let lines = records.iter().map(|record| Some(*record).filter(|record| record.len() <= longest));
        let members = self.members(lines, self.separator(0)?, &self.targets, self.field_count);
        let mut columns = Vec::new();
        for (index, (texts, of)) in members.into_iter().zip(&self.types).enumerate() {
            let (column, misfits) = Converter { parser: self, twin }.column(texts, of, 1, self.dialect.limit(index))?;
            columns.push(column);
            doubtful.extend(misfits);
        }
        Ok(Parsed::new(columns, doubtful))
    }
}

/// A column, and the indexes of the texts in it that are doubtful.
type Converted = (ArrayRef, Vec<usize>);

struct Converter<'a> {
    parser: &'a HiveParser,
    twin: &'a JvmCallback,
}

impl Converter<'_> {
    fn column(
        &self,
        texts: Vec<FieldText>,
        of: &SparkType,
        level: usize,
        limit: Option<LengthLimit>,
    ) -> Result<Converted> {
        match of {
            SparkType::Struct(members) => self.structs(&texts, members, level),
            SparkType::Array(element) => self.lists(&texts, level, &[element], |items| {
                self.column(items.into_iter().map(|item| self.parser.value(item)).collect(), element, level + 1, None)
            }),
            SparkType::Map(key, value) => {
                let (maps, mut doubtful) =
                    self.lists(&texts, level, &[key, value], |items| self.entries(&items, [key, value], level + 1))?;
                doubtful.extend(with_repeated_keys(&maps)?);
                Ok((maps, doubtful))
            }
            SparkType::String if limit.is_none() && self.parser.dialect.escape.is_none() => {
                Ok((strings(&texts)?, Vec::new()))
            }
            SparkType::String => self.bytes(texts, |text| self.string(text, limit)),
            // Hive takes any other text as it is, unless all of its bytes are digits of Base64.
            SparkType::Binary => self.bytes(texts, |text| STANDARD.decode(&text).ok().map(Cow::Owned)),
            _ => self.scalars(texts, of),
        }
    }

    fn string<'t>(&self, mut text: Cow<'t, [u8]>, limit: Option<LengthLimit>) -> FieldText<'t> {
        if let Some(escape) = self.parser.dialect.escape.filter(|escape| text.contains(escape)) {
            text = unescaped(&text, escape)?.into();
        }
        match limit.map_or(Some(0), |limit| limit.padding(&text))? {
            0 => Some(text),
            spaces => Some(text.iter().copied().chain(std::iter::repeat_n(b' ', spaces)).collect()),
        }
    }

    fn bytes<'t>(
        &self,
        mut texts: Vec<FieldText<'t>>,
        convert: impl Fn(Cow<'t, [u8]>) -> FieldText<'t>,
    ) -> Result<Converted> {
        let mut doubtful = Vec::new();
        for (index, slot) in texts.iter_mut().enumerate() {
            if let Some(text) = slot.take() {
                *slot = convert(text);
                doubtful.extend(slot.is_none().then_some(index));
            }
        }
        Ok((strings(&texts)?, doubtful))
    }

    fn scalars(&self, mut texts: Vec<FieldText>, of: &SparkType) -> Result<Converted> {
        let mut converter = FieldConverter::new(&self.parser.options, self.twin);
        let is_decimal = matches!(of, SparkType::Decimal { .. });
        let is_plain =
            |text: &[u8]| text.len() <= 38 && text.iter().all(|byte| matches!(byte, b'-' | b'.' | b'0'..=b'9'));
        for (index, slot) in texts.iter_mut().enumerate() {
            match slot.as_deref() {
                Some([]) => *slot = None,
                Some(text) if is_decimal && !is_plain(text) => converter.doubtful.push(index),
                // Hive takes some short texts for no number before Java would have ignored their spaces.
                Some([b' ', ..] | [.., b' ']) => converter.doubtful.push(index),
                _ => {}
            }
        }
        let times = || self.parser.times.get_or_init(|| SqlTimes::of_jvm(self.twin)).as_ref();
        let column = match of {
            SparkType::Date => converter.numbers(&texts, |text| times()?.read_date(text)),
            SparkType::Timestamp => converter.numbers(&texts, |text| times()?.read_timestamp(text)),
            _ => converter.column(&texts, of)?,
        };
        Ok((column, converter.doubtful))
    }

    fn structs(&self, texts: &[FieldText], members: &[(String, SparkType)], level: usize) -> Result<Converted> {
        let targets: Vec<_> = (0..members.len()).map(Some).collect();
        let split =
            self.parser.members(texts.iter().map(borrowed), self.parser.separator(level)?, &targets, members.len());
        let (mut columns, mut doubtful) = (Vec::new(), Vec::new());
        for (texts, (_, of)) in split.into_iter().zip(members) {
            let (column, misfits) = self.column(texts, of, level + 1, None)?;
            columns.push(column);
            doubtful.extend(misfits);
        }
        Ok((struct_array(columns, Some(nulls_of(texts)))?, doubtful))
    }

    /// An empty text has no items.
    fn lists<'t>(
        &self,
        texts: &[FieldText<'t>],
        level: usize,
        item_types: &[&SparkType],
        convert_items: impl FnOnce(Vec<&'t [u8]>) -> Result<Converted>,
    ) -> Result<Converted> {
        let (separator, mut items, mut lengths) = (self.parser.separator(level)?, Vec::new(), Vec::new());
        for text in texts {
            let (mut rest, before) = (borrowed(text).filter(|text| !text.is_empty()), items.len());
            while let Some(text) = rest {
                let item;
                (item, rest) = self.parser.split_first(text, separator);
                items.push(item);
            }
            lengths.push(items.len() - before);
        }
        let item_bytes: usize =
            item_types.iter().map(|of| size_of::<FieldText>() + fixed_bytes_per_row(&of.arrow())).sum();
        allowance::spend(items.len() * item_bytes)?;
        let offsets = OffsetBuffer::<i32>::from_lengths(lengths);
        let (elements, misfits) = convert_items(items)?;
        let owner = |item: usize| offsets.partition_point(|start| *start as usize <= item) - 1;
        let doubtful = misfits.into_iter().map(owner).collect();
        Ok((list_array(offsets, elements, Some(nulls_of(texts)))?, doubtful))
    }

    /// Hive drops an entry without a key.
    fn entries(&self, items: &[&[u8]], [key, value]: [&SparkType; 2], level: usize) -> Result<Converted> {
        let separator = self.parser.separator(level)?;
        let halves = items.iter().map(|item| self.parser.split_first(item, separator));
        let (keys, values) =
            halves.map(|(key, value)| (self.parser.value(key), value.and_then(|text| self.parser.value(text)))).unzip();
        let (keys, mut doubtful) = self.column(keys, key, level + 1, None)?;
        let (values, misfits) = self.column(values, value, level + 1, None)?;
        doubtful.extend(misfits.into_iter().chain((0..keys.len()).filter(|index| keys.is_null(*index))));
        Ok((struct_array(vec![keys, values], None)?, doubtful))
    }
}

fn nulls_of(texts: &[FieldText]) -> NullBuffer {
    texts.iter().map(Option::is_some).collect()
}

/// The maps in which a key comes twice.
fn with_repeated_keys(maps: &ArrayRef) -> Result<Vec<usize>> {
    use arrow::array::AsArray;
    let maps = maps.as_list::<i32>();
    let keys = maps.values().as_struct().column(0);
    let compare = make_comparator(keys, keys, SortOptions::default())?;
    let mut order = Vec::new();
    let mut repeats = |ends: &[i32]| {
        order.clear();
        order.extend(ends[0] as usize..ends[1] as usize);
        order.sort_unstable_by(|a, b| compare(*a, *b));
        order.windows(2).any(|pair| compare(pair[0], pair[1]).is_eq())
    };
    Ok(maps.offsets().windows(2).enumerate().filter(|(_, ends)| repeats(ends)).map(|(row, _)| row).collect())
}
