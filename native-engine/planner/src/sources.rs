//! Nodes without children.

use datafusion_common::{Result, plan_datafusion_err};
use firesteel_operators::range::Range;
use firesteel_operators::scan::{Bound, ParquetScan, Split};
use firesteel_operators::{Plan, input};

use crate::proto::{self, Encoding};
use crate::{Planner, Wanted, decode, required};

impl Planner {
    pub fn input(&mut self, at: Wanted, input: &proto::Input) -> Result<Plan> {
        let (node, peer) = (self.node(at, &[])?, self.peer(input.peer));
        match input.encoding() {
            Encoding::Rows => input::rows(node, peer, at.types()?),
            Encoding::Frames => input::frames(node, peer, &at.types()?),
            Encoding::Calls => input::calls(node, peer),
        }
    }

    pub fn range(&mut self, at: Wanted, range: &proto::Range) -> Result<Plan> {
        let proto::Range { start, step, count, slices } = *range;
        Range { start, step, count, slices }.plan(self.node(at, &[])?)
    }

    pub fn parquet_scan(&mut self, at: Wanted, scan: &proto::ParquetScan) -> Result<Plan> {
        let bound = |bound: &proto::parquet_scan::Bound| {
            let value = self.expr(required(&bound.value, "a bound")?)?;
            let value = value.as_literal().ok_or_else(|| plan_datafusion_err!("a bound must be a literal"))?.clone();
            Ok(Bound { column: bound.column as usize, value, upper: bound.upper, inclusive: bound.inclusive })
        };
        let bounds = scan.bounds.iter().map(bound).collect::<Result<_>>()?;
        let scan = ParquetScan {
            peer: self.peer(scan.peer).into(),
            decode_split,
            types: at.types()?,
            names: scan.column_names.clone(),
            bounds,
            sieve: self.sieves.entry(scan.peer).or_default().clone(),
            case_sensitive: scan.case_sensitive,
            has_defaults: scan.has_defaults,
            gregorian_datetimes: scan.gregorian_datetimes,
            gregorian_int96: scan.gregorian_int96,
        };
        scan.plan(self.node(at, &[])?)
    }
}

fn decode_split(bytes: &[u8]) -> Result<Split> {
    let proto::FileSplit { path, start, length, partition_values, file_size } = decode(bytes)?;
    Ok(Split { path, bytes: start..start + length, partition_values, file_size })
}
