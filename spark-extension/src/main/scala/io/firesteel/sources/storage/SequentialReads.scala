package io.firesteel.sources.storage

import java.util.concurrent.{CompletableFuture, Executor}
import java.util.function.BiFunction

import scala.collection.mutable
import scala.util.Try

import io.firesteel.runtime.TaskThreads

/**
 * Reads a split from its start on through one stream, and so in one request, a little ahead of its reader. The reader
 * may go on past the split, to the end of its last record.
 */
private final class SequentialReads(file: StoredFile, split: Span, size: Long, threads: Executor)
    extends AutoCloseable {
  import SequentialReads._

  private val stream: CompletableFuture[FileStream] =
    CompletableFuture.supplyAsync(() => file.openForSequence(), threads)
  private val isLonger: CompletableFuture[Boolean] = after(stream)(TaskThreads.await(stream).goesOnAfter(size))

  /** The last step that uses the stream. The next one waits for it, since a stream serves one thread at a time. */
  private var latestUse: CompletableFuture[_] = isLonger

  /** Adjacent parts, which end at `next`. */
  private val parts: mutable.Queue[PendingSpan] = mutable.Queue.empty
  private var next: Long = split.start

  def hasGrown: Boolean = TaskThreads.await(isLonger)

  /** The part that holds a position within the file. Earlier parts are dropped. */
  def at(position: Long): PendingSpan = {
    while (parts.headOption.exists(!_.span.holds(position))) parts.dequeue().abandon()
    if (parts.isEmpty) {
      next = position
      addPart()
    }
    parts.head
  }

  /**
   * Starts the parts that fit into `room`. Returns what is left of it for later files, which is nothing while this
   * one's request is open but idle, since a client has few connections.
   */
  def fetchAhead(room: Long, isBeingRead: Boolean): Long = {
    def heldBytes = parts.headOption.fold(0L)(next - _.span.start)
    val window = math.min(room, if (isBeingRead) Window else OpeningWindow)
    while (next < math.min(split.end, size) && heldBytes + PartBytes <= window) addPart()
    if (next < size && !isBeingRead) 0 else room - heldBytes
  }

  override def close(): Unit = {
    parts.foreach(_.abandon())
    // Nothing was written, so nothing can be lost.
    latestUse.whenComplete((_, _) => Try(stream.join().close()))
  }

  private def addPart(): Unit = {
    val part = new PendingSpan(Span(next, math.min(next + PartBytes, size)))
    latestUse = after(latestUse) {
      PendingSpan.complete(Seq(part))(_.map(TaskThreads.await(stream).readOn))
    }
    parts += part
    next = part.span.end
  }

  /** Runs `step` in the background once `earlier` has ended, whether or not it failed. */
  private def after[T](earlier: CompletableFuture[_])(step: => T): CompletableFuture[T] = {
    val run: BiFunction[Any, Throwable, T] = (_, _) => step
    earlier.handleAsync[T](run, threads)
  }
}

private object SequentialReads {
  val PartBytes: Long = 256L << 10
  private val Window: Long = 8L << 20
  private val OpeningWindow: Long = 2L << 20
}
