//! Encodes stripes with the encodings and statistics that ORC's Java library would choose. That library then appends
//! them to the file, and writes the footer.

mod column;
mod integers;
mod metadata;
mod statistics;
mod streams;
mod strings;
mod values;

use std::sync::Arc;

use arrow::array::ArrayRef;
use datafusion_common::Result;
use firesteel_columns::{SparkType, struct_array};
use firesteel_jvm::rebase::Rebase;
use firesteel_jvm::{Jvm, JvmCallback};
use firesteel_proto::orc_segment::Kind;
use firesteel_proto::{FileSegment, Message, OrcSegment, OrcStripe, OrcStripeStart, OrcWrite, OrcZone, file_segment};

use self::column::{ColumnWriter, EncodedColumn};
use self::streams::{Blocks, EncodedStream};
use super::{StreamKind, describe_zone, utc};
use crate::write::{FileEncoder, Segments};

/// What the writers of all columns share.
struct Context {
    blocks: Blocks,
    dictionary_threshold: f64,
    /// `None` if dates and timestamps are stored as they are.
    local_times: Option<LocalTimes>,
    /// The zone in which timestamps are stored.
    zone: OrcZone,
}

struct LocalTimes {
    to_julian: Rebase,
    for_statistics: Rebase,
}

impl Context {
    fn in_stored_calendar(&self, times: &ArrayRef) -> Result<ArrayRef> {
        self.local_times.as_ref().map_or_else(|| Ok(Arc::clone(times)), |local| local.to_julian.apply(times))
    }

    /// Statistics give the local time of an instant.
    fn local_millis(&self, millis: ArrayRef) -> Result<ArrayRef> {
        match &self.local_times {
            Some(local) if !self.zone.is_utc => local.for_statistics.apply_to_all(&millis),
            _ => Ok(millis),
        }
    }
}

pub struct OrcEncoder {
    how: OrcWrite,
    row_type: SparkType,
    context: Context,
    /// The columns of the current stripe, as one struct.
    root: ColumnWriter,
    rows: usize,
}

impl OrcEncoder {
    pub fn new(how: &OrcWrite, types: &[SparkType], jvm: &Arc<dyn Jvm>) -> Result<Self> {
        let rebase = |id| Rebase { callback: JvmCallback::new(jvm, id).into(), zone: String::new() };
        let local_times = how.local_times.map(|callbacks| LocalTimes {
            to_julian: rebase(callbacks.callback),
            for_statistics: rebase(callbacks.statistics_callback),
        });
        let mut row_type = SparkType::Struct(types.iter().map(|of| (String::new(), of.clone())).collect());
        let zone = match &local_times {
            Some(local) => describe_zone(&local.to_julian.callback, b"")?,
            None => {
                store_as_timestamps(&mut row_type);
                utc()
            }
        };
        let blocks = Blocks::new(how.codec(), how.level, how.block_bytes as usize)?;
        let context = Context { blocks, dictionary_threshold: how.dictionary_threshold, local_times, zone };
        Ok(Self { how: *how, root: ColumnWriter::new(&row_type)?, row_type, context, rows: 0 })
    }

    fn rows_in_group(&self) -> usize {
        self.rows % self.how.row_group_rows as usize
    }

