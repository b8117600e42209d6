//! ORC files: postscripts, stripe footers, indexes, codecs and streams. The JVM would parse the file's footer, so here
//! that is just the description of one stripe, and the schema is fixed.

use datafusion_common::{Result, internal_datafusion_err};
use firesteel_columns::SparkType;
use firesteel_formats::orc::read::Orc;
use firesteel_formats::orc::write::OrcEncoder;
use firesteel_formats::write::{FileEncoder, Segments};
use firesteel_jvm::Request;
use firesteel_proto::orc_column::Kind;
use firesteel_proto::{
    Codec, Message, OrcColumn, OrcFile, OrcIndexes, OrcSegment, OrcStripe, OrcTail, OrcWrite, OrcZone, file_segment,
    orc_segment,
};

use crate::{Outcome, choice_and_rest, engine, with_choice};

/// Each has ORC's number for it.
const CODECS: [(Codec, u8); 5] =
    [(Codec::Uncompressed, 0), (Codec::Deflate, 1), (Codec::Snappy, 2), (Codec::Lz4Raw, 4), (Codec::Zstd, 5)];
const ROW_GROUP_ROWS: u32 = 10;
const BLOCK_BYTES: u8 = 100;
const MOST_ROWS: u64 = 1 << 16;
const START_OF_2015: i64 = 1_420_070_400;

fn types() -> Vec<SparkType> {
    engine::fields().into_iter().map(|field| field.of).collect()
}

/// The choice says whether every other row group is skipped.
pub fn run(input: &[u8]) -> Outcome {
    let (choice, file) = choice_and_rest(input)?;
    let callback = engine::callback(move |request, payload| match request {
        Request::MatchSchema => Ok(Some(describe(&decoded::<OrcTail>(payload)?, choice % 2 == 1)?.encode_to_vec())),
        Request::PickRowGroups => {
            let groups = decoded::<OrcIndexes>(payload)?.rows.div_ceil(ROW_GROUP_ROWS.into());
            Ok(Some((0..groups).map(|group| (group % 2) as u8).collect()))
        }
        _ => in_utc(request, payload),
    });
    let format = Orc { types: types(), callback: callback.into(), has_plain_times: false };
    engine::scan(format, &engine::fields(), &engine::whole_file(file.len()), file)
}

fn decoded<T: Message + Default>(bytes: &[u8]) -> Result<T> {
    T::decode(bytes).map_err(|error| internal_datafusion_err!("{error}"))
}

fn in_utc(request: Request, payload: &[u8]) -> Result<Option<Vec<u8>>> {
    let utc = OrcZone { name: "UTC".into(), epoch: START_OF_2015, is_default: true, is_utc: true };
    if matches!(request, Request::DescribeZone) {
        Ok(Some(utc.encode_to_vec()))
    } else {
        engine::refuse(request, payload)
    }
}

fn describe(tail: &OrcTail, skips: bool) -> Result<OrcFile> {
    let stripe: OrcStripe = decoded(&tail.footer)?;
    let mut last_id = 0;
    Ok(OrcFile {
        columns: types().iter().map(|of| column(of, &mut last_id)).collect(),
        stripes: vec![OrcStripe { rows: stripe.rows.clamp(1, MOST_ROWS), first_row: 0, ..stripe }],
        row_group_rows: ROW_GROUP_ROWS,
        filtered_columns: if skips { vec![2] } else { Vec::new() },
        ..OrcFile::default()
    })
}

fn column(of: &SparkType, last_id: &mut u32) -> OrcColumn {
    let (kind, parts): (Kind, Vec<&SparkType>) = match of {
        SparkType::Array(element) => (Kind::List, vec![element]),
        SparkType::Map(key, value) => (Kind::Map, vec![key, value]),
        SparkType::Struct(members) => (Kind::Struct, members.iter().map(|(_, of)| of).collect()),
        SparkType::Boolean => (Kind::Boolean, Vec::new()),
        SparkType::Float => (Kind::Float, Vec::new()),
        SparkType::Double => (Kind::Double, Vec::new()),
        SparkType::Decimal { .. } => (Kind::Decimal, Vec::new()),
        SparkType::String => (Kind::String, Vec::new()),
        SparkType::Date => (Kind::Date, Vec::new()),
        SparkType::Timestamp => (Kind::Timestamp, Vec::new()),
        _ => (Kind::Integer, Vec::new()),
    };
    *last_id += 1;
    let id = *last_id;
    let children = parts.into_iter().map(|part| column(part, last_id)).collect();
    OrcColumn { kind: kind.into(), id, children, max_length: None }
}

fn file(codec: Codec, number: u8, dictionary_threshold: f64) -> Outcome<Vec<u8>> {
    let how = OrcWrite {
        codec: codec.into(),
        level: 1,
        block_bytes: BLOCK_BYTES.into(),
        stripe_bytes: u64::MAX,
        stripe_rows: MOST_ROWS,
        row_group_rows: ROW_GROUP_ROWS,
        dictionary_threshold,
        ..OrcWrite::default()
    };
    let mut encoder = OrcEncoder::new(&how, &types(), &engine::jvm(in_utc))?;
    let (mut columns, mut segments) = (engine::sample_columns()?, Segments::new());
    while let rows @ 1.. = columns[0].len() {
        let taken = encoder.write(&columns, rows, &mut segments)?;
        columns = columns.iter().map(|column| column.slice(taken, rows - taken)).collect();
    }
    encoder.flush(&mut segments)?;

    let (mut file, mut footer) = (Vec::new(), Vec::new());
    for segment in segments {
        match segment.kind {
            Some(file_segment::Kind::Orc(OrcSegment { kind: Some(orc_segment::Kind::Start(start)) })) => {
                footer = start.stripe.unwrap_or_default().encode_to_vec();
            }
            Some(file_segment::Kind::Orc(OrcSegment { kind: Some(orc_segment::Kind::Piece(piece)) })) => {
                file.extend(piece);
            }
            _ => return Err("this is no part of a stripe".into()),
        }
    }
    if codec != Codec::Uncompressed {
        // The header of a block that is stored as it is.
        footer.splice(..0, [2 * footer.len() as u8 + 1, 0, 0]);
    }
    let postscript = [&[8, footer.len() as u8, 16, number, 24, BLOCK_BYTES, 0x82, 0xF4, 3, 3][..], b"ORC"].concat();
    Ok([file, footer, postscript.clone(), vec![postscript.len() as u8]].concat())
}

pub fn seeds() -> Outcome<Vec<Vec<u8>>> {
    // Damage reaches the streams themselves mostly in files without a codec.
    let plain = [0.0, 0.0, 1.0, 1.0].map(|threshold| file(Codec::Uncompressed, 0, threshold));
    let files = plain.into_iter().chain(CODECS.map(|(codec, number)| file(codec, number, 0.8)));
    files.enumerate().map(|(choice, file)| Ok(with_choice(choice, &file?))).collect()
}
