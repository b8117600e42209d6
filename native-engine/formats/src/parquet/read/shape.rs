//! Matches a file's schema with the fields that Spark asks for.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use arrow::datatypes::{DataType, FieldRef, Fields};
use arrow::error::ArrowError;
use datafusion_common::{Result, internal_err};
use firesteel_columns::columnar::Field;
use firesteel_columns::columnar::logical::FIELD_ID;
use firesteel_columns::{SparkType, list_array, slot_bytes, struct_array};
use firesteel_proto::parquet_read::table_rules::Alias;
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::LogicalType;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::schema::types::SchemaDescriptor;

use super::Parquet;
use super::convert::Conversion;
use crate::error::declined;

/// How a decoded column becomes one of the wanted type.
pub enum Shape {
    Leaf { index: usize, conversion: Conversion },
    List(Box<Shape>),
    Struct(Members),
}

/// One for each wanted field.
pub struct Members(pub Vec<Member>);

pub enum Member {
    /// `position` is that among the decoded fields.
    Stored {
        position: usize,
        shape: Shape,
    },
    Missing(DataType),
}

/// A place in the file's schema.
#[derive(Clone, Copy)]
struct Place {
    first_leaf: usize,
    is_repeated: bool,
}

pub struct Matcher<'a> {
    format: &'a Parquet,
    footer: &'a ParquetMetaData,
    /// The leaf columns to decode.
    leaves: Vec<usize>,
    /// The names that stand for ids, if the file has no ids.
    aliases: &'a [Alias],
}

impl<'a> Matcher<'a> {
    pub fn new(format: &'a Parquet, footer: &'a ParquetMetaData) -> Self {
        Self { format, footer, leaves: Vec::new(), aliases: &[] }
    }

    /// The scan's stored columns, and the leaves to decode for them.
    pub fn match_columns(mut self) -> Result<(Members, Vec<usize>)> {
        let schema = self.footer.file_metadata().schema_descr();
        let stored = parquet_to_arrow_schema(schema, None).map_err(ArrowError::from)?;
        let wants_ids = self.format.how.requires_ids && self.format.fields.iter().any(Field::has_ids);
        if wants_ids && stored.flattened_fields().iter().all(|field| !field.metadata().contains_key(FIELD_ID)) {
            match &self.format.how.table_rules {
                Some(rules) if !rules.aliases.is_empty() => self.aliases = &rules.aliases,
                _ => return Err(declined("the file has no field ids")),
            }
        }
        let columns =
            self.members(stored.fields(), &self.format.fields, Place { first_leaf: 0, is_repeated: false })?;
        if self.leaves.iter().any(|leaf| is_in_variant(schema, *leaf)) {
            return Err(declined("a variant is asked for as a struct"));
        }
        Ok((columns, self.leaves))
    }

    fn members(&mut self, stored: &Fields, wanted: &[Field], place: Place) -> Result<Members> {
        let mut directory = Directory::new(stored, self.format.how.case_sensitive);
        directory.assign_ids(self.aliases);
        let mut found = Vec::new();
        let mut decoded = BTreeSet::new();
        for field in wanted {
            let mut shape = None;
            if let Some(index) = directory.find(field)? {
                let first_leaf = place.first_leaf + directory.leaves_before[index];
                shape =
                    self.shape(stored[index].data_type(), field, Place { first_leaf, ..place })?.map(|of| (index, of));
                if shape.is_some() && !decoded.insert(index) {
                    return Err(declined(format!("{} is asked for twice", field.name)));
                }
            } else if !field.nullable && self.format.how.table_rules.is_some() {
                return Err(declined(format!("the file lacks {}, which is required", field.name)));
            }
            found.push(shape);
        }
        let decoded: Vec<_> = decoded.into_iter().collect();
        let member = |(found, field): (Option<(usize, Shape)>, &Field)| match found {
            Some((index, shape)) => Member::Stored { position: decoded.partition_point(|other| *other < index), shape },
            None => Member::Missing(field.of.arrow()),
        };
        Ok(Members(found.into_iter().zip(wanted).map(member).collect()))
    }

