//! Matches a file's schema with the fields that Spark asks for, by name or by field id. The result maps each decoded
//! column to the wanted type.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use arrow::datatypes::{DataType, FieldRef, Fields};
use arrow::error::ArrowError;
use datafusion_common::{Result, internal_err};
use firesteel_columns::columnar::Field;
use firesteel_columns::columnar::logical::FIELD_ID;
use firesteel_columns::{SparkType, fixed_bytes_per_row, list_array, struct_array};
use firesteel_proto::parquet_read::table_rules::Alias;
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::LogicalType;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::schema::types::SchemaDescriptor;

use super::Parquet;
use super::convert::Conversion;
use super::variants::VariantAssembly;
use crate::error::declined;

/// How a decoded column is converted to the wanted type. A map is treated as a list of structs.
pub enum ColumnMapping {
    Leaf { index: usize, conversion: Conversion },
    List(Box<ColumnMapping>),
    Struct(FieldMappings),
    Variant(Box<ColumnMapping>, VariantAssembly),
}

/// One mapping for each wanted field of a struct, or for each stored column of the scan.
pub struct FieldMappings(pub Vec<FieldMapping>);

pub enum FieldMapping {
    /// The file has the field. `position` is its index among the struct's decoded fields.
    Stored { position: usize, mapping: ColumnMapping },
    /// The file lacks the field, so it is read as nulls of this type.
    Missing(DataType),
}

/// Where a field lies in the file's schema.
#[derive(Clone, Copy)]
struct SchemaLocation {
    first_leaf: usize,
    /// Whether the field is inside a list or a map.
    is_repeated: bool,
}

pub struct SchemaMatcher<'a> {
    format: &'a Parquet,
    footer: &'a ParquetMetaData,
    /// The leaf columns to decode.
    leaves: Vec<usize>,
    /// The table's mapping from names to field ids, which is used if the file has no ids.
    aliases: &'a [Alias],
    /// The indexes of the wanted fields that lead to the current one.
    place: Vec<usize>,
    is_within_variant: bool,
}

impl<'a> SchemaMatcher<'a> {
    pub fn new(format: &'a Parquet, footer: &'a ParquetMetaData) -> Self {
        Self { format, footer, leaves: Vec::new(), aliases: &[], place: Vec::new(), is_within_variant: false }
    }

    /// Returns the mappings of the scan's stored columns, and the leaves to decode for them.
    pub fn match_columns(mut self) -> Result<(FieldMappings, Vec<usize>)> {
        let schema = self.footer.file_metadata().schema_descr();
        let stored = parquet_to_arrow_schema(schema, None).map_err(ArrowError::from)?;
        let wants_ids = self.format.how.requires_ids && self.format.fields.iter().any(Field::has_ids);
        if wants_ids && stored.flattened_fields().iter().all(|field| !field.metadata().contains_key(FIELD_ID)) {
            match &self.format.how.table_rules {
                Some(rules) if !rules.aliases.is_empty() => self.aliases = &rules.aliases,
                _ => return Err(declined("the file has no field ids")),
            }
        }
        let columns = self.map_fields(
            stored.fields(),
            &self.format.fields,
            SchemaLocation { first_leaf: 0, is_repeated: false },
        )?;
        Ok((columns, self.leaves))
    }

    fn map_fields(&mut self, stored: &Fields, wanted: &[Field], location: SchemaLocation) -> Result<FieldMappings> {
        let mut lookup = FieldLookup::new(stored, self.format.how.case_sensitive || self.is_within_variant);
        lookup.assign_ids(self.aliases);
        let mut found = Vec::new();
        let mut decoded = BTreeSet::new();
        for (position, field) in wanted.iter().enumerate() {
            self.place.push(position);
            let mut mapping = None;
            if let Some(index) = lookup.find(field)? {
                let first_leaf = location.first_leaf + lookup.leaves_before[index];
                mapping = self
                    .map_column(stored[index].data_type(), field, SchemaLocation { first_leaf, ..location })?
                    .map(|of| (index, of));
                if mapping.is_some() && !decoded.insert(index) {
                    return Err(declined(format!("{} is asked for twice", field.name)));
                }
            } else if !field.nullable && self.format.how.table_rules.is_some() {
                return Err(declined(format!("the file lacks {}, which is required", field.name)));
            }
            found.push(mapping);
            self.place.pop();
        }
        let decoded: Vec<_> = decoded.into_iter().collect();
        let member = |(found, field): (Option<(usize, ColumnMapping)>, &Field)| match found {
            Some((index, mapping)) => {
                FieldMapping::Stored { position: decoded.partition_point(|other| *other < index), mapping }
            }
            None => FieldMapping::Missing(field.of.arrow()),
        };
        Ok(FieldMappings(found.into_iter().zip(wanted).map(member).collect()))
    }

