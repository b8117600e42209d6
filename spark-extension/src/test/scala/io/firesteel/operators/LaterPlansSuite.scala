package io.firesteel.operators

import java.nio.file.{Files, Path}

import scala.collection.mutable

import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.functions._
import org.apache.spark.sql.streaming.Trigger

import io.firesteel.Settings
import io.firesteel.rules.Reasons
import io.firesteel.testing.Differential

/** What code above a plan can see beside its rows: their files, and their places. */
class LaterPlansSuite extends Differential {
  private lazy val files: Map[String, String] = Seq("parquet", "json", "orc").map { format =>
    val folder = newFolder()
    spark.range(0, 9000, 1, 6).selectExpr("id", "id % 9 AS k").write.format(format).save(folder)
    format -> folder
  }.toMap

  private def withFile(rows: DataFrame): DataFrame =
    rows.select(col("id"), input_file_name(), input_file_block_start(), input_file_block_length())

  for (format <- Seq("parquet", "json", "orc"))
    test(s"the rows of $format files still tell their file after they have become an RDD") {
      def rows =
        spark.read
          .format(format)
          .load(files(format))
          .where("k % 4 = 1")
          .selectExpr("id + 1 AS id", "from_json(string(k), 'a INT') AS parsed")
      val outcome = same(withFile(spark.createDataFrame(rows.rdd, rows.schema)))
      assert(outcome.rows.map(_.getString(1)).distinct.size == 6)
      assert(same(rows).usesNative)
    }

  test("foreachBatch sees each row's file") {
    def found(enabled: Boolean): Seq[String] = withConf(Settings.Enabled -> enabled) {
      val seen = mutable.Buffer.empty[String]
      val note: (DataFrame, Long) => Unit = (batch, _) => seen ++= withFile(batch).collect().map(_.toString)
      spark.readStream
        .schema("id BIGINT, k BIGINT")
        .json(files("json"))
        .where("k > 6")
        .writeStream
        .foreachBatch(note)
        .option("checkpointLocation", newFolder())
        .trigger(Trigger.AvailableNow())
        .start()
        .awaitTermination()
      seen.toSeq.sorted
    }
    val expected = found(enabled = false)
    assert(expected.size == 2000 && expected.forall(_.contains(".json")))
    assert(found(enabled = true) == expected)
  }

  test("a file that has grown since it was listed is cut as Spark cuts it") {
    for (format <- Seq("csv", "json", "text"); enabled <- Seq(false, true)) {
      val file = Files.createDirectory(Path.of(newFolder())).resolve("data")
      def line(n: String) = if (format == "json") s"""{"value": "$n"}""" else n
      val whole = Seq("1", "23", "4").map(line).mkString("", "\n", "\n")
      Files.writeString(file, whole.take(whole.indexOf('3')))
      val listed = spark.read.schema("value STRING").format(format).load(file.toString)
      Files.writeString(file, whole)
      assert(run(listed, enabled).rows.map(_.getString(0)) == Seq("1", "23"), format)
    }
  }

  private def visits: DataFrame =
    spark
      .range(0, 200000, 1, 4)
      .selectExpr("pmod(xxhash64(id), 30000) AS user", "id % 20 AS n", "sha1(string(id)) AS url")

  private def totals: DataFrame = visits.groupBy("user").agg(sum("n").as("n"), max("url"))

  for ((name, draw) <- Seq[(String, () => DataFrame)](
      "randomSplit" -> (() => totals.randomSplit(Array(0.8, 0.2), 42).last),
      "a sample of a join" -> (() => totals.hint("merge").join(spark.range(9000).toDF("user"), "user").sample(0.1, 7)),
      "sampleBy" -> (() => totals.stat.sampleBy("n", Map(60L -> 0.5, 70L -> 0.2), 3)),
      "rand two stages up" -> (() => totals.groupBy("n").count().select(col("n"), rand(5))));
    adaptive <- Seq(true, false))
    test(s"$name with a seed picks Spark's rows, with adaptive=$adaptive") {
      withConf(
        "spark.sql.adaptive.enabled" -> adaptive,
        "spark.sql.shuffle.partitions" -> 40,
        "spark.sql.adaptive.coalescePartitions.minPartitionSize" -> "64k",
        "spark.sql.adaptive.advisoryPartitionSizeInBytes" -> "300k") {
        val outcome = same(draw())
        assert(outcome.rows.nonEmpty && !outcome.usesNative, outcome.plan)
        assert(outcome.nodes.flatMap(_.getTagValue(Reasons.Tag)).exists(_.contains("seed")))
      }
    }

  test("a seeded split of a scan is native, and so is a random number without a seed") {
    native(spark.read.parquet(files("parquet")).randomSplit(Array(0.8, 0.2), 42).last)
    assert(run(totals.selectExpr("rand()"), enabled = true).onSpark.isEmpty)
  }
}
