package io.firesteel.bridge

import java.util.Arrays

import org.apache.spark.sql.catalyst.expressions.{BoundReference, UnsafeProjection}
import org.apache.spark.sql.execution.firesteel.{Internals, Shims}
import org.apache.spark.sql.execution.vectorized.WritableColumnVector
import org.apache.spark.sql.types._
import org.apache.spark.sql.vectorized.{ColumnVector, ColumnarBatch}
import org.apache.spark.unsafe.Platform
import org.apache.spark.unsafe.types.UTF8String

/** Takes Spark's batches to native code by columns. `columnar/vectors.rs` describes the chunks. */
object VectorChunks {

  /** A batch is asked for only when the one before has been copied, since Spark reuses them. */
  def split(batches: Iterator[ColumnarBatch], types: Seq[DataType]): Iterator[Array[Byte]] = {
    val writer = new VectorWriter(types.map(Internals.storedType).toArray)
    batches.flatMap(writer.chunks)
  }
}

private final class VectorWriter(types: Array[DataType]) {
  import VectorWriter._

  private var bytes: Array[Byte] = new Array(4096)
  private var written: Int = 0

  /** How many rows the next chunk is likely to have room for. */
  private var step: Int = MaxRows

  private val asRows: Array[Option[UnsafeProjection]] = types.zipWithIndex.map { case (of, index) =>
    Option.unless(isFlat(of))(UnsafeProjection.create(Seq(BoundReference(index, of, true))))
  }

  def chunks(batch: ColumnarBatch): Iterator[Array[Byte]] = new Iterator[Array[Byte]] {
    private var first = 0

    override def hasNext: Boolean = first < batch.numRows

    override def next(): Array[Byte] = {
      var count = math.min(step, batch.numRows - first)
      while (!tryWrite(batch, first until first + count)) count = (count + 3) / 4
      step = (count.toLong * RowChunks.TargetBytes / written).max(1L).min(MaxRows.toLong).toInt
      first += count
      Arrays.copyOf(bytes, written)
    }
  }

  /** Returns false as soon as several rows turn out to be too large together. */
  private def tryWrite(batch: ColumnarBatch, rows: Range): Boolean = {
    val limit = if (rows.size == 1) Int.MaxValue else MaxBytes
    written = 0
    val header = reserve(4)
    Platform.putInt(bytes, header, rows.size)
    types.indices.forall { index =>
      asRows(index) match {
        case Some(toRow) => writeAsRows(batch, toRow, rows, limit)
        case None => writeFlat(batch.column(index), types(index), rows, limit)
      }
      written <= limit
    }
  }

  /** Makes room at the end, and returns its offset for `Platform`. It may replace the array. */
  private def reserve(length: Int): Long = {
    val start = written
    written = Math.addExact(written, length)
    if (written > bytes.length) bytes = Arrays.copyOf(bytes, math.max(written, 2 * bytes.length))
    Platform.BYTE_ARRAY_OFFSET.toLong + start
  }

  private def writeAsRows(batch: ColumnarBatch, toRow: UnsafeProjection, rows: Range, limit: Int): Unit = {
    val header = reserve(4)
    val start = written
    for (index <- rows if written <= limit) {
      val row = toRow(batch.getRow(index))
      val at = reserve(4 + row.getSizeInBytes)
      Platform.putInt(bytes, at, row.getSizeInBytes)
      row.writeToMemory(bytes, at + 4)
    }
    Platform.putInt(bytes, header, written - start)
  }

  private def writeFlat(vector: ColumnVector, of: DataType, rows: Range, limit: Int): Unit = {
    val flag = reserve(1)
    Platform.putBoolean(bytes, flag, vector.hasNull)
    if (vector.hasNull) {
      val flags = reserve(rows.size) - rows.start
      rows.foreach(row => Platform.putBoolean(bytes, flags + row, vector.isNullAt(row)))
    }
    def each(width: Int)(write: ValueWriter): Unit = {
      var at = reserve(width * rows.size)
      Arrays.fill(bytes, written - width * rows.size, written, 0.toByte)
      val hasNull = vector.hasNull
      var row = rows.start
      while (row < rows.end && written <= limit) {
        if (!hasNull || !vector.isNullAt(row)) write(row, at)
        row += 1
        at += width
      }
    }
    // Such a vector holds decimals unscaled, and shows bytes as a string without a copy.
    val isSparksOwn = vector.isInstanceOf[WritableColumnVector]
    of match {
      case BooleanType => each(1)((row, at) => Platform.putBoolean(bytes, at, vector.getBoolean(row)))
      case ByteType => each(1)((row, at) => Platform.putByte(bytes, at, vector.getByte(row)))
      case ShortType => each(2)((row, at) => Platform.putShort(bytes, at, vector.getShort(row)))
      case IntegerType | DateType | _: YearMonthIntervalType =>
        each(4)((row, at) => Platform.putInt(bytes, at, vector.getInt(row)))
      case FloatType => each(4)((row, at) => Platform.putFloat(bytes, at, vector.getFloat(row)))
      case DoubleType => each(8)((row, at) => Platform.putDouble(bytes, at, vector.getDouble(row)))
      case _: StringType => each(4)((row, at) => append(vector.getUTF8String(row), at))
      case BinaryType if isSparksOwn => each(4)((row, at) => append(vector.getUTF8String(row), at))
      case BinaryType => each(4)((row, at) => append(UTF8String.fromBytes(vector.getBinary(row)), at))
      case decimal: DecimalType if decimal.precision > Decimal.MAX_LONG_DIGITS =>
        each(16) { (row, at) =>
          val value = vector.getDecimal(row, decimal.precision, decimal.scale)
          val unscaled = value.toJavaBigDecimal.unscaledValue
          Platform.putLong(bytes, at, unscaled.longValue)
          Platform.putLong(bytes, at + 8, unscaled.shiftRight(64).longValue)
        }
      case decimal: DecimalType if !isSparksOwn =>
        each(8) { (row, at) =>
          val value = vector.getDecimal(row, decimal.precision, decimal.scale)
          Platform.putLong(bytes, at, value.toUnscaledLong)
        }
      case decimal: DecimalType if decimal.precision <= Decimal.MAX_INT_DIGITS =>
        each(8)((row, at) => Platform.putLong(bytes, at, vector.getInt(row).toLong))
      case _ => each(8)((row, at) => Platform.putLong(bytes, at, vector.getLong(row)))
    }
  }

  private def append(string: UTF8String, lengthAt: Long): Unit = {
    val at = reserve(string.numBytes)
    Platform.putInt(bytes, lengthAt, string.numBytes)
    string.writeToMemory(bytes, at)
  }
}

private object VectorWriter {
  private val MaxRows: Int = 8192
  private val MaxBytes: Int = 4 * RowChunks.TargetBytes

  private trait ValueWriter {
    def apply(row: Int, at: Long): Unit
  }

  private def isFlat(of: DataType): Boolean =
    !Types.isNested(of) && of != NullType && of != CalendarIntervalType && !Shims.isVariant(of)
}