    /// Gives none if Spark reads only nulls.
    fn shape(&mut self, stored: &DataType, wanted: &Field, place: Place) -> Result<Option<Shape>> {
        let inside = Place { is_repeated: true, ..place };
        Ok(match (stored, &wanted.of) {
            (DataType::Null, SparkType::Null) if !place.is_repeated => None,
            (DataType::Struct(fields), SparkType::Struct(_)) => self.structure(fields, wanted, place)?,
            (DataType::List(element), SparkType::Array(_)) => {
                self.shape(element.data_type(), &wanted.children[0], inside)?.map(|element| Shape::List(element.into()))
            }
            (DataType::Map(entry, _), SparkType::Map(..)) => {
                let DataType::Struct(halves) = entry.data_type() else { return internal_err!("a map without entries") };
                let mut members = Vec::new();
                let mut place = inside;
                for (position, (half, field)) in halves.iter().zip(&wanted.children).enumerate() {
                    members.extend(
                        self.shape(half.data_type(), field, place)?.map(|shape| Member::Stored { position, shape }),
                    );
                    place.first_leaf += leaf_count(half.data_type());
                }
                Some(Shape::List(Box::new(Shape::Struct(Members(members)))))
            }
            _ => {
                let conversion = Conversion::find(self.format, self.footer, place.first_leaf, stored, &wanted.of)?;
                self.leaves.push(place.first_leaf);
                Some(Shape::Leaf { index: place.first_leaf, conversion })
            }
        })
    }

    fn structure(&mut self, stored: &Fields, wanted: &Field, place: Place) -> Result<Option<Shape>> {
        let members = self.members(stored, &wanted.children, place)?;
        if members.0.iter().all(|member| matches!(member, Member::Missing(_))) {
            let is_kept = self.format.how.abilities.is_some_and(|spark| spark.keeps_empty_structs);
            let is_librarys_choice = self.format.how.table_rules.is_some();
            match first_leaf_outside_maps(stored) {
                // Any leaf tells where the struct is null.
                Some(leaf) if is_kept => self.leaves.push(place.first_leaf + leaf),
                _ if is_kept || place.is_repeated || is_librarys_choice => {
                    return Err(declined(format!("{} has no wanted field", wanted.name)));
                }
                _ => return Ok(None),
            }
        }
        Ok(Some(Shape::Struct(members)))
    }
}

/// The fields of one group of a file, by name and by id.
struct Directory {
    by_name: HashMap<String, Vec<usize>>,
    by_id: HashMap<String, Vec<usize>>,
    leaves_before: Vec<usize>,
    case_sensitive: bool,
}

impl Directory {
    fn new(fields: &Fields, case_sensitive: bool) -> Self {
        let mut directory =
            Self { by_name: HashMap::new(), by_id: HashMap::new(), leaves_before: vec![0], case_sensitive };
        for (index, field) in fields.iter().enumerate() {
            directory.by_name.entry(directory.fold(field.name())).or_default().push(index);
            if let Some(id) = field.metadata().get(FIELD_ID) {
                directory.by_id.entry(id.clone()).or_default().push(index);
            }
            directory.leaves_before.push(directory.leaves_before[index] + leaf_count(field.data_type()));
        }
        directory
    }

    fn assign_ids(&mut self, aliases: &[Alias]) {
        for Alias { id, name } in aliases {
            if let Some(indexes) = self.by_name.get(name) {
                self.by_id.entry(id.to_string()).or_default().extend(indexes);
            }
        }
    }

    fn fold(&self, name: &str) -> String {
        if self.case_sensitive { name.to_owned() } else { name.to_lowercase() }
    }

    /// A field that has an id is found by that alone.
    fn find(&self, wanted: &Field) -> Result<Option<usize>> {
        let matches = match wanted.id {
            Some(id) => self.by_id.get(&id.to_string()),
            None => self.by_name.get(&self.fold(&wanted.name)),
        };
        match matches.map(Vec::as_slice) {
            None => Ok(None),
            Some([index]) => Ok(Some(*index)),
            Some(_) => Err(declined(format!("several fields match {}", wanted.name))),
        }
    }
}

