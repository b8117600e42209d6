//! The functions that parse a string, or a pattern.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray};
use firesteel_columns::SparkType;
use firesteel_columns::primitive::Primitive;
use firesteel_expressions::catalog::Catalog;
use firesteel_expressions::{Call, Expr, Laziness, Mode, Rows, functions};
use firesteel_jvm::Request;

use crate::{Outcome, SEPARATOR, choice_and_rest, engine, findings, with_choice};

/// An argument. Those that the input supplies have an example.
enum Argument {
    Column(&'static str),
    Constant(&'static str),
    Text(&'static str),
    Number(SparkType, i64),
    Result(Box<Function>),
}

struct Function(&'static str, SparkType, Vec<Argument>);

fn functions() -> Vec<Function> {
    use Argument::{Column, Constant, Text};
    use SparkType as T;
    let int = |value| Argument::Number(T::Int, value);
    let strings = || T::Array(T::String.into());
    let decimal = |precision, scale| T::Decimal { precision, scale };
    let record = T::Struct(engine::fields().into_iter().map(|field| (field.name, field.of)).collect());
    let json = r#"{"a":[1.5e3,{"b":"\u00e9\n"}],"c":-12,"g":"x","k":{"k":1},"l":{"y":[null]}}"#;
    let parsed = || Argument::Result(Function("parse_json", T::Opaque, vec![Column(json)]).into());
    let pattern = r"(?i)^(\w+?)\s*(?:[^c-f]{1,3}|\d+)(?=.).?$";
    let times = "yyyy-MM-dd'T'HH:mm:ss.SSSXXX EEE";
    let cast = |to, example| Function("cast", to, vec![Column(example)]);
    vec![
        cast(T::Boolean, " yes"),
        cast(T::Byte, "-128"),
        cast(T::Long, "9223372036854775807"),
        cast(T::Float, "1.5e38f"),
        cast(T::Double, "-Infinity"),
        cast(decimal(9, 2), "1234567.125"),
        cast(decimal(38, 10), "1.5e27"),
        Function("string_to_date", T::Date, vec![Column("+12020-02-29 x")]),
        Function("string_to_timestamp", T::Timestamp, vec![Column("2020-02-29T01:02:03.123456"), Text("UTC")]),
        Function("string_to_time", T::Time, vec![Column("01:02:03.5")]),
        Function("parse_time", T::Time, vec![Column("01:02 PM"), Constant("hh:mm a")]),
        Function(
            "parse_timestamp",
            T::Timestamp,
            vec![Column("2020-02-29T01:02:03.500Z"), Constant("yyyy-MM-dd'T'HH:mm:ss.SSSXXX"), Text("UTC")],
        ),
        Function(
            "format_timestamp",
            T::String,
            vec![Argument::Number(T::Timestamp, -1 << 56), Constant(times), Text("UTC")],
        ),
        Function("like", T::Boolean, vec![Column("a%bé"), Constant(r"_\%%é"), Text("\\")]),
        Function("rlike", T::Boolean, vec![Column("ab 12x"), Constant(pattern)]),
        Function("regexp_extract", T::String, vec![Column("ab 12x"), Constant(r"(\p{Alpha}+) (\d*)"), int(1)]),
        Function("regexp_replace", T::String, vec![Column("ab 12x"), Constant(r"(\d)|\b"), Constant("$1\\$"), int(1)]),
        Function("split", strings(), vec![Column("a, b,,"), Constant(r",\s*"), int(-1)]),
        Function(
            "str_to_map",
            T::Map(T::String.into(), T::String.into()),
            vec![Column("a:1,b"), Constant(","), Constant(":")],
        ),
        Function("get_json_object", T::String, vec![Column(json), Constant("$.a[*]['b']")]),
        Function("json_object_keys", strings(), vec![Column(json)]),
        Function("from_json", record, vec![Column(r#"{"b":1,"j":[2],"l":{"x":1}}"#), Text("timeZone"), Text("UTC")]),
        Function("variant_get", T::String, vec![parsed(), Constant("$.a[1].b")]),
        Function("schema_of_variant", T::String, vec![parsed()]),
        Function("xpath", strings(), vec![Column("<a><b c='d'>e&amp;</b></a>"), Constant("//b[@c='d']/text()")]),
        Function(
            "parse_url",
            T::String,
            vec![Column("https://u@example.org:80/p?k=v#f"), Constant("QUERY"), Constant("k")],
        ),
        Function("url_decode", T::String, vec![Column("a+%C3%A9")]),
        Function("unbase64", T::Binary, vec![Column("YWJjZA==")]),
        Function("unhex", T::Binary, vec![Column("abC")]),
        Function("conv", T::String, vec![Column("-zz"), int(36), int(-2)]),
        Function("decode", T::String, vec![Column("\0a\0b"), Constant("UTF-16BE")]),
        Function("to_number", decimal(7, 2), vec![Column("$12,345.67-"), Text("$99,999.99S")]),
        Function("format_string", T::String, vec![Constant("%2$,+08d %1$-5s %%"), Column("é"), int(-1234)]),
    ]
}

/// The choice names the function.
pub fn run(input: &[u8]) -> Outcome {
    let (choice, arguments) = choice_and_rest(input)?;
    let (all, mut columns) = (functions(), Vec::new());
    let mut supplied = arguments.split(|byte| *byte == SEPARATOR);
    let call = all[choice % all.len()].bind(&mut supplied, &mut columns)?;
    findings::require_valid(&[call.array(&Rows::new(&columns, 1))?]);
    Ok(())
}

pub fn seeds() -> Outcome<Vec<Vec<u8>>> {
    let seed = |(choice, function): (usize, &Function)| with_choice(choice, &function.examples().join(&SEPARATOR));
    Ok(functions().iter().enumerate().map(seed).collect())
}

impl Function {
    fn bind<'a>(&self, supplied: &mut impl Iterator<Item = &'a [u8]>, columns: &mut Vec<ArrayRef>) -> Outcome<Expr> {
        let string = |value: &[u8]| -> ArrayRef { Arc::new(BinaryViewArray::from_iter_values([value])) };
        let mut arguments = Vec::new();
        for argument in &self.2 {
            arguments.push(match argument {
                Argument::Column(_) => {
                    columns.push(string(supplied.next().unwrap_or_default()));
                    Expr::column(SparkType::String, columns.len() - 1)
                }
                Argument::Constant(_) => Expr::literal(SparkType::String, string(supplied.next().unwrap_or_default())),
                Argument::Text(text) => Expr::literal(SparkType::String, string(text.as_bytes())),
                Argument::Number(SparkType::Int, value) => {
                    Expr::literal(SparkType::Int, i32::array(vec![*value as i32], None))
                }
                Argument::Number(of, value) => Expr::literal(of.clone(), i64::array(vec![*value], None)),
                Argument::Result(inner) => inner.bind(supplied, columns)?,
            });
        }
        let twin = engine::callback(|request, payload| match request {
            Request::ZoneRules => Ok(None),
            _ => engine::refuse(request, payload),
        });
        let call = Call {
            catalog: Catalog(&[functions::FAMILIES]),
            name: self.0,
            mode: Mode::Ansi,
            laziness: Laziness::Eager,
            twin,
            lambdas: Vec::new(),
            partition: 0,
        };
        Ok(Expr::call(self.1.clone(), call, arguments)?)
    }

    fn examples(&self) -> Vec<&'static [u8]> {
        let of = |argument: &Argument| match argument {
            Argument::Column(example) | Argument::Constant(example) => vec![example.as_bytes()],
            Argument::Result(inner) => inner.examples(),
            Argument::Text(_) | Argument::Number(..) => Vec::new(),
        };
        self.2.iter().flat_map(of).collect()
    }
}
