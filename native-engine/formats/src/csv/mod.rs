//! Parses and writes CSV in Spark's dialect, for files and for `from_csv` and `to_csv`.
//!
//! A record that this parser cannot be sure of is *doubtful*, and goes to Spark's parser; see
//! [`crate::records::parser`].

mod fields;
mod values;
mod write;

use std::borrow::Cow;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{ArrayRef, UInt32Array, new_null_array};
use arrow::compute::take;
use datafusion_common::Result;
use firesteel_columns::{SparkType, struct_array};
use firesteel_expressions::catalog::Family;
use firesteel_expressions::kernel::{Kernel, Signature, kernel};
use firesteel_expressions::records::Options;
use firesteel_jvm::JvmCallback;

use self::fields::Dialect;
use self::values::FieldConverter;
use crate::records::parser::{BYTE_ORDER_MARK, Parsed, RecordParser};

pub const FAMILIES: &[Family] = &[Family::of(&[("from_csv", from_csv), ("to_csv", write::to_csv)])];

/// The text of a field, or `None` for a null.
type FieldText<'a> = Option<Cow<'a, [u8]>>;

/// Besides those of [`Dialect`] and [`FieldConverter`], its options are:
///
/// - `fields`: how many a record has.
/// - `positions`: for each column, the field that it is read from, or a dash if it is always null.
/// - `prunesBelow`: in a record shorter than this, Spark does not count the fields after the last wanted.
/// - `comment`: what a line that is no record starts with.
pub struct CsvParser {
    dialect: Dialect,
    options: Options,
    types: Vec<SparkType>,
    positions: Vec<Option<usize>>,
    /// For each field of a record, the column that it is read into, if any.
    targets: Vec<Option<usize>>,
    /// The number of fields up to and including the last wanted one.
    needed: usize,
    prunes_below: usize,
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
            comment: options.character("comment"),
            options,
            types,
            positions,
            targets,
        }
    }

    /// Puts each wanted field into its column. Returns `None` if the record is doubtful.
    #[inline]
    fn split<'a>(&'a self, record: &'a [u8], row: usize, texts: &mut [Vec<FieldText<'a>>]) -> Option<()> {
        let is_pruned = record.len() < self.prunes_below;
        let targets = if is_pruned { &self.targets[..self.needed] } else { &self.targets[..] };
        let mut fields = self.dialect.fields(record)?;
        for target in targets {
            match target {
                Some(column) => texts[*column][row] = fields.read()?,
                None => fields.skip()?,
            }
        }
        (is_pruned || fields.is_done()).then_some(())
    }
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

    fn has_unambiguous_fields(&self, record: &[u8]) -> bool {
        let Some(mut fields) = self.dialect.fields(record) else { return false };
        (0..self.targets.len()).all(|_| fields.skip().is_some()) && fields.is_done()
    }

    fn parse(&self, records: &[&[u8]], twin: &JvmCallback) -> Result<Parsed> {
        let mut texts = vec![vec![None; records.len()]; self.types.len()];
        let mut doubtful = Vec::new();
        for (row, record) in records.iter().enumerate() {
            if self.split(record, row, &mut texts).is_none() {
                doubtful.push(row);
            }
        }
        let mut converter = FieldConverter { options: &self.options, twin, doubtful };
        let mut columns = Vec::new();
        for ((texts, of), position) in texts.iter().zip(&self.types).zip(&self.positions) {
            columns.push(match position {
                Some(_) => converter.column(texts, of)?,
                None => new_null_array(&of.arrow(), records.len()),
            });
        }
        Ok(Parsed { columns, doubtful: converter.doubtful, present: Vec::new() })
    }
}

fn from_csv(call: &Signature) -> Result<Kernel> {
    let SparkType::Struct(members) = call.result else { return Err(call.unsupported()) };
    let parser = CsvParser::new(Options::of_call(call)?, members.iter().map(|(_, of)| of.clone()).collect());
    let (is_first, next_is_affected) = (AtomicBool::new(true), AtomicBool::new(false));
    kernel(move |args| {
        let text = args.strings(0);
        let mut rows = Vec::new();
        let nulls = args.visit(|row| {
            rows.push(row);
            Ok(())
        });
        let records: Vec<_> = rows.iter().map(|row| text(*row)).collect();
        let mut parsed = parser.parse(&records, args.twin)?;
        parsed.doubtful.extend((0..records.len()).filter(|index| !parser.is_record(records[*index])));
        if records.first().is_some_and(|first| is_first.swap(false, Relaxed) && first.starts_with(BYTE_ORDER_MARK)) {
            parsed.doubtful.push(0);
        }
        let mut is_affected = next_is_affected.load(Relaxed);
        parsed.add_affected_records(&records, &parser, &mut is_affected);
        next_is_affected.store(is_affected, Relaxed);
        args.asked.extend(parsed.doubtful.iter().map(|index| rows[*index]));

        let mut record_of_row = vec![None; args.rows];
        rows.iter().zip(0..).for_each(|(row, index)| record_of_row[*row] = Some(index));
        let record_of_row = UInt32Array::from(record_of_row);
        let spread = |column: &ArrayRef| Ok(take(column, &record_of_row, None)?);
        struct_array(parsed.columns.iter().map(spread).collect::<Result<_>>()?, nulls)
    })
}
