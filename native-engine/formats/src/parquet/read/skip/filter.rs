//! The filters that Spark pushes to its reader, and what is left of them for one file.

use firesteel_columns::columnar::Field;
use firesteel_jvm::rebase::JulianBefore;
use firesteel_proto::PushedFilter;
use firesteel_proto::parquet_read::skipping::Rules;
use firesteel_proto::pushed_filter::{Kind, ValueKind};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::schema::types::{ColumnDescriptor, SchemaDescriptor};

use super::condition::{Condition, Key, Position};
use crate::parquet::read::convert::{Conversion, Stored};
use crate::parquet::read::shape::{Member, Members, Shape};
use crate::scan::columns::from_big_endian;

/// A filter over the leaf columns of a file, without negations.
pub enum Predicate<'a> {
    All(Vec<Self>),
    Any(Vec<Self>),
    Leaf(usize, Condition<'a>),
}

impl<'a> Predicate<'a> {
    /// Each with its leaf.
    pub fn conditions(&self) -> Vec<(usize, &Condition<'a>)> {
        match self {
            Self::Leaf(leaf, condition) => vec![(*leaf, condition)],
            Self::All(terms) | Self::Any(terms) => terms.iter().flat_map(Self::conditions).collect(),
        }
    }
}

pub struct Binder<'b> {
    pub rules: Rules,
    /// The scan's stored columns, and how they are found in the file.
    pub fields: &'b [Field],
    pub columns: &'b Members,
    pub schema: &'b SchemaDescriptor,
    pub case_sensitive: bool,
    /// Nobody would notice if more were skipped than Spark skips.
    pub may_outdo_spark: bool,
}

impl Binder<'_> {
    /// Why only the reader that Spark would use can tell what it skips. In these cases it loses rows.
    pub fn obstacle(&self, filter: &PushedFilter) -> Option<&'static str> {
        if filter.path.is_empty() {
            return filter.terms.iter().find_map(|term| self.obstacle(term));
        }
        let found = find(self.columns, &filter.path);
        let leaf = found.map(|(leaf, _)| leaf);
        if self.rules == Rules::Spark && self.leaf_by_name(&filter.path, leaf).is_some_and(|named| Some(named) != leaf)
        {
            return Some("a filtered column's name is that of another column in the file");
        }
        let (column, stored) = found.map(|(leaf, conversion)| (self.schema.column(leaf), conversion.stored))?;
        let overflows = |value: &Vec<u8>| from_big_endian(value).is_some_and(|number| !fits(number, &column));
        match (self.rules, stored) {
            (Rules::Iceberg, Stored::Coarser) if !filter.values.is_empty() => {
                Some("a filtered column is stored in another unit")
            }
            (Rules::Spark, Stored::Narrower) if is_fixed_decimal(&column) && filter.values.iter().any(overflows) => {
                Some("a filter's decimal is too large for the file's column")
            }
            _ => None,
        }
    }

    /// The column that Spark's filter is applied to. It may not be the one that was `found` by its id.
    fn leaf_by_name(&self, path: &[u32], found: Option<usize>) -> Option<usize> {
        let descend = |fields: &mut &'_ [Field], place: &u32| {
            let field = fields.get(*place as usize)?;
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

    /// For the filters of a scan, all of which hold.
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
        let join = if is_conjunction == negated { Predicate::Any } else { Predicate::All };
        (!bound.is_empty()).then(|| join(bound))
    }

    fn bind_test<'a>(&self, test: &'a PushedFilter, negated: bool) -> Option<Predicate<'a>> {
        let (leaf, conversion) = find(self.columns, &test.path)?;
        let column = self.schema.column(leaf);
        let is_variable_decimal =
            column.physical_type() == Physical::BYTE_ARRAY && test.value_kind() == ValueKind::Number;
        if is_variable_decimal || column.physical_type() == Physical::INT96 || is_unsigned(&column) {
            return None;
        }
        let is_beyond_spark = self.rules == Rules::Spark
            && !(spark_uses(test, &column) && self.leaf_by_name(&test.path, Some(leaf)).is_some());
        // Statistics may leave out NaN, which is greater than any number to Spark.
        let is_float = matches!(column.physical_type(), Physical::FLOAT | Physical::DOUBLE);
        if is_beyond_spark && (negated || is_float || !self.may_outdo_spark) {
            return None;
        }
        let key = |value: &'a Vec<u8>| match Key::of_literal(column.physical_type(), value)? {
            Key::Number(number) => as_stored(number, &column, conversion, is_beyond_spark).map(Key::Number),
            bytes => Some(bytes),
        };
        let mut values: Vec<_> = test.values.iter().map(key).collect::<Option<_>>()?;
        values.sort_unstable();

        let first = values.first().copied();
        let limit = |upper: bool, inclusive: bool| {
            Some(Condition::Limit { value: first?, upper: upper != negated, inclusive: inclusive != negated })
        };
        let holds = |position| Some(Condition::Holds { part: test.values.first()?, position, negated });
        let condition = match test.kind() {
            Kind::IsNull if negated => Condition::NotNull,
            Kind::IsNull => Condition::Null,
            Kind::Equal if negated => {
                let unequal = |value| Predicate::Leaf(leaf, Condition::Unequal(value));
                return Some(Predicate::All(values.into_iter().map(unequal).collect()));
            }
            Kind::Equal => Condition::Among { values, as_span: false },
            Kind::InLongList => Condition::Among { values, as_span: true },
            Kind::Less => limit(true, false)?,
            Kind::LessOrEqual => limit(true, true)?,
            Kind::Greater => limit(false, false)?,
            Kind::GreaterOrEqual => limit(false, true)?,
            Kind::StartsWith => holds(Position::Start)?,
            Kind::EndsWith => holds(Position::End)?,
            Kind::Contains => holds(Position::Anywhere)?,
            Kind::Unknown | Kind::All | Kind::Any | Kind::Not => return None,
        };
        Some(Predicate::Leaf(leaf, condition))
    }
}

