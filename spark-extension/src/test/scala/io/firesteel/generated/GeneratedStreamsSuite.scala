package io.firesteel.generated

import java.nio.file.attribute.FileTime
import java.nio.file.{Files, Path}

import scala.collection.mutable

import org.apache.spark.sql.streaming.{StreamingQueryException, StreamingQueryProgress, Trigger}
import org.apache.spark.sql.{DataFrame, Row}
import org.apache.spark.{SPARK_VERSION, TaskContext}

import io.firesteel.Settings
import io.firesteel.generated.plans.Dice
import io.firesteel.generated.streams.RandomStream
import io.firesteel.testing.{Differential, Outcome, Streaming}

/**
 * Runs random streams with state and late rows. Some batches are killed midway, and Firesteel is switched at each
 * restart. The output, the progress and the state must be those of an unbroken run on Spark.
 *
 * `FIRESTEEL_STREAMS` sets how many are tried. A stream depends only on its index and `FIRESTEEL_SEED`.
 */
class GeneratedStreamsSuite extends Differential with Streaming {
  private val streams: Int = sys.env.getOrElse("FIRESTEEL_STREAMS", "8").toInt
  private val seed: Long = sys.env.getOrElse("FIRESTEEL_SEED", "1").toLong

  for (index <- 0 until streams) test(s"stream $index") {
    val dice = new Dice(seed, index.toLong)
    val stream = new RandomStream(dice, index)
    val input = newFolder()
    for ((lines, number) <- stream.files.zipWithIndex) {
      val file = Files.writeString(Files.createDirectories(Path.of(input)).resolve(s"$number.json"), lines)
      Files.setLastModifiedTime(file, FileTime.fromMillis(1700000000000L + number * 1000))
    }
    val kills = dice.several(1, 2)(dice.between(1, stream.files.size - 1).toLong).distinct.sorted
    val startsOn = dice.chance(70)

    withClue(s"${stream.description}, killed in $kills, first $startsOn\n") {
      withConf(stream.settings: _*) {
        val (expected, actual) = (new Run(stream, input), new Run(stream, input))
        expected.resume(enabled = false, killedBatch = None)
        for ((kill, restarts) <- (kills.map(Some(_)) :+ None).zipWithIndex)
          actual.resume(enabled = startsOn == (restarts % 2 == 0), kill)
        assert(actual.ranNatively && !expected.ranNatively)
        assert(actual.progress == expected.progress)
        for ((batch, rows) <- expected.output) withClue(s"batch $batch: ")(assertSame(actual.output(batch), rows))
        actual.state.zip(expected.state).foreach { case (ours, bySpark) => assertSame(ours, bySpark) }
      }
    }
  }

  private def assertSame(actual: Seq[Row], expected: Seq[Row]): Unit =
    Outcome(actual, "", None, None).difference(Outcome(expected, "", None, None), ordered = false).foreach(fail(_))

  /** Past its threshold of groups Spark sorts, which reorders a `collect_list`. */
  private def settingsOf(enabled: Boolean): Seq[(String, Any)] =
    (Settings.Enabled -> enabled) +:
      (if (enabled) Nil else Seq("spark.sql.objectHashAggregate.sortBased.fallbackThreshold" -> 1000000))

  /** A stream's checkpoint, and what each of its batches last gave. */
  private final class Run(stream: RandomStream, input: String) {
    private val checkpoint: String = newFolder()
    val output: mutable.Map[Long, Seq[Row]] = mutable.Map.empty
    val progress: mutable.Map[Long, String] = mutable.Map.empty
    var ranNatively: Boolean = false

    def resume(enabled: Boolean, killedBatch: Option[Long]): Unit = withConf(settingsOf(enabled): _*) {
      val events = spark.readStream.option("maxFilesPerTrigger", 1L).schema(RandomStream.Schema).json(input)
      val query = stream
        .query(events)
        .writeStream
        .outputMode(stream.mode)
        .option("checkpointLocation", checkpoint)
        .trigger(Trigger.AvailableNow())
        .foreachBatch((rows: DataFrame, batch: Long) => output(batch) = collect(rows, killedBatch.contains(batch)))
        .start()
      try query.awaitTermination()
      catch { case error: StreamingQueryException if error.getMessage.contains(GeneratedStreamsSuite.Killed) => }
      ranNatively ||= Outcome(Nil, "", None, Some(lastPlan(query))).usesNative
      val finished =
        query.recentProgress.filter(_.stateOperators.nonEmpty).filterNot(one => killedBatch.contains(one.batchId))
      progress ++= finished.map((one: StreamingQueryProgress) => one.batchId -> numbers(one))
    }

    private def collect(rows: DataFrame, kills: Boolean): Seq[Row] =
      (if (kills) rows.rdd.mapPartitions(GeneratedStreamsSuite.failMidway) else rows.rdd).collect().toSeq

    /** Spark 3.5 has no such source. */
    def state: Seq[Seq[Row]] = stream.stateOptions.filterNot(_ => SPARK_VERSION.startsWith("3.")).map { options =>
      val read = run(spark.read.format("statestore").options(options).load(checkpoint), enabled = false)
      read.error.foreach(throw _)
      if (stream.hasMedian) read.rows.map(GeneratedStreamsSuite.withSortedCounts) else read.rows
    }
  }
}

private object GeneratedStreamsSuite {
  private val Killed: String = "This batch is killed"

  /** An entry in a median's buffer has its length, and an `UnsafeRow` of a double and a count. */
  private val BytesPerCount: Int = 4 + 24

  /** A median's buffer holds the entries of a hash map, whose order means nothing. */
  def withSortedCounts(state: Row): Row = Row.fromSeq(state.toSeq.map {
    case inner: Row => withSortedCounts(inner)
    case buffer: Array[Byte] => buffer.grouped(BytesPerCount).map(_.mkString(" ")).toSeq.sorted
    case other => other
  })

  /** The first partition commits its state, and the last fails after two rows. */
  def failMidway(rows: Iterator[Row]): Iterator[Row] =
    if (TaskContext.getPartitionId() < TaskContext.get().numPartitions() - 1) rows
    else rows.take(2) ++ (throw new IllegalStateException(Killed))
}
