//! Writes lines that an expression has made: CSV, JSON or plain text.

use arrow::array::{ArrayRef, AsArray};
use datafusion_common::Result;
use firesteel_proto::{FileSegment, file_segment};

use crate::write::{FileEncoder, OUTPUT_BYTES, Segments};

/// Appends a separator to each line. A null counts as a row, but writes no line.
pub struct LineEncoder {
    pub separator: Vec<u8>,
}

impl FileEncoder for LineEncoder {
    fn write(&mut self, columns: &[ArrayRef], _: usize, out: &mut Segments) -> Result<usize> {
        let mut text = Vec::new();
        let mut rows = 0;
        for line in columns[0].as_binary_view() {
            rows += 1;
            if let Some(line) = line {
                text.extend_from_slice(line);
                text.extend_from_slice(&self.separator);
            }
            if text.len() >= OUTPUT_BYTES {
                break;
            }
        }
        out.push_back(FileSegment { rows: rows as u64, kind: Some(file_segment::Kind::Text(text)) });
        Ok(rows)
    }

    fn flush(&mut self, _: &mut Segments) -> Result<()> {
        Ok(())
    }

    fn held_bytes(&self) -> usize {
        0
    }
}
