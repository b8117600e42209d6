package io.firesteel.operators

import java.util.Properties

import org.apache.spark.sql.functions.udf
import org.scalatest.BeforeAndAfterAll

import io.firesteel.rules.Reasons
import io.firesteel.testing.Differential

/** Where native operators meet Spark's code: UDFs, other sources and writes. */
class BoundarySuite extends Differential with BeforeAndAfterAll {
  private def rows = spark.range(0, 3000, 1, 2).selectExpr("id", "nullif(id % 7, 0) AS k", "string(id % 13) AS text")

  private val summary = "SELECT k, sum(id), max(text) FROM source GROUP BY k"

  override def beforeAll(): Unit = table("t", rows)

  test("a UDF runs inside native operators, for the rows that Spark gives it") {
    val calls = spark.sparkContext.longAccumulator
    spark.udf.register("counted", udf { (n: Long) => calls.add(1); n * 2 })
    for (sql <- Seq(
        "SELECT sum(counted(id + 1)) FROM t WHERE k = 3",
        "SELECT id FROM t WHERE k = 3 AND counted(id) > 100",
        "SELECT CASE WHEN k > 5 THEN counted(id) END, coalesce(k, counted(id + 1)) FROM t",
        "SELECT counted(id) FROM t LIMIT 5")) {
      val counts = Seq(false, true).map { enabled =>
        calls.reset()
        run(spark.sql(sql), enabled)
        calls.sum
      }
      assert(counts.head > 0 && counts.head == counts.last, sql)
      assert(native(spark.sql(sql)).usesJvm)
    }
  }

  test("a generated column that Spark declares never to be null holds Spark's zeros") {
    spark.udf.register("halved", (n: Int) => n / 2)
    val halves = "transform(array(9, nullif(int(id), 1)), x -> halved(x))"
    assert(native(spark.sql(s"SELECT explode($halves) FROM range(3)")).rows.size == 6)
  }

  test("an operand that only Spark's interpreter reaches fails only where Spark interprets") {
    val text = "concat(if(id < 0, 'a', NULL), string(1 div (id - id)))"
    withConf("spark.sql.ansi.enabled" -> true) {
      inRust(spark.sql(s"SELECT max($text) FROM t"))
      val collected = same(spark.sql(s"SELECT collect_list($text) FROM t"))
      assert(collected.condition.contains("DIVIDE_BY_ZERO"))
    }
  }

  test("Spark evaluates a try_ function that may leave a map half built") {
    val entries = "size(map_concat(map(id % 2, 0), map(id % 3, 0)))"
    val sql = s"SELECT id, try_divide(make_dt_interval(id), $entries) FROM range(0, 50, 1, 1)"
    assert(native(spark.sql(sql)).usesJvm)
  }

  test("a UDF's exception comes out as itself") {
    spark.udf.register("failing", udf((n: Long) => if (n == 2999) throw new java.io.EOFException("mine") else n))
    val error = same(spark.sql("SELECT sum(failing(id)) FROM t")).error.get
    assert(Iterator.iterate(error)(_.getCause).takeWhile(_ != null).exists(_.isInstanceOf[java.io.EOFException]))
  }

  private def onlyTheScanIsOnSpark(): Unit = {
    val outcome = same(spark.sql(summary))
    assert(outcome.rows.size == 7 && outcome.nodes.count(_.nodeName == "NativeHashAggregate") == 2)
    assert(outcome.onSpark.forall(_.matches("(?s).*(Scan|TableCache).*")), outcome.plan)
  }

  test("JDBC, an RDD and a cached table feed native operators") {
    System.setProperty("derby.stream.error.file", newFolder())
    val url = "jdbc:derby:memory:boundary;create=true"
    rows.write.option("createTableColumnTypes", "text varchar(9)").jdbc(url, "t", new Properties)
    val sources =
      Seq(spark.read.jdbc(url, "t", new Properties), spark.createDataFrame(rows.rdd, rows.schema), rows.cache())
    try
      sources.foreach { source =>
        source.createOrReplaceTempView("source")
        onlyTheScanIsOnSpark()
      }
    finally spark.catalog.clearCache()
  }

  test("Parquet is native through V2") {
    withConf("spark.sql.sources.useV1SourceList" -> "") {
      table("source", rows)
      assert(inRust(spark.sql(summary)).nodes.exists(_.nodeName == "NativeBatchScan"))
    }
  }

  test("a filter between Spark's rows stays on Spark, and says why") {
    val source = spark.createDataFrame(rows.rdd, rows.schema)
    val outcome = same(source.where("k > 2"))
    val reason = outcome.nodes.find(_.nodeName == "Filter").flatMap(_.getTagValue(Reasons.Tag))
    assert(reason.exists(_.contains("would cost more")))
  }
}
