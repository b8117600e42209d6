//! The root of a plan that writes files.

use datafusion_common::{Result, internal_datafusion_err};
use firesteel_formats::orc::write::OrcEncoder;
use firesteel_formats::parquet::write::ParquetEncoder;
use firesteel_formats::parquet::write::variants::{LayOut, Layout, VariantEncoder};
use firesteel_formats::records::write::LineEncoder;
use firesteel_formats::write::{DeletionColumns, FileAggregates, FileEncoder, FileWrite};
use firesteel_jvm::{JvmCallback, Request};
use firesteel_runtime::Plan;

use crate::proto::parquet_write::Variants;
use crate::proto::{self, Message, file_write};
use crate::{NodeRequest, Planner, required, types};

impl Planner {
    pub fn file_write(&mut self, request: NodeRequest, spec: &proto::FileWrite) -> Result<Plan> {
        let mut types = request.types()?;
        let deletions = DeletionColumns(types.split_off(types.len() - spec.deletion_columns as usize));
        let key_types = types.split_off(spec.columns.len());
        let fields = spec.columns.iter().zip(&types).map(|(field, of)| types::field(field, of));
        let fields = fields.collect::<Result<_>>()?;
        let encoder: Box<dyn FileEncoder> = match required(&spec.format, "a format")? {
            file_write::Format::Parquet(parquet @ proto::ParquetWrite { variants: Some(variants), .. }) => {
                let layouts = self.variant_layouts(variants)?;
                Box::new(VariantEncoder::new(parquet, types, &self.task.jvm, layouts))
            }
            file_write::Format::Parquet(parquet) => Box::new(ParquetEncoder::new(parquet, fields, &self.task.jvm)?),
            file_write::Format::Orc(orc) => Box::new(OrcEncoder::new(orc, &types, &self.task.jvm)?),
            file_write::Format::Lines(lines) => Box::new(LineEncoder { separator: lines.separator.clone() }),
        };
        let limit = |most: u64| Some(most as usize).filter(|most| *most > 0);
        let calls = spec.summaries.iter().map(|call| self.aggregate_call(call)).collect::<Result<_>>()?;
        let write = FileWrite {
            encoder,
            key_types,
            deletions,
            max_rows_per_file: limit(spec.max_rows_per_file),
            target_file_bytes: limit(spec.target_file_bytes),
            summary: FileAggregates { calls },
        };
        write.plan(self.node(request, request.columns)?)
    }

    fn variant_layouts(&mut self, variants: &Variants) -> Result<LayOut> {
        Ok(match variants {
            Variants::Layout(fixed) => LayOut::Fixed(layout(fixed.clone())?),
            Variants::LayoutCallback(id) => {
                let callback = self.callback(*id);
                LayOut::Inferred(Box::new(move |rows| inferred_layout(&callback, rows)))
            }
        })
    }
}

fn inferred_layout(callback: &JvmCallback, first_rows: &[u8]) -> Result<Layout> {
    let answer = callback.send(Request::LayOutFile, first_rows)?.unwrap_or_default();
    layout(proto::ParquetLayout::decode(answer.as_slice()).map_err(|error| internal_datafusion_err!("{error}"))?)
}

fn layout(layout: proto::ParquetLayout) -> Result<Layout> {
    let fields = layout.columns.iter().zip(&layout.types).map(|(field, of)| types::field(field, &types::convert(of)?));
    Ok(Layout {
        fields: fields.collect::<Result<_>>()?,
        leaves: layout.leaves,
        shredding_schema: layout.shredding_schema,
    })
}
