package io.firesteel.sources.storage

import java.io.IOException
import java.nio.ByteBuffer
import java.util.concurrent.{CompletableFuture, TimeUnit, TimeoutException}

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.{FSDataInputStream, FileSystem, FilterFileSystem, Path}

import io.firesteel.reflection.PublicMembers
import io.firesteel.runtime.TaskThreads

/**
 * A file of one of Hadoop's file systems.
 *
 * @param findSystem is evaluated at the first opening, since it may set up a client
 */
private[firesteel] final class HadoopFile(
    findSystem: => FileSystem,
    path: Path,
    listedSize: Long,
    settings: Configuration)
    extends StoredFile {
  import HadoopFile._

  private lazy val system: FileSystem = findSystem

  override def openForSpans(): FileStream = new Stream(system match {
    // A filter's `openFile` goes past any `open` that it has of its own.
    case _: FilterFileSystem => system.open(path)
    case _ =>
      TaskThreads.await(
        system
          .openFile(path)
          .opt("fs.option.openfile.length", listedSize.toString)
          .opt("fs.option.openfile.read.policy", "random")
          // The name of the same option before Hadoop 3.3.5.
          .opt("fs.s3a.experimental.input.fadvise", "random")
          .build())
  })

  override def openForSequence(): FileStream = new Stream(system.open(path))

  private final class Stream(stream: FSDataInputStream) extends FileStream {
    private val isVectored: Boolean =
      stream.hasCapability("in:readvectored") && settings.getBoolean("parquet.hadoop.vectored.io.enabled", true)

    override def spansAtOnce: Int = if (isVectored) VectoredSpans else 1

    override def fetch(spans: Seq[Span]): Seq[Array[Byte]] =
      if (isVectored) fetchVectored(spans)
      else
        try spans.map(span => span.filled(stream.readFully(span.start, _)))
        // A stream that reads ahead would keep one of the client's few connections while it is idle.
        finally if (stream.hasCapability("in:unbuffer")) stream.unbuffer()

    override def readOn(span: Span): Array[Byte] = {
      if (stream.getPos != span.start) stream.seek(span.start)
      span.filled(stream.readFully(_))
    }

    override def goesOnAfter(size: Long): Boolean = stream.read(size, new Array[Byte](1), 0, 1) > 0

    override def close(): Unit = stream.close()

    private def fetchVectored(spans: Seq[Span]): Seq[Array[Byte]] = {
      val pending = PublicMembers.readVectored(stream, spans.map(span => (span.start, Math.toIntExact(span.bytes))))
      spans.zip(pending).map { case (span, data) =>
        val buffer = awaitRange(data)
        val isWholeArray = buffer.hasArray && buffer.array.length == span.bytes
        if (isWholeArray) buffer.array else span.filled(buffer.get(_))
      }
    }

    private def awaitRange(data: CompletableFuture[ByteBuffer]): ByteBuffer =
      try TaskThreads.await(data.orTimeout(VectoredTimeoutMinutes, TimeUnit.MINUTES))
      catch { case late: TimeoutException => throw new IOException(s"no answer from $path", late) }
  }
}

private[firesteel] object HadoopFile {

  /** So many ranges of a stream are active at once with S3A's default settings. */
  private val VectoredSpans: Int = 4

  /** A range never completes if its thread meets an `Error`. Spark's reader waits as long. */
  private val VectoredTimeoutMinutes: Long = 5
}
