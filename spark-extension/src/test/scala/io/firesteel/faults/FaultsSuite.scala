package io.firesteel.faults

import java.io.File
import java.lang.management.ManagementFactory
import java.nio.file.{Files, Path}

import scala.concurrent.ExecutionContext.Implicits.global
import scala.concurrent.duration._
import scala.concurrent.{Await, Future}
import scala.jdk.CollectionConverters._
import scala.util.Using

import com.sun.management.UnixOperatingSystemMXBean
import org.apache.commons.io.FileUtils
import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.execution.firesteel.Internals
import org.apache.spark.sql.functions.udf
import org.scalatest.DoNotDiscover
import org.scalatest.concurrent.Eventually.{eventually, interval, timeout}

import io.firesteel.Settings
import io.firesteel.bridge.NativeUsage
import io.firesteel.testing.{Differential, StoreFileSystem}

/**
 * Kills and leaks. Retries need a cluster, so `tests/deployment/test_cluster.py` covers them.
 *
 * It measures what the whole process holds, so `dev/test scala` gives it a JVM of its own.
 */
@DoNotDiscover
class FaultsSuite extends Differential {
  private def soon(check: => Any): Unit = eventually(timeout(30.seconds), interval(50.millis))(check)

  private def localFiles(): Set[Path] = Internals.localFolders.toSet.flatMap { (folder: String) =>
    FileUtils.listFiles(new File(folder), null, true).asScala.map(_.toPath).toSet
  }

  private def shuffleFiles(): Set[Path] = localFiles().filter(_.toString.endsWith(".data"))

  /** Starts a query that would run for hours, and kills it once native code is at work. */
  private def cancel(query: => DataFrame): Unit = {
    val running = Future {
      spark.sparkContext.setJobGroup("endless", "")
      try run(query, enabled = true)
      finally spark.sparkContext.clearJobGroup()
    }
    soon(assert(NativeUsage.read().calls > 0))
    soon {
      spark.sparkContext.cancelJobGroup("endless")
      assert(running.isCompleted)
    }
    assert(Await.result(running, Duration.Zero).error.exists(_.getMessage.contains("cancelled")))
    soon(assert(NativeUsage.read().calls == 0))
  }

  private val endless = "range(0, 100000000000000, 1, 1)"

  for ((name, sql) <- Seq(
      "an aggregate" -> s"SELECT max(id) FROM $endless",
      "a filter that passes nothing" -> s"SELECT * FROM $endless WHERE id % 7 = 9",
      "top rows" -> s"SELECT * FROM $endless ORDER BY id % 1000 LIMIT 3",
      "one long edit distance" ->
        "SELECT levenshtein(repeat('a', 3000000 + int(id)), repeat('b', 3000000 + int(id))) FROM range(0, 1, 1, 1)",
      "one long pattern" ->
        "SELECT repeat('a', 9000000 + int(id)) LIKE '%' || repeat('_', 900000 + int(id)) || 'b' FROM range(0, 1, 1, 1)",
      "nested lambdas" ->
        ("SELECT transform(a, x -> size(filter(a, y -> y < x))) " +
          "FROM (SELECT sequence(id, 2000000) AS a FROM range(0, 1, 1, 1))"),
      "shrinking window frames" ->
        ("SELECT max(s) FROM (SELECT sum(id) OVER (ORDER BY id ROWS BETWEEN CURRENT ROW AND " +
          "UNBOUNDED FOLLOWING) AS s FROM range(0, 2000000, 1, 1))"),
      "a product" -> "SELECT /*+ SHUFFLE_REPLICATE_NL(a) */ * FROM range(0, 900000, 1, 1) a, range(0, 900000, 1, 1) b WHERE a.id + b.id < 0"))
    test(s"a kill stops $name")(cancel(spark.sql(sql)))

  private def grouped = spark.range(0, 50000, 1, 2).selectExpr("id % 5000 AS k").groupBy("k").count()

  test("shuffle files go when Spark cleans their shuffle") {
    val before = shuffleFiles()
    def written(): Set[Path] = {
      val rows = grouped.queryExecution.toRdd
      assert(rows.count() == 5000)
      val files = shuffleFiles() -- before
      rows.cleanShuffleDependencies(blocking = true)
      files
    }
    val files = written()
    assert(files.nonEmpty)
    soon(assert(files.forall(Files.notExists(_))))
  }

