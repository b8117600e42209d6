//! Decodes Avro records into columns. The JVM has already checked that each Avro type fits its Spark type.

use std::mem::take;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewBuilder, BooleanArray, NullBufferBuilder, new_null_array};
use arrow::buffer::OffsetBuffer;
use datafusion_common::{Result, internal_err};
use firesteel_columns::primitive::Primitive;
use firesteel_columns::{SparkType, fixed_bytes_per_row, list_array, struct_array};
use firesteel_jvm::JvmCallback;
use firesteel_proto::AvroShape;
use firesteel_proto::avro_shape::Kind;

use super::input::{AvroDecoder, SkipSchema};
use super::map_order::StoredMaps;
use crate::java_strings::mended;
use crate::scan::calendar::FileCalendar;
use crate::scan::columns::from_big_endian;

pub struct RecordBuilder {
    fields: Vec<RecordField>,
    /// The types of the wanted fields, some of which the file may lack.
    types: Vec<SparkType>,
}

enum RecordField {
    Skipped(SkipSchema),
    Wanted { target: usize, column: Box<ColumnBuilder> },
}

impl RecordField {
    fn push_null(&mut self) {
        if let Self::Wanted { column, .. } = self {
            column.push_null();
        }
    }
}

impl RecordBuilder {
    pub fn new(shape: &AvroShape, types: Vec<SparkType>) -> Result<Self> {
        let field = |field: &AvroShape| match field.target.map(|target| target as usize) {
            Some(target) => {
                Ok(RecordField::Wanted { target, column: ColumnBuilder::new(field, &types[target])?.into() })
            }
            None => Ok(RecordField::Skipped(field.into())),
        };
        Ok(Self { fields: shape.children.iter().map(field).collect::<Result<_>>()?, types })
    }

    /// Every column gets a row, even if the record is malformed.
    pub fn read(&mut self, input: &mut AvroDecoder) -> Option<()> {
        let mut fields = self.fields.iter_mut();
        let outcome = fields.try_for_each(|field| match field {
            RecordField::Skipped(shape) => input.skip(shape),
            RecordField::Wanted { column, .. } => column.read(input),
        });
        fields.for_each(RecordField::push_null);
        outcome
    }

    /// How many of the wanted fields the file has.
    pub fn found_fields(&self) -> usize {
        self.fields.iter().filter(|field| matches!(field, RecordField::Wanted { .. })).count()
    }

    /// The bytes that the elements of arrays and maps take so far, not counting the contents of long strings.
    pub fn element_bytes(&self) -> usize {
        let of_field = |field: &RecordField| match field {
            RecordField::Skipped(_) => 0,
            RecordField::Wanted { column, .. } => column.element_bytes(),
        };
        self.fields.iter().map(of_field).sum()
    }

    pub fn push_null(&mut self) {
        self.fields.iter_mut().for_each(RecordField::push_null);
    }

    /// Returns the columns of the `rows` that have been read, and resets the builder.
    pub fn finish(&mut self, rows: usize, calendar: &FileCalendar, jvm: &JvmCallback) -> Result<Vec<ArrayRef>> {
        let mut columns = vec![None; self.types.len()];
        for field in &mut self.fields {
            if let RecordField::Wanted { target, column } = field {
                columns[*target] = Some(column.finish(calendar, jvm)?);
            }
        }
        let or_nulls =
            |(column, of): (Option<ArrayRef>, &SparkType)| column.unwrap_or_else(|| new_null_array(&of.arrow(), rows));
        Ok(columns.into_iter().zip(&self.types).map(or_nulls).collect())
    }
}

struct ColumnBuilder {
    /// If the Avro type is a union with null, the index of the null branch.
    null_branch: Option<usize>,
    nulls: NullBufferBuilder,
    values: ValueBuilder,
    has_calendar: bool,
    /// A smaller date or timestamp is taken as malformed.
    least_value: i64,
    fixed_bytes_per_row: usize,
}

enum ValueBuilder {
    Booleans(Vec<bool>),
    Ints(Vec<i32>),
    Longs { values: Vec<i64>, factor: i64 },
    Floats(Vec<f32>),
    Doubles(Vec<f64>),
    Decimals { values: Vec<i128>, size: FixedSize, bound: u128 },
    Strings(BinaryViewBuilder, FixedSize),
    JavaStrings(BinaryViewBuilder),
    Symbols(BinaryViewBuilder, Vec<String>),
    Lists { lengths: Vec<usize>, keys: Option<MapKeysBuilder>, items: Box<ColumnBuilder> },
    Records(RecordBuilder),
}

/// See [`StoredMaps`].
struct MapKeysBuilder {
    all: BinaryViewBuilder,
    first_blocks: Vec<usize>,
    are_java_strings: bool,
}

