//! Runs operators and expressions over batches in memory, without a JVM.

use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{ArrayRef, BinaryViewArray, Int64Array, RecordBatch};
use arrow::datatypes::SchemaRef;
use datafusion_common::{Result, internal_err};
use datafusion_execution::{SendableRecordBatchStream, TaskContext};
use datafusion_physical_plan::stream::RecordBatchStreamAdapter;
use datafusion_physical_plan::streaming::{PartitionStream, StreamingTableExec};
use firesteel_columns::SparkType;
use firesteel_expressions::catalog::Catalog;
use firesteel_expressions::{Call, Expr, Laziness, Mode, XorShift, functions};
use firesteel_jvm::{Jvm, JvmCallback, Request};
use firesteel_runtime::{Node, Plan, schema};
use futures::{TryStreamExt, stream};

pub const BATCH_ROWS: usize = 8192;

/// Stands where the JVM does, and has nothing to give but these chunks of input.
struct Chunks(Mutex<std::vec::IntoIter<Vec<u8>>>);

impl Jvm for Chunks {
    fn open(&self, _: u64) -> Result<i32> {
        Ok(0)
    }

    fn send(&self, _: i32, request: Request, _: &[u8]) -> Result<Option<Vec<u8>>> {
        match request {
            Request::Next => Ok(self.0.lock().unwrap_or_else(PoisonError::into_inner).next()),
            _ => internal_err!("{request:?} needs Spark"),
        }
    }

    fn check_alive(&self) -> Result<()> {
        Ok(())
    }
}

pub fn jvm(chunks: Vec<Vec<u8>>) -> Arc<dyn Jvm> {
    Arc::new(Chunks(Mutex::new(chunks.into_iter())))
}

pub fn callback(chunks: Vec<Vec<u8>>) -> JvmCallback {
    JvmCallback::new(&jvm(chunks), 0)
}

pub fn call(name: &str, result: SparkType, arguments: Vec<Expr>) -> Result<Expr> {
    let (twin, lambdas) = (callback(Vec::new()), Vec::new());
    Expr::call(
        result,
        Call {
            catalog: Catalog(&[functions::FAMILIES]),
            name,
            mode: Mode::Ansi,
            laziness: Laziness::Eager,
            twin,
            lambdas,
            partition: 0,
        },
        arguments,
    )
}

pub fn node(output: &[SparkType], children: Vec<Plan>) -> Node {
    Node::standalone(jvm(Vec::new()), output, children)
}

pub fn collect(plan: &Plan) -> Result<Vec<RecordBatch>> {
    pollster::block_on(plan.execute(0, Arc::default())?.try_collect())
}

/// Draws numbers below `distinct`.
pub fn numbers(seed: i64, rows: usize, distinct: u32) -> Int64Array {
    let mut random = XorShift::new(seed);
    (0..rows).map(|_| i64::from(random.next_below(distinct))).collect()
}

pub fn names(numbers: &Int64Array) -> BinaryViewArray {
    BinaryViewArray::from_iter_values(numbers.values().iter().map(|number| format!("customer {number:09}")))
}

#[derive(Clone, Debug)]
pub struct Table(RecordBatch);

impl Table {
    pub fn new(columns: Vec<ArrayRef>) -> Result<Self> {
        Ok(Self(RecordBatch::try_new(schema(columns.iter().map(|column| column.data_type().clone())), columns)?))
    }

    pub fn scan(&self) -> Result<Plan> {
        let partitions: Vec<Arc<dyn PartitionStream>> = vec![Arc::new(self.clone())];
        Ok(Arc::new(StreamingTableExec::try_new(self.0.schema(), partitions, None, [], false, None)?))
    }
}

impl PartitionStream for Table {
    fn schema(&self) -> &SchemaRef {
        self.0.schema_ref()
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let (all, rows) = (self.0.clone(), self.0.num_rows());
        let batches =
            (0..rows).step_by(BATCH_ROWS).map(move |first| Ok(all.slice(first, BATCH_ROWS.min(rows - first))));
        Box::pin(RecordBatchStreamAdapter::new(self.0.schema(), stream::iter(batches)))
    }
}
