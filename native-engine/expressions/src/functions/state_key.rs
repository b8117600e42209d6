//! The bytes by which a stream's state store orders its keys.

use datafusion_common::Result;
use firesteel_columns::SparkType;
use firesteel_columns::rows::RowWriter;

use crate::catalog::Table;
use crate::kernel::{Kernel, Otherwise, Signature, kernel};

pub const TABLE: Table = &[("state_key", state_key)];

/// The arguments as one of Spark's rows.
fn state_key(call: &Signature) -> Result<Kernel> {
    let types: Vec<SparkType> = (0..call.arguments.len()).map(|index| call.argument(index).clone()).collect();
    kernel(move |args| {
        let columns = args.split_off(0).iter().map(|value| value.expand(args.rows)).collect::<Result<Vec<_>>>()?;
        let writer = RowWriter::new(&columns, &types)?;
        args.each_string(|row, out| writer.append(out, row).or(Err(Otherwise::Ask)))
    })
}
