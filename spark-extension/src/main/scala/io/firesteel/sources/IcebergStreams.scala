package io.firesteel.sources

import java.io.{DataInputStream, InputStream}

import scala.collection.mutable

import io.firesteel.bridge.Foreign

/**
 * Reads a file through a table's `FileIO`. Its streams need not be safe for several threads, not
 * even a `RangeReadable`. So each read has a stream to itself, which later reads use again.
 *
 * @param file Iceberg's `InputFile`
 */
private final class IcebergStreams(file: Foreign) extends FileStream {
  private val idle: mutable.Buffer[Foreign] = mutable.Buffer(file.newStream)
  private var isClosed: Boolean = false

  override def readFully(position: Long, into: Array[Byte]): Unit = {
    val stream = synchronized(if (idle.isEmpty) file.newStream else idle.remove(idle.size - 1))
    try
      if (stream.isA("org.apache.iceberg.io.RangeReadable")) stream.readFully(position, into)
      else {
        stream.seek(position)
        new DataInputStream(stream.as[InputStream]).readFully(into)
      }
    finally synchronized {
        idle += stream
        if (isClosed) close()
      }
  }

  /** A table's files never change. */
  override def goesOnAfter(size: Long): Boolean = false

  /** A stream that is in use is closed when its read ends. */
  override def close(): Unit = synchronized {
    isClosed = true
    while (idle.nonEmpty) idle.remove(idle.size - 1).as[InputStream].close()
  }
}
