//! The kernel of `to_csv`, which also produces the lines of CSV files.

use arrow::array::{Array, ArrayRef, AsArray};
use datafusion_common::Result;
use firesteel_columns::SparkType;
use firesteel_expressions::functions::cast::print::{Printer, atomic, printer};
use firesteel_expressions::functions::string::valid;
use firesteel_expressions::kernel::{Kernel, Otherwise, RowResult, Signature, kernel};
use firesteel_expressions::records::Options;
use firesteel_expressions::records::times::time_printer;
use firesteel_jvm::JvmCallback;

/// Besides those for dates and times, its options are:
///
/// - `delimiter`, `quote`, `escape`, `comment`, `quoteAll`, `ignoreLeadingWhiteSpace` and
///   `ignoreTrailingWhiteSpace`, as Spark has them.
/// - `null` and `empty`: what Spark writes for such a field.
/// - `lineSep`: a field with any of its characters is quoted.
struct WriteDialect {
    delimiter: u8,
    quote: u8,
    escape: u8,
    comment: u8,
    quotes_all: bool,
    trims_start: bool,
    trims_end: bool,
    line_separator: Vec<u8>,
    null: Vec<u8>,
    empty: Vec<u8>,
    /// For each byte, whether a field that contains it needs the slow path of `quote_and_escape`.
    is_special: [bool; 256],
}

pub fn to_csv(call: &Signature) -> Result<Kernel> {
    let SparkType::Struct(members) = call.argument(0).clone() else { return Err(call.unsupported()) };
    let options = Options::of_call(call)?;
    let dialect = WriteDialect::new(&options).ok_or_else(|| call.unsupported())?;
    kernel(move |args| {
        let value = &args.values[0];
        let (columns, mask) = (value.array.as_struct().columns(), value.index_mask());
        let printers = columns.iter().zip(&members).map(|(column, (_, of))| text_of(column, of, &options, args.twin));
        let printers: Vec<_> = printers.collect::<Result<_>>()?;
        let nulls: Vec<_> = columns.iter().map(|column| column.nulls()).collect();
        args.each_string(|row, out| {
            for (index, (print, nulls)) in printers.iter().zip(&nulls).enumerate() {
                out.extend((index > 0).then_some(dialect.delimiter));
                if nulls.is_some_and(|nulls| nulls.is_null(row & mask)) {
                    out.extend(&dialect.null);
                } else {
                    let start = out.len();
                    print(row & mask, out)?;
                    dialect.quote_and_escape(out, start)?;
                }
            }
            // Spark omits an empty line, and quotes a line that would look like a comment. Both cases go to the twin.
            if out.first().is_none_or(|first| *first == dialect.comment) { Err(Otherwise::Ask) } else { Ok(()) }
        })
    })
}

fn text_of<'a>(column: &'a ArrayRef, of: &SparkType, options: &Options, twin: &JvmCallback) -> Result<Printer<'a>> {
    match of {
        SparkType::String => {
            let strings = column.as_binary_view();
            printer(|index, out| valid(strings.value(index)).map(|text| out.extend(text.as_bytes())))
        }
        SparkType::Date | SparkType::Timestamp | SparkType::TimestampNtz => time_printer(column, of, options, twin),
        _ => atomic(column, of, false),
    }
}

impl WriteDialect {
    fn new(options: &Options) -> Option<Self> {
        let (delimiter, quote, escape) =
            (options.character("delimiter")?, options.character("quote")?, options.character("escape")?);
        let line_separator = options.text("lineSep").to_vec();
        let is_special = |byte: u8| {
            byte < 0x20 || [delimiter, quote, escape].iter().chain(&line_separator).any(|mark| *mark == byte)
        };
        Some(Self {
            delimiter,
            quote,
            escape,
            comment: options.character("comment")?,
            quotes_all: options.flag("quoteAll"),
            trims_start: options.flag("ignoreLeadingWhiteSpace"),
            trims_end: options.flag("ignoreTrailingWhiteSpace"),
            null: options.text("null").into(),
            empty: options.text("empty").into(),
            is_special: std::array::from_fn(|byte| is_special(byte as u8)),
            line_separator,
        })
    }

    /// Trims, quotes and escapes the field at the end of `out`.
    #[inline]
    fn quote_and_escape(&self, out: &mut Vec<u8>, start: usize) -> RowResult<()> {
        let text = &out[start..];
        let is_not_space = |edge: Option<&u8>| edge.is_some_and(|byte| *byte != b' ');
        let has_special = text.iter().fold(false, |found, byte| found | self.is_special[usize::from(*byte)]);
        if is_not_space(text.first()) && is_not_space(text.last()) && !has_special && !self.quotes_all {
            return Ok(());
        } else if text.is_empty() {
            out.extend(&self.empty);
            return Ok(());
        }
        let text = out.split_off(start);
        // These cases go to the twin: Spark looks for the line separator even in spaces that it trims, and matches a
        // non-ASCII separator by whole characters rather than bytes.
        let is_odd_separator =
            |byte: &u8| self.line_separator.contains(byte) && !byte.is_ascii_graphic() && *byte != b'\n';
        if text.iter().any(is_odd_separator) {
            return Err(Otherwise::Ask);
        }
        let text = self.trimmed(&text)?;
        let needs_quotes =
            |byte: &u8| [self.delimiter, self.quote].contains(byte) || self.line_separator.contains(byte);
        if !self.quotes_all && !text.iter().any(needs_quotes) {
            out.extend(text);
            return Ok(());
        }
        out.push(self.quote);
        for byte in text {
            out.extend((*byte == self.quote).then_some(self.escape));
            out.push(*byte);
        }
        out.push(self.quote);
        Ok(())
    }

    /// Trims the field's spaces. Leaves the row to the twin if Spark's writer has special rules for the field.
    fn trimmed<'a>(&self, text: &'a [u8]) -> RowResult<&'a [u8]> {
        let start = if self.trims_start { text.iter().take_while(|byte| **byte == b' ').count() } else { 0 };
        let spaces =
            if self.trims_end { text[start..].iter().rev().take_while(|byte| **byte == b' ').count() } else { 0 };
        let text = &text[start..text.len() - spaces];
        let is_known = |byte: &u8| match *byte {
            // Spark turns a line feed into the separator.
            b'\n' => self.line_separator == b"\n",
            b'\t' => true,
            other => other >= b' ' && (other != self.escape || other == self.quote),
        };
        let has_plain_edges = [text.first(), text.last()].iter().all(|edge| edge.is_some_and(|byte| *byte >= b' '));
        // After trimming, a field may start like a comment although it did not before.
        let is_comment = text.first() == Some(&self.comment);
        if has_plain_edges && !is_comment && text.iter().all(is_known) { Ok(text) } else { Err(Otherwise::Ask) }
    }
}