/// The size of Avro's `fixed` type, or `None` if each value has a length prefix.
type FixedSize = Option<usize>;

impl ColumnBuilder {
    fn new(mut shape: &AvroShape, of: &SparkType) -> Result<Self> {
        let mut null_branch = None;
        if shape.kind() == Kind::Union {
            let branch = usize::from(shape.children[1].kind() == Kind::Null);
            null_branch = Some(branch);
            shape = &shape.children[1 - branch];
        }
        let size = (shape.kind() == Kind::Fixed).then_some(shape.fixed_size as usize);
        let lists = |keys, item| {
            ColumnBuilder::new(&shape.children[0], item).map(|items| ValueBuilder::Lists {
                lengths: Vec::new(),
                keys,
                items: items.into(),
            })
        };
        let values = match (shape.kind(), of) {
            (Kind::Boolean, _) => ValueBuilder::Booleans(Vec::new()),
            (Kind::Int, _) => ValueBuilder::Ints(Vec::new()),
            (Kind::Long, _) => {
                ValueBuilder::Longs { values: Vec::new(), factor: if shape.counts_millis { 1000 } else { 1 } }
            }
            (Kind::Float, _) => ValueBuilder::Floats(Vec::new()),
            (Kind::Double, _) => ValueBuilder::Doubles(Vec::new()),
            (_, SparkType::Decimal { precision, .. }) => {
                ValueBuilder::Decimals { values: Vec::new(), size, bound: 10_u128.pow((*precision).into()) }
            }
            (Kind::String, _) if shape.has_java_strings => ValueBuilder::JavaStrings(BinaryViewBuilder::new()),
            (Kind::Bytes | Kind::String | Kind::Fixed, _) => ValueBuilder::Strings(BinaryViewBuilder::new(), size),
            (Kind::Enum, _) => ValueBuilder::Symbols(BinaryViewBuilder::new(), shape.symbols.clone()),
            (Kind::Array, SparkType::Array(item)) => lists(None, item)?,
            (Kind::Map, SparkType::Map(_, item)) => {
                let are_java_strings = shape.has_java_strings;
                lists(
                    Some(MapKeysBuilder { all: BinaryViewBuilder::new(), first_blocks: Vec::new(), are_java_strings }),
                    item,
                )?
            }
            (Kind::Record, SparkType::Struct(members)) => {
                ValueBuilder::Records(RecordBuilder::new(shape, members.iter().map(|(_, of)| of.clone()).collect())?)
            }
            (kind, _) => return internal_err!("Avro's {kind:?} is read as {of:?}"),
        };
        let has_calendar = matches!(of, SparkType::Date | SparkType::Timestamp);
        Ok(Self {
            null_branch,
            nulls: NullBufferBuilder::new(0),
            values,
            has_calendar,
            least_value: super::least_value(shape, of),
            fixed_bytes_per_row: fixed_bytes_per_row(&of.arrow()),
        })
    }

    fn element_bytes(&self) -> usize {
        match &self.values {
            ValueBuilder::Lists { items, .. } => items.nulls.len() * items.fixed_bytes_per_row + items.element_bytes(),
            ValueBuilder::Records(record) => record.element_bytes(),
            _ => 0,
        }
    }

    /// The column gets a row, even if the value is malformed.
    #[inline]
    fn read(&mut self, input: &mut AvroDecoder) -> Option<()> {
        if let Some(null_branch) = self.null_branch {
            let branch = input.index();
            if branch != Some(1 - null_branch) {
                self.push_null();
                return (branch == Some(null_branch)).then_some(());
            }
        }
        let outcome = self.read_value(input);
        if outcome.is_some() || matches!(self.values, ValueBuilder::Lists { .. } | ValueBuilder::Records(_)) {
            self.nulls.append_non_null();
        } else {
            self.push_null();
        }
        outcome
    }

