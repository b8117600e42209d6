package io.firesteel.operators

import org.apache.spark.sql.functions.{count, lit}
import org.apache.spark.sql.{DataFrame, Observation}
import org.scalatest.BeforeAndAfterAll

import io.firesteel.Settings
import io.firesteel.testing.{Differential, Outcome}

/** Joins read the sides that Spark's read, and keep the order that Spark's keep. */
class JoinSidesSuite extends Differential with BeforeAndAfterAll {
  private val Kinds = Seq("INNER", "LEFT", "RIGHT", "FULL", "LEFT SEMI", "LEFT ANTI")
  private val NoMemory = Settings.MemoryLimit -> "1k"

  override def beforeAll(): Unit = {
    spark.conf.set("spark.sql.autoBroadcastJoinThreshold", -1L)
    spark.conf.set("spark.sql.adaptive.enabled", false)
    spark.conf.set("spark.sql.ansi.enabled", true)
    spark.conf.set("spark.sql.shuffle.partitions", 1L)
    table(
      "t",
      spark
        .range(0, 40000, 1, 1)
        .selectExpr(
          "id",
          "if(id % 10 < 9, 500, nullif(id % 1009, 3)) AS hot",
          "nullif(id * 7919 % 20011, 3) AS k",
          "sha1(string(id)) AS text"))
    table("few", spark.range(0, 20, 1, 1).selectExpr("id", "id % 7 AS k"))
  }

  private def join(outcome: Outcome) = outcome.nodes.filter(_.nodeName.matches(".*(Join|Product)")).head

  /** The groups of `few`, whose partitioning the join can use, so that both run in one stage. */
  private def groups: DataFrame = spark.table("few").groupBy("k").count()

  private def empty: DataFrame = spark.sql("SELECT k FROM few WHERE hash(id) = 1")

  for (hint <- Seq("merge", "shuffle_hash", "broadcast", "shuffle_replicate_nl"))
    test(s"a side beside an empty one is observed as on Spark: $hint") {
      val kinds = if (hint == "merge") Seq("inner", "left", "right", "semi") else Seq("inner")
      for (kind <- kinds; isLeft <- Seq(true, false); generated <- Seq(true, false)) {
        val seen = Seq(false, true).map { enabled =>
          val observation = Observation()
          val observed = groups.observe(observation, count(lit(1)))
          val (left, right) = if (isLeft) (observed, empty) else (empty, observed)
          val outcome =
            withConf("spark.sql.codegen.wholeStage" -> generated)(
              run(left.join(right.hint(hint), Seq("k"), kind), enabled))
          assert(outcome.error.isEmpty && join(outcome).nodeName.startsWith("Native") == enabled)
          observation.get
        }
        assert(seen.last == seen.head, s"$kind, on the left: $isLeft, generated: $generated")
      }
    }

  test("a side beside an empty one fails only if Spark reads it") {
    val failing = "(SELECT k FROM few GROUP BY k HAVING 1 / (count(*) - 3) < 9)"
    val (none, nulls) = ("(SELECT k FROM few WHERE hash(id) = 1)", "(SELECT nullif(k, k) k FROM few)")
    assert(same(spark.sql(s"SELECT * FROM $failing JOIN $none USING (k)")).error.isDefined)
    native(spark.sql(s"SELECT * FROM $none JOIN $failing USING (k)"))
    native(spark.sql(s"SELECT * FROM $nulls LEFT JOIN $failing USING (k)"))
  }

  test("a hash join keeps a collated order, also when it spills") {
    assume(spark.version >= "4")
    val letter = "if(id % 2 = 0, upper(left(text, 1)), left(text, 1)) COLLATE UTF8_LCASE"
    val ranked =
      "SELECT k, c, rank() OVER (PARTITION BY k ORDER BY c) AS r " +
        s"FROM (SELECT k % 50 AS k, $letter AS c FROM t WHERE id < 2000)"
    def numbered = spark.sql(s"SELECT /*+ SHUFFLE_HASH(t) */ k, c, r, text FROM ($ranked) JOIN t USING (k)")
    assert(join(same(numbered, ordered = true)).nodeName == "NativeShuffledHashJoin")
    val spilled = withConf(NoMemory)(same(numbered, ordered = true))
    assert(join(spilled).metrics("spillSize").value > 0)
  }

  test("under a limit, a sort-merge join pairs few rows, and the first that Spark does") {
    val sql = "SELECT a.id, b.id, b.text FROM t a JOIN t b ON a.hot = b.hot WHERE a.hot >= 500 LIMIT 5"
    for (memory <- Seq(Nil, Seq(NoMemory))) {
      val outcome = withConf(memory: _*)(native(spark.sql(sql), ordered = true))
      assert(join(outcome).metrics("numOutputRows").value < 100000)
    }
  }

  for (kind <- Kinds) test(s"under a limit that it does not reach, a $kind join gives all rows") {
    def all(left: String, right: String) =
      spark.sql(
        s"SELECT count(*), sum(hash(*)) FROM (SELECT * FROM $left a $kind JOIN $right b " +
          "ON a.k = b.k AND a.id < b.id + 9000 LIMIT 9000000)")
    native(all("t", "(SELECT * FROM t WHERE k IS NULL OR k BETWEEN 300 AND 15000)"))
    val hot = "(SELECT id, hot AS k, text FROM t)"
    withConf(NoMemory)(native(all("(SELECT id, k FROM t WHERE k IS NULL OR k < 700)", hot)))
  }

  test("under a limit, a cartesian product reads little of its left side") {
    val sql = "SELECT a.id, b.text FROM range(0, 9000000, 1, 1) a JOIN t b ON a.id <> b.id LIMIT 5"
    def rowsRead(outcome: Outcome) =
      outcome.nodes.filter(_.nodeName == "NativeRange").head.metrics("numOutputRows").value
    assert(rowsRead(native(spark.sql(sql), ordered = true)) < 20000)
    val spilled = withConf(NoMemory)(run(spark.sql(sql), enabled = true))
    assert(spilled.rows.size == 5 && rowsRead(spilled) < 20000)
    assert(join(spilled).metrics("spillSize").value > 0)
  }

  test("the rows of a key come in the order of the join that Spark planned") {
    for (hint <- Seq("MERGE", "SHUFFLE_HASH", "BROADCAST"))
      native(spark.sql(s"SELECT /*+ $hint(b) */ a.id, b.id FROM few a JOIN few b USING (k) LIMIT 30"), ordered = true)
  }
}
