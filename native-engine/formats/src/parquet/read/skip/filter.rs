//! Binds the filters that Spark pushes to its reader to the columns of one file, and drops those that do not apply.

use firesteel_columns::columnar::Field;
use firesteel_jvm::rebase::JulianBefore;
use firesteel_proto::PushedFilter;
use firesteel_proto::parquet_read::skipping::Rules;
use firesteel_proto::pushed_filter::{Kind, ValueKind};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::schema::types::{ColumnDescriptor, SchemaDescriptor};

use super::condition::{Condition, OrderedValue, Position};
use crate::parquet::read::convert::{Conversion, StoredAs};
use crate::parquet::read::schema_mapping::{ColumnMapping, FieldMapping, FieldMappings};
use crate::scan::columns::from_big_endian;

/// A filter over the leaf columns of a file, without negations.
pub enum Predicate<'a> {
    All(Vec<Self>),
    Any(Vec<Self>),
    Leaf(usize, Condition<'a>),
}

impl<'a> Predicate<'a> {
    /// All conditions in the predicate, each with the index of its leaf column.
    pub fn conditions(&self) -> Vec<(usize, &Condition<'a>)> {
        match self {
            Self::Leaf(leaf, condition) => vec![(*leaf, condition)],
            Self::All(terms) | Self::Any(terms) => terms.iter().flat_map(Self::conditions).collect(),
        }
    }
}

pub struct FilterBinder<'b> {
    pub rules: Rules,
    /// The scan's stored columns, and how they are found in the file.
    pub fields: &'b [Field],
    pub columns: &'b FieldMappings,
    pub schema: &'b SchemaDescriptor,
    pub case_sensitive: bool,
    /// Whether skipping more rows than Spark does cannot change the query's outcome.
    pub may_skip_more: bool,
}

