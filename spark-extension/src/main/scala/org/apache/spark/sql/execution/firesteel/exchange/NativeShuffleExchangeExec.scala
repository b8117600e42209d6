package org.apache.spark.sql.execution.firesteel.exchange

import scala.concurrent.Future

import org.apache.spark.MapOutputStatistics
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.catalyst.plans.logical.Statistics
import org.apache.spark.sql.catalyst.plans.physical._
import org.apache.spark.sql.execution.exchange.{ShuffleExchangeExec, ShuffleExchangeLike, ShuffleOrigin}
import org.apache.spark.sql.execution.firesteel.Shims
import org.apache.spark.sql.execution.metric.SQLMetric
import org.apache.spark.sql.execution.{CoalescedPartitionSpec, ShufflePartitionSpec, SparkPlan}

import io.firesteel.expressions.Translator
import io.firesteel.plan.{Fallback, NativeSupports, Subqueries, TypeObstacles}
import io.firesteel.proto.Metric
import io.firesteel.runtime.{FragmentBuilder, NativeMetrics, NativeRDD}

/** Puts each row into the partition that Spark's exchange would, so the two can feed one join. */
final case class NativeShuffleExchangeExec(
    override val outputPartitioning: Partitioning,
    child: SparkPlan,
    shuffleOrigin: ShuffleOrigin,
    advisoryPartitionSize: Option[Long])
    extends ShuffleExchangeLike
    with NativeSupports {

  private lazy val transferMetrics: Map[String, SQLMetric] = Shuffle.metrics(sparkContext)

  override lazy val metrics: Map[String, SQLMetric] =
    NativeMetrics.create(sparkContext, Metric.DATA_SIZE) ++ transferMetrics

  /** Spark's own exchange stands in if the native plan cannot be built. */
  @transient private lazy val writing: Either[ShuffleExchangeExec, Shuffle.Dependency] = {
    def natively: Either[ShuffleExchangeExec, Shuffle.Dependency] = Right(write)
    def onSpark = Left(ShuffleExchangeExec(outputPartitioning, child, shuffleOrigin, advisoryPartitionSize))
    Fallback.whileBuilding(this)(natively)(onSpark)
  }

  private def dependency: Shuffle.Dependency = writing.fold(_.shuffleDependency, identity)

  private def write: Shuffle.Dependency = {
    val builder = new FragmentBuilder(this)
    val partitioning = outputPartitioning match {
      case keyed: Expression => keyed.transformDown(Subqueries.result).asInstanceOf[Partitioning]
      case other => other
    }
    Shuffle.write(builder, builder.read(child), child.output, partitioning, transferMetrics)
  }

  @transient override lazy val mapOutputStatisticsFuture: Future[MapOutputStatistics] =
    if (numMappers == 0) Future.successful(null)
    else sparkContext.submitMapStage(dependency)

  override def nodeName: String = "NativeExchange"

  override def simpleString(maxFields: Int): String = {
    val jvmParts = expressions.flatMap(_.children).flatMap(Translator.jvmParts)
    super.simpleString(maxFields) + jvmParts.map(part => s", jvm($part)").mkString
  }

  override def numMappers: Int = dependency.rdd.getNumPartitions

  override def numPartitions: Int = dependency.partitioner.numPartitions

  def shuffleId: Int = dependency.shuffleId

  override def runtimeStatistics: Statistics =
    writing.fold(_.runtimeStatistics, _ => Statistics(metrics("dataSize").value, Some(metrics("numOutputRows").value)))

  override def getShuffleRDD(specs: Array[ShufflePartitionSpec]): RDD[InternalRow] =
    writing.fold(
      _.getShuffleRDD(specs),
      frames => new NativeRDD(Shuffle.read(new FragmentBuilder(this), frames, output, specs, transferMetrics)))

  override protected def doExecute(): RDD[InternalRow] =
    getShuffleRDD(Array.tabulate(numPartitions)(index => CoalescedPartitionSpec(index, index + 1)))

  override protected def withNewChildInternal(newChild: SparkPlan): SparkPlan = copy(child = newChild)
}

object NativeShuffleExchangeExec {
  def from(original: ShuffleExchangeExec, child: SparkPlan): NativeShuffleExchangeExec =
    apply(original.outputPartitioning, child, original.shuffleOrigin, original.advisoryPartitionSize)

  def obstacle(original: ShuffleExchangeExec): Option[String] = original.outputPartitioning match {
    case _ if Shims.isPipelined(original) => Some("the exchange is pipelined")
    case SinglePartition | _: HashPartitioning => None
    case RangePartitioning(order, _) => TypeObstacles.ofKeys(order)
    case _: RoundRobinPartitioning =>
      Option.when(!original.conf.sortBeforeRepartition)("spark.sql.execution.sortBeforeRepartition is false")
    case other => Some(s"${other.getClass.getSimpleName} has no native form")
  }
}
