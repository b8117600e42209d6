package io.firesteel.cache

import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.execution.columnar.{DefaultCachedBatch, InMemoryRelation}
import org.apache.spark.storage.StorageLevel

import io.firesteel.runtime.{CallRDD, NativeRDD}
import io.firesteel.testing.{Differential, Outcome}
import io.firesteel.{Explanation, Settings}

/** The cache holds Spark's own batches, whichever engine fills or reads it. */
class CacheSuite extends Differential {

  /** Runs, steps, few values and noise, so that each of Spark's schemes is used for each width. */
  private val numbers = Seq("id DIV 700", "id", "id * 127", "id * -128", "id % 5 * 1e9", "xxhash64(id)")
  private val columns: Seq[String] =
    (for {
      number <- numbers
      of <- Seq("TINYINT", "SMALLINT", "INT", "BIGINT", "STRING", "DOUBLE", "DECIMAL(30, 2)")
    } yield s"IF(id % 97 = 3, NULL, try_cast($number AS $of))") ++ Seq(
      "id % 3 = 0",
      "id > 2000",
      "CAST(2147483000 + id % 600 AS INT) * IF(id % 2 = 0, 1, -1)",
      "CAST(id / 7 AS DECIMAL(12, 3))",
      "CAST(IF(id % 11 = 0, double('NaN'), id / -3) AS FLOAT)",
      "date_add(DATE '1500-01-01', CAST(id AS INT))",
      "timestamp_seconds(id)",
      "CAST(unhex(repeat('ff', CAST(id % 20 AS INT))) AS STRING)",
      "CAST(string(id) AS BINARY)",
      "IF(id < 0, 'never', NULL)",
      "IF(id % 4 = 0, NULL, array(id, NULL))",
      "map(string(id), array(id / 2))",
      "IF(id % 9 = 0, NULL, named_struct('a', id, 'b', repeat('é', CAST(id % 9 AS INT))))",
      "NULL")

  private def everyType: DataFrame =
    spark
      .range(0, 9000, 1, 2)
      .selectExpr("id" +: columns.zipWithIndex.map { case (sql, index) => s"$sql AS c$index" }: _*)

  private def cached[T](rows: => DataFrame, natively: Boolean, level: StorageLevel = Memory)(
      use: InMemoryRelation => T): T =
    try {
      val relation = withConf(Settings.Enabled -> natively) {
        rows.persist(level).createOrReplaceTempView("cached")
        spark.table("cached").count()
        spark
          .table("cached")
          .queryExecution
          .withCachedData
          .collectFirst { case relation: InMemoryRelation => relation }
          .get
      }
      use(relation)
    } finally spark.catalog.clearCache()

  private def Memory: StorageLevel = StorageLevel.MEMORY_ONLY

  private def isFilledNatively(relation: InMemoryRelation): Boolean =
    relation.cacheBuilder.cachedColumnBuffers.dependencies.head.rdd.isInstanceOf[CallRDD[_]] &&
      !relation.cacheBuilder.cachedColumnBuffers.dependencies.head.rdd.isInstanceOf[NativeRDD]

  private def batches(relation: InMemoryRelation): Seq[DefaultCachedBatch] =
    relation.cacheBuilder.cachedColumnBuffers.collect().toSeq.map(_.asInstanceOf[DefaultCachedBatch])

  private def readsNatively(sql: String): Outcome = {
    val outcome = native(spark.sql(sql))
    assert(outcome.nodes.exists(_.nodeName == "NativeCacheScan"), outcome.plan)
    outcome
  }