  test("a round-robin shuffle places rows alike in whatever order they arrive") {
    val places = Seq("id", "999 - id").map { order =>
      spark.range(0, 1000, 1, 1).selectExpr(s"$order AS n").repartition(4).selectExpr("n", "spark_partition_id()")
    }
    assert(places.head.collect().toSet == places.last.collect().toSet)
    assert(places.head.queryExecution.executedPlan.toString.contains("NativeExchange RoundRobin"))
  }

  test("queries that fail, are killed or stop early leave nothing behind") {
    val queries: Int = Integer.getInteger("firesteel.queries", 40)
    spark.udf.register("failing", udf((n: Long) => if (n == 70000) sys.error("on purpose") else n))
    table("t", spark.range(0, 80000, 1, 2).selectExpr("id", "sha1(string(id)) AS text"))
    val stored = s"store://${newFolder()}"
    StoreFileSystem.Settings.foreach { case (key, value) =>
      spark.sparkContext.hadoopConfiguration.set(key, value)
    }
    spark.table("t").write.parquet(stored)
    def mixed(sql: String, fails: Boolean = false): () => Unit = () =>
      withConf(Settings.MemoryLimit -> "1m", "spark.sql.ansi.enabled" -> true) {
        assert(run(spark.sql(sql), enabled = true).error.isDefined == fails, sql)
      }
    val kinds = Seq(
      mixed("SELECT * FROM t LIMIT 1"),
      mixed("SELECT text, count(*) FROM t GROUP BY text LIMIT 1"),
      mixed("SELECT /*+ BROADCAST(b) */ count(*) FROM t a JOIN t b USING (text)"),
      mixed("SELECT /*+ MERGE(b) */ * FROM t a JOIN t b USING (id) LIMIT 2"),
      mixed("SELECT text, sum(failing(id)) FROM t GROUP BY text", fails = true),
      mixed("SELECT 1 / (rank() OVER (ORDER BY text) - 70000) FROM t", fails = true),
      mixed("SELECT count(*) FROM (SELECT id FROM t UNION ALL SELECT id + 1 FROM t) WHERE id % 2 = 0"),
      mixed(s"SELECT count_if(text RLIKE 'a.{9}ff') FROM parquet.`$stored` WHERE id % 2 = 0"),
      mixed(s"INSERT OVERWRITE DIRECTORY '$stored-copy' USING parquet SELECT * FROM t LIMIT 9000"),
      () => cancel(spark.sql(s"SELECT max(id) FROM $endless")))
    val system = ManagementFactory.getPlatformMXBean(classOf[UnixOperatingSystemMXBean])
    def nativeThreads =
      Using.resource(Files.list(Path.of("/proc/self/task")))(_.count()) -
        ManagementFactory.getThreadMXBean.getThreadCount
    def references: Long = {
      val command = new javax.management.ObjectName("com.sun.management:type=DiagnosticCommand")
      val dump =
        ManagementFactory.getPlatformMBeanServer.invoke(
          command,
          "threadPrint",
          Array(Array.empty[String]),
          Array(classOf[Array[String]].getName))
      "JNI global refs: (\\d+)".r.findFirstMatchIn(dump.toString).get.group(1).toLong
    }
    def ownThreads = Thread.getAllStackTraces.keySet.asScala.count(_.getName.startsWith("firesteel"))
    def held = Seq(NativeUsage.read().bytes, system.getOpenFileDescriptorCount, nativeThreads + ownThreads, references)
    def runQueries(indexes: Range): Unit = indexes.foreach(index => kinds(index % kinds.size)())

    // The process keeps the rules of each time zone that an earlier suite has used.
    val idleBytes = NativeUsage.read().bytes
    val settlingQueries = math.max(queries / 10, kinds.size)
    runQueries(0 until settlingQueries)
    soon(assert(NativeUsage.read().bytes < idleBytes + (1 << 20)))
    val (before, filesBefore) = (held, localFiles())
    runQueries(settlingQueries until queries)
    val slack = Seq(32L << 10, 2L, 4L, 4L)
    soon(
      assert(
        held.zip(before).zip(slack).forall { case ((now, was), more) => now <= was + more },
        s"$before became $held"))
    soon {
      // Spark deletes a shuffle's files once its dependency has been collected.
      System.gc()
      assert((localFiles() -- filesBefore).isEmpty)
    }
    info(s"bytes, open files, our threads and JNI references: $before, then $held")
  }
}
