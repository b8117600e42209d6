package io.firesteel.sources.storage

import java.util.TreeMap

/**
 * The spans that a reader has announced, in groups such as Parquet's row groups. Like Spark's reader, this keeps those
 * of the group that is being read on the heap.
 *
 * @param isInOrder all groups will be read, so later ones are fetched as far as there is room
 */
private final class PlannedReads(groups: Seq[Seq[Span]], isInOrder: Boolean, fetcher: SpanFetcher) {
  private val parts: Vector[(PendingSpan, Int)] =
    groups.zipWithIndex.flatMap { case (spans, group) => spans.map(new PendingSpan(_) -> group) }.toVector

  private val byStart: TreeMap[Long, (PendingSpan, Int)] = new TreeMap
  parts.foreach { case entry @ (part, _) => byStart.put(part.span.start, entry) }

  /** The group that is being read. */
  private var current: Int = -1

  /** The parts from `dropped` until `started` are held or on their way, and take `heldBytes`. */
  private var dropped: Int = 0
  private var started: Int = 0
  private var heldBytes: Long = 0

  def isPastFirstGroup: Boolean = isInOrder && current > 0

  /** The part that holds a position. Its group becomes the current one, unless it has been left. */
  def find(position: Long): Option[PendingSpan] =
    Option(byStart.floorEntry(position)).map(_.getValue).collect {
      case (part, group) if group >= current && part.span.holds(position) =>
        if (group > current) moveTo(group)
        part
    }

  /** Starts the parts that fit into `room`. Returns what is left of it for later files. */
  def fetchAhead(room: Long, isBeingRead: Boolean): Long = {
    if (isInOrder && isBeingRead && current < 0) moveTo(0)
    if (isInOrder) startWhile((part, _) => heldBytes + part.span.bytes <= room)
    if (isInOrder && started < parts.size) 0 else room - heldBytes
  }

  def abandon(): Unit = moveTo(groups.size)

  private def moveTo(group: Int): Unit = {
    current = group
    while (dropped < parts.size && parts(dropped)._2 < group) {
      val (part, _) = parts(dropped)
      part.abandon()
      if (dropped < started) heldBytes -= part.span.bytes
      dropped += 1
    }
    started = math.max(started, dropped)
    startWhile((_, own) => own == group)
  }

  private def startWhile(isDue: (PendingSpan, Int) => Boolean): Unit = {
    val first = started
    while (started < parts.size && isDue.tupled(parts(started))) {
      heldBytes += parts(started)._1.span.bytes
      started += 1
    }
    if (started > first) fetcher.start(parts.slice(first, started).map(_._1))
  }
}

private object PlannedReads {
  private val MaxSpan: Long = 16L << 20

  /** Joins spans up to `maxGap` apart, and cuts long ones into parts that are fetched side by side. */
  def merged(spans: Seq[Span], maxGap: Long): Seq[Span] = spans
    .sortBy(_.start)
    .foldLeft(List.empty[Span]) {
      case (last :: earlier, next) if next.start - last.end <= maxGap =>
        Span(last.start, math.max(last.end, next.end)) :: earlier
      case (earlier, next) => next :: earlier
    }
    .reverse
    .flatMap(span => (span.start until span.end by MaxSpan).map(at => Span(at, math.min(at + MaxSpan, span.end))))
}
