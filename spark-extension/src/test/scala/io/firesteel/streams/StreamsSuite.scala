package io.firesteel.streams

import java.nio.file.attribute.FileTime
import java.nio.file.{Files, Path}

import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.functions._
import org.apache.spark.sql.streaming.StreamingQueryException

import io.firesteel.testing.{Differential, Streaming}

/** Structured Streaming over files. */
class StreamsSuite extends Differential with Streaming {

  /** Each file has a minute of events, and a few from long before. */
  private def addFile(folder: String, minute: Int): Unit = {
    val lines = (0 until 300).map { row =>
      val second = if (row % 50 == 0) row / 10 else minute * 60 + row / 5
      val word = Seq("\"a\"", "\"b c\"", "\"\"", "null")(row % 4)
      s"""{"id": ${minute * 250 + row}, "word": $word, "at": ${1700000000 + second}}"""
    }
    val file = Files.createDirectories(Path.of(folder)).resolve(s"$minute.json")
    Files.writeString(file, lines.mkString("\n"))
    Files.setLastModifiedTime(file, FileTime.fromMillis(1700000000000L + minute * 1000))
  }

  private def events(folder: String): DataFrame =
    spark.readStream.option("maxFilesPerTrigger", 1L).schema("id BIGINT, word STRING, at TIMESTAMP").json(folder)

  private lazy val input: String = {
    val folder = newFolder()
    (0 until 3).foreach(addFile(folder, _))
    folder
  }

  private def counts(rows: DataFrame): DataFrame =
    rows
      .withWatermark("at", "20 seconds")
      .groupBy(window(col("at"), "30 seconds"), col("word"))
      .agg(count("*").as("n"), avg("id").as("mean"), sort_array(collect_set(col("id") % 3)).as("kinds"))

  test("files are parsed, filtered and written natively") {
    for (format <- Seq("parquet", "json"); keys <- Seq(Nil, Seq("word"))) {
      val work = streamed(format) {
        events(input)
          .where("id % 3 > 0 AND id > 20")
          .withColumn("big", upper(col("word")))
          .writeStream
          .partitionBy(keys: _*)
      }
      assert(work.writesNatively && work.result.onSpark.isEmpty, work.result.plan)
    }
  }

  test("progress counts the rows that a filter or a join drops") {
    val folder = newFolder()
    spark.range(0, 50000, 1, 2).selectExpr("id", "id * 7919 % 1000 AS k").write.parquet(folder)
    def rows = spark.readStream.schema("id BIGINT, k BIGINT").parquet(folder)
    val few = spark.range(5).toDF("k")
    val none = few.where("k * 2 = 1")
    for {
      adaptive <- Seq(true, false)
      query <- Seq[() => DataFrame](
        () => rows.where("k = 3"),
        () => rows.join(broadcast(few), "k"),
        () => rows.join(broadcast(none), "k").union(rows.where("k = 1").select("k", "id")))
    } withConf("spark.sql.adaptive.enabled" -> adaptive) {
      assert(streamed("parquet")(query().writeStream).result.nodes.exists(_.nodeName == "NativeStreamScan"))
    }
  }

  test("progress does not count the records that Spark's reader drops by a pushed filter") {
    val work = streamed("parquet")(events(input).where("id > 400 AND word = 'a'").writeStream)
    assert(work.result.onSpark.isEmpty, work.result.plan)
  }

  test("a limit keeps the watermark from the rows that it does not read") {
    streamed("parquet") {
      events(input)
        .withWatermark("at", "1 second")
        .limit(40)
        .groupBy(window(col("at"), "2 seconds"))
        .count()
        .writeStream
    }
  }

  test("the watermark and the partial aggregate are native, and the state is Spark's") {
    val plan = streamed("parquet")(counts(events(input)).writeStream).queries.head
    val names = plan.nodes.map(_.nodeName)
    assert(Seq("NativeWatermark", "NativeStreamScan", "StateStoreSave").forall(names.contains), names)
    assert(names.count(_ == "NativeHashAggregate") == 1 && !plan.usesJvm)
  }

  test("duplicates, sessions and a join of a stream with itself") {
    def marked = events(input).withWatermark("at", "20 seconds")
    for (query <- Seq[() => DataFrame](
        () => marked.dropDuplicates("word", "at").select("word", "at"),
        () => marked.groupBy(session_window(col("at"), "2 seconds"), col("id") % 100).count(),
        () => marked.select("id", "at").join(marked.select("id", "at", "word"), Seq("id", "at"))))
      assert(streamed("parquet")(query().writeStream).result.usesNative)
  }

  test("a checkpoint serves each engine in turn, after a failure too") {
    val folder = newFolder()
    var failing = false
    def define = counts(events(folder)).where(expr(s"assert_true(NOT $failing OR n < 0) IS NULL")).writeStream
    val (ours, bySpark) = (new Stream("parquet")(define), new Stream("parquet")(define))
    for (minute <- 0 until 4) {
      addFile(folder, minute)
      bySpark.catchUp(enabled = false)
      if (minute == 2) {
        failing = true
        assertThrows[StreamingQueryException](ours.catchUp(enabled = true))
        failing = false
      }
      ours.catchUp(enabled = minute % 2 == 1)
    }
    // The failed run has reported a batch of its own.
    Seq(ours, bySpark).foreach(_.progress.clear())
    assertAlike(ours, bySpark)
  }
}
