//! Parses and writes CSV in Spark's dialect, for files and for `from_csv` and `to_csv`.
//!
//! A record that this parser cannot be sure of is *doubtful*, and goes to Spark's parser; see
//! [`crate::records::parser`].

pub(crate) mod fields;
mod write;

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{ArrayRef, BooleanBufferBuilder, new_null_array};
use datafusion_common::Result;
use firesteel_columns::SparkType;
use firesteel_expressions::catalog::Table;
use firesteel_expressions::kernel::{Kernel, Signature, kernel};
use firesteel_expressions::records::{Options, times};
use firesteel_jvm::JvmCallback;
use firesteel_runtime::memory::lock;

use self::fields::Dialect;
use crate::records::calls::parse_rows;
use crate::records::parser::{BYTE_ORDER_MARK, Parsed, RecordParser, TwinState};
use crate::records::values::{FieldConverter, FieldText, without_spaces};

pub const TABLE: Table = &[("from_csv", from_csv), ("to_csv", write::to_csv)];

/// Besides those of [`Dialect`] and [`FieldConverter`], its options are:
///
/// - `fields`: how many a record has.
/// - `positions`: for each column, the field that it is read from, or a dash if it is always null.
/// - `prunesBelow`: in a record shorter than this, Spark does not count the fields after the last wanted.
/// - `forgivesBelow`: a malformed record that is shorter than this gives a row, with nulls for what is missing or bad.
/// - `trimsDates`: spaces around a date are ignored.
/// - `comment`: what a line that is no record starts with.
pub struct CsvParser {
    pub(crate) dialect: Dialect,
    options: Options,
    types: Vec<SparkType>,
    positions: Vec<Option<usize>>,
    /// For each field of a record, the column that it is read into, if any.
    targets: Vec<Option<usize>>,
    /// The number of fields up to and including the last wanted one.
    needed: usize,
    prunes_below: usize,
    forgives_below: usize,
    comment: Option<u8>,
}

impl CsvParser {
    pub fn new(options: Options, types: Vec<SparkType>) -> Self {
        let number = |name| options.numbers(name).pop().flatten().unwrap_or(0);
        let positions = options.numbers("positions");
        let mut targets = vec![None; number("fields")];
        for (column, position) in positions.iter().enumerate() {
            if let Some(target) = position.and_then(|position| targets.get_mut(position)) {
                *target = Some(column);
            }
        }
        Self {
            dialect: Dialect::new(&options),
            needed: targets.iter().rposition(Option::is_some).map_or(0, |last| last + 1),
            prunes_below: number("prunesBelow"),
            forgives_below: number("forgivesBelow"),
            comment: options.character("comment"),
            options,
            types,
            positions,
            targets,
        }
    }

    /// Puts each wanted field into its column, and returns how many fields Spark takes the record to have. Returns
    /// `None` if the record is doubtful.
    #[inline]
    fn split<'a>(&'a self, record: &'a [u8], row: usize, texts: &mut [Vec<FieldText<'a>>]) -> Option<usize> {
        let (is_pruned, is_forgiven) = (record.len() < self.prunes_below, record.len() < self.forgives_below);
        let targets = if is_pruned { &self.targets[..self.needed] } else { &self.targets[..] };
        let mut fields = self.dialect.fields(record)?;
        for (position, target) in targets.iter().enumerate() {
            match target {
                // When it prunes, Spark's tokenizer gives a null for each missing field.
                _ if fields.is_done() && is_pruned => break,
                _ if fields.is_done() => return is_forgiven.then_some(position),
                Some(column) => texts[*column][row] = fields.read()?,
                None => fields.skip()?,
            }
        }
        while !is_pruned && !fields.is_done() {
            fields.skip().filter(|()| is_forgiven)?;
        }
        Some(self.targets.len())
    }

    /// Whether Spark surely fails to convert a text that has failed here.
    fn is_malformed(&self, text: &[u8], of: &SparkType) -> bool {
        text.is_ascii()
            && match of {
                SparkType::Boolean => true,
                // A longer text may be a number with many leading zeros.
                SparkType::Byte | SparkType::Short | SparkType::Int | SparkType::Long => text.len() < 19,
                SparkType::Decimal { .. } => {
                    (text.contains(&b' ') || is_placeholder(text)) && self.options.text("decimalPoint").is_empty()
                }
                SparkType::Float | SparkType::Double => is_placeholder(text),
                SparkType::Date | SparkType::Timestamp | SparkType::TimestampNtz => {
                    is_placeholder(text) && times::needs_digits(of, &self.options)
                }
                _ => false,
            }
    }

    /// Without a format, Spark reads a date or a timestamp as a cast does, which ignores spaces.
    fn ignores_spaces(&self, of: &SparkType) -> bool {
        match of {
            SparkType::Date => self.options.flag("trimsDates"),
            SparkType::Timestamp => self.options.text("timestampFormat").is_empty(),
            _ => false,
        }
    }

    /// Converts one column. A text that cannot be converted makes its record doubtful, or else counts as missing.
    fn convert<'a>(
        &self,
        (texts, of): (&mut [FieldText<'a>], &SparkType),
        records: &[&[u8]],
        missing: &mut Vec<usize>,
        converter: &mut FieldConverter,
    ) -> Result<ArrayRef> {
        let earlier = converter.doubtful.len();
        let column = converter.column(texts, of)?;
        let mut has_changed = false;
        for row in &converter.doubtful[earlier..] {
            match &texts[*row] {
                Some(text) if records[*row].len() < self.forgives_below && self.is_malformed(text, of) => {
                    missing.push(*row);
                    (texts[*row], has_changed) = (None, true);
                }
                Some(std::borrow::Cow::Borrowed(text)) if text.starts_with(b" ") && self.ignores_spaces(of) => {
                    (texts[*row], has_changed) = (Some(without_spaces(text).into()), true);
                }
                _ => {}
            }
        }
        if !has_changed {
            return Ok(column);
        }
        converter.doubtful.truncate(earlier);
        converter.column(texts, of)
    }
}

