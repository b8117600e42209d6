package io.firesteel.memory

import io.firesteel.testing.Differential

/** Very wide, very deep and very large inputs. */
class ExtremesSuite extends Differential {
  private def numbers(): Unit = table("t", spark.range(200).selectExpr("id", "id % 7 AS k"))

  test("more than 2 GiB of strings pass through one partition") {
    val wide = "SELECT id, concat(string(id), repeat('x', 110000)) AS text FROM range(0, 20000, 1, 1)"
    val sorted = s"SELECT /*+ REPARTITION(1) */ * FROM ($wide) SORT BY -id"
    val outcome =
      run(
        spark.sql(
          s"SELECT sum(octet_length(text)) FROM (SELECT *, rank() OVER (ORDER BY -id) r FROM ($sorted)) WHERE r > 0"),
        enabled = true)
    assert(outcome.error.isEmpty && outcome.onSpark.isEmpty, outcome.error)
    assert(outcome.rows.head.getLong(0) == (0 until 20000).map(_.toString.length + 110000L).sum)
  }

  test("an explode grows rows 1,000 times") {
    table("lists", spark.range(3000).selectExpr("id", "sequence(id, id + 999) AS list"))
    native(spark.sql("SELECT count(*), sum(n * id) FROM lists LATERAL VIEW explode(list) AS n"))
  }

  test("2,000 columns") {
    table("wide", spark.range(30).selectExpr((0 until 2000).map(n => s"id * $n AS c$n"): _*))
    native(spark.table("wide").repartition(2).orderBy("c1"), ordered = true)
  }

  test("an OR of 5,000 terms and a CASE of 1,000 branches") {
    numbers()
    def any(terms: Seq[String]): String =
      if (terms.size == 1) terms.head
      else terms.grouped((terms.size + 1) / 2).map(any).mkString("(", " OR ", ")")
    withConf("spark.sql.codegen.factoryMode" -> "NO_CODEGEN", "spark.sql.codegen.wholeStage" -> false) {
      inRust(spark.sql(s"SELECT id FROM t WHERE ${any((0 until 5000).map(n => s"id * k = ${3 * n}"))}"))
      val branches = (0 until 1000).map(n => s"WHEN id * k = $n THEN ${n * n}").mkString(" ")
      inRust(spark.sql(s"SELECT CASE $branches END FROM t"))
    }
  }

  test("what is nested past a limit goes to Spark") {
    numbers()
    val expression = (1 to 120).foldLeft("id")((inner, n) => s"($inner + k * $n) % 1001")
    assert(native(spark.sql(s"SELECT $expression FROM t")).usesJvm)
    val nested = (1 to 40).foldLeft("id")((inner, _) => s"array($inner)")
    assert(same(spark.sql(s"SELECT $nested FROM t")).onSpark.nonEmpty)
    def deep = (1 to 130).foldLeft(spark.table("t"))((rows, n) => rows.sample(0.999, n.toLong))
    assert(same(deep).onSpark.nonEmpty)
  }
}
