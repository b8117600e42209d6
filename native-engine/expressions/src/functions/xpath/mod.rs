//! The `xpath` functions, for plain documents and the common paths.

mod path;

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryViewBuilder};
use datafusion_common::{Result, exec_err};
use firesteel_columns::SparkType;
use roxmltree::Document;

use self::path::{Function, MatchedNode, XPath};
use super::string::output::lists;
use super::string::valid;
use crate::catalog::Table;
use crate::kernel::{Args, Kernel, Otherwise, ResultBudget, RowResult, Signature, kernel};

pub const TABLE: Table = &[("xpath", xpath)];

// No version of Java refuses a document that is within these limits.
const MAX_DOCUMENT: usize = 100_000;
const MAX_DEPTH: usize = 64;
const MAX_ATTRIBUTES: usize = 100;
const MAX_NAME: usize = 100;

/// The second argument is the path.
fn xpath(call: &Signature) -> Result<Kernel> {
    let text = str::from_utf8(call.literal(1)?.as_binary_view().value(0)).ok();
    let (path, result) = (text.and_then(XPath::parse).ok_or_else(|| call.unsupported())?, call.result.clone());
    kernel(move |args| {
        let xml = args.strings(0);
        let number = |row: usize| number(path.function, &path.find(&parse(xml(row))?));
        match result {
            SparkType::Boolean => args.each_boolean(|row| Ok(!path.find(&parse(xml(row))?).is_empty())),
            SparkType::Short => args.each(|row| Ok(number(row)? as i32 as i16)),
            SparkType::Int => args.each(|row| Ok(number(row)? as i32)),
            SparkType::Long => args.each(|row| Ok(number(row)? as i64)),
            SparkType::Float => args.each(|row| Ok(number(row)? as f32)),
            SparkType::Double => args.each(number),
            SparkType::String => args.each_string(|row, out| {
                out.extend(path.find(&parse(xml(row))?).first().map(MatchedNode::text).unwrap_or_default().as_bytes());
                Ok(())
            }),
            SparkType::Array(_) => node_values(args, &path),
            _ => exec_err!("no xpath gives {result:?}"),
        }
    })
}

/// The list of the matched nodes' values. Only attributes and text nodes have a value, so an element gives null.
fn node_values(args: &mut Args, path: &XPath) -> Result<ArrayRef> {
    let (xml, mut values, mut room) = (args.strings(0), BinaryViewBuilder::new(), ResultBudget::new());
    let lengths = args.each(|row| {
        let document = parse(xml(row))?;
        let found = path.find(&document);
        room.take(found.iter().map(|node| size_of::<u128>() + node.node_value().map_or(0, str::len)).sum())?;
        values.extend(found.iter().map(MatchedNode::node_value));
        Ok(found.len() as i32)
    })?;
    room.spend()?;
    lists(&lengths, Arc::new(values.finish()))
}

/// Leaves to Spark every document that Java's parser might refuse or read differently. That includes documents with
/// namespaces, which Java's parser ignores here.
fn parse(xml: &[u8]) -> RowResult<Document<'_>> {
    if xml.is_empty() {
        return Err(Otherwise::Null);
    }
    let text = without_declaration(valid(xml)?);
    let is_plain = xml.len() <= MAX_DOCUMENT
        // `roxmltree` does not normalise a lone carriage return that is next to an entity.
        && text.match_indices('\r').all(|(at, _)| text[at..].starts_with("\r\n"))
        && text.trim_ascii_start().starts_with('<')
        && !["<!", "<?", "&#", "xmlns", "xml:"].iter().any(|special| text.contains(special));
    let document = is_plain.then(|| Document::parse(text).ok()).flatten().ok_or(Otherwise::Ask)?;
    let is_plain_name = |name: &str| name.is_ascii() && name.len() <= MAX_NAME;
    let is_within_limits = document.descendants().filter(|node| node.is_element()).all(|element| {
        let name = element.tag_name().name();
        // `roxmltree` drops a colon at the start of a name, so the name is compared with the source text.
        text[element.range().start + 1..].starts_with(name)
            && is_plain_name(name)
            && element.ancestors().nth(MAX_DEPTH).is_none()
            && element.attributes().len() <= MAX_ATTRIBUTES
            && element.attributes().all(|one| is_plain_name(one.name()) && text[one.range()].starts_with(one.name()))
    });
    if is_within_limits { Ok(document) } else { Err(Otherwise::Ask) }
}

fn without_declaration(text: &str) -> &str {
    let after_usual_one = || {
        let rest = text.strip_prefix(r#"<?xml version="1.0""#)?;
        let encodings = [r#" encoding="UTF-8""#, r#" encoding="utf-8""#, ""];
        encodings.iter().find_map(|encoding| rest.strip_prefix(encoding))?.trim_start_matches(' ').strip_prefix("?>")
    };
    after_usual_one().unwrap_or(text)
}

fn number(function: Option<Function>, found: &[MatchedNode]) -> RowResult<f64> {
    match function {
        Some(Function::Count) => Ok(found.len() as f64),
        Some(Function::Sum) => found.iter().try_fold(0.0, |sum, node| Ok(sum + as_number(&node.text())?)),
        None => found.first().map_or(Ok(f64::NAN), |node| as_number(&node.text())),
    }
}

/// Parses plain decimal numbers. Other text that might be a number is left to Spark, since Java's XPath accepts more
/// forms in some places than in others.
fn as_number(text: &str) -> RowResult<f64> {
    let text = text.trim_ascii();
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    if text.strip_prefix('-').unwrap_or(text).splitn(2, '.').all(is_digits) {
        text.parse().or(Err(Otherwise::Ask))
    } else if text.contains(|next: char| next.is_ascii_digit()) || text.contains("Infinity") {
        Err(Otherwise::Ask)
    } else {
        Ok(f64::NAN)
    }
}
