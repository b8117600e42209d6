//! Avro files: headers, blocks, codecs and records. The JVM would parse the schema, so it is fixed here.

use std::io::Write;

use firesteel_formats::avro::Avro;
use firesteel_jvm::Request;
use firesteel_proto::avro_shape::Kind;
use firesteel_proto::{AvroFile, AvroShape, Calendar, Message};
use flate2::write::DeflateEncoder;

use crate::{Outcome, choice_and_rest, engine, with_choice};

const CODECS: [&str; 4] = ["null", "deflate", "snappy", "zstandard"];
const MARKER: &[u8; 16] = b"a marker's bytes";

/// The choice names the codec, whether the fields are read or skipped, and where the split starts.
pub fn run(input: &[u8]) -> Outcome {
    let (choice, file) = choice_and_rest(input)?;
    let is_wanted = choice & 4 == 0;
    let header = AvroFile {
        record: Some(record(is_wanted)),
        codec: CODECS[choice % CODECS.len()].into(),
        calendar: Calendar::Gregorian.into(),
        ..AvroFile::default()
    };
    let callback = engine::callback(move |request, payload| match request {
        Request::MatchSchema => Ok(Some(header.encode_to_vec())),
        // As if each map had lost all of its entries. There are fewer maps than bytes.
        Request::OrderMaps => Ok(Some(vec![0; 4 * payload.len()])),
        _ => engine::refuse(request, payload),
    });
    let fields = if is_wanted { engine::fields() } else { Vec::new() };
    let format = Avro {
        types: fields.iter().map(|field| field.of.clone()).collect(),
        callback: callback.into(),
        rebase_callback: engine::callback(engine::refuse).into(),
    };
    let mut split = engine::whole_file(file.len());
    split.start = split.length.min(choice as u64 & !7);
    split.length -= split.start;
    engine::scan(format, &fields, &split, file)
}

/// It has the fields of `engine::fields`, and then an array of nulls that is never wanted.
pub fn record(is_wanted: bool) -> AvroShape {
    let of = |kind: Kind, children| AvroShape { kind: kind.into(), children, ..AvroShape::default() };
    let plain = |kind| of(kind, Vec::new());
    let target = |place: u32, shape| AvroShape { target: is_wanted.then_some(place), ..shape };
    let symbols = AvroShape { symbols: vec!["one".into(), "two".into()], ..plain(Kind::Enum) };
    let fields = [
        plain(Kind::Boolean),
        plain(Kind::Int),
        of(Kind::Union, vec![plain(Kind::Null), plain(Kind::Long)]),
        plain(Kind::Double),
        AvroShape { fixed_size: 4, ..plain(Kind::Fixed) },
        plain(Kind::Bytes),
        plain(Kind::String),
        plain(Kind::Int),
        AvroShape { counts_millis: true, ..plain(Kind::Long) },
        of(Kind::Array, vec![plain(Kind::Long)]),
        of(Kind::Map, vec![plain(Kind::Int)]),
        of(Kind::Record, vec![target(0, plain(Kind::Float)), target(1, of(Kind::Array, vec![symbols]))]),
    ];
    let wanted = (0..).zip(fields).map(|(place, shape)| target(place, shape));
    of(Kind::Record, wanted.chain([of(Kind::Array, vec![plain(Kind::Null)])]).collect())
}

pub fn sample_record() -> Vec<u8> {
    let fields: [&[u8]; 13] = [
        &[1],
        &[0x80, 1],
        &[2, 7],
        &1.5_f64.to_le_bytes(),
        &[0, 0, 1, 2],
        &[4, 0xFF, 3],
        b"\x06abc",
        &[20],
        &[0x90, 0x4E],
        &[3, 4, 2, 4, 0],
        b"\x02\x02k\x02\x00",
        &[0, 0, 0, 0, 4, 0, 2, 0],
        &[0],
    ];
    fields.concat()
}

pub fn seeds() -> Outcome<Vec<Vec<u8>>> {
    let record = sample_record();
    let mut deflated = DeflateEncoder::new(Vec::new(), flate2::Compression::fast());
    deflated.write_all(&record)?;
    let mut snappy = snap::raw::Encoder::new().compress_vec(&record)?;
    snappy.extend(crc32fast::hash(&record).to_be_bytes());
    // A frame with one block that is stored as it is.
    let zstd_header = [0x28, 0xB5, 0x2F, 0xFD, 0x20, record.len() as u8];
    let zstd = [&zstd_header, &(1 | record.len() << 3).to_le_bytes()[..3], &record].concat();

    let file = |stored: &[u8]| {
        let block = [&[2, 2 * stored.len() as u8], stored, MARKER].concat();
        [&b"Obj\x01\x02\x02k\x02v\x00"[..], MARKER, &block, &block].concat()
    };
    let blocks = [record, deflated.finish()?, snappy, zstd];
    Ok((0..8).map(|choice| with_choice(choice, &file(&blocks[choice % CODECS.len()]))).collect())
}
