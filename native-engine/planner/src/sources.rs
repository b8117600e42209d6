//! Nodes without children.

use std::sync::Arc;

use arrow::array::new_null_array;
use datafusion_common::{Result, plan_err};
use firesteel_columns::columnar::{Field, vectors};
use firesteel_columns::{SparkType, rows};
use firesteel_expressions::functions::json::path::PathSegment;
use firesteel_formats::avro::Avro;
use firesteel_formats::cache::codec;
use firesteel_formats::orc::read::Orc;
use firesteel_formats::parquet::read::{Parquet, PushedVariant};
use firesteel_formats::records::RecordFormat;
use firesteel_formats::scan::{ColumnSource, Format, RowFilters, Scan, SparkReader};
use firesteel_formats::variant::Extraction;
use firesteel_operators::range::Range;
use firesteel_runtime::input::ChunkReader;
use firesteel_runtime::{Plan, input, shuffle_input};

use crate::proto::scan_column::Role;
use crate::proto::variant_read::{self, step};
use crate::proto::{self, Encoding, scan};
use crate::{NodeRequest, Planner, required, types};

impl Planner {
    pub fn input(&mut self, request: NodeRequest, input: &proto::Input) -> Result<Plan> {
        let node = self.node(request, &[])?;
        let callback = self.callback(input.callback);
        match input.encoding() {
            Encoding::Frames => input::frames(node, callback, &request.types()?),
            Encoding::Shuffled => {
                shuffle_input::plan(node, callback, &request.types()?, self.sections.remove(&input.callback))
            }
            Encoding::Calls => input::calls(node, callback),
            other => input::chunks(node, callback, request.types()?, chunk_reader(other)?),
        }
    }

    pub fn range(&mut self, request: NodeRequest, range: &proto::Range) -> Result<Plan> {
        let proto::Range { start, step, count, slices } = *range;
        Range { start, step, count, slices }.plan(self.node(request, &[])?)
    }

    pub fn scan(&mut self, request: NodeRequest, spec: &proto::Scan) -> Result<Plan> {
        let mut types = request.types()?;
        let mut all: Vec<_> = spec.columns.iter().collect();
        for key in &spec.key_columns {
            all.push(required(&key.column, "a key column")?);
            types.push(types::convert(required(&key.r#type, "a key's type")?)?);
        }
        let described = || all.iter().zip(&types);
        let columns = described().map(|(column, of)| scan_column(column, of)).collect::<Result<_>>()?;
        let stored = described().filter(|(column, _)| column.role() == Role::Stored);
        let fields = stored.map(|(column, of)| types::field(required(&column.field, "a field")?, of));
        let fields: Vec<_> = fields.collect::<Result<_>>()?;
        let row_filters = RowFilters::new(self.exprs(&spec.row_filters)?, fields.len());
        let format = self.format(required(&spec.format, "a format")?, fields)?;

        let callback = Arc::new(self.callback(spec.callback));
        types.truncate(spec.columns_from_spark as usize);
        let scan = Scan {
            spark: SparkReader {
                callback: Arc::clone(&callback),
                types,
                read: chunk_reader(spec.encoding_from_spark())?,
            },
            callback,
            columns,
            format,
            filters: self.scan_filters.entry(spec.callback).or_default().clone(),
            row_filters,
            ignores_damage: spec.ignores_damage,
            ignores_missing_files: spec.ignores_missing_files,
        };
        scan.plan(self.node(request, &[])?)
    }

    fn pushed_variant(&mut self, spec: &variant_read::Pushed) -> Result<PushedVariant> {
        let segment = |step: &variant_read::Step| {
            required(&step.kind, "a step of a path").map(|kind| match kind {
                step::Kind::Key(key) => PathSegment::Name(key.as_bytes().into()),
                step::Kind::Index(index) => PathSegment::Index(*index as usize),
            })
        };
        let extractions = spec.extractions.iter().map(|spec| {
            let path = spec.path.iter().map(segment).collect::<Result<_>>()?;
            Ok(Extraction { path, cast: self.expr(required(&spec.cast, "a cast")?)?, fails: spec.fails })
        });
        let place = spec.place.iter().map(|index| *index as usize).collect();
        Ok(PushedVariant { place, extractions: extractions.collect::<Result<_>>()? })
    }

    fn format(&mut self, format: &scan::Format, fields: Vec<Field>) -> Result<Box<dyn Format>> {
        Ok(match format {
            scan::Format::Parquet(spec) => {
                let rebase_callback = self.callback(spec.rebase_callback).into();
                let pushed = spec.variants.iter().flat_map(|variants| &variants.pushed);
                let pushed_variants = pushed.map(|pushed| self.pushed_variant(pushed)).collect::<Result<_>>()?;
                Box::new(Parquet { how: spec.clone(), fields, rebase_callback, pushed_variants })
            }
            scan::Format::Avro(spec) => Box::new(Avro {
                types: fields.into_iter().map(|field| field.of).collect(),
                callback: self.callback(spec.callback).into(),
                rebase_callback: self.callback(spec.rebase_callback).into(),
            }),
            scan::Format::Orc(spec) => Box::new(Orc {
                types: fields.into_iter().map(|field| field.of).collect(),
                callback: self.callback(spec.callback).into(),
                has_plain_times: spec.has_plain_times,
            }),
            scan::Format::Records(spec) => Box::new(RecordFormat::new(spec, &fields, self.callback(spec.twin))),
        })
    }
}

fn chunk_reader(encoding: Encoding) -> Result<ChunkReader> {
    match encoding {
        Encoding::Rows => Ok(rows::read),
        Encoding::Vectors => Ok(vectors::read),
        Encoding::Cached => Ok(codec::read),
        other => plan_err!("{other:?} are no chunks"),
    }
}

fn scan_column(column: &proto::ScanColumn, of: &SparkType) -> Result<ColumnSource> {
    Ok(match column.role() {
        Role::Stored => ColumnSource::Stored {
            of: of.clone(),
            default: match &column.default_value {
                Some(chunk) => rows::read(chunk.clone(), std::slice::from_ref(of))?.0.remove(0),
                None => new_null_array(&of.arrow(), 1),
            },
        },
        Role::Constant => ColumnSource::Constant(of.clone()),
        Role::RowIndex => ColumnSource::RowIndex,
        Role::FileName => ColumnSource::FileName,
        Role::SplitStart => ColumnSource::SplitStart,
        Role::SplitLength => ColumnSource::SplitLength,
    })
}
