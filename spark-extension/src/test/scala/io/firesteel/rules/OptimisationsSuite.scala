package io.firesteel.rules

import org.apache.spark.sql.execution.adaptive.AQEShuffleReadExec
import org.scalatest.BeforeAndAfterAll

import io.firesteel.testing.{Differential, Outcome}

/** Spark's optimisations have their effect on native plans too. */
class OptimisationsSuite extends Differential with BeforeAndAfterAll {
  private val Adaptive = "spark.sql.adaptive.enabled"
  private val Broadcast = "spark.sql.autoBroadcastJoinThreshold"

  override def beforeAll(): Unit = {
    val folder = newFolder()
    spark
      .range(0, 20000, 1, 1)
      .selectExpr("id", "id % 1000 AS k", "int(id % 10) AS part")
      .write
      .partitionBy("part")
      .parquet(folder)
    spark.read.parquet(folder).createOrReplaceTempView("fact")
    table("dim", spark.range(1000).selectExpr("id AS k", "int(id) AS part", "id % 100 AS tag"))
    table("skewed", spark.range(0, 20000, 1, 4).selectExpr("if(id % 10 > 0, 1, id) AS k", "sha1(string(id)) AS text"))
  }

  private def named(outcome: Outcome, name: String) = outcome.nodes.filter(_.nodeName.startsWith(name))

  private def reads(outcome: Outcome) = outcome.nodes.collect { case read: AQEShuffleReadExec =>
    read
  }

  for (adaptive <- Seq(true, false)) {
    test(s"dynamic pruning reads as few files as on Spark, adaptive=$adaptive") {
      withConf(Adaptive -> adaptive) {
        def query = spark.sql("SELECT sum(id) FROM fact JOIN dim USING (part) WHERE tag = 3")
        def files(outcome: Outcome) =
          outcome.nodes.filter(_.toString.contains("dynamicpruning")).flatMap(_.metrics.get("numFiles")).map(_.value)
        assert(files(native(query)) == Seq(1))
        assert(files(run(query, enabled = false)) == Seq(1))
      }
    }

    test(s"exchanges and subqueries are reused, adaptive=$adaptive") {
      withConf(Adaptive -> adaptive, Broadcast -> -1) {
        val twice =
          native(
            spark.sql("WITH s AS (SELECT k, sum(id) n FROM fact GROUP BY k) SELECT * FROM s a JOIN s b ON a.k = b.k"))
        assert(named(twice, "ReusedExchange").size == 1 && named(twice, "NativeFileScan").size == 1)
        val subquery = "(SELECT max(tag) FROM dim)"
        val reused = native(spark.sql(s"SELECT id + $subquery FROM fact WHERE id < $subquery"))
        assert(named(reused, "ReusedSubquery").nonEmpty && named(reused, "Subquery").size == 1)
      }
    }
  }

  test("a sort for the top rows has the scan drop those that cannot be among them") {
    table(
      "ranked",
      spark
        .range(0, 600000, 1, 1)
        .selectExpr(
          "id",
          "xxhash64(id) % 5000 AS n",
          "IF(id % 99991 = 7, NULL, string(id * 7919 % 100003)) AS s",
          "element_at(array(0.0D, -0.0D, double('NaN'), id, -id), int(id % 5) + 1) AS d"))
    for (key <- Seq("n", "s", "abs(n)", "d");
      order <- Seq("", "DESC", "NULLS LAST", "DESC NULLS FIRST")) {
      val top = native(spark.sql(s"SELECT * FROM ranked ORDER BY $key $order, id DESC LIMIT 20"), true)
      val scanned = named(top, "NativeFileScan").head.metrics("numOutputRows").value
      assert(scanned < 400000 || key.length > 1 || key == "d", s"$key $order")
    }
  }

  test("a rollup copies its finest groups, and not its rows") {
    def copies(calls: String, sets: String): Long = {
      val keyed = "SELECT id, nullif(part, 3) AS a, string(k % 7) AS b FROM fact"
      val outcome = native(spark.sql(s"SELECT a, b, grouping_id(), $calls FROM ($keyed) GROUP BY $sets"))
      named(outcome, "NativeExpand").head.metrics("numOutputRows").value
    }
    val totals = "count(*), sum(int(id)) FILTER (WHERE id > 9), avg(decimal(id)), min(length(b)), max(a + id)"
    for (sets <- Seq("ROLLUP (a, b)", "CUBE (a, b)", "GROUPING SETS ((a, b), (b), (b))"))
      assert(copies(totals, sets) <= 4 * 70, sets)
    assert(copies(totals, "GROUPING SETS ((a), (b))") == 40000)
    assert(copies("max_by(id, id)", "ROLLUP (a, b)") == 60000)
  }

  test("a runtime Bloom filter thins the shuffle") {
    val threshold = "spark.sql.optimizer.runtime.bloomFilter.applicationSideScanSizeThreshold"
    withConf(Broadcast -> -1, threshold -> 1) {
      val outcome = native(spark.sql("SELECT sum(id) FROM fact JOIN dim USING (k) WHERE tag = 3"))
      assert(named(outcome, "NativeExchange").map(_.metrics("numOutputRows").value).max < 1000)
    }
  }

  test("small partitions are coalesced") {
    withConf("spark.sql.shuffle.partitions" -> 50) {
      val outcome = native(spark.sql("SELECT k, count(*) FROM fact GROUP BY k"))
      assert(reads(outcome).map(_.partitionSpecs.size) == Seq(1))
    }
  }

  test("a skewed partition is split") {
    withConf(
      Broadcast -> -1,
      "spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes" -> "10k",
      "spark.sql.adaptive.advisoryPartitionSizeInBytes" -> "10k") {
      val outcome = native(spark.sql("SELECT max(text), sum(tag) FROM skewed LEFT JOIN dim USING (k)"))
      assert(reads(outcome).exists(_.hasSkewedPartition))
    }
  }

  test("a join with a side that turns out small becomes a broadcast, and reads locally") {
    withConf(Broadcast -> -1, "spark.sql.adaptive.autoBroadcastJoinThreshold" -> "1k") {
      val outcome = native(spark.sql("SELECT sum(id) FROM fact JOIN dim USING (k) WHERE tag = 3"))
      assert(named(outcome, "NativeBroadcastHashJoin").size == 1)
      assert(reads(outcome).exists(_.isLocalRead))
    }
  }

  test("a join with a side that turns out empty is dropped") {
    withConf(Broadcast -> -1) {
      val outcome = same(spark.sql("SELECT id FROM fact JOIN dim USING (k) WHERE tag + dim.k < 0"))
      assert(outcome.rows.isEmpty && !outcome.nodes.exists(_.nodeName.contains("Join")))
    }
  }

  test("only the wanted fields of a struct are read") {
    table("nested", spark.range(20000).selectExpr("named_struct('a', id % 2, 'b', sha1(string(id))) AS s"))
    val (one, both) = (native(spark.sql("SELECT s.a FROM nested")), native(spark.table("nested")))
    assert(one.metric("bytesRead") * 20 < both.metric("bytesRead"))
  }
}
