package io.firesteel.sources

import java.io.IOException
import java.util.Arrays
import java.util.concurrent.{ExecutionException, ExecutorService, Future}

import scala.collection.mutable

import org.apache.spark.sql.execution.firesteel.Internals

/**
 * A file that is read through the JVM. Like Spark's reader, it keeps the wanted parts of a row
 * group on the heap. Those of the next one are fetched meanwhile, as far as there is room.
 */
private final class RemoteFile(stream: FileStream, size: Long) extends AutoCloseable {
  import RemoteFile._

  private var groups: Seq[Seq[Span]] = Nil
  private val fetched: mutable.Map[Span, Future[Array[Byte]]] = mutable.Map.empty
  private var current: Int = -1

  /** Takes triples of row group, start and end. */
  def expect(chunks: Array[Long]): Unit =
    groups = chunks.grouped(3).toVector.groupBy(_(0)).toVector.sortBy(_._1).map { case (_, parts) =>
      merged(parts.map(part => Span(part(1), math.min(part(2), size))))
    }

  /** Gives fewer bytes at the end of the file or of a fetched span. */
  def read(start: Long, length: Int): Array[Byte] = {
    val later = groups.indexWhere(_.exists(_.holds(start)), math.max(current, 0))
    if (later > current) moveTo(later)
    fetched.find(_._1.holds(start)) match {
      case Some((span, future)) =>
        try {
          val (bytes, from) = (future.get(), (start - span.start).toInt)
          Arrays.copyOfRange(bytes, from, from + math.min(length, bytes.length - from))
        } catch {
          // The trouble may lie in a gap of the span, which Spark would not have read.
          case failure: ExecutionException if failure.getCause.isInstanceOf[IOException] =>
            fetched.remove(span)
            readNow(start, length)
          case failure: ExecutionException => throw failure.getCause
        }
      case None => readNow(start, length)
    }
  }

  def hasGrown: Boolean = stream.goesOnAfter(size)

  override def close(): Unit = {
    moveTo(groups.size)
    // Nothing was written, so nothing can be lost.
    try stream.close()
    catch { case _: IOException => }
  }

  private def moveTo(group: Int): Unit = {
    current = group
    val wanted = window(groups.drop(group), Runtime.getRuntime.maxMemory / 8 / Internals.taskSlots)
    (fetched.keySet.toSet -- wanted).foreach(fetched.remove(_).foreach(_.cancel(false)))
    for (span <- wanted) fetched.getOrElseUpdate(span, threads.submit(() => fetch(span)))
  }

  private def readNow(start: Long, length: Int): Array[Byte] =
    fetch(Span(start, math.max(start, math.min(start + length, size))))

  private def fetch(span: Span): Array[Byte] = {
    val bytes = new Array[Byte](Math.toIntExact(span.bytes))
    stream.readFully(span.start, bytes)
    bytes
  }
}

private object RemoteFile {

  /** Reading this much in vain costs less than another request. */
  private val MaxGap: Long = 256L << 10
  private val MaxSpan: Long = 16L << 20

  private lazy val threads: ExecutorService = Internals.daemonThreads("firesteel-prefetch", 32)

  final case class Span(start: Long, end: Long) {
    def holds(position: Long): Boolean = start <= position && position < end

    def bytes: Long = end - start
  }

  /** The first group's spans, and those of the second that fit into `room` beside them. */
  def window(groups: Seq[Seq[Span]], room: Long): Seq[Span] = {
    val (current, next) = (groups.take(1).flatten, groups.slice(1, 2).flatten)
    val totals = next.scanLeft(current.map(_.bytes).sum)(_ + _.bytes).tail
    current ++ next.take(totals.count(_ <= room))
  }

  /** Joins near neighbours, and cuts long spans into parts that are fetched side by side. */
  def merged(chunks: Seq[Span]): Seq[Span] = chunks
    .sortBy(_.start)
    .foldLeft(List.empty[Span]) {
      case (last :: earlier, next) if next.start - last.end <= MaxGap =>
        Span(last.start, math.max(last.end, next.end)) :: earlier
      case (earlier, next) => next :: earlier
    }
    .reverse
    .flatMap(span =>
      (span.start until span.end by MaxSpan).map(at => Span(at, math.min(at + MaxSpan, span.end))))
}
