//! Expression trees and their evaluation.
//!
//! Spark evaluates lazily, row by row. Here every node sees the whole batch, with a mask of the rows
//! that Spark would reach. Kernels cannot fail, so the mask only has to keep the other rows from
//! the JVM.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::interleave;
use datafusion_common::Result;

use crate::kernel::{Args, Kernel, Signature};
use crate::primitive::Primitive;
use crate::rows::RowWriter;
use crate::{Mode, Peer, Request, SparkType, Value, conditional, functions, with_primitive};

#[derive(Clone)]
pub struct Rows<'a> {
    pub columns: &'a [ArrayRef],
    pub len: usize,
    /// `None` stands for all rows.
    pub active: Option<BooleanBuffer>,
}

impl<'a> Rows<'a> {
    pub fn new(columns: &'a [ArrayRef], len: usize) -> Self {
        Self { columns, len, active: None }
    }

    pub fn of(batch: &'a RecordBatch) -> Self {
        Self::new(batch.columns(), batch.num_rows())
    }

    pub fn only(&self, mask: &BooleanBuffer) -> Self {
        let active = self.active.as_ref().map_or_else(|| mask.clone(), |active| active & mask);
        Self { active: Some(active), ..*self }
    }

    pub(crate) fn mask(&self) -> BooleanBuffer {
        self.active.clone().unwrap_or_else(|| BooleanBuffer::new_set(self.len))
    }

    fn where_valid(&self, value: &Value) -> Self {
        value.nulls(self.len).map_or_else(|| self.clone(), |nulls| self.only(nulls.inner()))
    }
}

/// Which arguments Spark leaves unevaluated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Laziness {
    Eager,
    StopAtNull,
    /// The dividend is skipped if the divisor is null, or zero where that is no error.
    DivisorFirst,
}

pub struct Call<'a> {
    pub name: &'a str,
    pub mode: Mode,
    pub laziness: Laziness,
    pub twin: Peer,
    pub lambdas: Vec<Expr>,
    /// Seeds random numbers.
    pub partition: i32,
}

pub struct Expr {
    data_type: SparkType,
    arguments: Vec<Expr>,
    kind: Kind,
}

enum Kind {
    Column(usize),
    Literal(ArrayRef),
    Conditional(conditional::Form),
    Kernel { kernel: Kernel, mode: Mode, laziness: Laziness, twin: Peer, lambdas: Vec<Expr>, repeatable: bool },
    Jvm(Peer),
}

impl Expr {
    pub fn column(data_type: SparkType, index: usize) -> Self {
        Self { data_type, arguments: Vec::new(), kind: Kind::Column(index) }
    }

    pub fn literal(data_type: SparkType, value: ArrayRef) -> Self {
        Self { data_type, arguments: Vec::new(), kind: Kind::Literal(value) }
    }

    pub fn jvm(data_type: SparkType, peer: Peer, arguments: Vec<Expr>) -> Self {
        Self { data_type, arguments, kind: Kind::Jvm(peer) }
    }

    pub fn call(data_type: SparkType, call: Call, arguments: Vec<Expr>) -> Result<Self> {
        let Call { name, mode, laziness, twin, lambdas, partition } = call;
        let kind = match conditional::form(name) {
            Some(form) => Kind::Conditional(form),
            None => {
                let signature = Signature { name, arguments: &arguments, result: &data_type, mode, partition };
                let repeatable = !functions::is_stateful(name) && lambdas.iter().all(Self::is_repeatable);
                Kind::Kernel { kernel: functions::bind(&signature)?, mode, laziness, twin, lambdas, repeatable }
            }
        };
        Ok(Self { data_type, arguments, kind })
    }

    pub fn data_type(&self) -> &SparkType {
        &self.data_type
    }

    pub fn as_literal(&self) -> Option<&ArrayRef> {
        if let Kind::Literal(value) = &self.kind { Some(value) } else { None }
    }

    pub fn as_column(&self) -> Option<usize> {
        if let Kind::Column(index) = self.kind { Some(index) } else { None }
    }

    /// Sets the flag of each input column that this reads.
    pub fn mark_columns(&self, used: &mut [bool]) {
        if let Kind::Column(index) = self.kind {
            used[index] = true;
        }
        self.arguments.iter().for_each(|argument| argument.mark_columns(used));
    }

