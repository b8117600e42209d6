//! Single messages, as `from_avro` and `from_protobuf` read them. Their schemas are fixed here.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray};
use firesteel_columns::SparkType;
use firesteel_expressions::catalog::Catalog;
use firesteel_expressions::{Call, Expr, Laziness, Mode, Rows};
use firesteel_proto::protobuf_field::{Absence, Kind};
use firesteel_proto::{Message, ProtobufField, ProtobufSymbol};

use crate::{Outcome, avro, choice_and_rest, engine, findings, with_choice};

/// The choice names the function. The message stands between two valid ones, whose columns it must not disturb.
pub fn run(input: &[u8]) -> Outcome {
    let (choice, message) = choice_and_rest(input)?;
    let (name, schema, valid) = match choice % 2 {
        0 => ("from_avro", avro::record(true).encode_to_vec(), avro::sample_record()),
        _ => ("from_protobuf", protobuf_schema().encode_to_vec(), protobuf_sample()),
    };
    let call = Call {
        catalog: Catalog(&[firesteel_formats::FAMILIES]),
        name,
        mode: Mode::Ansi,
        laziness: Laziness::Eager,
        twin: engine::callback(engine::refuse),
        lambdas: Vec::new(),
        partition: 0,
    };
    let binary = |values: &[&[u8]]| -> ArrayRef { Arc::new(BinaryViewArray::from_iter_values(values)) };
    let arguments = vec![Expr::column(SparkType::Binary, 0), Expr::literal(SparkType::Binary, binary(&[&schema]))];
    let of = SparkType::Struct(engine::fields().into_iter().map(|field| (field.name, field.of)).collect());
    let columns = [binary(&[&valid, message, &valid])];
    findings::require_valid(&[Expr::call(of, call, arguments)?.array(&Rows::new(&columns, 3))?]);
    Ok(())
}

pub fn seeds() -> Outcome<Vec<Vec<u8>>> {
    Ok(vec![with_choice(0, &avro::sample_record()), with_choice(1, &protobuf_sample())])
}

/// It has the fields of `engine::fields`, numbered from 1.
fn protobuf_schema() -> ProtobufField {
    let plain = |kind: Kind| ProtobufField { kind: kind.into(), ..ProtobufField::default() };
    let repeated = |field| ProtobufField { is_repeated: true, ..field };
    let defaulted = |kind| ProtobufField { absence: Absence::Default.into(), ..plain(kind) };
    let message = |fields: Vec<ProtobufField>| ProtobufField {
        fields: (1..).zip(fields).map(|(number, field)| ProtobufField { number, ..field }).collect(),
        ..plain(Kind::Message)
    };
    let symbols = vec![ProtobufSymbol { number: 0, name: "zero".into() }];
    message(vec![
        ProtobufField { oneof: Some(0), ..plain(Kind::Bool) },
        ProtobufField { oneof: Some(0), ..plain(Kind::Sint32) },
        defaulted(Kind::Sfixed64),
        ProtobufField { refuses_default: true, ..plain(Kind::Double) },
        plain(Kind::Uint64),
        plain(Kind::Uint64),
        plain(Kind::String),
        ProtobufField { symbols: symbols.clone(), ..plain(Kind::Enum) },
        plain(Kind::Message),
        repeated(plain(Kind::Sint64)),
        repeated(message(vec![defaulted(Kind::String), defaulted(Kind::Fixed32)])),
        message(vec![plain(Kind::Float), repeated(ProtobufField { symbols, ..plain(Kind::Enum) })]),
    ])
}

fn protobuf_sample() -> Vec<u8> {
    let fields: [&[u8]; 8] = [
        b"\x10\x03",
        b"\x1912345678",
        b"\x3A\x03abc",
        b"\x40\x00",
        b"\x4A\x04\x08\x01\x10\x02",
        b"\x52\x03\x01\x80\x01\x50\x02",
        b"\x5A\x03\x0A\x01k",
        b"\x62\x07\x0D1234\x10\x00",
    ];
    fields.concat()
}
