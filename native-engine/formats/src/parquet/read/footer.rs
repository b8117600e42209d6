//! Reads footers. The splits of a file that are being read at the same time share one.

use std::sync::{Arc, Mutex, Weak};

use bytes::Bytes;
use firesteel_runtime::memory::lock;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{FooterTail, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader};

use super::size_checks::checked_schema;
use crate::error::{AnyError, declined};
use crate::scan::bytes::FileBytes;

/// A reader does not keep a larger footer alive for other splits.
const MAX_SHARED_BYTES: usize = 2 << 20;

static IN_USE: Mutex<Vec<Weak<Footer>>> = Mutex::new(Vec::new());

pub struct Footer {
    stored: Bytes,
    pub parsed: ParquetMetaData,
}

impl Footer {
    /// Shared footers are matched by their bytes, not by path, so a replaced file never gets a stale footer.
    pub fn read(file: &FileBytes) -> Result<Arc<Self>, AnyError> {
        let end = file.size().checked_sub(FOOTER_SIZE as u64).ok_or("the file is too small")?;
        let tail = FooterTail::try_from(&file.read_exactly(end, FOOTER_SIZE)?[..])?;
        if tail.is_encrypted_footer() {
            return Err(declined("the file is encrypted"));
        }
        let start = end.checked_sub(tail.metadata_length() as u64).ok_or("the footer is longer than the file")?;
        let stored = file.read_exactly(start, tail.metadata_length())?;
        let in_use: Vec<_> = lock(&IN_USE).iter().filter_map(Weak::upgrade).collect();
        if let Some(same) = in_use.into_iter().find(|footer| footer.stored == stored) {
            return Ok(same);
        }
        let schema = ParquetMetaDataReader::decode_schema(checked_schema(&stored)?)?;
        let options = ParquetMetaDataOptions::new().with_schema(schema);
        let parsed = ParquetMetaDataReader::decode_metadata_with_options(&stored, Some(&options))?;
        let footer = Arc::new(Self { parsed, stored });
        let mut in_use = lock(&IN_USE);
        in_use.retain(|footer| footer.strong_count() > 0);
        in_use.push(Arc::downgrade(&footer));
        Ok(footer)
    }

    pub fn is_worth_keeping(&self) -> bool {
        self.stored.len() <= MAX_SHARED_BYTES
    }
}
