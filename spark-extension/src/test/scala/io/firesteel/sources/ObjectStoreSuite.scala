package io.firesteel.sources

import java.nio.file.{Files, Path}
import java.util.concurrent.atomic.AtomicInteger

import scala.concurrent.duration.DurationInt
import scala.jdk.CollectionConverters._
import scala.util.{Random, Using}

import org.apache.spark.sql.DataFrame
import org.scalatest.concurrent.Eventually.{eventually, timeout}
import org.scalatest.{BeforeAndAfterAll, BeforeAndAfterEach}

import io.firesteel.Settings
import io.firesteel.testing.StoreFileSystem.{Read, created, reads, refuse, waitUntil}
import io.firesteel.testing.{StoreFileSystem, Writing}

/** What is asked of a remote file system, and when. */
class ObjectStoreSuite extends Writing with BeforeAndAfterAll with BeforeAndAfterEach {
  private val Formats: Seq[String] = Seq("parquet", "csv", "json", "avro")

  override def beforeAll(): Unit = {
    StoreFileSystem.Settings.foreach { case (key, value) =>
      spark.sparkContext.hadoopConfiguration.set(key, value)
    }
    spark.conf.set("spark.sql.files.minPartitionNum", 1L)
  }

  override def afterEach(): Unit = {
    StoreFileSystem.reset()
    eventually(timeout(30.seconds))(assert(StoreFileSystem.openStreams.get == 0))
  }

  /** Eight columns that do not compress, and one of few values. */
  private def rows(count: Int, files: Int): DataFrame =
    spark
      .range(0, count.toLong, 1, files)
      .selectExpr("id" +: "string(id % 7) AS kind" +: (1 to 8).map(n => s"xxhash64(id, $n) AS c$n"): _*)

  private def stored(format: String, count: Int, files: Int, options: (String, String)*): String = {
    val folder = newFolder()
    withConf(Settings.Enabled -> false)(rows(count, files).write.options(options.toMap).format(format).save(folder))
    folder
  }

  private def read(format: String, folder: String): DataFrame =
    spark.read.schema(rows(0, 1).schema).format(format).load(s"store://$folder")

  private def dataFiles(folder: String): Seq[Path] =
    Using.resource(Files.list(Path.of(folder)))(
      _.iterator.asScala.filter(_.getFileName.toString.startsWith("part-")).toVector)

  /** The reads of Firesteel's run, once its rows have been compared with Spark's. */
  private def readsOf(query: => DataFrame, beforeRead: Read => Unit = _ => ()): Seq[Read] = {
    val expected = run(query, enabled = false)
    reads.clear()
    StoreFileSystem.beforeRead = beforeRead
    val actual = run(query, enabled = true)
    StoreFileSystem.beforeRead = _ => ()
    actual.difference(expected, ordered = false).foreach(fail(_))
    assert(actual.error.isEmpty && actual.onSpark.isEmpty && actual.metric("splitsReadBySpark") == 0)
    reads.asScala.toVector
  }

  for (format <- Formats) {
    test(s"splits of $format of any size give Spark's rows") {
      val folder = stored(format, 40000, 3, "parquet.block.size" -> "200000")
      val random = new Random(1)
      for (splitBytes <- Seq("170k", "700k", "1g"))
        withConf("spark.sql.files.maxPartitionBytes" -> splitBytes, "spark.sql.files.openCostInBytes" -> 1) {
          def table = read(format, folder)
          val unevenly = (_: Read) => Thread.sleep(random.nextInt(3) / 2 * 12L)
          readsOf(table.selectExpr("count(*)", "bit_xor(hash(*))"), unevenly)
          readsOf(table.where("kind = '3' AND id % 1000 < 9").select("c7"))
          readsOf(table.where("id > 39990").limit(20))
        }
    }

    test(s"small files of $format are read once each, and ahead of their turn") {
      val folder = stored(format, 1200, 6)
      val all =
        readsOf(
          read(format, folder).selectExpr("max(c1)", "max(c8)"),
          _ => waitUntil(reads.asScala.map(_.file).toSet.size == 6))
      // Text is also probed for a byte past its end.
      assert(all.count(_.length > 1) == 6, all)
    }

    test(s"a limit reads little of $format") {
      val folder = stored(format, 120000, 2, "parquet.block.size" -> "200000")
      val all = readsOf(read(format, folder).limit(5))
      assert(all.map(_.file).distinct.size == 1 && all.map(_.length).sum < 600000, all)
    }

    test(s"a missing or damaged file of $format fails in its turn, as on Spark") {
      val folder = stored(format, 40000, 4)
      val table = read(format, folder)
      val files = dataFiles(folder)
      Files.write(files(1), new Array[Byte](Files.size(files(1)).toInt))
      Files.delete(files(2))
      for (ignores <- Seq(false, true))
        withConf("spark.sql.files.ignoreMissingFiles" -> ignores, "spark.sql.files.ignoreCorruptFiles" -> ignores) {
          assert(same(table.selectExpr("max(c1)", "count(c2)")).error.isEmpty == ignores)
        }
    }
  }

