package io.firesteel.sources.storage

/** A file that native code reads through the JVM. Any thread may open it. */
trait StoredFile {

  /** For `FileStream.fetch`. The file's listed size may be taken on trust, which saves a request. */
  def openForSpans(): FileStream

  /** For the other methods of `FileStream`. */
  def openForSequence(): FileStream
}

/** An open file, which one thread uses at a time. */
trait FileStream extends AutoCloseable {

  /** How many spans one call of `fetch` reads side by side. */
  def spansAtOnce: Int = 1

  /** Asks a store for just these bytes. The spans do not overlap. */
  def fetch(spans: Seq[Span]): Seq[Array[Byte]]

  /** Lets a store's request stay open, for the bytes that follow. */
  def readOn(span: Span): Array[Byte]

  /** Whether the file has a byte at its listed size, and so has grown since. */
  def goesOnAfter(size: Long): Boolean
}

final case class Span(start: Long, end: Long) {
  def bytes: Long = end - start

  def holds(position: Long): Boolean = start <= position && position < end

  /** An array of this size, once `fill` has read into it. */
  def filled(fill: Array[Byte] => Any): Array[Byte] = {
    val array = new Array[Byte](Math.toIntExact(bytes))
    fill(array)
    array
  }
}

/** How a format reads a split, which tells what can be fetched before its reader starts. */
sealed trait ReadPattern extends Serializable

object ReadPattern {

  /** The end of the file tells which parts are read. */
  case object FromFooter extends ReadPattern

  /** The split is read from its start on, after so many bytes at each end of the file. */
  final case class InSequence(headBytes: Int = 0, tailBytes: Int = 0) extends ReadPattern
}
