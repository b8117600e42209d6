package io.firesteel.sources

import scala.collection.mutable
import scala.util.Try

import org.apache.spark.sql.execution.firesteel.Internals

import io.firesteel.proto.FileSplit
import io.firesteel.proto.FileSplit.Access
import io.firesteel.runtime.TaskThreads
import io.firesteel.sources.storage.{ReadPattern, RemoteFile}

/**
 * A task's splits, and the bytes that are fetched for them before they are read.
 *
 * Latency bounds a read from an object store, so the next files are fetched while this one is decoded. That begins only
 * once native code has read a remote file. Under a limit it begins slowly, and stays no further ahead than the reader
 * has come.
 */
private final class ReadAhead(splits: Iterator[Split], pattern: ReadPattern, stopsEarly: Boolean)
    extends AutoCloseable {
  import ReadAhead._

  private final class Entry(val split: Split) {
    var remote: Option[RemoteFile] = None
  }

  /** The current split, and those after it that have been looked at. */
  private val entries: mutable.Queue[Entry] = mutable.Queue.empty

  /** The number of the current split, counted from 0. */
  private var current: Long = -1
  private var bytesRead: Long = 0
  private var bytesAtRefill: Long = 0

  private var started: Option[TaskThreads] = None
  private lazy val bufferBytes: Long = TaskThreads.bufferBytes
  private lazy val mostFilesAhead: Long =
    math.min(math.max(FilesPerExecutor / Internals.taskSlots, 2), MostFilesPerTask).toLong

  def nextSplit(): Option[Split] = {
    if (entries.nonEmpty) entries.dequeue().remote.foreach(_.close())
    current += 1
    if (entries.isEmpty && splits.hasNext) entries += new Entry(splits.next())
    if (entries.headOption.exists(_.remote.isDefined)) refill()
    entries.headOption.map(_.split)
  }

  def read(split: Long, start: Long, length: Int): Array[Byte] = {
    val bytes = remote(split).read(start, length)
    bytesRead += bytes.length
    if (bytesRead - bytesAtRefill >= RefillBytes) refill()
    bytes
  }

  def expect(split: Long, triples: Array[Long], isInOrder: Boolean): Unit = {
    remote(split).expect(triples, isInOrder)
    refill()
  }

  def hasGrown: Boolean = remote(current).hasGrown

  /** The place of a later split, if its reader can be opened now, and there is room for its bytes. */
  def peek(split: Long): Option[FileSplit] = {
    val (earlier, rest) = entries.toVector.splitAt((split - current).toInt)
    def bytesBetween = earlier.drop(1).flatMap(_.remote).map(_.place.getLength).sum
    rest.headOption.flatMap(_.remote).filter(file => file.isWorthOpeningAhead && bytesBetween < room).map(_.place)
  }

  /** Spark's reader takes the current split over. */
  def closeCurrent(): Unit = for (entry <- entries.headOption) {
    entry.remote.foreach(_.close())
    entry.remote = None
  }

  override def close(): Unit = {
    entries.flatMap(_.remote).foreach(_.close())
    entries.clear()
    started.foreach(_.close())
  }

  private def fetchesMinimum: Boolean = stopsEarly && current == 0 && !entries.head.remote.exists(_.isPastFirstGroup)

  private def room: Long =
    if (!stopsEarly) bufferBytes
    else if (pattern == ReadPattern.FromFooter && fetchesMinimum) 0
    else math.min(bufferBytes, bytesRead)

  private def remote(split: Long): RemoteFile = {
    val entry = entries((split - current).toInt)
    if (entry.remote.isEmpty) {
      entry.remote = Some(open(entry.split, entry.split.locate().build()))
      refill()
    }
    entry.remote.get
  }

  private def open(split: Split, place: FileSplit): RemoteFile = {
    started = started.orElse(Some(new TaskThreads("firesteel-read")))
    new RemoteFile(split.file(), place, pattern, fetchesMinimum, started.get)
  }

  /** Gives each file in turn the room that the earlier ones leave. */
  private def refill(): Unit = {
    bytesAtRefill = bytesRead
    var left = entries.head.remote.fold(room)(_.fetchAhead(room, isBeingRead = true))
    val filesAhead = if (stopsEarly) math.min(current, mostFilesAhead) else mostFilesAhead
    var index = 1
    while (index <= filesAhead && left > 0 && (index < entries.size || splits.hasNext)) {
      if (index == entries.size) entries += openedAhead(splits.next())
      left = entries(index).remote.fold(left)(_.fetchAhead(left, isBeingRead = false))
      index += 1
    }
  }

  /** A split that cannot even be located fails in its turn. */
  private def openedAhead(split: Split): Entry = {
    val entry = new Entry(split)
    val place = Try(split.locate().build()).filter(_.getAccess == Access.THROUGH_CALLBACK)
    entry.remote = place.map(open(split, _)).toOption
    entry
  }
}

private object ReadAhead {

  /** Keeps the requests under way near the number of connections that a store's client has. */
  private val FilesPerExecutor: Int = 128
  private val MostFilesPerTask: Int = 8

  private val RefillBytes: Long = 256L << 10
}
