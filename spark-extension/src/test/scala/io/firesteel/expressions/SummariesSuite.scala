package io.firesteel.expressions

import org.apache.spark.sql.execution.firesteel.Shims

import io.firesteel.Settings
import io.firesteel.testing.KernelChecks

/** Bitmaps, sketches, histograms, sessions and the schemas of variants. */
class SummariesSuite extends KernelChecks {
  private lazy val values: String = {
    val rows = Seq.tabulate(4000) { id =>
      val bytes = randomBytes(pick(0, 3, 4096, 4100)).map(byte => (byte | 0x77).toByte)
      Seq(id, orNull(random.nextInt(200000) - 100000), orNull(random.nextInt(60) / 4.0), orNull(bytes))
    }
    rowsIn("summarised", "id int, n int, d double, b binary", rows)
    "summarised"
  }

  test("bitmaps are Spark's, byte for byte") {
    val built = "bitmap_construct_agg(bitmap_bit_position(n))"
    inRust(spark.sql(s"SELECT bitmap_bucket_number(n), $built FROM $values GROUP BY 1"))
    inRust(spark.sql(s"SELECT bitmap_or_agg(b), bitmap_and_agg(b) FROM $values GROUP BY id % 1500"))
    inRust(spark.sql(s"SELECT $built, bitmap_and_agg(b) FROM $values WHERE id * 2 = 1"))
    inRust(spark.sql(s"SELECT bitmap_count($built OVER (ORDER BY id ROWS 3 PRECEDING)) FROM $values"))
  }

  test("a position outside the bitmap is Spark's error, unless a filter skips it") {
    assert(same(spark.sql(s"SELECT bitmap_construct_agg(n) FROM $values")).failedInCallback)
    inRust(spark.sql(s"SELECT bitmap_construct_agg(n) FILTER (WHERE n BETWEEN 0 AND 32767) FROM $values"))
  }

  test("HLL sketches are Spark's, byte for byte, whether sparse or dense") {
    assume(Shims.hasKnownSketches)
    val inputs = list("id; n; bigint(n) * 1000003; repeat(string(n), id % 9); b; int(d)")
    for (bits <- Seq(4, 7, 8, 9, 12, 21)) {
      val calls = inputs.map(input => s"hll_sketch_agg($input, $bits)").mkString(", ")
      inRust(spark.sql(s"SELECT $calls FROM $values GROUP BY int(log(1.3, id + 1))"))
      inRust(spark.sql(s"SELECT $calls FROM $values WHERE id * 2 = 1"))
    }
    inRust(spark.sql(s"SELECT hll_sketch_agg(n, 8) OVER (ORDER BY id ROWS 30 PRECEDING) FROM $values"))
    assert(same(spark.sql(s"SELECT hll_sketch_agg(n, 22) FROM $values")).error.isDefined)
  }

  test("estimates are Spark's beyond the number of groups at which it starts to sort") {
    assume(Shims.hasKnownSketches)
    val calls = "hll_sketch_agg(v, 6), approx_percentile(v, 0.5, 20), histogram_numeric(v, 3)"
    val rows = "(SELECT id, xxhash64(id) % 100000 AS v FROM range(0, 120000, 1, 1))"
    for (key <- Seq("id % 127", "id % 128", "id % 200", "string(nullif(v % 900, 3))", "id div 300"))
      inRust(spark.sql(s"SELECT $key, $calls FROM $rows GROUP BY 1"))
    for (setting <- Seq(
        Settings.MemoryLimit -> "64k",
        "spark.sql.objectHashAggregate.sortBased.fallbackThreshold" -> 7,
        "spark.sql.execution.useObjectHashAggregateExec" -> false))
      withConf(setting)(inRust(spark.sql(s"SELECT id % 200, $calls FROM $rows GROUP BY 1")))
  }

  test("HLL sketches of any two sizes unite as Spark's do") {
    assume(Shims.hasKnownSketches)
    val counts = "array(0, 3, 7, 20, 45, 90, 2000)"
    val rows =
      "(SELECT int(id / 100000) part, id % 49 kind, id, int(id % 100000 / 49) nth " + "FROM range(0, 300000, 1, 3))"
    val count = s"get($counts, int(if(part = 1, kind div 7, kind % 7)))"
    for (bits <- Seq(5, 9, 10))
      inRust(
        spark.sql(s"SELECT kind, hll_sketch_agg(if(nth < $count, id % 150000, NULL), $bits) " +
          s"FROM $rows GROUP BY kind"))
  }

  test("histograms have Spark's bins") {
    val inputs = list("""
      d; n; float(d); tinyint(d); bigint(n); date_from_unix_date(n); timestamp_seconds(n)
      if(id % 97 = 5, double('NaN'), d); if(id % 97 = 5, double('Infinity'), -d)
    """)
    val calls = for (input <- inputs; bins <- Seq(2, 7, 100)) yield s"histogram_numeric($input, $bins)"
    for (group <- calls.grouped(9); source <- Seq(values, s"(FROM $values UNION ALL FROM $values)"))
      inRust(spark.sql(s"SELECT ${group.mkString(", ")} FROM $source GROUP BY id % 3"))
    inRust(spark.sql(s"SELECT histogram_numeric(d, 3) FROM $values WHERE id * 2 = 1"))
  }

  test("sessions are Spark's") {
    val events = s"(SELECT id % 40 who, timestamp_seconds(n div 10) at, n, d FROM $values)"
    for (calls <- Seq("count(*), sum(d), max(n)", "count(DISTINCT d), min(n)")) {
      for (gap <- Seq("'1 second'", "'3 minutes'", "if(d > 5, '10 minutes', '-1 second')"))
        native(spark.sql(s"SELECT who, session_window, $calls FROM $events GROUP BY who, session_window(at, $gap)"))
    }
  }

  test("variants have Spark's schemas") {
    def value(depth: Int): String = random.nextInt(if (depth == 0) 1 else 4) match {
      case 0 | 1 => pick("1", "null", "true", "\"s\"", "1e3", "1.50", "0.05", "0.0", "100.0", "9" * 30, "0." + "1" * 30)
      case 2 => Seq.fill(random.nextInt(4))(value(depth - 1)).mkString("[", ",", "]")
      case _ =>
        val keys = Seq("a", "b_1", "c d", "`", "", "Z").filter(_ => random.nextInt(3) == 0)
        keys.map(key => s""""$key":${value(depth - 1)}""").mkString("{", ",", "}")
    }
    rowsIn("documents", "j string", Seq.fill(3000)(Seq(orNull(value(3)))))
    computed("documents", Seq("schema_of_variant(parse_json(j))"))
    rowsIn("documents", "j string", Seq("""[{"a":1},{"A":2}]""", """{"1a":1}""", """{"é":1}""").map(Seq(_)))
    assert(exact("documents", Seq("schema_of_variant(parse_json(j))")) == 3)
  }
}