fn is_in_variant(schema: &SchemaDescriptor, leaf: usize) -> bool {
    let mut group = schema.get_column_root(leaf);
    for name in &schema.column(leaf).path().parts()[1..] {
        if matches!(group.get_basic_info().logical_type_ref(), Some(LogicalType::Variant(_))) {
            return true;
        }
        let Some(inner) = group.get_fields().iter().find(|field| field.is_group() && field.name() == name) else {
            break;
        };
        group = inner;
    }
    false
}

fn leaf_count(of: &DataType) -> usize {
    match of {
        DataType::List(child) | DataType::Map(child, _) => leaf_count(child.data_type()),
        DataType::Struct(fields) => fields.iter().map(|field| leaf_count(field.data_type())).sum(),
        _ => 1,
    }
}

/// Arrow's reader cannot decode half a map.
fn first_leaf_outside_maps(fields: &[FieldRef]) -> Option<usize> {
    let mut before = 0;
    for field in fields {
        let within = match field.data_type() {
            DataType::Map(..) => None,
            DataType::List(element) => first_leaf_outside_maps(std::slice::from_ref(element)),
            DataType::Struct(members) => first_leaf_outside_maps(members),
            _ => Some(0),
        };
        match within {
            Some(leaf) => return Some(before + leaf),
            None => before += leaf_count(field.data_type()),
        }
    }
    None
}

impl Members {
    /// Those of the members that the file has.
    pub fn shapes(&self) -> impl Iterator<Item = &Shape> {
        self.0.iter().filter_map(|member| if let Member::Stored { shape, .. } = member { Some(shape) } else { None })
    }
}

impl Member {
    pub fn may_refuse_values(&self) -> bool {
        matches!(self, Self::Stored { shape, .. } if shape.may_refuse_values())
    }
}

impl Shape {
    /// What the nulls take that stand in for the nested fields that a row group lacks.
    pub fn missing_bytes(&self, group: &RowGroupMetaData) -> usize {
        match self {
            Self::Leaf { .. } => 0,
            Self::List(element) => element.missing_bytes(group),
            Self::Struct(members) => {
                let values = self.values(group);
                let of_member = |member: &Member| match member {
                    Member::Stored { shape, .. } => shape.missing_bytes(group),
                    Member::Missing(of) => values.saturating_mul(slot_bytes(of)),
                };
                members.0.iter().map(of_member).fold(0, usize::saturating_add)
            }
        }
    }

    /// How many values it has in a row group, at most.
    fn values(&self, group: &RowGroupMetaData) -> usize {
        match self {
            Self::Leaf { index, .. } => group.column(*index).num_values().max(0) as usize,
            Self::List(element) => element.values(group),
            Self::Struct(members) => members.shapes().map(|shape| shape.values(group)).min().unwrap_or(0),
        }
    }

    fn may_refuse_values(&self) -> bool {
        match self {
            Self::Leaf { conversion, .. } => conversion.may_refuse_values(),
            Self::List(element) => element.may_refuse_values(),
            Self::Struct(members) => members.0.iter().any(Member::may_refuse_values),
        }
    }

    pub fn convert(&self, decoded: &ArrayRef) -> Result<ArrayRef> {
        let nulls = decoded.nulls().cloned();
        match self {
            Self::Leaf { conversion, .. } => conversion.apply(decoded),
            Self::Struct(members) => {
                let convert = |member: &Member| match member {
                    Member::Stored { position, shape } => shape.convert(decoded.as_struct().column(*position)),
                    Member::Missing(of) => Ok(new_null_array(of, decoded.len())),
                };
                struct_array(members.0.iter().map(convert).collect::<Result<_>>()?, nulls)
            }
            Self::List(element) => {
                let (offsets, elements): (_, ArrayRef) = match decoded.as_map_opt() {
                    Some(map) => (map.offsets(), Arc::new(map.entries().clone())),
                    None => (decoded.as_list().offsets(), Arc::clone(decoded.as_list::<i32>().values())),
                };
                list_array(offsets.clone(), element.convert(&elements)?, nulls)
            }
        }
    }
}