    /// A stripe has the indexes of its columns, their data, and then its footer.
    fn lay_out(&mut self, columns: Vec<EncodedColumn>) -> Result<(OrcStripeStart, Vec<Vec<u8>>)> {
        let mut footer = metadata::StripeFooter {
            writer_time_zone: has_timestamps(&self.row_type).then(|| self.context.zone.name.clone()),
            ..Default::default()
        };
        let mut statistics = metadata::StripeStatistics::default();
        let (mut indexes, mut data, mut floats) = (Vec::new(), Vec::new(), Vec::new());
        for (id, column) in (0..).zip(columns) {
            indexes.push((id, self.context.blocks.whole(StreamKind::RowIndex, column.row_index().encode_to_vec())?));
            footer.columns.push(column.encoding);
            let bytes_on_disk = Some(column.streams.iter().map(EncodedStream::length).sum());
            statistics.columns.push(metadata::ColumnStatistics { bytes_on_disk, ..column.total.to_proto() });
            floats.extend(column.total.floats_of(id));
            data.extend(column.streams.into_iter().map(|stream| (id, stream)));
        }
        let total = |streams: &[(u32, EncodedStream)]| streams.iter().map(|(_, stream)| stream.length()).sum();
        let (index_bytes, data_bytes) = (total(&indexes), total(&data));
        let mut pieces = Vec::new();
        for (column, stream) in indexes.into_iter().chain(data) {
            let (kind, length) = (stream.kind as u32, stream.length());
            footer.streams.push(metadata::Stream { kind: Some(kind), column: Some(column), length: Some(length) });
            pieces.extend(stream.blocks);
        }
        let footer = self.context.blocks.whole(StreamKind::Data, footer.encode_to_vec())?;
        let (footer_bytes, rows) = (footer.length(), self.rows as u64);
        pieces.extend(footer.blocks);
        let stripe = OrcStripe { index_bytes, data_bytes, footer_bytes, rows, ..OrcStripe::default() };
        Ok((OrcStripeStart { stripe: Some(stripe), statistics: statistics.encode_to_vec(), floats }, pieces))
    }
}

/// Spark's own writer stores a timestamp without a zone as a mere number.
fn store_as_timestamps(of: &mut SparkType) {
    match of {
        SparkType::Array(element) => store_as_timestamps(element),
        SparkType::Map(key, value) => [key, value].into_iter().for_each(|part| store_as_timestamps(part)),
        SparkType::Struct(members) => members.iter_mut().for_each(|(_, of)| store_as_timestamps(of)),
        SparkType::TimestampNtz => *of = SparkType::Timestamp,
        _ => {}
    }
}

fn has_timestamps(of: &SparkType) -> bool {
    match of {
        SparkType::Array(element) => has_timestamps(element),
        SparkType::Map(key, value) => has_timestamps(key) || has_timestamps(value),
        SparkType::Struct(members) => members.iter().any(|(_, of)| has_timestamps(of)),
        flat => *flat == SparkType::Timestamp,
    }
}

fn segment(rows: usize, kind: Kind) -> FileSegment {
    FileSegment { rows: rows as u64, kind: Some(file_segment::Kind::Orc(OrcSegment { kind: Some(kind) })) }
}

impl FileEncoder for OrcEncoder {
    fn write(&mut self, columns: &[ArrayRef], rows: usize, out: &mut Segments) -> Result<usize> {
        let stripe_rows = self.how.stripe_rows as usize;
        let rows = rows.min(self.how.row_group_rows as usize - self.rows_in_group()).min(stripe_rows - self.rows);
        let row = struct_array(columns.iter().map(|column| column.slice(0, rows)).collect(), None)?;
        self.root.write(&row, &mut self.context)?;
        self.rows += rows;
        if self.rows_in_group() == 0 {
            self.root.end_row_group(&mut self.context)?;
        }
        if self.rows == stripe_rows || self.held_bytes() >= self.how.stripe_bytes as usize {
            self.flush(out)?;
        }
        Ok(rows)
    }

    fn flush(&mut self, out: &mut Segments) -> Result<()> {
        if self.rows == 0 {
            return Ok(());
        } else if self.rows_in_group() > 0 {
            self.root.end_row_group(&mut self.context)?;
        }
        let mut columns = Vec::new();
        std::mem::replace(&mut self.root, ColumnWriter::new(&self.row_type)?)
            .finish(&mut self.context, &mut columns)?;
        let (start, pieces) = self.lay_out(columns)?;
        out.push_back(segment(std::mem::take(&mut self.rows), Kind::Start(start)));
        out.extend(pieces.into_iter().map(|piece| segment(0, Kind::Piece(piece))));
        Ok(())
    }

    fn held_bytes(&self) -> usize {
        self.root.held_bytes()
    }
}
