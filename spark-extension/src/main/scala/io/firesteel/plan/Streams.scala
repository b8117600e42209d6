package io.firesteel.plan

import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.execution.adaptive.QueryStageExec
import org.apache.spark.sql.execution.exchange.Exchange
import org.apache.spark.sql.execution.firesteel.Shims
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.types.TimestampType

/** The parts of a plan that belong to Structured Streaming. */
object Streams {

  /** The sources of the triggers that pass rows on one by one, in tasks that last. */
  private val Continuous: Set[String] = Set("ContinuousScanExec", "RealTimeStreamScanExec")

  private val Stores: String = "org.apache.spark.sql.execution.streaming.state"

  def isStreaming(plan: SparkPlan): Boolean = plan.logicalLink.exists(_.isStreaming)

  /** Whether a node reads a stream's source. Each row that such a node outputs counts in the stream's progress. */
  def isSource(plan: SparkPlan): Boolean = plan.children.isEmpty && isStreaming(plan)

  /** Whether the stage that ends in `plan` counts a stream's rows, or notes their times. */
  def isObservedIn(plan: SparkPlan): Boolean = plan match {
    case _: Exchange | _: QueryStageExec => false
    case _: Shims.Watermark => true
    case _ => isSource(plan) || plan.children.exists(isObservedIn)
  }

  /** Whether the stage that ends in `plan` reads or writes a stream's state. */
  def keepsStateIn(plan: SparkPlan): Boolean = plan match {
    case _: Exchange | _: QueryStageExec => false
    case _: Shims.Stateful => true
    case _ => plan.children.exists(keepsStateIn)
  }

  /** Why only Spark's own code may read stored rows. Without the check, they may be of another query's types. */
  def uncheckedState(conf: SQLConf): Option[String] =
    if (conf.getConf(SQLConf.STATE_SCHEMA_CHECK_ENABLED)) None
    else Some(s"${SQLConf.STATE_SCHEMA_CHECK_ENABLED.key} is false")

  def hasRocksDb(conf: SQLConf): Boolean = conf.stateStoreProviderClass == s"$Stores.RocksDBStateStoreProvider"

  def hasSparksStore(conf: SQLConf): Boolean =
    hasRocksDb(conf) || conf.stateStoreProviderClass == s"$Stores.HDFSBackedStateStoreProvider"

  def isContinuous(plan: SparkPlan): Boolean = plan.exists(node => Continuous(node.getClass.getSimpleName))

  /** Whether a watermark is over a timestamp. Spark also allows one over a window, which is a struct. */
  def isPlain(watermark: Shims.Watermark): Boolean = watermark.eventTime.dataType == TimestampType
}
