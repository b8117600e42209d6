package io.firesteel.sources.storage

import java.util.concurrent.{Executor, TimeUnit}

import scala.collection.mutable
import scala.util.Try

/**
 * Fetches spans of one file side by side. A stream serves only a few requests at once, so a slow store gets several
 * streams, each with a thread.
 */
private final class SpanFetcher(file: StoredFile, threads: Executor) extends AutoCloseable {
  import SpanFetcher._

  private val waiting: mutable.Queue[PendingSpan] = mutable.Queue.empty
  private val idle: mutable.Buffer[FileStream] = mutable.Buffer.empty
  private var workers: Int = 0
  private var isUrgent: Boolean = false
  private var isClosed: Boolean = false

  /** Measured by the fetches so far: how many spans a stream takes at once, and the shortest time. */
  private var spansAtOnce: Int = 1
  private var quickest: Long = Long.MaxValue

  def start(parts: Seq[PendingSpan]): Unit = synchronized {
    waiting ++= parts
    addWorkers()
  }

  /** A task now reads this file. Until then it has one stream, which bounds the task's threads. */
  def prioritise(): Unit = synchronized {
    isUrgent = true
    addWorkers()
  }

  def fetchNow(span: Span): Array[Byte] = withStream(_.fetch(Seq(span)).head)

  /** A stream that is in use is closed when its fetch ends. */
  override def close(): Unit = {
    val open = synchronized {
      isClosed = true
      waiting.clear()
      try idle.toList
      finally idle.clear()
    }
    // Nothing was written, so nothing can be lost.
    open.foreach(stream => Try(stream.close()))
  }

  private def addWorkers(): Unit = {
    val mostStreams = if (isUrgent && quickest > QuickFetch) MostStreams else 1
    while (waiting.nonEmpty && workers < mostStreams) {
      val first = nextParts()
      workers += 1
      threads.execute(() => work(first))
    }
  }

  private def nextParts(): Seq[PendingSpan] = Vector.fill(math.min(spansAtOnce, waiting.size))(waiting.dequeue())

  private def work(first: Seq[PendingSpan]): Unit = {
    var parts = first
    while (parts.nonEmpty) {
      PendingSpan.complete(parts)(spans => withStream(timed(_, spans)))
      parts = synchronized {
        if (waiting.isEmpty) workers -= 1
        nextParts()
      }
    }
  }

  private def timed(stream: FileStream, spans: Seq[Span]): Seq[Array[Byte]] = {
    val began = System.nanoTime()
    val bytes = stream.fetch(spans)
    synchronized {
      spansAtOnce = stream.spansAtOnce
      quickest = math.min(quickest, System.nanoTime() - began)
    }
    bytes
  }

  /** A stream that has failed may still have requests under way, so it is not used again. */
  private def withStream[T](use: FileStream => T): T = {
    val stream = synchronized(Option.when(idle.nonEmpty)(idle.remove(0))).getOrElse(file.openForSpans())
    var isReusable = false
    try {
      val result = use(stream)
      isReusable = true
      result
    } finally {
      val isKept = synchronized {
        if (isReusable && !isClosed) idle += stream
        isReusable && !isClosed
      }
      if (!isKept) Try(stream.close())
    }
  }
}

private object SpanFetcher {
  private val MostStreams: Int = 6

  /** A file system that answers within this time, such as HDFS, is not asked for more streams. */
  private val QuickFetch: Long = TimeUnit.MILLISECONDS.toNanos(10)
}