    /// Returns `None` if Spark reads the whole field as null.
    fn map_column(
        &mut self,
        stored: &DataType,
        wanted: &Field,
        location: SchemaLocation,
    ) -> Result<Option<ColumnMapping>> {
        let inside = SchemaLocation { is_repeated: true, ..location };
        let pushed = self.format.pushed_variants.iter().find(|pushed| pushed.place == self.place);
        Ok(match (stored, &wanted.of) {
            (DataType::Struct(fields), of)
                if !self.is_within_variant && (pushed.is_some() || *of == SparkType::Opaque) =>
            {
                let how = self.format.how.variants.clone().unwrap_or_default();
                let assembly = VariantAssembly::new(&how, fields, pushed.map(|it| Arc::clone(&it.extractions)))?;
                self.is_within_variant = true;
                let columns = self.map_struct(fields, &Field::new(&wanted.name, &assembly.columns), location)?;
                self.is_within_variant = false;
                columns.map(|columns| ColumnMapping::Variant(columns.into(), assembly))
            }
            (DataType::Null, SparkType::Null) if !location.is_repeated => None,
            (DataType::Struct(fields), SparkType::Struct(_)) => self.map_struct(fields, wanted, location)?,
            (DataType::List(element), SparkType::Array(_)) => self
                .map_column(element.data_type(), &wanted.children[0], inside)?
                .map(|element| ColumnMapping::List(element.into())),
            (DataType::Map(entry, _), SparkType::Map(..)) => {
                let DataType::Struct(key_and_value) = entry.data_type() else {
                    return internal_err!("a map without entries");
                };
                let mut members = Vec::new();
                let mut location = inside;
                for (position, (entry_field, field)) in key_and_value.iter().zip(&wanted.children).enumerate() {
                    members.extend(
                        self.map_column(entry_field.data_type(), field, location)?
                            .map(|mapping| FieldMapping::Stored { position, mapping }),
                    );
                    location.first_leaf += leaf_count(entry_field.data_type());
                }
                Some(ColumnMapping::List(Box::new(ColumnMapping::Struct(FieldMappings(members)))))
            }
            _ => {
                let conversion = Conversion::find(self.format, self.footer, location.first_leaf, stored, &wanted.of)?;
                self.decode_leaf(location.first_leaf)?;
                Some(ColumnMapping::Leaf { index: location.first_leaf, conversion })
            }
        })
    }

    fn decode_leaf(&mut self, leaf: usize) -> Result<()> {
        if !self.is_within_variant && is_in_variant(self.footer.file_metadata().schema_descr(), leaf) {
            return Err(declined("a variant is asked for as a struct"));
        }
        self.leaves.push(leaf);
        Ok(())
    }

    fn map_struct(
        &mut self,
        stored: &Fields,
        wanted: &Field,
        location: SchemaLocation,
    ) -> Result<Option<ColumnMapping>> {
        let members = self.map_fields(stored, &wanted.children, location)?;
        if members.0.iter().all(|member| matches!(member, FieldMapping::Missing(_))) {
            let is_kept = self.format.how.abilities.is_some_and(|spark| spark.keeps_empty_structs);
            let has_table_rules = self.format.how.table_rules.is_some() || self.format.how.has_hive_rules;
            match first_leaf_outside_maps(stored) {
                // No wanted field exists, so another leaf is decoded just to learn in which rows the struct is null.
                Some(leaf) if is_kept => self.decode_leaf(location.first_leaf + leaf)?,
                _ if is_kept || location.is_repeated || has_table_rules => {
                    return Err(declined(format!("{} has no wanted field", wanted.name)));
                }
                _ => return Ok(None),
            }
        }
        Ok(Some(ColumnMapping::Struct(members)))
    }
}

