//! The adapter from an [`Operator`] to DataFusion's `ExecutionPlan`, with metrics and kill checks.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::SchemaRef;
use datafusion_common::tree_node::TreeNodeRecursion;
use datafusion_common::{Result, internal_datafusion_err, internal_err};
use datafusion_execution::{SendableRecordBatchStream, TaskContext};
use datafusion_physical_expr::{EquivalenceProperties, Partitioning, PhysicalExpr};
use datafusion_physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion_physical_plan::stream::RecordBatchStreamAdapter;
use datafusion_physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use firesteel_columns::SparkType;
use firesteel_expressions::pace::{Pace, Repetition};
use firesteel_jvm::interrupt::WatchGuard;
use firesteel_jvm::{Jvm, JvmCallback, Request, interrupt};
use futures::{StreamExt, TryStreamExt, stream};

use crate::batch::Slices;
use crate::memory::Reservation;
use crate::{Metric, Metrics, Task, batch};

pub type Plan = Arc<dyn ExecutionPlan>;

/// A source of batches. They may be empty, and may repeat large values by views or indices.
pub trait Operator: Send + 'static {
    fn next(&mut self) -> impl Future<Output = Result<Option<RecordBatch>>> + Send;
}

/// The output of a child, without empty batches.
pub struct Source {
    pub schema: SchemaRef,
    stream: Option<SendableRecordBatchStream>,
    slices: Slices,
}

impl Source {
    pub fn new(stream: SendableRecordBatchStream) -> Self {
        Self { schema: stream.schema(), stream: Some(stream), slices: Slices::default() }
    }

    pub fn of(schema: SchemaRef, operator: impl Operator) -> Self {
        Self::new(into_stream(schema, operator))
    }

    /// Leaves the rest unread.
    pub fn close(&mut self) {
        (self.stream, self.slices) = (None, Slices::default());
    }

    /// For operators that hold or copy rows: ordinary columns, of a few megabytes when written out.
    pub async fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(slice) = self.slices.next() {
                return batch::flatten(slice, &self.schema).map(Some);
            }
            let Some(batch) = self.next_repeated().await? else { return Ok(None) };
            self.slices = batch::slices(batch);
        }
    }

    /// For operators that only evaluate expressions and pick rows: a batch as it comes.
    pub async fn next_repeated(&mut self) -> Result<Option<RecordBatch>> {
        if let Some(slice) = self.slices.next() {
            return Ok(Some(slice));
        }
        while let Some(stream) = &mut self.stream {
            match stream.try_next().await? {
                Some(batch) if batch.num_rows() == 0 => {}
                Some(batch) => return Ok(Some(batch)),
                None => self.stream = None,
            }
        }
        Ok(None)
    }
}

fn into_stream<O: Operator>(schema: SchemaRef, operator: O) -> SendableRecordBatchStream {
    let step = |mut operator: Box<O>| async move { Ok(operator.next().await?.map(|batch| (batch, operator))) };
    Box::pin(RecordBatchStreamAdapter::new(schema, stream::try_unfold(Box::new(operator), step)))
}

/// The place of an operator in a plan.
#[derive(Clone)]
pub struct Node {
    pub task: Arc<Task>,
    pub metrics: Arc<Metrics>,
    pub counts_rows: bool,
    /// A limit above may leave rows unread.
    pub stops_early: bool,
    /// A later plan may call `input_file_name()` for this node's rows, and gets the file that the scan below
    /// is reading then. So no row may be held back until the scan has moved to the next file.
    pub shows_file: bool,
    /// Columns that no parent reads have the null type, so that nothing copies them.
    pub schema: SchemaRef,
    pub children: Vec<Plan>,
}

impl Node {
    /// A node that runs without Spark, as in tests, benchmarks and fuzz targets.
    pub fn standalone(jvm: Arc<dyn Jvm>, output: &[SparkType], children: Vec<Plan>) -> Self {
        Self {
            task: Arc::new(Task::standalone(jvm, 4 << 30)),
            metrics: Arc::default(),
            counts_rows: false,
            stops_early: false,
            shows_file: false,
            schema: batch::schema(output.iter().map(SparkType::arrow)),
            children,
        }
    }

    pub fn assemble(&self, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
        batch::assemble(&self.schema, columns, rows)
    }

