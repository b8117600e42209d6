//! What the parsers of CSV, JSON and plain text have in common.
//!
//! Our parsers read only ordinary records. A record is *doubtful* if it is malformed, or so unusual that Spark might
//! read it differently. Doubtful records go to the twin, Spark's own parser, which returns their rows or raises its
//! error. So the oddities of a dialect make reading slower, but never change the result.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray};
use arrow::buffer::BooleanBuffer;
use datafusion_common::Result;
use firesteel_jvm::JvmCallback;

pub trait RecordParser: Send + Sync {
    /// Whether a line is a record at all. Spark skips some lines, such as blank ones.
    fn is_record(&self, line: &[u8]) -> bool;

    /// Whether this doubtful record leaves state in Spark's parser that changes how it reads the next record.
    fn affects_next_record(&self, _record: &[u8]) -> bool {
        false
    }

    /// Whether the boundaries of a record and of its fields are certain, whether or not its values can be converted.
    fn has_unambiguous_fields(&self, _record: &[u8]) -> bool {
        true
    }

    /// `twin` is asked for the rules of time zones.
    fn parse(&self, records: &[&[u8]], twin: &JvmCallback) -> Result<Parsed>;
}

pub struct Parsed {
    /// A row for each record.
    pub columns: Vec<ArrayRef>,
    /// The indexes of the doubtful records, in any order and perhaps repeated. Their rows in `columns` are
    /// meaningless.
    pub doubtful: Vec<usize>,
    /// For each column that some records may lack, its index and the records that have it.
    pub present: Vec<(usize, BooleanBuffer)>,
}

impl Parsed {
    /// The records that have all of these columns, even if only as a null.
    pub fn having(&self, columns: &[usize], records: usize) -> BooleanBuffer {
        let relevant = self.present.iter().filter(|(column, _)| columns.contains(column));
        relevant.fold(BooleanBuffer::new_set(records), |all, (_, present)| &all & present)
    }

    /// Marks as doubtful each record that follows a doubtful one for which `affects_next_record` holds.
    /// `next_is_affected` carries that from the last record of one run to the first of the next.
    pub fn add_affected_records(&mut self, records: &[&[u8]], parser: &dyn RecordParser, next_is_affected: &mut bool) {
        if records.is_empty() {
            return;
        }
        self.doubtful.extend(std::mem::take(next_is_affected).then_some(0));
        for index in 0..self.doubtful.len() {
            let record = self.doubtful[index];
            match parser.affects_next_record(records[record]) {
                true if record + 1 < records.len() => self.doubtful.push(record + 1),
                true => *next_is_affected = true,
                false => {}
            }
        }
    }
}

/// Hadoop drops this from the start of a file, and Spark's CSV parser from the first line that it sees.
pub const BYTE_ORDER_MARK: &[u8] = "\u{FEFF}".as_bytes();

/// The parser of the `text` format. Each line is one string, even if it is not valid UTF-8.
pub struct TextLines {
    pub is_wanted: bool,
}

impl RecordParser for TextLines {
    fn is_record(&self, _: &[u8]) -> bool {
        true
    }

    fn parse(&self, records: &[&[u8]], _: &JvmCallback) -> Result<Parsed> {
        let lines = self.is_wanted.then(|| Arc::new(BinaryViewArray::from_iter_values(records)) as ArrayRef);
        Ok(Parsed { columns: lines.into_iter().collect(), doubtful: Vec::new(), present: Vec::new() })
    }
}