    /// If it is malformed, a list or a record is still added, with the parts that were read.
    #[inline]
    fn read_value(&mut self, input: &mut AvroDecoder) -> Option<()> {
        let read_length = |input: &mut AvroDecoder<'_>, size: FixedSize| size.map_or_else(|| input.count(), Some);
        let least = self.least_value;
        match &mut self.values {
            ValueBuilder::Booleans(values) => values.push(input.array()? == [1]),
            ValueBuilder::Ints(values) => values.push(input.int().filter(|value| i64::from(*value) >= least)?),
            ValueBuilder::Longs { values, factor } => {
                values.push(input.long()?.checked_mul(*factor).filter(|value| *value >= least)?)
            }
            ValueBuilder::Floats(values) => values.push(f32::from_le_bytes(input.array()?)),
            ValueBuilder::Doubles(values) => values.push(f64::from_le_bytes(input.array()?)),
            ValueBuilder::Decimals { values, size, bound } => {
                let length = read_length(input, *size)?;
                values.push(from_big_endian(input.take(length)?).filter(|value| value.unsigned_abs() < *bound)?);
            }
            ValueBuilder::Strings(values, size) => {
                let length = read_length(input, *size)?;
                values.try_append_value(input.take(length)?).ok()?;
            }
            ValueBuilder::JavaStrings(values) => values.try_append_value(mended(input.bytes()?)).ok()?,
            ValueBuilder::Symbols(values, symbols) => values.try_append_value(symbols.get(input.index()?)?).ok()?,
            ValueBuilder::Lists { lengths, keys, items } => {
                let before = items.nulls.len();
                if let Some(keys) = keys {
                    // Peeks at the count of the map's first block, without consuming it.
                    let first_count = AvroDecoder(input.0).long().unwrap_or(0);
                    keys.first_blocks.push(first_count.unsigned_abs() as usize);
                }
                let outcome = input.items(|input| {
                    if let Some(keys) = keys {
                        keys.all.try_append_value(input.bytes()?).ok()?;
                    }
                    items.read(input)
                });
                lengths.push(items.nulls.len() - before);
                outcome?;
            }
            ValueBuilder::Records(record) => record.read(input)?,
        }
        Some(())
    }

    fn push_null(&mut self) {
        self.nulls.append_null();
        match &mut self.values {
            ValueBuilder::Booleans(values) => values.push(false),
            ValueBuilder::Ints(values) => values.push(0),
            ValueBuilder::Longs { values, .. } => values.push(0),
            ValueBuilder::Floats(values) => values.push(0.0),
            ValueBuilder::Doubles(values) => values.push(0.0),
            ValueBuilder::Decimals { values, .. } => values.push(0),
            ValueBuilder::Strings(values, _) | ValueBuilder::JavaStrings(values) | ValueBuilder::Symbols(values, _) => {
                values.append_null()
            }
            ValueBuilder::Lists { lengths, keys, .. } => {
                lengths.push(0);
                keys.iter_mut().for_each(|keys| keys.first_blocks.push(0));
            }
            ValueBuilder::Records(record) => record.push_null(),
        }
    }

    fn finish(&mut self, calendar: &FileCalendar, jvm: &JvmCallback) -> Result<ArrayRef> {
        let rows = self.nulls.len();
        let nulls = self.nulls.finish();
        let column = match &mut self.values {
            ValueBuilder::Booleans(values) => Arc::new(BooleanArray::new(take(values).into(), nulls)),
            ValueBuilder::Ints(values) => i32::array(take(values), nulls),
            ValueBuilder::Longs { values, .. } => i64::array(take(values), nulls),
            ValueBuilder::Floats(values) => f32::array(take(values), nulls),
            ValueBuilder::Doubles(values) => f64::array(take(values), nulls),
            ValueBuilder::Decimals { values, bound, .. } if *bound > 10_u128.pow(18) => {
                i128::array(take(values), nulls)
            }
            ValueBuilder::Decimals { values, .. } => {
                i64::array(values.drain(..).map(|value| value as i64).collect(), nulls)
            }
            ValueBuilder::Strings(values, _) | ValueBuilder::JavaStrings(values) | ValueBuilder::Symbols(values, _) => {
                Arc::new(values.finish())
            }
            ValueBuilder::Lists { lengths, keys, items } => {
                let (mut lengths, mut items) = (take(lengths), items.finish(calendar, jvm)?);
                if let Some(keys) = keys {
                    (lengths, items) = keys.finish(lengths, items, jvm)?;
                }
                list_array(OffsetBuffer::from_lengths(lengths), items, nulls)?
            }
            ValueBuilder::Records(record) => struct_array(record.finish(rows, calendar, jvm)?, nulls)?,
        };
        if self.has_calendar { calendar.apply(column) } else { Ok(column) }
    }
}

impl MapKeysBuilder {
    /// Returns the lengths and the entries of the maps in Spark's order, and resets the builder.
    fn finish(&mut self, lengths: Vec<usize>, values: ArrayRef, jvm: &JvmCallback) -> Result<(Vec<usize>, ArrayRef)> {
        let (keys, first_blocks) = (self.all.finish(), take(&mut self.first_blocks));
        let entries = struct_array(vec![Arc::new(keys.clone()), values], None)?;
        if lengths.iter().all(|length| *length <= 1) {
            return Ok((lengths, entries));
        }
        let has_java_string_keys = self.are_java_strings;
        let stored = StoredMaps { keys: &keys, lengths: &lengths, first_blocks: &first_blocks, has_java_string_keys };
        let (lengths, order) = stored.in_spark_order(jvm)?;
        Ok((lengths, arrow::compute::take(&entries, &order, None)?))
    }
}
