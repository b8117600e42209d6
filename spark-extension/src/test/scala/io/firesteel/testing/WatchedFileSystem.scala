package io.firesteel.testing

import java.util.concurrent.ConcurrentLinkedQueue
import java.util.concurrent.atomic.{AtomicInteger, AtomicLong}

import org.apache.hadoop.fs.{FSDataInputStream, FSInputStream, LocalFileSystem, Path}

/** Stands in for the local file system, counts what is read, and fails on request. */
final class WatchedFileSystem extends LocalFileSystem {
  import WatchedFileSystem._

  override def open(path: Path, bufferSize: Int): FSDataInputStream = {
    val inner = super.open(path, bufferSize)
    mostOpen.accumulateAndGet(nowOpen.incrementAndGet(), math.max(_, _))
    new FSDataInputStream(new FSInputStream {
      private var isOpen = true

      override def seek(position: Long): Unit = inner.seek(position)

      override def getPos: Long = inner.getPos

      override def seekToNewSource(position: Long): Boolean = false

      override def read(): Int = inner.read()

      override def read(buffer: Array[Byte], offset: Int, length: Int): Int = {
        Option(failures.poll()).foreach(throw _)
        val count = inner.read(buffer, offset, length)
        bytesRead.addAndGet(math.max(count, 0).toLong)
        count
      }

      override def close(): Unit = if (isOpen) {
        isOpen = false
        nowOpen.decrementAndGet()
        inner.close()
      }
    })
  }
}

object WatchedFileSystem {
  val Options: Map[String, String] =
    Map("fs.file.impl" -> classOf[WatchedFileSystem].getName, "fs.file.impl.disable.cache" -> "true")

  private val nowOpen: AtomicInteger = new AtomicInteger
  val mostOpen: AtomicInteger = new AtomicInteger
  val bytesRead: AtomicLong = new AtomicLong

  /** Thrown by the next reads. */
  val failures: ConcurrentLinkedQueue[Throwable] = new ConcurrentLinkedQueue
}
