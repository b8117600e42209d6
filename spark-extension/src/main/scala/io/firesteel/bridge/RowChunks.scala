package io.firesteel.bridge

import java.util.Arrays

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{
  BoundReference,
  InterpretedUnsafeProjection,
  UnsafeProjection,
  UnsafeRow
}
import org.apache.spark.sql.types.DataType
import org.apache.spark.unsafe.Platform

/** Runs of UnsafeRows, each after its length, in which values cross to native code and back. */
object RowChunks {
  private val MaxRows: Int = 8192
  private val TargetBytes: Int = 480 << 10

  def write(rows: Iterator[UnsafeRow]): Array[Byte] = {
    val writer = new Writer
    rows.foreach(writer.append)
    writer.finish()
  }

  /** For a few rows, which are not worth generating code for. */
  def write(rows: Seq[InternalRow], types: Seq[DataType]): Array[Byte] = {
    val fields = types.zipWithIndex.map { case (of, index) =>
      BoundReference(index, of, nullable = true)
    }
    val toUnsafe = InterpretedUnsafeProjection.createProjection(fields)
    write(rows.iterator.map(toUnsafe(_)))
  }

  /** Cuts rows into chunks that make good batches. */
  def split(
      rows: Iterator[InternalRow],
      types: Seq[DataType],
      maxRows: Int): Iterator[Array[Byte]] =
    new Iterator[Array[Byte]] {
      private val writer = new Writer
      private lazy val toUnsafe = UnsafeProjection.create(types.toArray)

      override def hasNext: Boolean = rows.hasNext

      override def next(): Array[Byte] = {
        var count = 0
        while (count < math.min(maxRows, MaxRows) && writer.size < TargetBytes && rows.hasNext) {
          writer.append(rows.next() match {
            case row: UnsafeRow if row.numFields == types.length => row
            case row => toUnsafe(row)
          })
          count += 1
        }
        writer.finish()
      }
    }

  /** The rows point into the chunk, and may be kept. */
  def read(chunk: Array[Byte], fields: Int): Iterator[UnsafeRow] = new Iterator[UnsafeRow] {
    private var position = 0

    override def hasNext: Boolean = position < chunk.length

    override def next(): UnsafeRow = {
      val row = new UnsafeRow(fields)
      val size = Platform.getInt(chunk, Platform.BYTE_ARRAY_OFFSET.toLong + position)
      row.pointTo(chunk, Platform.BYTE_ARRAY_OFFSET.toLong + position + 4, size)
      position += 4 + size
      row
    }
  }

  private final class Writer {
    private var bytes: Array[Byte] = new Array(256)
    var size: Int = 0

    def append(row: UnsafeRow): Unit = {
      val end = Math.addExact(size + 4, row.getSizeInBytes)
      if (end > bytes.length) bytes = Arrays.copyOf(bytes, math.max(end, 2 * bytes.length))
      Platform.putInt(bytes, Platform.BYTE_ARRAY_OFFSET.toLong + size, row.getSizeInBytes)
      row.writeToMemory(bytes, Platform.BYTE_ARRAY_OFFSET.toLong + size + 4)
      size = end
    }

    def finish(): Array[Byte] = {
      val chunk = Arrays.copyOf(bytes, size)
      size = 0
      chunk
    }
  }
}
