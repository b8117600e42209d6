package io.firesteel.testing

import java.io.{FilterOutputStream, IOException}
import java.net.URI
import java.util.concurrent.ConcurrentLinkedQueue
import java.util.concurrent.atomic.AtomicInteger

import org.apache.hadoop.fs.permission.FsPermission
import org.apache.hadoop.fs.{FSDataInputStream, FSDataOutputStream, FSInputStream, FileStatus, Path, RawLocalFileSystem}
import org.apache.hadoop.util.Progressable

/** Local files under the scheme `store`. It reports each read, write and closing to a test. */
final class StoreFileSystem extends RawLocalFileSystem {
  import StoreFileSystem._

  override def getUri: URI = URI.create("store:///")

  override def getScheme: String = "store"

  /** The inherited kind of status looks for its permissions under the scheme `file`. */
  override def getFileStatus(path: Path): FileStatus = {
    val local = super.getFileStatus(path)
    val modified = local.getModificationTime
    new FileStatus(local.getLen, local.isDirectory, 1, 1L << 27, modified, local.getPath)
  }

  override def setPermission(path: Path, permission: FsPermission): Unit = ()

  override def open(path: Path, bufferSize: Int): FSDataInputStream = {
    val inner = super.open(path, bufferSize)
    openStreams.incrementAndGet()
    new FSDataInputStream(new FSInputStream {
      private var isOpen = true

      override def seek(position: Long): Unit = inner.seek(position)

      override def getPos: Long = inner.getPos

      override def seekToNewSource(position: Long): Boolean = false

      override def read(): Int = inner.read()

      override def read(buffer: Array[Byte], offset: Int, length: Int): Int = {
        val read = Read(path.getName, inner.getPos, length)
        reads.add(read)
        beforeRead(read)
        inner.read(buffer, offset, length)
      }

      override def close(): Unit = if (isOpen) {
        isOpen = false
        openStreams.decrementAndGet()
        inner.close()
      }
    })
  }

  override def create(
      path: Path,
      overwrite: Boolean,
      bufferSize: Int,
      replication: Short,
      blockSize: Long,
      progress: Progressable): FSDataOutputStream = {
    val inner = super.create(path, overwrite, bufferSize, replication, blockSize, progress)
    val isData = path.getName.startsWith("part-")
    if (isData) created.add(path.getName)
    openStreams.incrementAndGet()
    val watched = new FilterOutputStream(inner) {
      private var isOpen = true

      override def write(bytes: Array[Byte], offset: Int, length: Int): Unit = inner.write(bytes, offset, length)

      override def close(): Unit = if (isOpen) {
        isOpen = false
        try if (isData) beforeClose(path.getName)
        finally {
          inner.close()
          openStreams.decrementAndGet()
        }
      }
    }
    new FSDataOutputStream(watched, null)
  }
}

object StoreFileSystem {
  final case class Read(file: String, start: Long, length: Int)

  val Settings: Seq[(String, String)] = Seq("fs.store.impl" -> classOf[StoreFileSystem].getName)

  val reads: ConcurrentLinkedQueue[Read] = new ConcurrentLinkedQueue
  val created: ConcurrentLinkedQueue[String] = new ConcurrentLinkedQueue
  val openStreams: AtomicInteger = new AtomicInteger

  /** These may wait or throw. */
  @volatile var beforeRead: Read => Unit = (_ => ())
  @volatile var beforeClose: String => Unit = (_ => ())

  def reset(): Unit = {
    reads.clear()
    created.clear()
    beforeRead = _ => ()
    beforeClose = _ => ()
  }

  /** Holds up a request until others have been made, and fails it if they never are. */
  def waitUntil(isDue: => Boolean): Unit = {
    val waits = Iterator.continually(isDue).take(2000).takeWhile(!_).map(_ => Thread.sleep(10)).size
    if (waits == 2000) throw new AssertionError("the other requests never came")
  }

  def refuse(): Nothing = throw new IOException("the store refuses")
}