    pub fn reservation(&self) -> Reservation {
        Reservation::new(&self.task.memory, &self.metrics)
    }

    /// The next chunk of an input. The wait for it is Spark's work, and counts for no native node.
    pub fn next_chunk(&self, input: &JvmCallback) -> Result<Option<Vec<u8>>> {
        let started = Instant::now();
        let chunk = input.send(Request::Next, &[]);
        self.task.charged_nanos.fetch_add(started.elapsed().as_nanos() as u64, Relaxed);
        chunk
    }

    /// For work whose results are output as they come.
    pub fn pace(&self, repetition: Repetition) -> Pace {
        Pace::streaming(repetition, self.stops_early).at_most(self.batch_rows())
    }

    /// The most rows of an output batch. Wide rows come fewer at a time, even if they are all nulls.
    pub fn batch_rows(&self) -> usize {
        batch::rows_for(&self.schema)
    }

    /// This node with another schema, for an inner step whose time counts as this node's.
    pub fn helper(&self, schema: SchemaRef) -> Self {
        Self { schema, counts_rows: false, ..self.clone() }
    }

    /// Plans an operator with `N` children.
    pub fn run<O: Operator, const N: usize>(
        self,
        name: &'static str,
        start: impl FnOnce(Node, [Source; N]) -> Result<O> + Send + 'static,
    ) -> Result<Plan> {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(Arc::clone(&self.schema)),
            Partitioning::UnknownPartitioning(1),
            EmissionType::Both,
            Boundedness::Bounded,
        );
        let children = self.children.clone();
        let start = Box::new(move |sources: Vec<Source>| {
            let sources = sources.try_into().map_err(|_| internal_datafusion_err!("{name} takes {N} children"))?;
            let stream = into_stream(Arc::clone(&self.schema), start(self.clone(), sources)?);
            Ok(self.measure(stream))
        });
        Ok(Arc::new(OperatorExec { name, children, properties: Arc::new(properties), start: Mutex::new(Some(start)) }))
    }

    fn measure(self, mut inner: SendableRecordBatchStream) -> SendableRecordBatchStream {
        let Self { task, metrics, counts_rows, schema, children, .. } = self;
        let is_leaf = children.is_empty();
        let mut last_alive = Instant::now();
        let measured = stream::poll_fn(move |context| {
            let (started, charged) = (Instant::now(), task.charged_nanos.load(Relaxed));
            let watching = WatchGuard::start(&task.jvm, last_alive);
            interrupt::check()?;
            if is_leaf {
                task.memory.make_room(0)?;
            }
            let polled = inner.poll_next_unpin(context);
            last_alive = watching.end().unwrap_or(started);
            let in_children = task.charged_nanos.load(Relaxed) - charged;
            let own = (started.elapsed().as_nanos() as u64).saturating_sub(in_children);
            task.charged_nanos.fetch_add(own, Relaxed);
            metrics.add(Metric::Nanoseconds, own as usize);
            if let (std::task::Poll::Ready(Some(Ok(batch))), true) = (&polled, counts_rows) {
                metrics.add(Metric::OutputRows, batch.num_rows());
            }
            polled
        });
        Box::pin(RecordBatchStreamAdapter::new(schema, measured))
    }
}

type Start = Box<dyn FnOnce(Vec<Source>) -> Result<SendableRecordBatchStream> + Send>;

struct OperatorExec {
    name: &'static str,
    children: Vec<Plan>,
    properties: Arc<PlanProperties>,
    start: Mutex<Option<Start>>,
}

impl fmt::Debug for OperatorExec {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name)
    }
}

impl DisplayAs for OperatorExec {
    fn fmt_as(&self, _: DisplayFormatType, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name)
    }
}

impl ExecutionPlan for OperatorExec {
    fn name(&self) -> &str {
        self.name
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        self.children.iter().collect()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> Result<Plan> {
        internal_err!("{} was planned by Spark and cannot be rewritten", self.name)
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let start = self.start.lock().unwrap_or_else(PoisonError::into_inner).take();
        let start = start.ok_or_else(|| internal_datafusion_err!("{} has already run", self.name))?;
        let source = |child: &Plan| child.execute(partition, Arc::clone(&context)).map(Source::new);
        start(self.children.iter().map(source).collect::<Result<_>>()?)
    }
}