  test("native batches have Spark's bytes and sizes") {
    for (compressed <- Seq(true, false))
      withConf(
        "spark.sql.inMemoryColumnarStorage.compressed" -> compressed,
        "spark.sql.inMemoryColumnarStorage.batchSize" -> 1700) {
        val expected = cached(everyType, natively = false)(batches)
        cached(everyType, natively = true) { relation =>
          assert(isFilledNatively(relation))
          assert(batches(relation).map(_.numRows) == expected.map(_.numRows))
          for ((ours, bySpark) <- batches(relation).zip(expected); column <- bySpark.buffers.indices) {
            val sql = ("id" +: columns).apply(column)
            assert(ours.buffers(column).sameElements(bySpark.buffers(column)), sql)
            val types = relation.partitionStatistics.schema.map(_.dataType)
            val hasBounds = bySpark.stats.getInt(5 * column + 2) < bySpark.numRows
            for (field <- (if (hasBounds) 0 else 2) until 5; at = 5 * column + field)
              assert(ours.stats.get(at, types(at)) == bySpark.stats.get(at, types(at)), sql)
          }
        }
      }
  }

  test("each engine reads what either has cached, at each storage level") {
    val expected = run(everyType, enabled = false)
    val levels = Seq(Memory, StorageLevel.MEMORY_AND_DISK_SER, StorageLevel.DISK_ONLY)
    for ((natively, level) <- (false -> Memory) +: levels.map(true -> _))
      cached(everyType, natively, level) { relation =>
        assert(isFilledNatively(relation) == natively)
        val all = readsNatively("SELECT * FROM cached WHERE id + 1 > 0")
        assert(all.difference(expected, ordered = false).isEmpty)
        readsNatively("SELECT count(*) FROM cached")
        readsNatively("SELECT c11, c0, max(c4) FROM cached GROUP BY c0, c11")
      }
  }

  test("bounds leave batches unread, as on Spark") {
    def rows =
      spark.range(0, 60000, 1, 2).selectExpr("id", "lpad(id, 5, '0') AS s", "IF(id % 9000 = 1, double('NaN'), id) AS d")
    for (adaptive <- Seq(true, false)) withConf("spark.sql.adaptive.enabled" -> adaptive) {
      cached(rows, natively = true) { _ =>
        for (condition <-
            Seq("id = 123", "s > '59000'", "s LIKE '001%'", "d > 59990", "d IS NULL")) {
          val outcome = readsNatively(s"SELECT count(*), sum(id) FROM cached WHERE $condition")
          val scan = outcome.nodes.find(_.nodeName == "NativeCacheScan").get
          assert(scan.metrics("numOutputRows").value <= 10000, condition)
        }
        readsNatively("SELECT count(*) FROM cached a JOIN cached b ON a.id = b.id + 1")
        readsNatively("SELECT s FROM cached WHERE id % 2 = 1 ORDER BY id LIMIT 3")
      }
    }
  }

  test("a batch of large values ends at 4 MB") {
    def rows = spark.range(0, 40, 1, 1).selectExpr("id", "repeat(string(id), 500000) AS s")
    val expected = cached(rows, natively = false)(batches(_).map(_.numRows))
    cached(rows, natively = true) { relation =>
      assert(isFilledNatively(relation) && batches(relation).map(_.numRows) == expected)
      readsNatively("SELECT sum(length(s)) FROM cached")
    }
  }

  test("no rows and no columns") {
    cached(spark.range(100).where("id * 2 < 0").toDF(), natively = true)(_ =>
      same(spark.sql("SELECT count(*), max(id) FROM cached")))
    cached(spark.range(20000).select(), natively = true)(_ => readsNatively("SELECT count(*) FROM cached"))
  }

  test("Spark fills and reads a column of calendar intervals") {
    def rows = spark.range(50).selectExpr("id", "make_interval(0, 1, 0, CAST(id AS INT)) AS i")
    cached(rows, natively = true) { relation =>
      assert(!isFilledNatively(relation))
      readsNatively("SELECT sum(id) FROM cached")
      val reasons = Explanation.reasons(spark.sql("SELECT max(string(i)) FROM cached").queryExecution)
      assert(reasons.exists(_.contains("the cached column i")))
      same(spark.sql("SELECT max(string(i)) FROM cached"))
    }
  }
}