/// Whether an ASCII text is one such as `NA`, `-` or `unknown`, in which Java finds no number.
fn is_placeholder(text: &[u8]) -> bool {
    let has = |word: &str| memchr::memmem::find(text, word.as_bytes()).is_some();
    !text.iter().any(u8::is_ascii_digit) && !has("NaN") && !has("Infinity")
}

impl RecordParser for CsvParser {
    fn is_record(&self, line: &[u8]) -> bool {
        let is_blank = if self.dialect.is_multi_line { line.is_empty() } else { line.iter().all(|byte| *byte <= b' ') };
        !is_blank && line.first() != self.comment.as_ref()
    }

    /// An empty text never reaches Spark's parser, so state left by an earlier record carries over to the next one.
    fn affects_next_record(&self, record: &[u8]) -> bool {
        fields::ends_early(record) || record.first().is_none_or(|first| Some(*first) == self.comment)
    }

    /// With a separator of several characters, a stray quote can leave Spark's parser in the middle of a match.
    fn affects_all_later_records(&self, record: &[u8]) -> bool {
        self.dialect.has_long_delimiter() && !self.has_unambiguous_fields(record) && self.dialect.has_quote(record)
    }

    fn leaves_trace(&self, record: &[u8]) -> bool {
        self.dialect.remembers_quotes() && self.dialect.has_quote(&record[record.len().saturating_sub(1)..])
    }

    fn heeds_trace(&self, record: &[u8]) -> bool {
        self.dialect.remembers_quotes() && self.dialect.has_no_value(record)
    }

    fn has_unambiguous_fields(&self, record: &[u8]) -> bool {
        let Some(mut fields) = self.dialect.fields(record) else { return false };
        let most = self.targets.len().max(self.forgives_below);
        (0..most).any(|_| fields.skip().is_none() || fields.is_done()) && fields.is_done()
    }

    fn parse(&self, records: &[&[u8]], twin: &JvmCallback) -> Result<Parsed> {
        let mut texts = vec![vec![None; records.len()]; self.types.len()];
        let mut converter = FieldConverter::new(&self.options, twin);
        let mut short_records = Vec::new();
        for (row, record) in records.iter().enumerate() {
            match self.split(record, row, &mut texts) {
                None => converter.doubtful.push(row),
                Some(count) if count < self.targets.len() => short_records.push((row, count)),
                Some(_) => {}
            }
        }
        let (mut columns, mut present) = (Vec::new(), Vec::new());
        for (column, position) in texts.iter_mut().map(Vec::as_mut_slice).zip(&self.types).zip(&self.positions) {
            let Some(position) = position else {
                columns.push(new_null_array(&column.1.arrow(), records.len()));
                continue;
            };
            let mut missing =
                short_records.iter().filter(|(_, count)| count <= position).map(|(row, _)| *row).collect();
            columns.push(self.convert(column, records, &mut missing, &mut converter)?);
            if !missing.is_empty() {
                let mut having = BooleanBufferBuilder::new(records.len());
                having.append_n(records.len(), true);
                missing.into_iter().for_each(|row| having.set_bit(row, false));
                present.push((columns.len() - 1, having.finish()));
            }
        }
        Ok(Parsed { columns, doubtful: converter.doubtful, present, tests_at_last_column: true })
    }
}

fn from_csv(call: &Signature) -> Result<Kernel> {
    let SparkType::Struct(members) = call.result else { return Err(call.unsupported()) };
    let parser = CsvParser::new(Options::of_call(call)?, members.iter().map(|(_, of)| of.clone()).collect());
    let (is_first, twin_state) = (AtomicBool::new(true), Mutex::new(TwinState::default()));
    kernel(move |args| {
        parse_rows(args, |records, twin| {
            let mut parsed = parser.parse(records, twin)?;
            parsed.doubtful.extend((0..records.len()).filter(|index| !parser.is_record(records[*index])));
            if records.first().is_some_and(|first| is_first.swap(false, Relaxed) && first.starts_with(BYTE_ORDER_MARK))
            {
                parsed.doubtful.push(0);
            }
            parsed.add_related_records(records, &parser, &mut lock(&twin_state));
            Ok(parsed)
        })
    })
}
