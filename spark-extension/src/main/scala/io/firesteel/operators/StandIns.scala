package io.firesteel.operators

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Attribute, SortOrder}
import org.apache.spark.sql.catalyst.plans.physical.Partitioning
import org.apache.spark.sql.execution.firesteel.Shims
import org.apache.spark.sql.execution.metric.SQLMetric
import org.apache.spark.sql.execution.{ColumnarToRowExec, ColumnarToRowTransition, SparkPlan}

import io.firesteel.bridge.{Types, VectorChunks}
import io.firesteel.cache.CachedTable
import io.firesteel.expressions.general.ObservedTime
import io.firesteel.plan.{Demand, Fallback, NativeExec, NativeSupports, Subqueries}
import io.firesteel.proto.Encoding
import io.firesteel.runtime.{Fragment, FragmentBuilder, NativeMetrics, NativeRDD}

/**
 * Gives a native parent the output of one of Spark's nodes, without withTwin that node for rows. The node stays in the
 * plan, since Spark looks for it there. Spark adds no transition below this one.
 */
sealed trait StandIn extends ColumnarToRowTransition with NativeSupports {
  override lazy val metrics: Map[String, SQLMetric] = NativeMetrics.create(sparkContext)

  override def output: Seq[Attribute] = child.output

  override def outputPartitioning: Partitioning = child.outputPartitioning

  override def outputOrdering: Seq[SortOrder] = child.outputOrdering

  protected def counting(own: Fragment): RDD[InternalRow] =
    new NativeRDD(own.copy(plan = own.plan.toBuilder.setCountsRows(true).build()))
}

/** A stand-in that builds its whole part of the native plan itself. */
sealed trait FragmentStandIn extends StandIn {

  /** Its root must be a node of this builder. */
  protected def fragment(builder: FragmentBuilder): Fragment

  override protected def doExecute(): RDD[InternalRow] =
    Fallback.whileBuilding(this)(counting(fragment(new FragmentBuilder(this))))(
      if (child.supportsRowBased) child.execute() else ColumnarToRowExec(child).execute())
}

/** Takes the batches of a columnar node. */
final case class NativeColumnarInputExec(child: SparkPlan) extends FragmentStandIn {
  override protected def fragment(builder: FragmentBuilder): Fragment = {
    val types = Types.of(output)
    val chunks = child.executeColumnar().mapPartitions(VectorChunks.split(_, types))
    builder.input(types, Encoding.VECTORS, chunks)
  }

  override protected def withNewChildInternal(newChild: SparkPlan): SparkPlan = copy(child = newChild)
}

/** Decodes the batches of a cached table. */
final case class NativeCacheScanExec(child: SparkPlan) extends FragmentStandIn {
  override protected def fragment(builder: FragmentBuilder): Fragment =
    builder.input(Types.of(output), Encoding.CACHED, CachedTable.chunks(CachedTable.scan(child).get))

  override protected def withNewChildInternal(newChild: SparkPlan): SparkPlan = copy(child = newChild)
}

/** Reads a stream's source. Progress reports take the number of input rows from Spark's scan. */
final case class NativeStreamScanExec(child: SparkPlan) extends StandIn {
  @transient private lazy val native: NativeExec =
    NativeExec(Operator.bind(child, Demand.InOrder).toOption.get, Subqueries.of(child), Nil)

  override lazy val metrics: Map[String, SQLMetric] =
    native.metrics + ("numOutputRows" -> child.metrics("numOutputRows"))

  override protected def doExecute(): RDD[InternalRow] = native.execute() match {
    case scan: NativeRDD =>
      counting(new FragmentBuilder(this).above(scan.fragment)(_.getPassThroughBuilder.setSeesAllRows(true)))
    case countedBySpark => countedBySpark
  }

  override protected def withNewChildInternal(newChild: SparkPlan): SparkPlan = copy(child = newChild)
}

/** Reports the event times of the rows below a watermark to Spark's accumulator. */
final case class NativeWatermarkExec(child: SparkPlan) extends FragmentStandIn {
  override protected def fragment(builder: FragmentBuilder): Fragment = {
    val watermark = child.asInstanceOf[Shims.Watermark]
    val observed = ObservedTime(watermark.eventTime, watermark.eventTimeStats)
    val condition = builder.over(watermark.child.output)(observed)
    builder.above(builder.read(watermark.child))(_.getFilterBuilder.setCondition(condition))
  }

  override protected def withNewChildInternal(newChild: SparkPlan): SparkPlan = copy(child = newChild)
}
