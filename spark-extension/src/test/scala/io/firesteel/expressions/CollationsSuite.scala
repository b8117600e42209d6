package io.firesteel.expressions

import io.firesteel.plan.Collations
import io.firesteel.testing.KernelChecks

class CollationsSuite extends KernelChecks {
  private def words(count: Int): Seq[Seq[Any]] = Seq.tabulate(count) { id =>
    Seq(id, orNull(text(3, "a", "A", "b", "Z", "_", " ", "É", "é", "İ", "i̇", "Σ", "ς", "σ", "ß")))
  }

  for (collation <- Collations.Keyed) {
    lazy val stored: Unit = for ((name, count) <- Seq("l" -> 3000, "r" -> 200)) {
      rowsIn("plain", "id int, s string", words(count))
      table(name, spark.sql(s"SELECT id, s COLLATE $collation s FROM plain"))
    }
    def check(sql: String, ordered: Boolean = false): Unit = {
      stored
      withClue(sql)(inRust(spark.sql(sql), ordered))
    }

    test(s"$collation in groups") {
      check("SELECT s, count(*), sum(id) FROM l GROUP BY s")
      check("SELECT DISTINCT id % 3, s FROM l")
      check("SELECT s, count(DISTINCT id % 5), min(id) FROM l GROUP BY s")
      check("SELECT id % 7, count(DISTINCT s) FROM l GROUP BY 1")
    }

    test(s"$collation in sorts and windows") {
      check("SELECT s, id FROM l ORDER BY s DESC, id", ordered = true)
      check("SELECT s, id FROM l ORDER BY s NULLS LAST, id LIMIT 700", ordered = true)
      check("SELECT id, sum(id) OVER (PARTITION BY s), rank() OVER (ORDER BY s) FROM l")
      check("SELECT id FROM (SELECT id, rank() OVER (PARTITION BY s ORDER BY id) n FROM l) WHERE n < 3")
    }

    test(s"$collation in joins and comparisons") {
      for (hint <- Seq("BROADCAST", "MERGE", "SHUFFLE_HASH"))
        check(s"SELECT /*+ $hint(r) */ * FROM l JOIN r ON l.s = r.s")
      check("SELECT * FROM l FULL JOIN r ON l.s = if(r.id > 9, r.s, 'A')")
      check("SELECT id, s = 'a ', s < 'B', s <=> 'É' FROM l")
      check("SELECT id, spark_partition_id() FROM (SELECT /*+ REPARTITION(7, s) */ * FROM l)")
    }
  }

  test("every character, and invalid UTF-8, has Spark's place") {
    val characters =
      (0 to 0x1ffff)
        .filterNot(code => code >= 0xd800 && code <= 0xdfff)
        .map(code => new String(Character.toChars(code)))
    val values = characters ++ Seq.fill(200)(randomBytes(3))
    rowsIn("letters", "id int, s string", values.zipWithIndex.map { case (s, id) => Seq(id, s) })
    val query = "SELECT id, dense_rank() OVER (ORDER BY s COLLATE UTF8_LCASE) FROM letters"
    assert(withKernels(spark.sql(query)).twinRows > 0)
  }

  test("keys of other collations stay on Spark") {
    rowsIn("plain", "id int, s string", words(100))
    assert(same(spark.sql("SELECT id FROM plain ORDER BY s COLLATE UNICODE_CI")).onSpark.nonEmpty)
  }
}
