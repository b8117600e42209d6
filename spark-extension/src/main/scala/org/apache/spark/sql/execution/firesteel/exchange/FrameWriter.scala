package org.apache.spark.sql.execution.firesteel.exchange

import org.apache.spark.internal.config
import org.apache.spark.scheduler.{CompressedMapStatus, HighlyCompressedMapStatus, MapStatus}
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter
import org.apache.spark.sql.catalyst.expressions.UnsafeRow
import org.apache.spark.sql.execution.firesteel.Shims
import org.apache.spark.sql.execution.metric.{SQLMetric, SQLShuffleWriteMetricsReporter}
import org.apache.spark.{SparkEnv, TaskContext}

/**
 * Reports each block of a map task at about the size that Spark's rows would have had. Adaptive execution merges and
 * splits partitions by these sizes, and should give tasks and files about as many rows as on Spark. Readers take the
 * sizes as hints only, since Spark itself rounds them.
 *
 * A task deserialises its RDD and its writer together, so both see the same copy of this object.
 */
private final class FrameWriter(partitions: Int, columns: Int, metrics: Map[String, SQLMetric])
    extends RevisingWriteProcessor {

  @transient private lazy val rowCounts: Array[Long] = new Array(partitions)
  @transient private lazy val savings: Array[Long] = new Array(partitions)

  /** The checksum of the task's rows so far, or zero if Spark would compute none. */
  @transient var checksum: Long = 0

  def count(partition: Int, rows: Int, savedBytes: Int): Unit = {
    rowCounts(partition) += rows
    savings(partition) += savedBytes
  }

  override protected def createMetricsReporter(context: TaskContext): ShuffleWriteMetricsReporter =
    new SQLShuffleWriteMetricsReporter(context.taskMetrics().shuffleWriteMetrics, metrics)

  /**
   * Estimates the size of Spark's rows from that of the frames. The values take about as much in both, once the bytes
   * that packing saved are added back. Spark adds a length, null bits and a word for each column to every row, however
   * well its values compress.
   */
  override protected def revise(written: MapStatus): MapStatus = written match {
    case _: CompressedMapStatus | _: HighlyCompressedMapStatus =>
      val layout = Integer.BYTES + UnsafeRow.calculateBitSetWidthInBytes(columns) + 8 * columns
      val perRow = layout * FrameWriter.layoutLeftByCodec
      val sizes = Array.tabulate(partitions) { partition =>
        val size = written.getSizeForBlock(partition)
        // Packing saves about half of random values, and little of those that compress anyway.
        val saved = math.min(savings(partition), size)
        if (size == 0) 0L else size + saved + (rowCounts(partition) * perRow).toLong
      }
      Shims.mapStatus(written, sizes, checksum)
    // Another shuffle manager may have its own kind of status, which holds more than sizes.
    case _ => written
  }
}

private object FrameWriter {

  /** Roughly the share of a row's fixed layout that is left after compression. */
  private def layoutLeftByCodec: Double = {
    val conf = SparkEnv.get.conf
    if (!conf.get(config.SHUFFLE_COMPRESS)) 0.85
    else if (conf.get(config.IO_COMPRESSION_CODEC).toLowerCase.contains("zstd")) 0.05
    else 0.18
  }
}
