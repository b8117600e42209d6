package io.firesteel.runtime

import java.util.concurrent.atomic.AtomicLong

import scala.collection.mutable
import scala.jdk.CollectionConverters._

import org.apache.spark.SparkContext
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.expressions.{Alias, Attribute, Expression, SortOrder}
import org.apache.spark.sql.execution.{CollectMetricsExec, SparkPlan}
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.types.DataType

import io.firesteel.bridge.{CallbackFactory, MetricSink, NativeLimit, RowChunks, TimedCallback, Types}
import io.firesteel.expressions.{CommonParts, Translator}
import io.firesteel.plan.{Demand, Streams}
import io.firesteel.proto.{Encoding, PhysicalPlanNode}
import io.firesteel.proto

/**
 * Builds the native nodes that stand for one Spark node, which receives their metrics.
 *
 * @param stopsEarly a limit above may leave rows unread
 */
final class FragmentBuilder(owner: SparkPlan, stopsEarly: Boolean = false) {
  private val callbacks: mutable.Map[Long, CallbackFactory] = mutable.Map.empty
  private val sink: MetricSink = NativeMetrics.sink(owner.metrics)

  val metricsId: Long = FragmentBuilder.newId()
  val sparkContext: SparkContext = owner.session.sparkContext
  val conf: SQLConf = owner.conf

  def callback(factory: CallbackFactory): Long = {
    val id = FragmentBuilder.newId()
    val counting = factory.countingTwinRows(owner.metrics.get(NativeMetrics.TwinRows))
    callbacks(id) = owner.metrics.get(NativeMetrics.JvmTime).fold(counting)(TimedCallback(counting, _))
    id
  }

  def over(columns: Seq[Attribute]): Translator = new Translator(columns, callback)

  def node(output: Seq[DataType], children: Fragment*)(describe: PhysicalPlanNode.Builder => Any): Fragment = {
    val plan = PhysicalPlanNode.newBuilder().setMetricsId(metricsId).setStopsEarly(stopsEarly)
    plan.addAllOutput(output.map(Types.toProto).asJava).addAllChildren(children.map(_.plan).asJava)
    describe(plan)
    Fragment(
      plan.build(),
      children.map(_.callbacks).foldLeft(callbacks.toMap)(_ ++ _),
      children.map(_.metrics).foldLeft(Map(metricsId -> sink))(_ ++ _),
      children.flatMap(_.inputs).toMap,
      NativeLimit.of(conf, sparkContext))
  }

  /** A node that outputs the columns of its child. */
  def above(child: Fragment)(describe: PhysicalPlanNode.Builder => Any): Fragment =
    node(Nil, child)(plan => describe(plan.addAllOutput(child.plan.getOutputList)))

  /** A node without children. `describe` is given the id of the input's callback. */
  def source(output: Seq[DataType], input: PartitionedInput)(
      describe: (PhysicalPlanNode.Builder, Long) => Any): Fragment = {
    val id = FragmentBuilder.newId()
    node(output)(describe(_, id))
      .copy(inputs = Map(id -> (if (Streams.keepsStateIn(owner)) EagerInput(input) else input)))
  }

  def input(output: Seq[DataType], encoding: Encoding, chunks: RDD[Array[Byte]]): Fragment =
    source(output, ChunkInput(chunks)) { (plan, id) =>
      plan.setInput(proto.Input.newBuilder().setCallback(id).setEncoding(encoding))
    }

  /** The output of a child, native or not. */
  def read(child: SparkPlan, need: Demand = Demand.AnyOrder): Fragment = child.execute() match {
    case native: NativeRDD => native.fragment
    case rows =>
      val types = Types.of(child.output)
      // Observed metrics count each row that is read.
      val maxRows = if (child.exists(_.isInstanceOf[CollectMetricsExec])) 1 else Int.MaxValue
      val chunks = rows.mapPartitions(
        all =>
          if (need.stopsEarly) RowChunks.growing(need.rows.fold(all)(all.take), types, maxRows)
          else RowChunks.split(all, types),
        preservesPartitioning = true)
      input(types, Encoding.ROWS, chunks)
  }

  def project(child: Fragment, columns: Seq[Attribute], exprs: Seq[Expression]): Fragment =
    if (exprs == columns) child
    else node(Types.of(exprs), child)(_.setProject(proto.Projection.newBuilder().addAllExprs(over(columns).all(exprs))))

  /** As `project`, but what the expressions have in common is computed once, and for every row. */
  def projectSharing(child: Fragment, columns: Seq[Attribute], exprs: Seq[Expression]): Fragment = {
    val common = CommonParts.among(exprs, conf)
    val (input, all) = append(child, columns, common.levels)
    project(input, all, exprs.map(common.replaceIn(_)))
  }

  /** Adds a column for each common part, and also returns all columns. */
  def append(child: Fragment, columns: Seq[Attribute], levels: Seq[Seq[Alias]]): (Fragment, Seq[Attribute]) =
    levels.foldLeft((child, columns)) { case ((input, known), parts) =>
      (project(input, known, known ++ parts), known ++ parts.map(_.toAttribute))
    }

  /**
   * Spark's full sort evaluates the first key for every row, to make its prefix. With `fetch`, Spark evaluates keys
   * only to compare rows.
   */
  def sort(child: Fragment, columns: Seq[Attribute], order: Seq[SortOrder], fetch: Option[Int] = None): Fragment = {
    val sort = proto.Sort.newBuilder().addAllKeys(over(columns).sortKeys(order))
    sort.setEagerKeys(if (fetch.isEmpty) 1 else 0)
    fetch.foreach(rows => sort.setFetch(rows.toLong))
    above(child)(_.setSort(sort))
  }

  /** A node that changes nothing, and is there to count its rows. */
  def passThrough(child: Fragment): Fragment = above(child)(_.getPassThroughBuilder)

  /** Rows `offset` until `end`. A negative end, as in Spark, is none. */
  def limit(child: Fragment, end: Int, offset: Int = 0): Fragment = {
    val limit = proto.Limit.newBuilder().setSkip(offset.toLong)
    if (end >= 0) limit.setFetch(math.max(end - offset, 0).toLong)
    above(child)(_.setLimit(limit))
  }
}

private[firesteel] object FragmentBuilder {
  private val ids: AtomicLong = new AtomicLong

  def newId(): Long = ids.incrementAndGet()
}
