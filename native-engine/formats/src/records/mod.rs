//! Reads files of text with a record on each line: CSV, JSON lines and plain text.
//!
//! [`parser`] explains which records are *doubtful*, and are left to Spark's parser.

mod lines;
pub mod parser;
#[cfg(test)]
mod tests;
mod twin;
pub mod write;

use std::io::BufReader;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use firesteel_columns::SparkType;
use firesteel_columns::columnar::Field;
use firesteel_expressions::pace::{Pace, Repetition};
use firesteel_expressions::records::Options;
use firesteel_jvm::{JvmCallback, Request, interrupt};
use firesteel_proto::record_read::{Lines as LineSource, Syntax};
use firesteel_proto::{Message, RecordRead};
use firesteel_runtime::Metric;
use firesteel_runtime::batch::BATCH_ROWS;
use flate2::bufread::MultiGzDecoder;

use self::lines::{LineBlock, LineEnding, Lines};
use crate::csv::CsvParser;
use crate::error::{AnyError, declined};
use crate::json::JsonLines;
use crate::records::parser::{BYTE_ORDER_MARK, RecordParser, TextLines};
use crate::scan::bytes::SequentialReader;
use crate::scan::columns::pick;
use crate::scan::{Format, RowFilters, SplitReader, SplitRequest};

/// A run has at most this many values, even if most are nulls that take no room in the file.
const MAX_VALUES: usize = 1 << 19;

/// A multi-line file is parsed twice; see `open`. Under a limit, that is not worth it for a file larger than this.
const SMALL_FILE: u64 = 1 << 20;

#[derive(Clone)]
pub struct RecordFormat(Arc<Settings>);

struct Settings {
    parser: Box<dyn RecordParser>,
    types: Vec<SparkType>,
    twin: JvmCallback,
    ending: LineEnding,
    has_header: bool,
    is_multi_line: bool,
    max_rows: usize,
}

impl RecordFormat {
    pub fn new(how: &RecordRead, fields: &[Field], twin: JvmCallback) -> Self {
        let options = Options(how.options.clone());
        let types: Vec<_> = fields.iter().map(|field| field.of.clone()).collect();
        let ending = match how.line_separator.as_slice() {
            _ if how.is_multi_line => LineEnding::OutsideQuotes {
                quote: options.character("quote"),
                escape: options.character("escape"),
                has_return: None,
            },
            [] => LineEnding::Any,
            separator => LineEnding::Separator(separator.into()),
        };
        let parser: Box<dyn RecordParser> = match how.syntax() {
            Syntax::Text => Box::new(TextLines { is_wanted: !fields.is_empty() }),
            Syntax::Csv => Box::new(CsvParser::new(options, types.clone())),
            Syntax::Json => Box::new(JsonLines::new(
                options,
                fields.iter().map(|field| (field.name.clone(), field.of.clone())).collect(),
            )),
        };
        let max_rows = (MAX_VALUES / fields.iter().map(nested_field_count).sum::<usize>().max(1)).clamp(1, BATCH_ROWS);
        Self(Arc::new(Settings {
            parser,
            types,
            twin,
            ending,
            has_header: how.has_header,
            is_multi_line: how.is_multi_line,
            max_rows,
        }))
    }

    fn reader(&self, request: &SplitRequest) -> Result<RecordReader, AnyError> {
        let SplitRequest { split, file, .. } = *request;
        let settings = &self.0;
        let answer = settings.twin.send(Request::OpenLines, &split.encode_to_vec())?.unwrap_or_default();
        let bytes = split.start..split.start + split.length;
        let ending = settings.ending.clone();
        let lines = match answer.first().and_then(|source| LineSource::try_from(i32::from(*source)).ok()) {
            Some(LineSource::Plain) => {
                Some(Lines::new(Box::new(SequentialReader::new(file, bytes.start)), ending, bytes))
            }
            Some(LineSource::Gzip) => {
                let compressed = BufReader::with_capacity(256 << 10, SequentialReader::new(file, bytes.start));
                Some(Lines::new(Box::new(MultiGzDecoder::new(compressed)), ending, 0..u64::MAX))
            }
            _ if settings.is_multi_line => return Err(declined("only Hadoop knows the codec of a multi-line file")),
            _ => None,
        };
        if lines.is_some() {
            file.require_listed_size()?;
        }
        Ok(RecordReader {
            settings: Arc::clone(settings),
            row_filters: request.row_filters.clone(),
            lines,
            block: LineBlock::default(),
            next_line: 0,
            expects_header: settings.has_header && split.start == 0,
            columns: Vec::new(),
            pace: Pace::blocking(Repetition::Unnoticed).at_most(settings.max_rows.min(request.max_rows)),
            rows_read: 0,
            has_failed: false,
            is_first: true,
            next_is_affected: false,
        })
    }
}

/// The number of fields in a type, including the field itself and all nested ones.
fn nested_field_count(field: &Field) -> usize {
    1 + field.children.iter().map(nested_field_count).sum::<usize>()
}

