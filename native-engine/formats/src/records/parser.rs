//! What the parsers of CSV, JSON and plain text have in common.
//!
//! A parser reads only the ordinary records. It names the others as doubtful, and Spark's own parser
//! gives their rows or its error. So a dialect's oddities cost speed, never exactness.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray};
use arrow::buffer::BooleanBuffer;
use datafusion_common::Result;
use firesteel_jvm::JvmCallback;

pub trait RecordParser: Send + Sync {
    /// Spark passes over some lines, such as blank ones.
    fn is_record(&self, line: &[u8]) -> bool;

    /// Whether Spark's parser is left in disorder by a doubtful record, and so misreads the next.
    fn disturbs_next(&self, _record: &[u8]) -> bool {
        false
    }

    /// Whether a record's extent is beyond doubt, whatever its values.
    fn has_plain_fields(&self, _record: &[u8]) -> bool {
        true
    }

    /// `twin` is asked for the rules of time zones.
    fn parse(&self, records: &[&[u8]], twin: &JvmCallback) -> Result<Parsed>;
}

pub struct Parsed {
    /// A row for each record.
    pub columns: Vec<ArrayRef>,
    /// The records whose rows mean nothing, in any order and perhaps several times.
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

    /// Adds the records that follow a disturbing one. `is_disturbed` carries that from one run to the next.
    pub fn spread_doubt(&mut self, records: &[&[u8]], parser: &dyn RecordParser, is_disturbed: &mut bool) {
        if records.is_empty() {
            return;
        }
        self.doubtful.extend(std::mem::take(is_disturbed).then_some(0));
        for index in 0..self.doubtful.len() {
            let record = self.doubtful[index];
            match parser.disturbs_next(records[record]) {
                true if record + 1 < records.len() => self.doubtful.push(record + 1),
                true => *is_disturbed = true,
                false => {}
            }
        }
    }
}

/// Hadoop drops this from the start of a file, and Spark's CSV parser from the first line that it sees.
pub const BYTE_ORDER_MARK: &[u8] = "\u{FEFF}".as_bytes();

/// Each line is a string, whatever its bytes.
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
