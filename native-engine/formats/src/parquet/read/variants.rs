//! Finds the columns of a variant that a scan needs.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Fields};
use datafusion_common::Result;
use firesteel_columns::SparkType;
use firesteel_columns::columnar::logical;
use firesteel_expressions::functions::json::path::PathSegment;
use firesteel_expressions::variant::KeyOrder;
use firesteel_proto::VariantRead;

use crate::error::declined;
use crate::variant::{self, Extraction, METADATA, TYPED_VALUE, VALUE};

/// A variant that the scan gives as a struct of some of its fields.
pub struct PushedVariant {
    /// The index of its stored column, and then those of the fields of structs that lead to it.
    pub place: Vec<usize>,
    pub extractions: Arc<[Extraction]>,
}

/// Turns a variant's columns into what the scan gives.
pub struct VariantAssembly {
    /// The struct of the columns to decode.
    pub columns: SparkType,
    extractions: Option<Arc<[Extraction]>>,
    order: KeyOrder,
}

impl VariantAssembly {
    pub fn new(how: &VariantRead, stored: &Fields, extractions: Option<Arc<[Extraction]>>) -> Result<Self> {
        let is_required = |name| stored.find(name).is_some_and(|(_, field)| !field.is_nullable());
        let is_plain = stored.len() == 2 && is_required(VALUE) && is_required(METADATA);
        let whole: &[PathSegment] = &[];
        let paths = extractions.as_ref().map_or(vec![whole], |all| all.iter().map(|one| one.path.as_slice()).collect());
        let columns = (is_plain || how.reads_shredded).then(|| level(stored, &paths, true)).flatten();
        let Some(columns) = columns else { return Err(declined("a variant has an unusual layout")) };
        let order = if how.sorts_keys_as_utf16 { KeyOrder::Utf16 } else { KeyOrder::Utf8 };
        Ok(Self { columns, extractions, order })
    }

    /// Whether Spark's reader fails on a value that does not fit its cast, even if a filter then drops the row.
    pub fn may_refuse_values(&self) -> bool {
        let may_fail = |one: &Extraction| one.fails && *one.cast.data_type() != SparkType::Opaque;
        self.extractions.as_ref().is_some_and(|all| all.iter().any(may_fail))
    }

    pub fn apply(&self, decoded: &ArrayRef) -> Result<ArrayRef> {
        match &self.extractions {
            Some(wanted) => variant::extract(decoded, &self.columns, self.order, wanted),
            None => variant::whole(decoded, &self.columns, self.order),
        }
    }
}

/// The columns of one level that the paths can lead to. Returns `None` if Spark might refuse any part of the level.
fn level(stored: &Fields, paths: &[&[PathSegment]], is_root: bool) -> Option<SparkType> {
    let names = || stored.iter().map(|field| field.name());
    if stored.is_empty() || has_repeats(names()) || names().any(|name| name == METADATA) != is_root {
        return None;
    }
    let typed = stored.find(TYPED_VALUE).map(|(_, field)| field.data_type());
    let needs_value = paths.iter().any(|path| !path.first().is_some_and(|step| is_shredded(typed, step)));
    let has_value = stored.find(VALUE).is_some();
    // A level without any column could not tell in which rows it is present.
    let needs_all = paths.iter().any(|path| path.is_empty()) || needs_value && !has_value;
    let whole: [&[PathSegment]; 1] = [&[]];
    let mut columns = Vec::new();
    for field in stored {
        let of = match (field.name().as_str(), field.data_type()) {
            (METADATA, DataType::Binary) => Some(SparkType::Binary),
            (VALUE, DataType::Binary) => needs_value.then_some(SparkType::Binary),
            (TYPED_VALUE, of) => typed_value(of, if needs_all { &whole } else { paths })?,
            _ => return None,
        };
        columns.extend(of.map(|of| (field.name().clone(), of)));
    }
    Some(SparkType::Struct(columns))
}

fn has_repeats<'a>(mut names: impl Iterator<Item = &'a String>) -> bool {
    let mut seen = hashbrown::HashSet::new();
    !names.all(|name| seen.insert(name))
}

fn is_shredded(typed: Option<&DataType>, step: &PathSegment) -> bool {
    match (typed, step) {
        (Some(DataType::List(_)), PathSegment::Index(_)) => true,
        (Some(DataType::Struct(members)), PathSegment::Name(key)) => {
            members.iter().any(|it| it.name().as_bytes() == key)
        }
        _ => false,
    }
}

/// Returns `Some(None)` if no path leads into it.
fn typed_value(stored: &DataType, paths: &[&[PathSegment]]) -> Option<Option<SparkType>> {
    let inner = |of: &DataType, leads_there: &dyn Fn(&PathSegment) -> bool| {
        let DataType::Struct(fields) = of else { return None };
        let rests: Vec<_> = paths
            .iter()
            .filter_map(|path| path.split_first().map_or(Some(*path), |(step, rest)| leads_there(step).then_some(rest)))
            .collect();
        level(fields, &rests, false).map(|of| (!rests.is_empty()).then_some(of))
    };
    match stored {
        DataType::List(element) => {
            let element = inner(element.data_type(), &|step| matches!(step, PathSegment::Index(_)))?;
            Some(element.map(|of| SparkType::Array(of.into())))
        }
        DataType::Struct(members) if !members.is_empty() && !has_repeats(members.iter().map(|it| it.name())) => {
            let mut needed = Vec::new();
            for member in members {
                let is_named =
                    |step: &PathSegment| matches!(step, PathSegment::Name(key) if key == member.name().as_bytes());
                needed.extend(inner(member.data_type(), &is_named)?.map(|of| (member.name().clone(), of)));
            }
            Some((!needed.is_empty()).then_some(SparkType::Struct(needed)))
        }
        _ => scalar_type(stored).map(|of| paths.iter().any(|path| path.is_empty()).then_some(of)),
    }
}

/// Returns `None` for a type that no variant has.
fn scalar_type(stored: &DataType) -> Option<SparkType> {
    use SparkType::{DayTimeInterval, Null, Time, YearMonthInterval};
    let scalar = logical::spark_type(stored).ok().filter(|_| !stored.is_nested());
    scalar.filter(|of| !matches!(of, Null | Time | YearMonthInterval | DayTimeInterval))
}