impl Format for RecordFormat {
    fn open(&self, request: &SplitRequest) -> Result<Box<dyn SplitReader>, AnyError> {
        if self.0.is_multi_line {
            if request.stops_early && request.file.size() > SMALL_FILE {
                return Err(declined("a limit may want little of a multi-line file"));
            }
            // After a doubtful record, only Spark knows where the next one starts. So a first pass over the whole
            // file checks that it has none, before any row is output.
            let mut first_pass = self.reader(request)?;
            while first_pass.advance()?.is_some() {}
        }
        let reader = self.reader(request)?;
        request.metrics.add(Metric::BytesRead, request.split.length as usize);
        Ok(Box::new(reader))
    }
}

struct RecordReader {
    settings: Arc<Settings>,
    row_filters: RowFilters,
    /// `None` if the JVM reads the lines and sends them in chunks.
    lines: Option<Lines>,
    block: LineBlock,
    next_line: usize,
    /// Limits how many lines are parsed at once, because the elements of arrays may take far more memory than their
    /// text.
    pace: Pace,
    expects_header: bool,
    /// The columns of the current run.
    columns: Vec<ArrayRef>,
    rows_read: u64,
    /// Spark's parser has failed on the record after the current run, so the next `advance` must fail.
    has_failed: bool,
    /// No record has been seen yet.
    is_first: bool,
    /// The previous run's last record affects how Spark's parser reads the next one.
    next_is_affected: bool,
}

impl RecordReader {
    fn next_block(&mut self) -> Result<Option<LineBlock>, AnyError> {
        Ok(match &mut self.lines {
            Some(lines) => lines.next_block()?,
            None => self.settings.twin.send(Request::ReadLines, &[])?.map(LineBlock::of_chunk),
        })
    }

    /// Parses some of the block's lines, and returns the number of their rows.
    fn parse(&mut self) -> Result<usize, AnyError> {
        let Settings { parser, types, twin, is_multi_line, .. } = self.settings.as_ref();
        let (text, unparsed) = (&self.block.bytes, &self.block.lines[self.next_line..]);
        let first_lines = |count: usize| unparsed[..count].iter().map(|line| &text[line.clone()]);
        let parse_first = |count: usize| {
            let mut records: Vec<_> = first_lines(count).filter(|line| parser.is_record(line)).collect();
            let header = (self.expects_header && !records.is_empty()).then(|| records.remove(0));
            parser.parse(&records, twin).map(|parsed| (header, records, parsed))
        };
        let ((header, records, mut parsed), count) = self.pace.run(unparsed.len(), parse_first)?;
        self.next_line += count;
        // A quote in a comment line is counted when the record's end is searched, so the comment may have swallowed
        // later lines.
        if *is_multi_line
            && first_lines(count).any(|line| !parser.is_record(line) && line.iter().any(|byte| b"\r\n".contains(byte)))
        {
            return Err(declined("a comment of a multi-line file has a quote or another line end"));
        }
        let first = header.or(records.first().copied());
        if first.is_some_and(|first| std::mem::take(&mut self.is_first) && first.starts_with(BYTE_ORDER_MARK)) {
            return Err(declined("the first record of a split starts with a byte order mark"));
        }
        if let Some(header) = header {
            self.expects_header = false;
            if !*is_multi_line {
                twin.send(Request::CheckHeader, header)?;
            }
            let is_doubtful = if *is_multi_line {
                !parser.has_unambiguous_fields(header)
            } else {
                parser.affects_next_record(header)
            };
            if is_doubtful {
                return Err(declined("the header is doubtful"));
            }
        }
        if *is_multi_line && !parsed.doubtful.is_empty() {
            return Err(declined("a record of a multi-line file is doubtful"));
        }
        parsed.add_affected_records(&records, parser.as_ref(), &mut self.next_is_affected);
        // Spark's reader of JSON tests a filter only once it has met all of the filter's fields.
        let tested = |columns: &[usize]| parsed.having(columns, records.len());
        let passing = self.row_filters.passing(&parsed.columns, records.len(), tested)?;
        let resolved = twin::resolve(parsed, &records, &passing, types, twin)?;
        (self.columns, self.has_failed) = (resolved.columns, resolved.fails_next);
        Ok(resolved.rows)
    }
}

impl SplitReader for RecordReader {
    fn advance(&mut self) -> Result<Option<Range<u64>>, AnyError> {
        if self.has_failed {
            return Err("Spark's parser has failed on a record".into());
        }
        while self.next_line == self.block.lines.len() {
            interrupt::check()?;
            self.block = LineBlock::default();
            self.next_line = 0;
            let Some(block) = self.next_block()? else { return Ok(None) };
            self.block = block;
        }
        let first = self.rows_read;
        self.rows_read += self.parse()? as u64;
        Ok(Some(first..self.rows_read))
    }

    fn column(&mut self, index: usize, rows: Option<&[u32]>) -> Result<Option<ArrayRef>, AnyError> {
        Ok(Some(pick(&self.columns[index], rows)?))
    }
}