    /// Whether a second evaluation of a row goes unnoticed.
    pub fn is_repeatable(&self) -> bool {
        !matches!(self.kind, Kind::Jvm(_) | Kind::Kernel { repeatable: false, .. })
            && self.arguments.iter().all(Self::is_repeatable)
    }

    pub fn array(&self, rows: &Rows) -> Result<ArrayRef> {
        self.evaluate(rows)?.expand(rows.len)
    }

    /// The active rows for which this condition is true.
    pub fn holds(&self, rows: &Rows) -> Result<BooleanBuffer> {
        let result = self.array(rows)?;
        let mut holds = result.as_boolean().values() & &rows.mask();
        if let Some(nulls) = result.nulls() {
            holds = &holds & nulls.inner();
        }
        Ok(holds)
    }

    pub fn evaluate(&self, rows: &Rows) -> Result<Value> {
        Ok(match &self.kind {
            Kind::Column(index) => Arc::clone(&rows.columns[*index]).into(),
            Kind::Literal(value) => Value { array: Arc::clone(value), scalar: true },
            Kind::Conditional(form) => form(&self.arguments, &self.data_type, rows)?.into(),
            Kind::Kernel { kernel, mode, laziness, twin, lambdas, .. } => {
                let values = self.evaluate_arguments(rows, *laziness, *mode)?;
                let active = rows.active.as_ref();
                let mut args = Args { values: &values, rows: rows.len, active, asked: Vec::new(), twin, lambdas };
                let computed = kernel(&mut args)?;
                args.asked.retain(|row| active.is_none_or(|active| active.value(*row)));
                args.asked.sort_unstable();
                args.asked.dedup();
                self.ask(twin, &values, &args.asked, computed)?.into()
            }
            Kind::Jvm(peer) => {
                let values = self.evaluate_arguments(rows, Laziness::Eager, Mode::Legacy)?;
                let asked: Vec<_> = rows.mask().set_indices().collect();
                let unknown = new_null_array(&self.data_type.arrow(), rows.len);
                self.ask(peer, &values, &asked, unknown)?.into()
            }
        })
    }

    fn evaluate_arguments(&self, rows: &Rows, lazy: Laziness, mode: Mode) -> Result<Vec<Value>> {
        if let (Laziness::DivisorFirst, [dividend, divisor]) = (lazy, self.arguments.as_slice()) {
            let divisor = divisor.evaluate(rows)?;
            let mut reached = rows.where_valid(&divisor);
            if mode != Mode::Ansi && !dividend.arguments.is_empty() {
                reached = reached.only(&non_zero(&divisor.expand(rows.len)?));
            }
            return Ok(vec![dividend.evaluate(&reached)?, divisor]);
        }
        let mut reached = rows.clone();
        let mut values: Vec<Value> = Vec::with_capacity(self.arguments.len());
        for argument in &self.arguments {
            if let (Laziness::StopAtNull, Some(previous)) = (lazy, values.last()) {
                reached = reached.where_valid(previous);
            }
            values.push(argument.evaluate(&reached)?);
        }
        Ok(values)
    }

    /// Replaces the `asked` rows of `known` with what Spark makes of their arguments.
    fn ask(&self, peer: &Peer, args: &[Value], asked: &[usize], known: ArrayRef) -> Result<ArrayRef> {
        if asked.is_empty() {
            return Ok(known);
        }
        let columns: Vec<_> = args.iter().map(|arg| arg.expand(known.len())).collect::<Result<_>>()?;
        let writer = RowWriter::new(&columns, self.arguments.iter().map(Self::data_type))?;
        let chunk = writer.chunk(asked.iter().copied())?;
        let answer_type = std::slice::from_ref(&self.data_type);
        let answers = peer.exchange(Request::Evaluate, &chunk, answer_type)?.swap_remove(0);
        if asked.len() == known.len() {
            return Ok(answers);
        }
        let mut sources: Vec<_> = (0..known.len()).map(|row| (0, row)).collect();
        for (answer, row) in asked.iter().enumerate() {
            sources[*row] = (1, answer);
        }
        Ok(interleave(&[&known, &answers], &sources)?)
    }
}

fn non_zero(numbers: &ArrayRef) -> BooleanBuffer {
    with_primitive!(
        numbers.data_type(),
        T => {
            let values = T::values(numbers);
            BooleanBuffer::collect_bool(values.len(), |row| values[row] != T::default())
        },
        BooleanBuffer::new_set(numbers.len())
    )
}
