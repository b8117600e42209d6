//! Timestamps in JSON.

use std::sync::Arc;

use crate::functions::datetime::pattern::{Parsed, Pattern};
use crate::functions::datetime::zone::Zone;
use crate::kernel::{Args, Cell, Otherwise};

/// Without a format, Spark reads what a cast reads. These are the usual forms.
const USUAL: [&str; 6] = [
    "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "yyyy-MM-dd'T'HH:mm:ssXXX",
    "yyyy-MM-dd HH:mm:ss",
    "yyyy-MM-dd'T'HH:mm:ss",
    "yyyy-MM-dd HH:mm:ss.SSSSSS",
    "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
];

pub struct Timestamps {
    /// `None` for timestamps without a zone.
    zone: Option<Arc<Zone>>,
    patterns: Vec<Pattern>,
    has_format: bool,
}

/// The second and third arguments are the zone and `timestampFormat`, which is empty if unset.
fn zone(args: &Args, zoned: bool) -> Cell<Option<Arc<Zone>>> {
    zoned.then(|| Zone::named(args.strings(1)(0), args.twin, Otherwise::Ask)).transpose()
}

fn format<'a>(args: &Args<'a>, zoned: bool) -> Option<&'a [u8]> {
    Some(args.strings(2)(0)).filter(|format| zoned && !format.is_empty())
}

impl Timestamps {
    pub fn for_reading(args: &Args, zoned: bool) -> Cell<Self> {
        let (zone, format) = (zone(args, zoned)?, format(args, zoned));
        let formats = format.map_or_else(|| USUAL.map(str::as_bytes).to_vec(), |format| vec![format]);
        let patterns = formats.into_iter().map(Pattern::for_parsing).collect::<Cell<_>>()?;
        Ok(Self { zone, patterns, has_format: format.is_some() })
    }

    pub fn for_writing(args: &Args, zoned: bool) -> Cell<Self> {
        let (zone, format) = (zone(args, zoned)?, format(args, zoned));
        let usual = if zoned { "yyyy-MM-dd'T'HH:mm:ss.SSSXXX" } else { "yyyy-MM-dd'T'HH:mm:ss.SSS" };
        let patterns = vec![Pattern::for_formatting(format.unwrap_or(usual.as_bytes()))?];
        Ok(Self { zone, patterns, has_format: format.is_some() })
    }

    pub fn read(&self, text: &[u8]) -> Option<i64> {
        // Patterns ignore case, and casts do not.
        if !self.has_format && text.iter().any(u8::is_ascii_lowercase) {
            return None;
        }
        let Parsed { local, offset } =
            self.patterns.iter().find_map(|pattern| pattern.parse(text, Otherwise::Ask).ok())?;
        match (&self.zone, offset) {
            (Some(_), Some(offset)) => Some(local - offset),
            (Some(zone), None) => zone.instant(local).ok(),
            (None, _) => offset.is_none().then_some(local),
        }
    }

    pub fn write(&self, timestamp: i64, out: &mut Vec<u8>) -> Cell<()> {
        let local = self.zone.as_ref().map_or(Ok(timestamp), |zone| zone.local(timestamp))?;
        self.patterns[0].format(local, local - timestamp, out)
    }
}
