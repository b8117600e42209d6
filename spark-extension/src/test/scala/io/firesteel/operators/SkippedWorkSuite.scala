package io.firesteel.operators

import org.apache.spark.sql.functions.{count, lit, udf}
import org.apache.spark.sql.{DataFrame, Observation}
import org.scalatest.BeforeAndAfterAll

import io.firesteel.Settings
import io.firesteel.testing.Differential

/** What Spark leaves undone, because it works a row at a time or computes a value once. */
class SkippedWorkSuite extends Differential with BeforeAndAfterAll {
  private lazy val calls = spark.sparkContext.longAccumulator

  override def beforeAll(): Unit = {
    val counter = calls
    spark.udf.register("counted", udf { (n: Long) => counter.add(1); n })
    table("t", spark.range(0, 3000, 1, 1).selectExpr("id", "id % 3 AS k", "id * 7919 % 100 AS v"))
  }

  /** The calls of the UDF on Spark, and with native operators. */
  private def callsOf(sql: String): (Long, Long) = {
    calls.reset()
    val expected = run(spark.sql(sql), enabled = false)
    val onSpark = calls.sum
    val actual = run(spark.sql(sql), enabled = true)
    assert(expected.error.isEmpty && actual.difference(expected, ordered = false).isEmpty, sql)
    assert(actual.onSpark.isEmpty && actual.usesJvm, actual.plan)
    (onSpark, calls.sum - onSpark)
  }

  for ((name, sql) <- Seq(
      "in several columns" -> "SELECT counted(id) + 1, counted(id) * 2, counted(counted(id)) FROM t",
      "in several aggregates" -> "SELECT k, sum(counted(id)), max(counted(id) - v) FROM t GROUP BY k",
      "below a join that drops rows" ->
        "SELECT /*+ BROADCAST(r) */ c FROM (SELECT v, counted(id) AS c FROM t) JOIN range(3) r ON v = r.id",
      "below HAVING" -> "SELECT counted(sum(id)) FROM t GROUP BY v HAVING min(id) < 5",
      "in first" -> "SELECT k, first(counted(id)) FROM t GROUP BY k",
      "in max_by" -> "SELECT k, max_by(counted(id), v) FROM t GROUP BY k"))
    test(s"a UDF $name is called no more often than on Spark") {
      val (onSpark, natively) = callsOf(sql)
      assert(natively > 0 && natively <= onSpark)
    }

  for (hint <- Seq("BROADCAST", "MERGE"); left <- Seq(30, 3000); kind <- Seq("SEMI", "ANTI")) {
    test(s"a $hint $kind join of $left rows stops near the first match of a hot key") {
      val (onSpark, natively) = callsOf(
        s"SELECT /*+ $hint(b) */ a.id FROM (SELECT * FROM t WHERE id < $left) a " +
          s"LEFT $kind JOIN (SELECT * FROM t WHERE id < 2000) b ON a.k = b.k AND counted(a.v - b.v) % 7 = 0")
      assert(natively <= 2 * onSpark)
    }
  }

  test("a null among the values of NOT IN spares the other side") {
    val groups = "SELECT counted(sum(id)) AS s FROM t GROUP BY v"
    calls.reset()
    val outcome = run(spark.sql(s"SELECT * FROM ($groups) WHERE s NOT IN (SELECT nullif(v, 7) FROM t)"), true)
    assert(outcome.error.isEmpty && outcome.rows.isEmpty && calls.sum == 0)
    assert(!outcome.nodes.exists(_.nodeName.contains("Join")))
    assert(native(spark.sql("SELECT * FROM t WHERE id NOT IN (SELECT nullif(v, 700) FROM t)")).rows.nonEmpty)
  }

  private def rowsOf(operator: String, query: => DataFrame): Long = {
    val nodes = inRust(query).nodes.filter(_.nodeName.contains(operator))
    assert(nodes.nonEmpty)
    nodes.map(_.metrics("numOutputRows").value).max
  }

  test("under a limit, operators work on little more than the rows that are needed") {
    assert(rowsOf("Filter", spark.sql("SELECT id FROM t WHERE id % 2 = 0 LIMIT 5")) < 8)
    val join = "SELECT /*+ BROADCAST(b) */ a.id FROM t a JOIN t b ON a.k = b.k AND a.v + b.v > 5"
    assert(rowsOf("Join", spark.sql(s"$join LIMIT 50")) < 70)
    val window = "SELECT sum(v) OVER (ORDER BY id ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING)"
    assert(rowsOf("Window", spark.sql(s"$window FROM t LIMIT 5")) < 8)
  }

  test("a reader that stops unannounced has had few rows computed") {
    calls.reset()
    val rows = spark.sql("SELECT counted(id) FROM t")
    assert(rows.rdd.take(3).length == 3 && calls.sum <= 16)
    assert(rows.queryExecution.executedPlan.nodeName == "NativeProject")
  }

  test("the top rows of sorted input are its first ones") {
    val numbers = "SELECT id, id % 7 FROM range(0, 50000000, 1, 2)"
    assert(rowsOf("Range", spark.sql(s"$numbers ORDER BY id LIMIT 5 OFFSET 2")) < 20000)
  }

  /** Rows that reach a native join from Spark, of which the one numbered `failing` throws. */
  private def fromSpark(failing: Int): DataFrame = {
    val numbers = spark.sparkContext.range(0, 9000, 1, 1).map { n =>
      Tuple1(if (n == failing) sys.error("on purpose") else n)
    }
    spark.createDataFrame(numbers).toDF("id")
  }

  private def joinedFirst(rows: DataFrame): DataFrame =
    rows.join(spark.range(5000, 9000).hint("broadcast"), "id").limit(3)

  test("under a limit, Spark's rows cross in chunks, and an error past it stays unseen") {
    val unseen = same(joinedFirst(fromSpark(failing = 5010)))
    assert(unseen.rows.size == 3 && unseen.nodes.exists(_.nodeName == "NativeBroadcastHashJoin"))
    assert(same(joinedFirst(fromSpark(failing = 5001))).error.isDefined)
  }

  test("under a limit, observed metrics count the rows that Spark reads") {
    val counts = Seq(false, true).map { enabled =>
      val seen = Observation()
      run(joinedFirst(fromSpark(failing = -1).observe(seen, count(lit(1)).as("n"))), enabled)
      seen.get("n")
    }
    assert(counts.head == counts.last)
  }

  test("a later sort key is evaluated only for ties, in a sort that spills too") {
    val rows = "(SELECT id, if(id < 40000, id % 50, id) AS k FROM range(0, 50000, 1, 1))"
    val keys = "k, 9 div (id - 45000), -id"
    withConf(Settings.MemoryLimit -> "1k", "spark.sql.ansi.enabled" -> true) {
      withKernels(spark.sql(s"SELECT * FROM $rows SORT BY $keys"), ordered = true)
      withKernels(spark.sql(s"SELECT * FROM $rows ORDER BY $keys LIMIT 900"), ordered = true)
      assert(same(spark.sql(s"SELECT * FROM $rows SORT BY k div 2, $keys")).error.isEmpty)
      assert(same(spark.sql(s"SELECT * FROM $rows SORT BY k div 2, 9 div (id - 45000)")).error.isDefined)
    }
  }
}