impl FilterBinder<'_> {
    /// Returns a reason to leave the split to the JVM's reader, if that reader would misapply this filter to this
    /// file. It can then lose matching rows, and only it can tell which.
    pub fn reason_to_decline(&self, filter: &PushedFilter) -> Option<&'static str> {
        if filter.path.is_empty() {
            return filter.terms.iter().find_map(|term| self.reason_to_decline(term));
        }
        let found = find_leaf(self.columns, &filter.path);
        let leaf = found.map(|(leaf, _)| leaf);
        if self.rules == Rules::Spark && self.leaf_by_name(&filter.path, leaf).is_some_and(|named| Some(named) != leaf)
        {
            return Some("a filtered column's name is that of another column in the file");
        }
        let (column, stored) = found.map(|(leaf, conversion)| (self.schema.column(leaf), conversion.stored))?;
        let overflows = |value: &Vec<u8>| from_big_endian(value).is_some_and(|number| !fits(number, &column));
        match (self.rules, stored) {
            (Rules::Iceberg, StoredAs::CoarserUnit) if !filter.values.is_empty() => {
                Some("a filtered column is stored in another unit")
            }
            (Rules::Spark, StoredAs::Narrower) if is_fixed_decimal(&column) && filter.values.iter().any(overflows) => {
                Some("a filter's decimal is too large for the file's column")
            }
            _ => None,
        }
    }

    /// The leaf that Spark applies the filter to. Spark finds it by name, so it may differ from the leaf that was
    /// `found` by field id.
    fn leaf_by_name(&self, path: &[u32], found: Option<usize>) -> Option<usize> {
        let descend = |fields: &mut &'_ [Field], index: &u32| {
            let field = fields.get(*index as usize)?;
            *fields = &field.children;
            Some((field.name.clone(), field.id))
        };
        let (names, ids): (Vec<_>, Vec<_>) = path.iter().scan(self.fields, descend).unzip();
        if ids.iter().all(Option::is_none) {
            return found;
        }
        let is_same = |(one, other): (&String, &String)| {
            one == other || !self.case_sensitive && one.to_lowercase() == other.to_lowercase()
        };
        let has_name = |leaf: &usize| {
            let stored = self.schema.columns()[*leaf].path().parts();
            stored.len() == names.len() && stored.iter().zip(&names).all(is_same)
        };
        found.filter(has_name).or_else(|| (0..self.schema.num_columns()).find(has_name))
    }

    /// Binds the conjunction of a scan's filters.
    pub fn bind_all<'a>(&self, filters: &'a [PushedFilter]) -> Option<Predicate<'a>> {
        self.bind_terms(filters, true, false, true)
    }

    /// Spark leaves out the terms of a conjunction that it cannot use, except below a negation.
    fn bind<'a>(&self, filter: &'a PushedFilter, negated: bool, may_omit: bool) -> Option<Predicate<'a>> {
        match filter.kind() {
            Kind::Unknown => None,
            Kind::All => self.bind_terms(&filter.terms, true, negated, may_omit),
            Kind::Any => self.bind_terms(&filter.terms, false, negated, may_omit),
            Kind::Not => self.bind_terms(&filter.terms, true, !negated, false),
            Kind::InLongList if !may_omit => None,
            _ => self.bind_test(filter, negated),
        }
    }

    fn bind_terms<'a>(
        &self,
        terms: &'a [PushedFilter],
        is_conjunction: bool,
        negated: bool,
        may_omit: bool,
    ) -> Option<Predicate<'a>> {
        let bound = terms.iter().map(|term| self.bind(term, negated, may_omit));
        let bound: Vec<_> =
            if is_conjunction && may_omit { bound.flatten().collect() } else { bound.collect::<Option<_>>()? };
        // De Morgan's laws: a negation swaps AND and OR.
        let join = if is_conjunction == negated { Predicate::Any } else { Predicate::All };
        (!bound.is_empty()).then(|| join(bound))
    }

    fn bind_test<'a>(&self, test: &'a PushedFilter, negated: bool) -> Option<Predicate<'a>> {
        let (leaf, conversion) = find_leaf(self.columns, &test.path)?;
        let column = self.schema.column(leaf);
        let is_variable_decimal =
            column.physical_type() == Physical::BYTE_ARRAY && test.value_kind() == ValueKind::Number;
        if is_variable_decimal || column.physical_type() == Physical::INT96 || is_unsigned(&column) {
            return None;
        }
        let is_unused_by_spark = self.rules == Rules::Spark
            && !(spark_uses(test, &column) && self.leaf_by_name(&test.path, Some(leaf)).is_some());
        // Statistics may leave out NaN, which is greater than any number to Spark.
        let is_float = matches!(column.physical_type(), Physical::FLOAT | Physical::DOUBLE);
        if is_unused_by_spark && (negated || is_float || !self.may_skip_more) {
            return None;
        }
        let key = |value: &'a Vec<u8>| match OrderedValue::of_literal(column.physical_type(), value)? {
            OrderedValue::Number(number) => {
                as_stored(number, &column, conversion, is_unused_by_spark).map(OrderedValue::Number)
            }
            bytes => Some(bytes),
        };
        let mut values: Vec<_> = test.values.iter().map(key).collect::<Option<_>>()?;
        values.sort_unstable();

        let first = values.first().copied();
        let bound_at = |upper: bool, inclusive: bool| {
            Some(Condition::Bound { value: first?, upper: upper != negated, inclusive: inclusive != negated })
        };
        let substring = |position| Some(Condition::Substring { pattern: test.values.first()?, position, negated });
        let condition = match test.kind() {
            Kind::IsNull if negated => Condition::NotNull,
            Kind::IsNull => Condition::Null,
            Kind::Equal if negated => {
                let unequal = |value| Predicate::Leaf(leaf, Condition::NotEqual(value));
                return Some(Predicate::All(values.into_iter().map(unequal).collect()));
            }
            Kind::Equal => Condition::In { values, as_span: false },
            Kind::InLongList => Condition::In { values, as_span: true },
            Kind::Less => bound_at(true, false)?,
            Kind::LessOrEqual => bound_at(true, true)?,
            Kind::Greater => bound_at(false, false)?,
            Kind::GreaterOrEqual => bound_at(false, true)?,
            Kind::StartsWith => substring(Position::Start)?,
            Kind::EndsWith => substring(Position::End)?,
            Kind::Contains => substring(Position::Anywhere)?,
            Kind::Unknown | Kind::All | Kind::Any | Kind::Not => return None,
        };
        Some(Predicate::Leaf(leaf, condition))
    }
}

