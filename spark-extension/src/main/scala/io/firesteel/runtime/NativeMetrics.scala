package io.firesteel.runtime

import org.apache.spark.SparkContext
import org.apache.spark.sql.execution.metric.SQLMetric
import org.apache.spark.sql.execution.metric.SQLMetrics.{createMetric, createNanoTimingMetric, createSizeMetric}

import io.firesteel.bridge.MetricSink
import io.firesteel.proto.Metric

/** The SQL metrics that stand for native ones, under Spark's keys where Spark has the like. */
object NativeMetrics {
  private val table: Map[Metric, (String, SparkContext => SQLMetric)] = Map(
    (Metric.OUTPUT_ROWS, ("numOutputRows", createMetric(_, "number of output rows"))),
    (Metric.NANOSECONDS, ("nativeTime", createNanoTimingMetric(_, "native time"))),
    (Metric.SPILLED_BYTES, ("spillSize", createSizeMetric(_, "spill size"))),
    (Metric.PEAK_MEMORY, ("peakMemory", createSizeMetric(_, "peak memory"))),
    (Metric.DATA_SIZE, ("dataSize", createSizeMetric(_, "data size"))),
    (Metric.BYTES_READ, ("bytesRead", createSizeMetric(_, "size of columns read"))),
    (Metric.ROW_GROUPS_SKIPPED, ("rowGroupsSkipped", createMetric(_, "number of row groups skipped"))),
    (Metric.SPLITS_READ_BY_SPARK, ("splitsReadBySpark", createMetric(_, "number of splits read by Spark"))))

  /** The rows that kernels hand to their twins. The JVM counts these itself, as they arrive. */
  val TwinRows: String = "twinRows"

  /** The part of a node's native time for which it waits for Spark's expressions. */
  val JvmTime: String = "jvmTime"

  /** The row counts, the time, and some more. */
  def create(context: SparkContext, more: Metric*): Map[String, SQLMetric] =
    (Seq(Metric.OUTPUT_ROWS, Metric.NANOSECONDS) ++ more)
      .map(table)
      .map { case (key, make) =>
        key -> make(context)
      }
      .toMap ++ Map(
      TwinRows -> createMetric(context, "number of rows handed to Spark's expressions"),
      JvmTime -> createNanoTimingMetric(context, "time in Spark's expressions"))

  /** For an operator that holds rows. */
  def spilling(context: SparkContext): Map[String, SQLMetric] =
    create(context, Metric.PEAK_MEMORY, Metric.SPILLED_BYTES)

  def sink(metrics: Map[String, SQLMetric]): MetricSink =
    MetricSink(table.flatMap { case (metric, (key, _)) => metrics.get(key).map(metric -> _) })
}
