package org.apache.spark.sql.execution.firesteel.exchange

import java.io.{ByteArrayInputStream, ByteArrayOutputStream}
import java.util.UUID
import java.util.concurrent.{ExecutionException, TimeUnit, TimeoutException, Future => JavaFuture}

import scala.collection.concurrent.TrieMap
import scala.concurrent.{Future, Promise}
import scala.util.{Try, Using}

import org.apache.spark.SparkEnv
import org.apache.spark.broadcast.Broadcast
import org.apache.spark.io.CompressionCodec
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{BoundReference, Expression, IsNull, PlanExpression}
import org.apache.spark.sql.catalyst.plans.logical.Statistics
import org.apache.spark.sql.catalyst.plans.physical.{BroadcastMode, BroadcastPartitioning, Partitioning}
import org.apache.spark.sql.errors.QueryExecutionErrors
import org.apache.spark.sql.execution.adaptive.BroadcastQueryStageExec
import org.apache.spark.sql.execution.debug.DebugExec
import org.apache.spark.sql.execution.exchange.{BroadcastExchangeExec, BroadcastExchangeLike, ReusedExchangeExec}
import org.apache.spark.sql.execution.firesteel.Shims
import org.apache.spark.sql.execution.joins.{HashedRelationBroadcastMode, HashedRelationWithAllNullKeys}
import org.apache.spark.sql.execution.metric.SQLMetric
import org.apache.spark.sql.execution.{SQLExecution, SparkPlan}

import io.firesteel.bridge.{CallbackFactory, JvmCallback, Types}
import io.firesteel.plan.{NativeExec, NativeSupports}
import io.firesteel.proto.{Encoding, Metric}
import io.firesteel.runtime.{CallRDD, Fragment, FragmentBuilder, NativeMetrics}

