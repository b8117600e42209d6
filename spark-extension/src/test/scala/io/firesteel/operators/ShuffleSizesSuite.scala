package io.firesteel.operators

import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.execution.adaptive.ShuffleQueryStageExec
import org.apache.spark.sql.functions.{col, count, lit, max, spark_partition_id}

import io.firesteel.testing.Differential

/** Tasks after a shuffle get about as many rows as on Spark. */
class ShuffleSizesSuite extends Differential {
  private def facts: DataFrame =
    spark
      .range(0, 200000, 1, 20)
      .selectExpr("if(id % 10 < 8, 0, id) AS k", "id", "concat('status-', id % 5) AS s", "id % 100 AS q")

  private def largestTask(query: => DataFrame, enabled: Boolean): Long = {
    def sizes = {
      val rows = query
      rows.groupBy(spark_partition_id()).agg(count(lit(1)), rows.columns.toSeq.map(max(_)): _*)
    }
    val outcome = run(sizes, enabled)
    assert(outcome.nodes.exists(_.nodeName == "NativeExchange") == enabled, outcome.error)
    outcome.rows.map(_.getLong(1)).max
  }

  for ((name, query) <- Seq[(String, () => DataFrame)](
      "a join" -> (() => facts.join(spark.range(10000).toDF("k"), "k")),
      "a rebalance" -> (() => facts.hint("rebalance", col("k")).where("rand(1) < 2"))))
    test(s"a skewed partition of $name is split as finely as on Spark") {
      withConf(
        "spark.sql.autoBroadcastJoinThreshold" -> -1,
        "spark.sql.shuffle.partitions" -> 10,
        "spark.sql.adaptive.advisoryPartitionSizeInBytes" -> "400k",
        "spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes" -> "800k") {
        val (expected, actual) = (largestTask(query(), false), largestTask(query(), true))
        assert(expected < 80000 && actual < 2 * expected && actual > expected / 2)
      }
    }

  test("blocks are reported at about Spark's sizes") {
    for (columns <- Seq(
        Seq("id"),
        Seq("xxhash64(id)", "rand(1)"),
        Seq("id % 3", "id % 100", "cast(id % 5000 / 100 AS decimal(9, 2))", "id div 4"),
        Seq("id", "sha1(string(id))"),
        Seq("sha2(string(id), 512)"),
        Seq("round(rand(1) * 1000, 2)", "round(rand(2) * 1000, 2)", "round(rand(3), 4)"),
        Seq("id", "repeat(string(id % 5), 300)"))) {
      val sizes = Seq(false, true).map { enabled =>
        val rows = run(spark.range(0, 30000, 1, 2).selectExpr(columns: _*).repartition(2), enabled)
        rows.nodes.collect { case stage: ShuffleQueryStageExec => stage.mapStats.get }.head.bytesByPartitionId.sum
      }
      assert(sizes.max < 2 * sizes.min, columns)
    }
  }

  test("ranges are even when one partition has all rows") {
    def ranges =
      spark
        .range(0, 2000000, 1, 100)
        .where("id < 20000")
        .selectExpr("xxhash64(id) AS h")
        .repartitionByRange(20, col("h"))
    assert(largestTask(ranges, enabled = true) < 1600)
  }
}
