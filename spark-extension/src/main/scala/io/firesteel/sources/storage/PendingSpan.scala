package io.firesteel.sources.storage

import java.io.IOException
import java.util.Arrays
import java.util.concurrent.CompletableFuture

import io.firesteel.runtime.TaskThreads

/** A span of a file, whose bytes arrive in the background. */
private final class PendingSpan(val span: Span) {
  val bytes: CompletableFuture[Array[Byte]] = new CompletableFuture

  def hasArrived: Boolean = bytes.isDone && !bytes.isCompletedExceptionally

  /** Nobody will read it, so it is not fetched if that has not begun. */
  def abandon(): Unit = bytes.obtrudeValue(Array.emptyByteArray)

  /**
   * Up to `length` bytes. Gives none if the span could not be read. The trouble may lie in a part of it that Spark
   * would not have read, so the caller tries again with just the bytes that it needs.
   */
  def read(start: Long, length: Int): Option[Array[Byte]] =
    try {
      val (all, from) = (TaskThreads.await(bytes), (start - span.start).toInt)
      val count = math.min(length, all.length - from)
      Some(if (count == all.length) all else Arrays.copyOfRange(all, from, from + count))
    } catch { case _: IOException => None }
}

private object PendingSpan {

  /** Completes the parts that are still wanted, with their bytes or with any failure. */
  def complete(parts: Seq[PendingSpan])(read: Seq[Span] => Seq[Array[Byte]]): Unit = {
    val wanted = parts.filterNot(_.bytes.isDone)
    try
      if (wanted.nonEmpty)
        wanted.zip(read(wanted.map(_.span))).foreach { case (part, bytes) =>
          part.bytes.complete(bytes)
        }
    catch { case failure: Throwable => wanted.foreach(_.bytes.completeExceptionally(failure)) }
  }
}
