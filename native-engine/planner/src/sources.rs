//! Nodes without children.

use std::sync::Arc;

use arrow::array::new_null_array;
use datafusion_common::{Result, plan_err};
use firesteel_columns::columnar::{Field, vectors};
use firesteel_columns::{SparkType, rows};
use firesteel_formats::avro::Avro;
use firesteel_formats::cache::codec;
use firesteel_formats::parquet::read::Parquet;
use firesteel_formats::records::Records;
use firesteel_formats::scan::{Column, Format, RowFilters, Scan, SparkReader};
use firesteel_operators::range::Range;
use firesteel_runtime::input::ChunkReader;
use firesteel_runtime::{Plan, input};

use crate::proto::scan_column::Role;
use crate::proto::{self, Encoding, scan};
use crate::{Planner, Wanted, required, types};

impl Planner {
    pub fn input(&mut self, at: Wanted, input: &proto::Input) -> Result<Plan> {
        let node = self.node(at, &[])?;
        let callback = self.callback(input.callback);
        match input.encoding() {
            Encoding::Frames => input::frames(node, callback, &at.types()?),
            Encoding::Calls => input::calls(node, callback),
            other => input::chunks(node, callback, at.types()?, chunk_reader(other)?),
        }
    }

    pub fn range(&mut self, at: Wanted, range: &proto::Range) -> Result<Plan> {
        let proto::Range { start, step, count, slices } = *range;
        Range { start, step, count, slices }.plan(self.node(at, &[])?)
    }

    pub fn scan(&mut self, at: Wanted, how: &proto::Scan) -> Result<Plan> {
        let mut types = at.types()?;
        let mut all: Vec<_> = how.columns.iter().collect();
        for key in &how.key_columns {
            all.push(required(&key.column, "a key column")?);
            types.push(types::convert(required(&key.r#type, "a key's type")?)?);
        }
        let described = || all.iter().zip(&types);
        let columns = described().map(|(column, of)| scan_column(column, of)).collect::<Result<_>>()?;
        let stored = described().filter(|(column, _)| column.role() == Role::Stored);
        let fields = stored.map(|(column, of)| types::field(required(&column.field, "a field")?, of));
        let fields: Vec<_> = fields.collect::<Result<_>>()?;
        let row_filters = RowFilters::new(self.exprs(&how.row_filters)?, fields.len());
        let format = self.format(required(&how.format, "a format")?, fields);

        let callback = Arc::new(self.callback(how.callback));
        types.truncate(how.columns_from_spark as usize);
        let scan = Scan {
            spark: SparkReader {
                callback: Arc::clone(&callback),
                types,
                read: chunk_reader(how.encoding_from_spark())?,
            },
            callback,
            columns,
            format,
            filters: self.scan_filters.entry(how.callback).or_default().clone(),
            row_filters,
            ignores_damage: how.ignores_damage,
            ignores_missing_files: how.ignores_missing_files,
        };
        scan.plan(self.node(at, &[])?)
    }

    fn format(&self, format: &scan::Format, fields: Vec<Field>) -> Box<dyn Format> {
        match format {
            scan::Format::Parquet(how) => {
                let rebase_callback = self.callback(how.rebase_callback).into();
                Box::new(Parquet { how: how.clone(), fields, rebase_callback })
            }
            scan::Format::Avro(how) => Box::new(Avro {
                types: fields.into_iter().map(|field| field.of).collect(),
                callback: self.callback(how.callback).into(),
                rebase_callback: self.callback(how.rebase_callback).into(),
            }),
            scan::Format::Records(how) => Box::new(Records::new(how, &fields, self.callback(how.twin))),
        }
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

fn scan_column(column: &proto::ScanColumn, of: &SparkType) -> Result<Column> {
    Ok(match column.role() {
        Role::Stored => Column::Stored {
            of: of.clone(),
            default: match &column.default_value {
                Some(chunk) => rows::read(chunk.clone(), std::slice::from_ref(of))?.0.remove(0),
                None => new_null_array(&of.arrow(), 1),
            },
        },
        Role::Constant => Column::Constant(of.clone()),
        Role::RowIndex => Column::RowIndex,
        Role::FileName => Column::FileName,
        Role::SplitStart => Column::SplitStart,
        Role::SplitLength => Column::SplitLength,
    })
}