/// Spark uses no filter on a column that the file lacks.
fn find<'a>(columns: &'a Members, path: &[u32]) -> Option<(usize, &'a Conversion)> {
    let (place, rest) = path.split_first()?;
    match columns.0.get(*place as usize)? {
        Member::Stored { shape: Shape::Struct(fields), .. } => find(fields, rest),
        Member::Stored { shape: Shape::Leaf { index, conversion }, .. } => Some((*index, conversion)),
        _ => None,
    }
}

/// What a filter's number is compared with stored values as, if it can be.
fn as_stored(number: i128, column: &ColumnDescriptor, conversion: &Conversion, must_be_exact: bool) -> Option<i128> {
    let is_narrow = column.physical_type() == Physical::INT32;
    let first_modern = if is_narrow { JulianBefore::DAYS.into() } else { JulianBefore::MICROS.into() };
    if conversion.is_julian() && number < first_modern {
        return None;
    }
    match conversion.stored {
        Stored::AsWanted => Some(number),
        Stored::Narrower => fits(number, column).then_some(number),
        // Spark rounds down, even though that can lose rows.
        Stored::Coarser => (!must_be_exact || number % 1000 == 0).then_some(number.div_euclid(1000)),
        Stored::Relabelled | Stored::Unsigned | Stored::Days | Stored::FewerDigits(_) => None,
    }
}

fn fits(number: i128, column: &ColumnDescriptor) -> bool {
    let bits = match column.physical_type() {
        Physical::INT32 => 32,
        Physical::INT64 => 64,
        _ => 8 * column.type_length().clamp(1, 16),
    };
    matches!(number >> (bits - 1), 0 | -1)
}

fn is_fixed_decimal(column: &ColumnDescriptor) -> bool {
    column.converted_type() == ConvertedType::DECIMAL && column.physical_type() != Physical::BYTE_ARRAY
}

fn is_unsigned(column: &ColumnDescriptor) -> bool {
    use ConvertedType::{UINT_8, UINT_16, UINT_32, UINT_64};
    matches!(column.converted_type(), UINT_8 | UINT_16 | UINT_32 | UINT_64)
}

/// Spark wants a column to be declared just as it would write it.
fn spark_uses(test: &PushedFilter, column: &ColumnDescriptor) -> bool {
    let is_string = column.converted_type() == ConvertedType::UTF8;
    let is_bare = column.converted_type() == ConvertedType::NONE && column.logical_type_ref().is_none();
    let is_local = matches!(column.logical_type_ref(), Some(LogicalType::Timestamp(of)) if !of.is_adjusted_to_u_t_c);
    let fits = match test.value_kind() {
        ValueKind::Number => !is_local,
        ValueKind::LocalTimestamp => false,
        _ if test.values.is_empty() => is_string || is_bare,
        ValueKind::String => is_string,
        ValueKind::Binary => is_bare,
    };
    fits && (column.type_length() <= 0 || column.converted_type() == ConvertedType::DECIMAL)
}
