package io.firesteel.expressions

import java.math.{BigDecimal => JavaDecimal}

import io.firesteel.Settings
import io.firesteel.testing.KernelChecks

class CastsSuite extends KernelChecks {
  private val targets = list("""
    BOOLEAN; TINYINT; SMALLINT; INT; BIGINT; FLOAT; DOUBLE; DECIMAL(9, 2); DECIMAL(18, 0)
    DECIMAL(38, 18); DECIMAL(3, 3); STRING
  """)

  private def casts(function: String, columns: String, types: Seq[String] = targets): Seq[String] =
    for (column <- list(columns); to <- types) yield s"$function($column AS $to)"

  private val numbers =
    "b BOOLEAN, i INT, l BIGINT, f FLOAT, d DOUBLE, m DECIMAL(12, 9), " + "w DECIMAL(38, 10), s STRING"

  private lazy val ordinary: Unit = rowsIn(
    "ordinary",
    numbers,
    Seq.fill(500) {
      val n = random.nextInt(200000) - 100000
      val (narrow, wide) = (JavaDecimal.valueOf(n.toLong, 8), JavaDecimal.valueOf(n.toLong, 3))
      Seq[Any](n > 0, n / 1000, n / 999L, n / 1e3f, n / 1e3, narrow, wide, s" ${n / 1000}").map(orNull)
    })

  test("ordinary numbers are cast in Rust") {
    ordinary
    val fitting = targets.filterNot(Set("DECIMAL(3, 3)", "BOOLEAN"))
    val calls =
      casts("cast", "b; i; l; f; d; m; w; s", fitting) ++
        casts("cast", "i; d; m; string(b)", Seq("BOOLEAN")) ++
        casts("cast", "string(d); string(m)", Seq("DOUBLE", "FLOAT", "DECIMAL(9, 2)"))
    computed("ordinary", calls)
    computed("ordinary", calls ++ casts("cast", "i; l; tinyint(i); s", Seq("BINARY")), ansi = false)
  }

  test("edges of numbers") {
    def double =
      pick(
        java.lang.Double.longBitsToDouble(random.nextLong()),
        Math.scalb(pick(1.0, -1.0, random.nextDouble()), random.nextInt(200) - 100),
        s"${random.nextInt(2000) - 1000}e${random.nextInt(50) - 25}".toDouble,
        pick(127, 128, 32768, 2147483647d, 2147483648d, 9.223372036854775807e18) * pick(1, -1) +
          pick(0, 0.5, -0.5, -1),
        pick(0.0, -0.0, Double.NaN, 1 / 0.0, -1 / 0.0, Double.MinPositiveValue, 1e7, 1e-3))
    def long = pick(random.nextLong() >> random.nextInt(64), double.toLong)
    def row = Seq[Any](
      random.nextBoolean(),
      long.toInt,
      long,
      double.toFloat,
      double,
      JavaDecimal.valueOf(long % 1000000000000L, 9),
      JavaDecimal.valueOf(long).multiply(JavaDecimal.valueOf(pick(1L, long % 99999999), pick(0, 10))),
      "").map(orNull)
    rowsIn("edges", numbers, Seq.fill(3000)(row))
    exact("edges", casts("cast", "b; i; l; f; d; m; w"), ansi = false)
    exact("edges", casts("try_cast", "b; i; l; f; d; m; w"))
  }

  test("edges of strings") {
    val parts = list("""
      0; 1; 5; 9; 00; 127; 2147483648; 9223372036854775807; 99999999999999999999; .; .; -; +; e; E-; d
      F; x; 0x1p; NaN; nan; inf; Infinity; t; No; TRUE; ７; _
    """) ++ Seq(" ", "\t", "\u0000", "\u007f", "\u00a0")
    rowsIn("texts", "s STRING", Seq.fill(12000)(Seq(text(pick(2, 3, 5), parts: _*))))
    // Spark takes minutes to round a number with an exponent in the millions.
    spark.sql("SELECT * FROM texts WHERE s NOT RLIKE '[eE][-+]?[0-9７]{4}'").createTempView("fair")
    table("fair_texts", spark.table("fair"))
    exact("fair_texts", casts("cast", "s"), ansi = false)
    exact("fair_texts", casts("try_cast", "s"))
  }

  test("nested values") {
    ordinary
    val nested =
      "array(i, NULL, l) a, if(b, map(nvl(i, 0), array(s, 'x')), NULL) m, " +
        "if(i > -50, struct(d, array(struct(m, s)) e, binary(s) y), NULL) r"
    table("nested", spark.sql(s"SELECT $nested FROM ordinary"))
    val texts = casts("cast", "a; m; r; array(r, NULL); array(NULL)", Seq("STRING"))
    val safe = list("""
      cast(a AS ARRAY<STRING>); cast(a AS ARRAY<DECIMAL(5, 1)>); cast(array(a, a) AS ARRAY<STRING>)
      cast(r AS STRUCT<x: INT, y: ARRAY<STRUCT<a: STRING, b: TINYINT>>, z: STRING>)
      cast(m AS MAP<STRING, ARRAY<BINARY>>); try_cast(m AS MAP<BIGINT, ARRAY<INT>>)
      try_cast(a AS ARRAY<DECIMAL(1, 0)>); try_cast(r AS STRUCT<x: DECIMAL(2, 1), y: STRING, z: STRING>)
    """)
    Seq(true, false).foreach(computed("nested", texts ++ safe, _))
    failing("nested", list("cast(m AS MAP<INT, ARRAY<INT>>); cast(a AS ARRAY<DECIMAL(1, 0)>)"))
    def shown(enabled: Boolean) = withConf(Settings.Enabled -> enabled) {
      val out = new java.io.ByteArrayOutputStream
      Console.withOut(out)(spark.sql("SELECT a, m, r.e, r.d FROM nested").show(50, truncate = false))
      out.toString
    }
    assert(shown(enabled = true) == shown(enabled = false))
  }

  test("errors are Spark's") {
    ordinary
    failing(
      "ordinary",
      list("""
        cast(i * 9 AS TINYINT); cast(d * 1e9 AS INT); cast(w * 9 AS TINYINT); cast(d AS DECIMAL(2, 1))
        cast(string(d) AS INT); cast(s || 'x' AS DOUBLE); cast(s AS DECIMAL(1, 0)); cast(s AS BOOLEAN)
        cast(s || 'x' AS DECIMAL(9, 0))
      """))
  }
}
