package io.firesteel.sources

import java.io.IOException
import java.nio.charset.StandardCharsets.ISO_8859_1
import java.nio.file.{Files, Path}
import java.util.concurrent.ConcurrentLinkedQueue

import scala.jdk.CollectionConverters._
import scala.util.Using

import org.apache.hadoop.fs.RawLocalFileSystem
import org.apache.logging.log4j.core.appender.AbstractAppender
import org.apache.logging.log4j.core.config.Property
import org.apache.logging.log4j.core.{LogEvent, Logger}
import org.apache.logging.log4j.{Level, LogManager}
import org.apache.spark.sql.DataFrame

import io.firesteel.Settings
import io.firesteel.testing.{Differential, Outcome, WatchedFileSystem}

/** Checksums, failing file systems, and what a scan holds on to. */
class FileAccessSuite extends Differential {

  /** Two row groups of two columns, each of which takes 80 kB, in which any bits are valid. */
  private def written(): Path = {
    val folder = newFolder()
    withConf(Settings.Enabled -> false, "parquet.block.row.count.limit" -> 10000) {
      val rows = spark.range(0, 20000, 1, 1).selectExpr("id AS a", "xxhash64(id) AS b")
      rows.write.option("compression", "none").option("parquet.page.row.count.limit", 500L).parquet(folder)
    }
    Using.resource(Files.list(Path.of(folder)))(_.iterator.asScala.find(_.toString.endsWith(".parquet")).get)
  }

  private def crcOf(file: Path): Path = file.resolveSibling(s".${file.getFileName}.crc")

  private def change(file: Path)(edit: Array[Byte] => Array[Byte]): Unit =
    Files.write(file, edit(Files.readAllBytes(file)))

  private def flip(file: Path, position: Int): Unit =
    change(file)(bytes => bytes.updated(position, (bytes(position) ^ 4).toByte))

  private def read(file: Path, options: Map[String, String] = Map.empty): DataFrame =
    spark.read.schema("a long, b long").options(options).parquet(file.getParent.toString)

  private def readsNatively(query: => DataFrame): Unit = assert(native(query).metric("splitsReadBySpark") == 0)

  private def fails(query: => DataFrame): Unit = assert(same(query).error.isDefined)

  private def warnings(body: => Any): Seq[String] = {
    val seen = new ConcurrentLinkedQueue[String]
    val appender = new AbstractAppender("seen", null, null, true, Property.EMPTY_ARRAY) {
      override def append(event: LogEvent): Unit =
        if (event.getLevel == Level.WARN) seen.add(event.getMessage.getFormattedMessage)
    }
    val logger = LogManager.getLogger("io.firesteel.native").asInstanceOf[Logger]
    appender.start()
    logger.addAppender(appender)
    try body
    finally logger.removeAppender(appender)
    seen.asScala.toSeq
  }

  test("a flipped bit is found by the .crc file, in the columns that are read") {
    for (position <- Seq(82000, 300000)) {
      val file = written()
      flip(file, position)
      assert(warnings(fails(read(file))).isEmpty)
      readsNatively(read(file).select("a"))
      fails(read(file, WatchedFileSystem.Options))
    }
  }

  test("a .crc file counts only where it does for Spark") {
    val file = written()
    flip(file, 300000)
    val uncached = Map("fs.file.impl.disable.cache" -> "true")
    readsNatively(read(file, uncached + ("fs.file.impl" -> classOf[RawLocalFileSystem].getName)))
    same(read(file, uncached + ("fs.file.checksum.verify" -> "false")))
    flip(file, 300000)
    val sums = Files.readAllBytes(crcOf(file))
    Files.write(crcOf(file), sums.take(sums.length / 2))
    fails(read(file))
    for (unknown <- Seq(sums.drop(1), sums.take(6))) {
      Files.write(crcOf(file), unknown)
      same(read(file))
    }
  }

  test("the checksums of pages are verified on request") {
    val (file, verifying) = (written(), Map("parquet.page.verify-checksum.enabled" -> "true"))
    Files.delete(crcOf(file))
    readsNatively(read(file, verifying))
    flip(file, 300000)
    readsNatively(read(file))
    fails(read(file, verifying))
    readsNatively(read(file, verifying).where("a BETWEEN 9900 AND 10100"))
  }

  test("a file that only Spark can read is logged as our fault") {
    val file = written()
    Files.delete(crcOf(file))
    // Java forgives invalid UTF-8 in the writer's name.
    change(file)(bytes => bytes.updated(new String(bytes, ISO_8859_1).lastIndexOf("(build") + 1, 0xff.toByte))
    val logged = warnings(assert(native(read(file)).metric("splitsReadBySpark") == 1))
    assert(logged.size == 1 && logged.head.contains("fault of Firesteel"), logged)
    assert(logged.head.contains(file.toString))
  }

  test("a failed read is tried again by Spark, unless the JVM has failed") {
    val table = read(written(), WatchedFileSystem.Options)
    def after(failures: Throwable*): Outcome = {
      WatchedFileSystem.failures.addAll(failures.asJava)
      run(table.select("b"), enabled = true)
    }
    // The footer is fetched ahead, and then once more.
    val hiccups = Seq.fill(2)(new IOException("a hiccup"))
    val logged = warnings(assert(after(hiccups: _*).rows.size == 20000))
    assert(logged.size == 1 && !logged.head.contains("fault of Firesteel"), logged)
    assert(after(new InterruptedException).condition.contains("java.lang.InterruptedException"))
  }

  test("only the selected pages are fetched") {
    val file = written()
    WatchedFileSystem.bytesRead.set(0)
    val outcome = run(read(file, WatchedFileSystem.Options).where("a = 12345"), enabled = true)
    assert(outcome.rows.size == 1 && outcome.metric("splitsReadBySpark") == 0)
    // The end of the file is fetched on a guess, and the two pages with the 80 kB between them.
    val guessed = 64 << 10
    assert(outcome.metric("bytesRead") < 10000 && WatchedFileSystem.bytesRead.get < guessed + 100000)
  }

  test("a task that runs many partitions keeps few files open at a time") {
    val file = written()
    (1 to 5).foreach(copy => Files.copy(file, file.resolveSibling(s"$copy.parquet")))
    def table = read(file, WatchedFileSystem.Options)
    withConf("spark.sql.files.maxPartitionBytes" -> "400k") {
      WatchedFileSystem.mostOpen.set(0)
      val outcome = native(table.union(table).coalesce(1).selectExpr("max(b)", "count(*)"))
      assert(outcome.rows.head.getLong(1) == 240000 && WatchedFileSystem.mostOpen.get <= 4)
    }
  }
}
