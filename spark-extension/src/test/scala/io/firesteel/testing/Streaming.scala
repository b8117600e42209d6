package io.firesteel.testing

import scala.collection.mutable.ArrayBuffer

import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.streaming.{DataStreamWriter, StreamingQuery, StreamingQueryProgress, Trigger}
import org.apache.spark.sql.{DataFrame, Row}

import io.firesteel.Settings
import io.firesteel.reflection.Foreign

/** Runs a stream to the end of its input, with Firesteel on and off. */
trait Streaming extends Differential {

  /** A stream with its checkpoint and its output. */
  protected final class Stream(format: String)(define: => DataStreamWriter[Row]) {
    private val checkpoint: String = newFolder()
    val folder: String = newFolder()

    /** What the progress reports say of rows, state and event time. */
    val progress: ArrayBuffer[String] = ArrayBuffer.empty

    def catchUp(enabled: Boolean): Work = Work.during(spark.sparkContext) {
      withConf(Settings.Enabled -> enabled) {
        val query =
          define.format(format).option("checkpointLocation", checkpoint).trigger(Trigger.AvailableNow()).start(folder)
        query.awaitTermination()
        progress ++= query.recentProgress.map(numbers)
        Outcome(Nil, "", None, Some(lastPlan(query)))
      }
    }

    def output: DataFrame = spark.read.format(format).load(folder)
  }

  protected def lastPlan(query: StreamingQuery): SparkPlan =
    Foreign(query).streamingQuery.lastExecution.executedPlan.as[SparkPlan]

  protected def numbers(batch: StreamingQueryProgress): String = {
    val state = batch.stateOperators.toSeq.map { operator =>
      val rows = (operator.numRowsTotal, operator.numRowsUpdated, operator.numRowsRemoved)
      val dropped = (operator.numRowsDroppedByWatermark, operator.customMetrics.get("numDroppedDuplicateRows"))
      (operator.operatorName, operator.numStateStoreInstances, rows, dropped)
    }
    s"${batch.batchId} ${batch.sources.toSeq.map(_.numInputRows)} $state ${batch.eventTime}"
  }

  protected def assertAlike(ours: Stream, bySpark: Stream): Unit = {
    val expected = run(bySpark.output, enabled = false)
    assert(expected.rows.nonEmpty, expected.error)
    run(ours.output, enabled = false).difference(expected, ordered = false).foreach(fail(_))
    assert(ours.progress == bySpark.progress)
  }

  /** Compares output and progress, and gives what Firesteel ran. */
  protected def streamed(format: String)(define: => DataStreamWriter[Row]): Work = {
    val (ours, bySpark) = (new Stream(format)(define), new Stream(format)(define))
    bySpark.catchUp(enabled = false)
    val work = ours.catchUp(enabled = true)
    assertAlike(ours, bySpark)
    work
  }
}

object Streaming {
  val Store: String = "spark.sql.streaming.stateStore.providerClass"
  val Heap: String = "org.apache.spark.sql.execution.streaming.state.HDFSBackedStateStoreProvider"
  val RocksDb: String = "org.apache.spark.sql.execution.streaming.state.RocksDBStateStoreProvider"
}