  test("a file system with vectored reads and checksums gives Spark's rows and errors") {
    val folder = stored("parquet", 100000, 2, "parquet.block.size" -> "2000000")
    val mounted =
      Map("fs.viewfs.mounttable.test.link./data" -> s"file://$folder", "fs.viewfs.impl.disable.cache" -> "true")
    def maxima =
      spark.read.options(mounted).parquet("viewfs://test/data").selectExpr("max(c1)", "max(c8)")
    assert(native(maxima).metric("splitsReadBySpark") == 0)
    val file = dataFiles(folder).head
    Files.write(
      file,
      Files.readAllBytes(file).zipWithIndex.map { case (byte, index) =>
        if (index < 2000000 && index % 1000 == 999) (byte ^ 1).toByte else byte
      })
    assert(same(maxima).error.isDefined)
  }

  test("the columns of a slow store are fetched side by side") {
    val folder = stored("parquet", 100000, 1)
    val tail = Files.size(dataFiles(folder).head) - (64 << 10)
    val all = readsOf(
      read("parquet", folder).selectExpr("max(c1)", "max(c3)", "max(c5)", "max(c7)"),
      read => if (read.start == tail) Thread.sleep(50) else waitUntil(reads.size == 5))
    assert(all.size == 5, all)
  }

  test("the next file's columns are fetched before this one's rows are out") {
    val folder = stored("parquet", 200000, 2, "parquet.block.size" -> "1000000")
    // Tells whether a row comes out before a second file's first row group is fetched. It gives the fetch time to start.
    spark.udf.register(
      "isEarly",
      (value: Long) => {
        val isEarly = reads.asScala.filter(_.start < 1000000).map(_.file).toSet.size < 2
        if (isEarly && value % 500 == 0) Thread.sleep(50)
        isEarly
      })
    val all = readsOf(read("parquet", folder).selectExpr("max(c4)"))
    assert(all.groupBy(_.file).values.map(_.size > 4).toSeq == Seq(true, true), all)
    reads.clear()
    val early = withConf(Settings.Enabled -> true)(read("parquet", folder).where("isEarly(c4)").count())
    assert(early < 50000)
  }

  test("dictionaries and page indexes are fetched together") {
    val small = Seq("parquet.page.row.count.limit" -> "20", "parquet.page.size.row.check.min" -> "20")
    val folder = stored("parquet", 40000, 1, small: _*)
    val all = readsOf(read("parquet", folder).where("id = 12345 AND kind = '4'"))
    // The tail, the dictionary, the indexes, and at most a dictionary and a page of each column.
    assert(all.size <= 3 + 11, all)
  }

  test("a task that waits for the store holds up no other") {
    val (slow, quick) = (stored("parquet", 8000, 40), stored("parquet", 8000, 40))
    val quickNames = dataFiles(quick).map(_.getFileName.toString).toSet
    withConf("spark.sql.files.openCostInBytes" -> 1) {
      readsOf(
        read("parquet", slow).union(read("parquet", quick)).selectExpr("max(c1)"),
        read =>
          if (!quickNames(read.file))
            waitUntil(quickNames.subsetOf(reads.asScala.map(_.file).toSet)))
    }
  }

  test("a fetch ahead that fails is made again when its bytes are needed") {
    for (format <- Formats) {
      val (folder, failures) = (stored(format, 30000, 2), new AtomicInteger(2))
      readsOf(
        read(format, folder).selectExpr("bit_xor(hash(*))"),
        read =>
          if (read.length > 1 && Thread.currentThread.getName == "firesteel-read")
            if (failures.getAndDecrement() > 0) refuse())
      assert(failures.get <= 0)
    }
  }

  private def inFiles(path: String): Unit = rows(30000, 1).write.option("maxRecordsPerFile", 3000L).parquet(path)

  test("a write leaves Spark's files and counts") {
    nativeWrite(inFiles, s"store://${newFolder()}")
    nativeWrite(rows(30000, 2).write.partitionBy("kind").parquet, s"store://${newFolder()}")
    nativeWrite(rows(0, 1).write.parquet, s"store://${newFolder()}")
  }

  test("the next file is encoded while one is uploaded") {
    val folder = newFolder()
    StoreFileSystem.beforeClose = name => if (name == created.peek) waitUntil(created.size >= 3)
    inFiles(s"store://$folder")
    assert(dataFiles(folder).size == 10 && spark.read.parquet(folder).count() == 30000)
  }

  for (failing <- Seq("c000", "c004", "c009"))
    test(s"a failed upload of the file $failing fails the write, and leaves nothing") {
      StoreFileSystem.beforeClose = name => if (name.contains(s"-$failing.")) refuse()
      val (_, written) = sameWrite(inFiles, s"store://${newFolder()}")
      assert(written.outcome.error.isDefined && written.dataFiles.isEmpty)
      assert(StoreFileSystem.openStreams.get == 0)
    }
}
