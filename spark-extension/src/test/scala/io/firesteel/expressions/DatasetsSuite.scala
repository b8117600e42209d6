package io.firesteel.expressions

import org.apache.spark.sql.expressions.Aggregator
import org.apache.spark.sql.functions.col
import org.apache.spark.sql.{Encoder, Encoders, Row}

import io.firesteel.Settings
import io.firesteel.plan.NativeExec
import io.firesteel.testing.KernelChecks

/** What only the DataFrame API, or a caller that inspects a plan, can reach. */
class DatasetsSuite extends KernelChecks {
  test("a typed aggregator with a flat buffer") {
    native(spark.range(100).toDF().groupBy(col("id") % 3).agg(DatasetsSuite.Total.toColumn))
    native(spark.range(100).toDF().agg(DatasetsSuite.Total.toColumn))
  }

  test("a native node knows its references, and whether it is deterministic") {
    for (value <- Seq("id + 1", "rand(1)")) {
      val plan = native(spark.range(9).selectExpr(value)).nodes.collectFirst { case node: NativeExec =>
        node
      }.get
      assert(plan.missingInput.isEmpty && plan.deterministic == (value == "id + 1"))
    }
  }

  test("local rows are converted only when that is forced") {
    def query = spark.createDataset(spark.sparkContext.range(0, 9))(Encoders.scalaLong).selectExpr("value + 1")
    assert(!same(query).usesNative)
    assert(withConf(Settings.ForceNative -> true)(same(query)).usesNative)
  }

  test("from_csv keeps corrupt records") {
    rowsIn("lines", "line string", Seq("1,2", "1,2,3,4", "\"", "x,2").map(Seq(_)))
    for (name <- Seq("_corrupt_record", "other")) {
      withConf("spark.sql.columnNameOfCorruptRecord" -> name) {
        val parsed = s"from_csv(line, 'a int, b int, $name string')"
        val rows = native(spark.sql(s"SELECT $parsed, $parsed.$name FROM lines")).rows
        assert(rows.exists(_.get(1) == "1,2,3,4"))
      }
    }
  }

  test("a format with a field that its type lacks fails as on Spark") {
    table("times", spark.sql("SELECT DATE'2020-01-02' d, TIMESTAMP_NTZ'2020-01-02 03:04:05' t"))
    for (function <- Seq("to_csv", "to_json"))
      for (option <- Seq("'dateFormat', 'yyyy HH'", "'timestampNTZFormat', 'yyyy XXX'"))
        assert(same(spark.sql(s"SELECT $function(struct(*), map($option)) FROM times")).error.nonEmpty)
  }

  test("a comment may start with the null character") {
    val folder = newFolder()
    spark.sql("VALUES ('a'), (concat(chr(0), 'b'))").write.text(folder)
    assert(same(spark.read.option("comment", 0.toChar.toString).csv(folder)).rows == Seq(Row("a")))
  }

  test("a value that overflows its column gives the error of an insert") {
    rowsIn("large", "x double", Seq(Seq(1.0), Seq(1e30)))
    spark.sql("CREATE TABLE narrow (i TINYINT) USING parquet")
    try
      withConf("spark.sql.ansi.enabled" -> true) {
        val outcome = same(spark.sql("INSERT INTO narrow SELECT x FROM large"))
        assert(outcome.failedInCallback)
        assert(outcome.condition.contains("CAST_OVERFLOW_IN_TABLE_INSERT"))
      }
    finally spark.sql("DROP TABLE narrow")
  }

  test("logarithms and cube roots have Java's last bit") {
    val spread = Seq.fill(20000)(java.lang.Double.longBitsToDouble(random.nextLong()))
    val small = Seq.fill(20000)(random.nextGaussian() * pick(1e-310, 1e-17, 1e-6, 1.0, 9.0))
    val edges = Seq(0.0, -0.0, 1.0, 2.0, 22.0, Double.PositiveInfinity, Double.MinPositiveValue)
    rowsIn("reals", "x double", (spread ++ small ++ small.map(_ + 1) ++ edges).map(Seq(_)))
    // Later versions have faster forms of `tanh` and `cbrt`, which may differ from `StrictMath`'s.
    val strict = if (Runtime.version.feature <= 21) Seq("tanh(x)", "cbrt(x)") else Nil
    computed("reals", strict ++ Seq("ln(x)", "log10(x)", "log2(x)", "randn(7)"))
  }
}

object DatasetsSuite {
  private object Total extends Aggregator[Row, Long, Long] {
    override def zero: Long = 0
    override def reduce(sum: Long, row: Row): Long = sum + row.getLong(0)
    override def merge(a: Long, b: Long): Long = a + b
    override def finish(sum: Long): Long = sum
    override def bufferEncoder: Encoder[Long] = Encoders.scalaLong
    override def outputEncoder: Encoder[Long] = Encoders.scalaLong
  }
}
