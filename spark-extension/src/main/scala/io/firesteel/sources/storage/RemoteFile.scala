package io.firesteel.sources.storage

import java.util.concurrent.Executor

import io.firesteel.proto.FileSplit
import io.firesteel.runtime.TaskThreads

/**
 * A split that is read through the JVM. What its reader wants first is fetched at once.
 *
 * @param fetchesMinimum whether to fetch no bytes that Spark's reader would not, since a limit may need few
 */
private[firesteel] final class RemoteFile(
    file: StoredFile,
    val place: FileSplit,
    pattern: ReadPattern,
    fetchesMinimum: => Boolean,
    threads: Executor)
    extends AutoCloseable {
  import RemoteFile._

  private val size: Long = place.getFileSize
  private val fetcher: SpanFetcher = new SpanFetcher(file, threads)
  private var planned: PlannedReads = new PlannedReads(Nil, isInOrder = false, fetcher)

  private val sequence: Option[SequentialReads] =
    Option.when(pattern != ReadPattern.FromFooter)(
      new SequentialReads(file, Span(place.getStart, place.getStart + place.getLength), size, threads))

  /** These are kept until the file is closed. */
  private val firstParts: Seq[PendingSpan] =
    PlannedReads.merged(firstSpans.filter(_.bytes > 0), maxGap = 0).map(new PendingSpan(_))
  fetcher.start(firstParts)

  /** Whether the reader can start without waiting, and will then have more to fetch. */
  def isWorthOpeningAhead: Boolean = firstParts.forall(_.hasArrived) && firstParts.map(_.span.bytes).sum < size

  def isPastFirstGroup: Boolean = planned.isPastFirstGroup

  def hasGrown: Boolean = sequence.exists(_.hasGrown)

  /** Takes triples of group, start and end. */
  def expect(triples: Array[Long], isInOrder: Boolean): Unit = {
    val end = firstParts.lastOption.filter(_.span.end == size).fold(size)(_.span.start)
    val groups =
      triples.grouped(3).toVector.groupBy(_(0)).toVector.sortBy(_._1).map { case (_, all) =>
        // A damaged footer may name any place.
        val spans = all.map(triple => Span(triple(1), math.min(triple(2), end)))
        requestsFor(spans.filter(span => span.start >= 0 && span.start < span.end), isInOrder)
      }
    planned.abandon()
    planned = new PlannedReads(groups, isInOrder, fetcher)
  }

  /** Gives fewer bytes at the end of the file or of a fetched part. */
  def read(start: Long, length: Int): Array[Byte] =
    if (start < 0 || start >= size) Array.emptyByteArray
    else
      firstParts
        .find(_.span.holds(start))
        .orElse(planned.find(start))
        .orElse(sequence.map(_.at(start)))
        .flatMap(_.read(start, length))
        .getOrElse(readNow(start, length))

  /** Fetches ahead as far as there is `room`, and returns what is left of it for later files. */
  def fetchAhead(room: Long, isBeingRead: Boolean): Long = {
    if (isBeingRead) fetcher.prioritise()
    val left = room - firstParts.map(_.span.bytes).sum
    sequence.fold(planned.fetchAhead(left, isBeingRead))(_.fetchAhead(left, isBeingRead))
  }

  override def close(): Unit = {
    planned.abandon()
    fetcher.close()
    sequence.foreach(_.close())
  }

  /**
   * Joins spans across small gaps, to save requests. Bytes that may never be read are fetched only if they fit the
   * task's buffer.
   */
  private def requestsFor(spans: Seq[Span], willBeRead: Boolean): Seq[Span] = {
    val (exact, room) = (PlannedReads.merged(spans, maxGap = 0), TaskThreads.bufferBytes)
    val withGaps = PlannedReads.merged(spans, CheapBytes)
    val mostBytes = if (willBeRead) room + exact.map(_.bytes).sum else room
    if (!fetchesMinimum && withGaps.map(_.bytes).sum <= mostBytes) withGaps
    else {
      // The page indexes come last, and are the most likely to be read.
      val bytesFromEachOn = exact.scanRight(0L)(_.bytes + _)
      exact.drop(bytesFromEachOn.count(_ > mostBytes))
    }
  }

  private def firstSpans: Seq[Span] = {
    def from(start: Long, bytes: Long): Span = Span(start, math.min(start + bytes, size))
    def last(bytes: Long): Span = Span(math.max(size - bytes, 0), size)
    pattern match {
      case ReadPattern.FromFooter if fetchesMinimum => Seq(last(FooterLengthBytes))
      case ReadPattern.FromFooter if size <= CheapBytes => Seq(last(size))
      case ReadPattern.FromFooter =>
        Seq(last(math.min(math.max(size / FooterShare, LeastFooterBytes), MostFooterBytes)))
      case _ if size <= SequentialReads.PartBytes && place.getStart == 0 => Nil
      case ReadPattern.InSequence(head, tail) =>
        val header = if (place.getStart > 0) head.toLong else 0
        val forLimit = if (fetchesMinimum) SequentialReads.PartBytes else 0
        Seq(from(0, header), from(place.getStart, forLimit), last(tail.toLong))
    }
  }

  private def readNow(start: Long, length: Int): Array[Byte] = {
    val nextHeld = firstParts.filter(part => part.span.start > start && part.hasArrived)
    val end = nextHeld.headOption.fold(size)(_.span.start)
    fetcher.fetchNow(Span(start, math.min(start + length, end)))
  }
}

private[firesteel] object RemoteFile {

  /** Reading this much in vain costs less than another request. */
  private val CheapBytes: Long = 256L << 10

  /** A Parquet file ends with its footer's length and four letters. */
  private val FooterLengthBytes: Long = 8

  /** A footer and the page indexes before it mostly fit into this share of the file. */
  private val FooterShare: Long = 512
  private val LeastFooterBytes: Long = 64L << 10
  private val MostFooterBytes: Long = 1L << 20
}
