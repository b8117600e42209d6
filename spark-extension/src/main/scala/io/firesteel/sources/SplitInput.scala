package io.firesteel.sources

import scala.util.control.NonFatal

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.execution.firesteel.TaskFile
import org.apache.spark.sql.types.DataType
import org.apache.spark.sql.vectorized.ColumnarBatch
import org.apache.spark.{Partition, TaskContext}

import io.firesteel.bridge.{JvmCallback, Longs, RowChunks, VectorChunks}
import io.firesteel.proto.{CallbackRequest, Encoding, ExpectedReads, FileSplit}
import io.firesteel.runtime.{ClosingIterator, PartitionedInput}
import io.firesteel.sources.storage.ReadPattern

/**
 * Gives a native scan its splits and their bytes, and has Spark read those that it declines.
 *
 * @param stopsEarly a limit above may leave rows unread
 * @param types those of the columns that Spark's reader gives
 * @param encoding whether that gives rows or vectors
 */
final case class SplitInput(
    splits: Splits,
    pattern: ReadPattern,
    stopsEarly: Boolean,
    types: Seq[DataType],
    encoding: Encoding)
    extends PartitionedInput {

  override def rdd: RDD[_] = splits.rdd

  override def open(partition: Partition, context: TaskContext): JvmCallback = new JvmCallback {
    private val files: ReadAhead = new ReadAhead(splits.of(partition, context), pattern, stopsEarly)
    private var current: Option[CurrentSplit] = None

    /** An error of the JVM itself, such as an interrupt, which no other reader may hide. */
    private var fatal: Option[Throwable] = None

    override def answer(request: CallbackRequest, payload: Array[Byte]): Array[Byte] = {
      fatal.foreach(throw _)
      request match {
        case CallbackRequest.NEXT =>
          current = files.nextSplit().map(new CurrentSplit(_))
          current.fold(TaskFile.unset())(_.setInputFile())
          current.map(_.description.toByteArray).orNull
        case CallbackRequest.READ_SPLIT =>
          files.closeCurrent()
          current.get.readOnSpark()
        case _ =>
          try aboutBytes(request, Longs.read(payload))
          catch {
            case error: Throwable if !NonFatal(error) =>
              fatal = Some(error)
              throw error
          }
      }
    }

    override def close(): Unit = files.close()

    private def aboutBytes(request: CallbackRequest, numbers: Array[Long]): Array[Byte] =
      request match {
        case CallbackRequest.READ_BYTES => files.read(numbers(0), numbers(1), Math.toIntExact(numbers(2)))
        case CallbackRequest.EXPECT_READS =>
          files.expect(numbers(0), numbers.drop(2), numbers(1) == ExpectedReads.IN_ORDER_VALUE)
          null
        case CallbackRequest.PEEK_SPLIT => files.peek(numbers(0)).map(_.toByteArray).orNull
        case _ => if (files.hasGrown) Array[Byte](1) else null
      }
  }

  private final class CurrentSplit(split: Split) {
    val description: FileSplit = split.describe()

    private lazy val bySpark: Iterator[Array[Byte]] = chunks(split.readOnSpark())

    /**
     * Spark's reader unsets the input file when it ends, but its last rows are yet to be used, so the file is set
     * again.
     */
    def readOnSpark(): Array[Byte] =
      try bySpark.nextOption().orNull
      finally setInputFile()

    /** Sets the thread's input file, as Spark's scan does, for `input_file_name()` in a later plan. */
    def setInputFile(): Unit = TaskFile.set(description.getName, description.getStart, description.getLength)
  }

  private def chunks(read: Iterator[Any]): Iterator[Array[Byte]] = {
    // Spark holds on to a reader until the task ends, but a closed one holds nothing.
    val elements = read match {
      case reader: AutoCloseable => new ClosingIterator(read, reader)
      case _ => read
    }
    if (encoding == Encoding.ROWS) RowChunks.split(elements.map(_.asInstanceOf[InternalRow]), types)
    else VectorChunks.split(elements.map(_.asInstanceOf[ColumnarBatch]), types)
  }
}
