//! Our Snappy decoder beside the `snap` crate's, on the kinds of page that Parquet files hold.

use criterion::Criterion;
use datafusion_common::{DataFusionError, Result, exec_datafusion_err};
use firesteel_expressions::XorShift;
use firesteel_formats::parquet::snappy;

use crate::time;

/// parquet-java ends a page after this many rows.
const PAGE_ROWS: usize = 20_000;
/// With one page, the processor would learn its branches by heart.
const PAGES: usize = 16;

/// A kind of page: its name, whether it holds numbers, and what appends one value in Parquet's encoding.
type PageKind = (&'static str, bool, fn(&mut XorShift, usize, &mut Vec<u8>));

const KINDS: [PageKind; 5] = [
    ("random longs", true, |random, _, page| page.extend(u64::from(random.next_below(10_000_000)).to_le_bytes())),
    ("ascending longs", true, |_, row, page| page.extend((row as u64 / 4).to_le_bytes())),
    ("doubles", true, |random, _, page| page.extend((f64::from(random.next_below(1_000_000)) / 100.0).to_le_bytes())),
    ("dictionary keys", true, |random, _, page| page.push(random.next_below(256) as u8)),
    ("sentences", false, |random, _, page| {
        let sentence = sentence(random);
        page.extend((sentence.len() as u32).to_le_bytes());
        page.extend(sentence);
    }),
];

/// A few words of a small vocabulary, in which some are far more common than others.
fn sentence(random: &mut XorShift) -> Vec<u8> {
    let mut text = Vec::new();
    for _ in 0..2 + random.next_below(6) {
        let rarest = 1 + random.next_below(500);
        let mut letters = XorShift::new(random.next_below(rarest).into());
        let length = 2 + letters.next_below(8);
        text.extend((0..length).map(|_| b'a' + letters.next_below(26) as u8));
        text.push(b' ');
    }
    text
}

fn failed(error: snap::Error) -> DataFusionError {
    DataFusionError::External(error.into())
}

pub fn decompression(criterion: &mut Criterion) -> Result<()> {
    for (name, holds_numbers, append_value) in KINDS {
        let mut random = XorShift::new(1);
        let compressed_page = |index: usize| {
            let mut page = Vec::new();
            (index * PAGE_ROWS..(index + 1) * PAGE_ROWS).for_each(|row| append_value(&mut random, row, &mut page));
            snap::raw::Encoder::new().compress_vec(&page).map_err(failed)
        };
        let pages: Vec<_> = (0..PAGES).map(compressed_page).collect::<Result<_>>()?;

        let ours = |page: &[u8]| {
            snappy::decompress(&[], page, holds_numbers).ok_or_else(|| exec_datafusion_err!("a page is damaged"))
        };
        let snap = |page: &[u8]| snap::raw::Decoder::new().decompress_vec(page).map_err(failed);
        for (decoder, decompress) in [("ours", &ours as &dyn Fn(&[u8]) -> Result<Vec<u8>>), ("snap", &snap)] {
            time(criterion, ["snappy", &format!("{name}, {decoder}")], PAGES * PAGE_ROWS, || {
                pages.iter().try_for_each(|page| decompress(page).map(|bytes| drop(std::hint::black_box(bytes))))
            })?;
        }
    }
    Ok(())
}