/** Broadcasts native frames. Spark's own relation is built from them only if a Spark node asks. */
final case class NativeBroadcastExchangeExec(mode: BroadcastMode, child: SparkPlan)
    extends BroadcastExchangeLike
    with NativeSupports {

  override lazy val metrics: Map[String, SQLMetric] = NativeMetrics.create(sparkContext, Metric.DATA_SIZE)

  @transient private lazy val done: Promise[Broadcast[Any]] = Promise()

  /** Set before the future completes. */
  @transient @volatile private var frames: Broadcast[Array[Array[Byte]]] = _

  @transient override lazy val relationFuture: JavaFuture[Broadcast[Any]] =
    SQLExecution.withThreadLocalCaptured(session, BroadcastExchangeExec.executionContext) {
      val outcome =
        try Try(collect())
        catch { case fatal: Throwable => scala.util.Failure(new ExecutionException(fatal)) }
      done.tryComplete(outcome)
      outcome.get
    }

  @transient private lazy val sparkRelation: Broadcast[Any] = {
    val relation = withRows(mode.transform(_, Some(rowCount)))
    sparkContext.broadcastInternal(relation, serializedOnly = true)
  }

  @transient private lazy val tableNames: TrieMap[Seq[Expression], String] = TrieMap.empty

  override def nodeName: String = "NativeBroadcastExchange"

  override def outputPartitioning: Partitioning = BroadcastPartitioning(mode)

  override def completionFuture: Future[Broadcast[Any]] = done.future

  override def runtimeStatistics: Statistics =
    Statistics(metrics("dataSize").value, Some(metrics("numOutputRows").value))

  def rowCount: Long = {
    await()
    metrics("numOutputRows").value
  }

  /** Joins that have the same keys, bound to this node's columns, share a table on each executor. */
  def tableName(keys: Seq[Expression]): String =
    tableNames.getOrElseUpdate(keys.map(_.canonicalized), UUID.randomUUID().toString)

  /** About what such a table takes, once the rows have been collected. */
  def tableBytes: Option[Long] =
    Option.when(frames != null)(
      metrics("dataSize").value + NativeBroadcastExchangeExec.IndexBytes * metrics("numOutputRows").value)

  /** An input that gives every task all rows. */
  def read(builder: FragmentBuilder): Fragment = {
    await()
    collected(builder)
  }

  /** Decodes the rows on the driver, in the order in which tasks see them. */
  def rows(): Iterator[InternalRow] = withRows(_.toVector.iterator)

  /** The rows are decoded as they are used, so the driver need not hold them all. */
  private def withRows[T](use: Iterator[InternalRow] => T): T =
    CallRDD.onDriver(read(new FragmentBuilder(this)).outputAs(Encoding.ROWS))(call =>
      use(CallRDD.rows(output.size)(call).map(_.copy())))

  override protected def doPrepare(): Unit = relationFuture

  override protected[sql] def doExecuteBroadcast[T](): Broadcast[T] = {
    // A lazy value holds this node's lock, which the collecting thread needs until it is done.
    await()
    sparkRelation.asInstanceOf[Broadcast[T]]
  }

  override protected def doExecute(): RDD[InternalRow] =
    throw QueryExecutionErrors.executeCodePathUnsupportedError(nodeName)

  /**
   * Leaves out the child's demand. Dynamic pruning's copy of the child was planned to keep its order, and must still
   * equal the join's copy to be reused.
   */
  override protected def doCanonicalize(): SparkPlan = copy(
    mode.canonicalized,
    child match {
      case native: NativeExec => native.operator.plan.canonicalized
      case _ => child.canonicalized
    })

  override protected def withNewChildInternal(newChild: SparkPlan): SparkPlan = copy(child = newChild)

  private def collect(): Broadcast[Any] = {
    sparkContext.addJobTag(jobTag)
    sparkContext.setInterruptOnCancel(true)
    val builder = new FragmentBuilder(this)
    val counted = builder.passThrough(builder.read(child))
    val root = counted.copy(plan = counted.plan.toBuilder.setCountsRows(true).build())
    val framed = root.outputAs(Encoding.FRAMES, builder.metricsId)
    val packed = CallRDD.collect(CallRDD.of(framed)(call => BroadcastFrames.pack(CallRDD.records(call))))
    val (size, limit) = (metrics("dataSize").value, Shims.maxBroadcastBytes(conf))
    if (size >= limit)
      throw QueryExecutionErrors.cannotBroadcastTableOverMaxTableBytesError(limit, size)
    frames = sparkContext.broadcast(packed)
    // Adaptive execution looks for this value, and then drops the other side of a `NOT IN`.
    if (hasNullKey) sparkContext.broadcast[Any](HashedRelationWithAllNullKeys)
    else frames.asInstanceOf[Broadcast[Any]]
  }

  private def collected(builder: FragmentBuilder): Fragment = {
    val callback = builder.callback(BroadcastFrames(frames))
    builder.node(Types.of(output))(_.getInputBuilder.setCallback(callback).setEncoding(Encoding.FRAMES))
  }

  private def hasNullKey: Boolean = mode match {
    case HashedRelationBroadcastMode(Seq(key), true)
        if key.nullable && !key.exists(_.isInstanceOf[PlanExpression[_]]) =>
      val builder = new FragmentBuilder(this)
      val isNull = IsNull(key.transform { case column: BoundReference => output(column.ordinal) })
      val condition = builder.over(output)(isNull)
      val nulls = builder.above(collected(builder))(_.getFilterBuilder.setCondition(condition))
      CallRDD.onDriver(builder.limit(nulls, 1).outputAs(Encoding.ROWS))(CallRDD.records(_).hasNext)
    case _ => false
  }

  private def await(): Broadcast[Any] =
    try relationFuture.get(conf.broadcastTimeout, TimeUnit.SECONDS)
    catch {
      case timeout: TimeoutException =>
        sparkContext.cancelJobsWithTag(jobTag)
        relationFuture.cancel(true)
        throw QueryExecutionErrors.executeBroadcastTimeoutError(conf.broadcastTimeout, Some(timeout))
    }
}

object NativeBroadcastExchangeExec {

  /** The bytes for each row of a table's hash index, with the temporary memory for building it. */
  private val IndexBytes: Long = 32

  def behind(plan: SparkPlan): Option[NativeBroadcastExchangeExec] = plan match {
    case native: NativeBroadcastExchangeExec => Some(native)
    case stage: BroadcastQueryStageExec => behind(stage.plan)
    case reused: ReusedExchangeExec => behind(reused.child)
    case DebugExec(child) => behind(child)
    case _ => None
  }

  /** Whether this child of a join is a native broadcast, or is about to become one. */
  def serves(plan: SparkPlan): Boolean = plan match {
    case original: BroadcastExchangeExec => Exchanges.obstacle(original).isEmpty
    case _ => behind(plan).isDefined
  }
}

/** Frames travel compressed, since they count towards the driver's limit on results. */
private final case class BroadcastFrames(frames: Broadcast[Array[Array[Byte]]]) extends CallbackFactory {
  override def open(partition: Int): JvmCallback = {
    val codec = CompressionCodec.createCodec(SparkEnv.get.conf)
    JvmCallback.of(frames.value.iterator.map { packed =>
      Using.resource(codec.compressedInputStream(new ByteArrayInputStream(packed)))(_.readAllBytes())
    })
  }
}

private object BroadcastFrames {
  def pack(frames: Iterator[Array[Byte]]): Iterator[Array[Byte]] = {
    val codec = CompressionCodec.createCodec(SparkEnv.get.conf)
    frames.map { frame =>
      val packed = new ByteArrayOutputStream
      Using.resource(codec.compressedOutputStream(packed))(_.write(frame))
      packed.toByteArray
    }
  }
}