/// Follows a filter's path to its leaf column. Returns `None` if the file lacks it, and Spark then ignores the
/// filter.
fn find_leaf<'a>(columns: &'a FieldMappings, path: &[u32]) -> Option<(usize, &'a Conversion)> {
    let (index, rest) = path.split_first()?;
    match columns.0.get(*index as usize)? {
        FieldMapping::Stored { mapping: ColumnMapping::Struct(fields), .. } => find_leaf(fields, rest),
        FieldMapping::Stored { mapping: ColumnMapping::Leaf { index, conversion }, .. } => Some((*index, conversion)),
        _ => None,
    }
}

/// Converts a filter's literal to the unit and width of the stored values. Returns `None` if they cannot be compared.
fn as_stored(number: i128, column: &ColumnDescriptor, conversion: &Conversion, must_be_exact: bool) -> Option<i128> {
    let is_narrow = column.physical_type() == Physical::INT32;
    let first_modern = if is_narrow { JulianBefore::DAYS.into() } else { JulianBefore::MICROS.into() };
    if conversion.is_julian() && number < first_modern {
        return None;
    }
    match conversion.stored {
        StoredAs::Wanted => Some(number),
        StoredAs::Narrower => fits(number, column).then_some(number),
        // Spark rounds down, even though that can lose rows.
        StoredAs::CoarserUnit => (!must_be_exact || number % 1000 == 0).then_some(number.div_euclid(1000)),
        StoredAs::OtherType | StoredAs::Unsigned | StoredAs::Days | StoredAs::SmallerScale(_) => None,
    }
}

/// Whether a signed number fits into the column's physical width.
fn fits(number: i128, column: &ColumnDescriptor) -> bool {
    let bits = match column.physical_type() {
        Physical::INT32 => 32,
        Physical::INT64 => 64,
        _ => 8 * column.type_length().clamp(1, 16),
    };
    let sign_extension = number >> (bits - 1);
    matches!(sign_extension, 0 | -1)
}

fn is_fixed_decimal(column: &ColumnDescriptor) -> bool {
    column.converted_type() == ConvertedType::DECIMAL && column.physical_type() != Physical::BYTE_ARRAY
}

fn is_unsigned(column: &ColumnDescriptor) -> bool {
    use ConvertedType::{UINT_8, UINT_16, UINT_32, UINT_64};
    matches!(column.converted_type(), UINT_8 | UINT_16 | UINT_32 | UINT_64)
}

/// Whether Spark applies this filter to the column. It does so only if the column has the type annotation that Spark
/// itself would write for the literal's type.
fn spark_uses(test: &PushedFilter, column: &ColumnDescriptor) -> bool {
    let is_string = column.converted_type() == ConvertedType::UTF8;
    let is_unannotated = column.converted_type() == ConvertedType::NONE && column.logical_type_ref().is_none();
    let is_local = matches!(column.logical_type_ref(), Some(LogicalType::Timestamp(of)) if !of.is_adjusted_to_u_t_c);
    let fits = match test.value_kind() {
        ValueKind::Number => !is_local,
        ValueKind::LocalTimestamp => false,
        _ if test.values.is_empty() => is_string || is_unannotated,
        ValueKind::String => is_string,
        ValueKind::Binary => is_unannotated,
    };
    fits && (column.type_length() <= 0 || column.converted_type() == ConvertedType::DECIMAL)
}