/// The fields of one group of a file, by name and by id.
struct FieldLookup {
    by_name: HashMap<String, Vec<usize>>,
    by_id: HashMap<String, Vec<usize>>,
    leaves_before: Vec<usize>,
    case_sensitive: bool,
}

impl FieldLookup {
    fn new(fields: &Fields, case_sensitive: bool) -> Self {
        let mut lookup =
            Self { by_name: HashMap::new(), by_id: HashMap::new(), leaves_before: vec![0], case_sensitive };
        for (index, field) in fields.iter().enumerate() {
            lookup.by_name.entry(lookup.normalize(field.name())).or_default().push(index);
            if let Some(id) = field.metadata().get(FIELD_ID) {
                lookup.by_id.entry(id.clone()).or_default().push(index);
            }
            lookup.leaves_before.push(lookup.leaves_before[index] + leaf_count(field.data_type()));
        }
        lookup
    }

    fn assign_ids(&mut self, aliases: &[Alias]) {
        for Alias { id, name } in aliases {
            if let Some(indexes) = self.by_name.get(name) {
                self.by_id.entry(id.to_string()).or_default().extend(indexes);
            }
        }
    }

    fn normalize(&self, name: &str) -> String {
        if self.case_sensitive { name.to_owned() } else { name.to_lowercase() }
    }

    /// A wanted field that has an id is matched only by that id, never by its name.
    fn find(&self, wanted: &Field) -> Result<Option<usize>> {
        let matches = match wanted.id {
            Some(id) => self.by_id.get(&id.to_string()),
            None => self.by_name.get(&self.normalize(&wanted.name)),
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

/// The first leaf that is not inside a map. The Arrow reader cannot decode a map's keys or values alone.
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

impl FieldMappings {
    /// The mappings of the fields that the file has.
    pub fn mappings(&self) -> impl Iterator<Item = &ColumnMapping> {
        self.0
            .iter()
            .filter_map(|member| if let FieldMapping::Stored { mapping, .. } = member { Some(mapping) } else { None })
    }
}

impl FieldMapping {
    pub fn may_refuse_values(&self) -> bool {
        matches!(self, Self::Stored { mapping, .. } if mapping.may_refuse_values())
    }
}

impl ColumnMapping {
    /// The bytes that the nulls will take which replace the nested fields that the file lacks.
    pub fn missing_bytes(&self, group: &RowGroupMetaData) -> usize {
        match self {
            Self::Leaf { .. } => 0,
            Self::List(element) | Self::Variant(element, _) => element.missing_bytes(group),
            Self::Struct(members) => {
                let values = self.max_values(group);
                let of_member = |member: &FieldMapping| match member {
                    FieldMapping::Stored { mapping, .. } => mapping.missing_bytes(group),
                    FieldMapping::Missing(of) => values.saturating_mul(fixed_bytes_per_row(of)),
                };
                members.0.iter().map(of_member).fold(0, usize::saturating_add)
            }
        }
    }

    /// An upper bound on the number of values that this column has in a row group.
    fn max_values(&self, group: &RowGroupMetaData) -> usize {
        match self {
            Self::Leaf { index, .. } => group.column(*index).num_values().max(0) as usize,
            Self::List(element) | Self::Variant(element, _) => element.max_values(group),
            Self::Struct(members) => members.mappings().map(|mapping| mapping.max_values(group)).min().unwrap_or(0),
        }
    }

    fn may_refuse_values(&self) -> bool {
        match self {
            Self::Leaf { conversion, .. } => conversion.may_refuse_values(),
            Self::List(element) => element.may_refuse_values(),
            Self::Variant(columns, assembly) => columns.may_refuse_values() || assembly.may_refuse_values(),
            Self::Struct(members) => members.0.iter().any(FieldMapping::may_refuse_values),
        }
    }

    pub fn convert(&self, decoded: &ArrayRef) -> Result<ArrayRef> {
        let nulls = decoded.nulls().cloned();
        match self {
            Self::Leaf { conversion, .. } => conversion.apply(decoded),
            Self::Variant(columns, assembly) => assembly.apply(&columns.convert(decoded)?),
            Self::Struct(members) => {
                let convert = |member: &FieldMapping| match member {
                    FieldMapping::Stored { position, mapping } => {
                        mapping.convert(decoded.as_struct().column(*position))
                    }
                    FieldMapping::Missing(of) => Ok(new_null_array(of, decoded.len())),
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
