package io.firesteel.operators

import org.scalatest.BeforeAndAfterAll

import io.firesteel.testing.Differential

/** Each operator, over columns of every type. */
class OperatorsSuite extends Differential with BeforeAndAfterAll {
  private val keys = Seq(
    "flag" -> "id % 3 = 0",
    "tiny" -> "cast(id % 7 - 3 AS tinyint)",
    "small" -> "cast(id % 11 AS smallint)",
    "wide" -> "(id % 13) * 700000000000000000",
    "single" -> "element_at(array(float('nan'), 0.0f, 1.5f), int(id % 3) + 1)",
    "real" -> "element_at(array(double('nan'), 0.0d, -1.5d, double('inf')), int(id % 4) + 1)",
    "price" -> "cast(id % 17 / 4 AS decimal(9, 2))",
    "huge" -> "cast(id % 5 AS decimal(20, 0)) * 12345678901234567.8",
    "text" -> "repeat(chr(97 + id % 3), id % 5 * 6)",
    "bytes" -> "unhex(hex(id % 9 * 31))",
    "day" -> "date_add(date'1999-12-30', int(id % 6))",
    "moment" -> "timestamp_micros(id % 8 * 1234567891)",
    "local" -> "cast(timestamp_micros(id % 4) AS timestamp_ntz)",
    "months" -> "make_ym_interval(0, int(id % 5))",
    "span" -> "make_dt_interval(0, int(id % 5))",
    "list" -> "slice(array(id % 2, null, 3), 1, int(id % 4))",
    "pair" -> "named_struct('a', nullif(id % 3, 0), 'b', array(named_struct('c', string(id % 2))))")
  private val names = keys.map(_._1)

  override def beforeAll(): Unit = {
    val columns = keys.zipWithIndex.map { case ((name, value), index) =>
      s"if((id + $index) % 19 = 0, null, $value) AS $name"
    }
    val lookup = "map(string(id), array(map(id, named_struct('x', id % 2))), 'none', null) AS lookup"
    table("t", spark.range(0, 300, 1, 3).selectExpr("id" +: columns :+ lookup: _*))
  }

  private val modes = Seq(Nil, Seq("spark.sql.adaptive.enabled" -> false, "spark.sql.autoBroadcastJoinThreshold" -> -1))

  for ((name, sql) <- Seq(
      "sort" -> s"SELECT * FROM t ORDER BY ${names.reverse.mkString(" DESC NULLS FIRST, ")}, id",
      "top rows" -> s"SELECT * FROM t ORDER BY ${names.mkString(", ")}, id LIMIT 20 OFFSET 3",
      "distinct" -> s"SELECT DISTINCT ${names.mkString(", ")} FROM t",
      "sort aggregate" -> "SELECT tiny, max(text), min(list), max(pair) FROM t GROUP BY tiny",
      "object aggregate" -> "SELECT flag, size(collect_set(text)) FROM t GROUP BY flag",
      "rollup" -> "SELECT text, list, count(DISTINCT day), sum(huge) FROM t GROUP BY ROLLUP(text, list)",
      "union" -> "SELECT * FROM t WHERE flag UNION ALL SELECT * FROM t WHERE id < 9",
      "coalesce" -> "SELECT /*+ COALESCE(1) */ * FROM t",
      "round robin" -> "SELECT /*+ REPARTITION(5) */ * FROM t",
      "rebalance" -> "SELECT /*+ REBALANCE(text) */ * FROM t",
      "sample" -> "SELECT * FROM t TABLESAMPLE (30 PERCENT) REPEATABLE (5)",
      "range" -> "SELECT id % 4, sum(id) FROM range(100, -100, -3, 4) GROUP BY 1",
      "explode" -> "SELECT * FROM t LATERAL VIEW OUTER posexplode(list) a LATERAL VIEW explode(lookup) b",
      "inline" -> "SELECT id, inline_outer(pair.b) FROM t",
      "window" -> "SELECT *, lag(lookup) OVER w, rank() OVER w FROM t WINDOW w AS (PARTITION BY pair ORDER BY id)",
      "group limit" -> "SELECT * FROM (SELECT *, rank() OVER (PARTITION BY list ORDER BY real) r FROM t) WHERE r < 3",
      "full join" -> "SELECT * FROM t a FULL JOIN t b ON a.id = b.id + 150 AND a.tiny <= b.tiny",
      "existence join" -> "SELECT * FROM t a WHERE flag OR EXISTS (SELECT 1 FROM t b WHERE b.id = a.id * 2)",
      "null-aware anti join" -> "SELECT * FROM t WHERE small NOT IN (SELECT id FROM t WHERE id < 5)",
      "nested loop join" -> "SELECT * FROM t a LEFT JOIN t b ON a.id > b.id + 290",
      "cartesian product" -> "SELECT * FROM t a, t b WHERE a.id < 5 AND b.id < a.id + 3")) test(name) {
    for (mode <- modes)
      withConf(mode: _*)(native(spark.sql(sql), ordered = sql.contains("t ORDER BY")))
  }

  test("each type is a key of joins, groups and shuffles") {
    val counts =
      names.map(key =>
        s"SELECT '$key', count(*), sum(n * id) FROM t JOIN " +
          s"(SELECT $key, count(*) n FROM t GROUP BY 1) USING ($key)")
    for (mode <- modes) withConf(mode: _*)(native(spark.sql(counts.mkString(" UNION ALL "))))
  }

  test("rows go to the partitions that Spark's exchange gives them") {
    native(
      spark.sql(
        s"SELECT id, spark_partition_id() FROM (SELECT /*+ REPARTITION(7, ${names.mkString(", ")}) */ * FROM t)"))
  }

  test("bucketed tables join without a shuffle") {
    spark.table("t").write.bucketBy(4, "id").sortBy("id").saveAsTable("buckets")
    withConf("spark.sql.autoBroadcastJoinThreshold" -> -1) {
      val outcome = native(spark.sql("SELECT * FROM buckets a JOIN buckets b USING (id)"))
      assert(!outcome.nodes.exists(_.nodeName.contains("Exchange")))
    }
  }

  test("RANGE window frames take each offset that Spark allows for their key") {
    val clock = Seq("INTERVAL '1' MONTH", "INTERVAL '1' DAY", "INTERVAL '30:05' MINUTE TO SECOND")
    // Before Spark 4.0, a date takes no interval of days.
    val days = if (spark.version < "4") Nil else Seq("INTERVAL '2' DAY")
    val offsets = Seq(
      "day" -> (Seq("2", "INTERVAL '1' MONTH") ++ days),
      "moment" -> clock,
      "local" -> clock,
      "months" -> Seq("INTERVAL '2' MONTH"),
      "span" -> Seq("INTERVAL '2' HOUR"),
      "price" -> Seq("0.5")) ++ Seq("tiny", "small", "single", "real", "huge").map(_ -> Seq("2"))
    for ((key, allowed) <- offsets) {
      val sums =
        for (offset <-
            allowed;
          direction <- Seq("ASC", "DESC"))
          yield s"sum(id) OVER (ORDER BY $key $direction RANGE BETWEEN $offset PRECEDING AND $offset FOLLOWING)"
      native(spark.sql(sums.mkString("SELECT id, ", ", ", " FROM t")))
    }
  }
}
