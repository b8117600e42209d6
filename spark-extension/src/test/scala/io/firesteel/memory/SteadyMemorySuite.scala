package io.firesteel.memory

import org.apache.spark.sql.DataFrame
import org.apache.spark.storage.StorageLevel
import org.scalatest.BeforeAndAfterAll

import io.firesteel.Settings
import io.firesteel.bridge.NativeUsage
import io.firesteel.testing.Differential

/** Each operator takes the same native memory for ten times the input, all in one task. */
class SteadyMemorySuite extends Differential with BeforeAndAfterAll {

  /** More than the limit holds, and no multiple of any batch's rows. */
  private val FewRows: Int = 50003

  override def beforeAll(): Unit = {
    spark.conf.set("spark.sql.shuffle.partitions", 1L)
    spark.conf.set("spark.sql.files.maxPartitionBytes", "1g")
    spark.conf.set("spark.sql.files.minPartitionNum", 1L)
    spark.conf.set(Settings.MemoryLimit, "32m")
  }

  private def input(rows: Int): DataFrame =
    spark.range(0, rows.toLong, 1, 1).selectExpr("id", "repeat(string(id + 1000000), 30) AS doc")

  private def peakOf(work: => Any): Long = {
    val before = NativeUsage.read().bytes
    work
    NativeUsage.read().peakBytes - before
  }

  private def steady(name: String)(work: DataFrame => Any): Unit = test(name) {
    val (few, many) = (peakOf(work(input(FewRows))), peakOf(work(input(10 * FewRows))))
    assert(many < few * 3 / 2 + (12L << 20), s"${few >> 20} MB became ${many >> 20} MB")
  }

  private def natively(query: => DataFrame): Unit = {
    val outcome = run(query, enabled = true)
    assert(outcome.error.isEmpty && outcome.usesNative && outcome.onSpark.isEmpty, outcome)
  }

  private def steadyQuery(name: String, sql: String, settings: (String, Any)*): Unit =
    steady(name) { rows =>
      rows.createOrReplaceTempView("t")
      withConf(settings: _*)(natively(spark.sql(s"SELECT max(hash(*)) FROM ($sql)")))
    }

  steadyQuery("a projection and a filter", "SELECT upper(doc) FROM t WHERE id % 50 = 0")
  steadyQuery("a sample", "SELECT * FROM t TABLESAMPLE (5 PERCENT)")
  steadyQuery("an offset", "SELECT * FROM t OFFSET 7")
  steadyQuery("a generator", "SELECT doc, explode(array(doc, left(doc, 20))) FROM t")
  steadyQuery("grouping sets", "SELECT max(doc) FROM t GROUP BY CUBE (id % 3, id % 5)")
  steadyQuery("an aggregate", "SELECT doc, count(*), last(doc) FROM t GROUP BY doc")
  steadyQuery("a sketch", "SELECT doc, percentile_approx(id, 0.5) FROM t GROUP BY doc")
  steadyQuery("the top rows", "SELECT * FROM t ORDER BY doc DESC LIMIT 100")
  steadyQuery("a broadcast join", "SELECT /*+ BROADCAST(r) */ * FROM t JOIN range(1000) r ON t.id % 2000 = r.id")
  steadyQuery("a shuffled join", "SELECT /*+ MERGE(b) */ * FROM t a JOIN t b USING (id)")
  steadyQuery("a merge join under a limit", "SELECT /*+ MERGE(b) */ * FROM t a JOIN t b USING (id) LIMIT 9000000")
  steadyQuery(
    "a window of small partitions",
    "SELECT doc, array(doc), lag(doc) OVER (PARTITION BY id div 10 ORDER BY id) FROM t")
  steadyQuery(
    "a window over lists",
    "SELECT a, first(a) OVER (PARTITION BY id div 10 ORDER BY id) FROM (SELECT id, split(doc, '7') a FROM t)")
  steadyQuery("a window of one partition", "SELECT doc, lag(doc) OVER (ORDER BY id) FROM t")
  steadyQuery(
    "a limit for each group",
    "SELECT * FROM (SELECT doc, rank() OVER (PARTITION BY id div 10 ORDER BY id) n FROM t) WHERE n = 1")
  for (partitions <- Seq(2, 5000))
    steadyQuery(
      s"a shuffle to $partitions partitions",
      "SELECT /*+ REPARTITION(id) */ * FROM t",
      "spark.sql.shuffle.partitions" -> partitions,
      "spark.sql.adaptive.coalescePartitions.minPartitionNum" -> 1)

  steady("filling and reading the cache") { rows =>
    val cached = rows.persist(StorageLevel.DISK_ONLY)
    try natively(cached.selectExpr("max(doc)"))
    finally cached.unpersist(blocking = true)
  }

  for (format <- Seq("parquet", "csv", "json"))
    steady(s"writing and reading $format") { rows =>
      val (folder, callsBefore) = (newFolder(), NativeUsage.started.sum)
      rows.write.format(format).save(folder)
      assert(NativeUsage.started.sum > callsBefore)
      natively(spark.read.schema(rows.schema).format(format).load(folder).selectExpr("max(doc)"))
    }
}
