package io.firesteel.sinks

import java.io.{File, IOException, OutputStream}
import java.util.concurrent.atomic.AtomicInteger

import scala.concurrent.duration.DurationInt
import scala.concurrent.{Await, ExecutionContext, Future}

import org.apache.commons.io.FileUtils
import org.apache.hadoop.fs.permission.FsPermission
import org.apache.hadoop.fs.{FSDataOutputStream, LocalFileSystem, Path}
import org.apache.hadoop.util.Progressable
import org.apache.spark.sql.DataFrame
import org.scalatest.concurrent.Eventually.{eventually, timeout}

import io.firesteel.bridge.NativeUsage
import io.firesteel.testing.{Writing, Written}

/** A write that fails leaves what it leaves on Spark. */
class WriteFaultsSuite extends Writing {
  private def rows: DataFrame =
    spark.range(0, 60000, 1, 1).selectExpr("id", "sha1(string(id)) AS text", "int(id / 20000) AS part")

  /** The folder has files already, which must stay. */
  private def appending(write: String => Unit): String => Unit = { folder =>
    rows.limit(5).write.partitionBy("part").parquet(folder)
    write(folder)
  }

  private def keepsOnlyOldFiles(written: Written): Unit = {
    assert(written.outcome.error.isDefined)
    assert(written.dataFiles.size == 1 && spark.read.parquet(written.folder).count() == 5)
    assert(NativeUsage.read().calls == 0)
  }

  test("a row that fails after some files") {
    withConf("spark.sql.ansi.enabled" -> true) {
      val failing = rows.selectExpr("10 div (id - 50000) AS id", "text", "0 AS part")
      val (_, written) =
        sameWrite(
          appending(failing.write.mode("append").option("maxRecordsPerFile", 9000L).partitionBy("part").parquet))
      assert(written.conditions.last == "DIVIDE_BY_ZERO")
      keepsOnlyOldFiles(written)
    }
  }

  test("a job that is cancelled") {
    val endless = spark.range(0, Long.MaxValue, 1, 1).selectExpr("id", "sha1(string(id)) AS text", "0 AS part")
    val folder = newFolder()
    appending(_ => ())(folder)
    val writing = Future {
      spark.sparkContext.setJobGroup("cancelled", "a write")
      endless.write.mode("append").option("maxRecordsPerFile", 5000L).partitionBy("part").parquet(folder)
    }(ExecutionContext.global)
    def files: Int = FileUtils.listFiles(new File(folder), Array("parquet"), true).size
    eventually(timeout(1.minute))(assert(files > 3))
    spark.sparkContext.cancelJobGroup("cancelled")
    assert(Await.ready(writing, 1.minute).value.get.isFailure)
    eventually(timeout(1.minute))(assert(NativeUsage.read().calls == 0 && files == 1))
    assert(spark.read.parquet(folder).count() == 5)
  }

  for (room <- Seq(2, 300000))
    test(s"a disk that is full after $room bytes") {
      val options = Map(
        "fs.file.impl" -> classOf[FullFileSystem].getName,
        "fs.file.impl.disable.cache" -> "true",
        FullFileSystem.Room -> room.toString,
        "parquet.block.size" -> "100000")
      val (_, written) = sameWrite(appending(rows.write.mode("append").options(options).partitionBy("part").parquet))
      assert(written.conditions == Seq("TASK_WRITE_FAILED"))
      keepsOnlyOldFiles(written)
      assert(FullFileSystem.open.get == 0)
    }
}

/** Has room for so many bytes in each file of data. */
final class FullFileSystem extends LocalFileSystem {
  override def create(
      path: Path,
      permission: FsPermission,
      overwrite: Boolean,
      bufferSize: Int,
      replication: Short,
      blockSize: Long,
      progress: Progressable): FSDataOutputStream = {
    val inner = super.create(path, permission, overwrite, bufferSize, replication, blockSize, progress)
    val room = getConf.getInt(FullFileSystem.Room, 0)
    // Spark itself leaves a stream open if it cannot even start the file.
    val isCounted = room > 4
    if (isCounted) FullFileSystem.open.incrementAndGet()
    val limited = new OutputStream {
      private var isOpen = isCounted

      override def write(byte: Int): Unit =
        if (inner.getPos < room) inner.write(byte)
        else throw new IOException("No space left on device")

      override def close(): Unit = {
        if (isOpen) FullFileSystem.open.decrementAndGet()
        isOpen = false
        inner.close()
      }
    }
    new FSDataOutputStream(limited, null)
  }
}

object FullFileSystem {
  val Room: String = "test.room"
  val open: AtomicInteger = new AtomicInteger
}
