package io.firesteel.testing

import scala.collection.mutable.ArrayBuffer

import org.apache.spark.sql.streaming.{DataStreamWriter, StreamingQuery, Trigger}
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
        progress ++= numbers(query)
        val plan = Foreign(query).streamingQuery.lastExecution.executedPlan
        Outcome(Nil, "", None, Some(plan.as[org.apache.spark.sql.execution.SparkPlan]))
      }
    }

    def output: DataFrame = spark.read.format(format).load(folder)
  }

  private def numbers(query: StreamingQuery): Seq[String] =
    query.recentProgress.toSeq.map { batch =>
      val state = batch.stateOperators.toSeq.map { operator =>
        (operator.numRowsTotal, operator.numRowsUpdated, operator.numRowsDroppedByWatermark)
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
