package io.firesteel.tables.iceberg

import java.io.{DataInputStream, InputStream}

import io.firesteel.reflection.Foreign
import io.firesteel.sources.storage.{FileStream, Span, StoredFile}

/**
 * A file that is read through a table's `FileIO`.
 *
 * @param file Iceberg's `InputFile`, which need not be safe for several threads
 */
private final class IcebergInput(file: Foreign) extends StoredFile {
  override def openForSpans(): FileStream = open()

  override def openForSequence(): FileStream = open()

  private def open(): FileStream = new FileStream {
    private val stream: Foreign = IcebergInput.this.synchronized(file.newStream)

    override def fetch(spans: Seq[Span]): Seq[Array[Byte]] =
      if (!stream.isA("org.apache.iceberg.io.RangeReadable")) spans.map(readOn)
      else spans.map(span => span.filled(stream.readFully(span.start, _)))

    override def readOn(span: Span): Array[Byte] = {
      stream.seek(span.start)
      span.filled(new DataInputStream(stream.as[InputStream]).readFully(_))
    }

    /** A table's files never change. */
    override def goesOnAfter(size: Long): Boolean = false

    override def close(): Unit = stream.as[InputStream].close()
  }
}
