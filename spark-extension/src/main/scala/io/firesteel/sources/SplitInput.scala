package io.firesteel.sources

import scala.util.control.NonFatal

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.execution.firesteel.TaskFile
import org.apache.spark.sql.types.DataType
import org.apache.spark.sql.vectorized.ColumnarBatch
import org.apache.spark.{Partition, TaskContext}

import io.firesteel.bridge.{JvmCallback, Longs, RowChunks, VectorChunks}
import io.firesteel.proto.{CallbackRequest, Encoding, FileSplit}
import io.firesteel.runtime.{ClosingIterator, PartitionedInput}

/**
 * Gives a native scan its splits and their bytes, and has Spark read those that it declines.
 *
 * @param types those of the columns that Spark's reader gives
 * @param encoding whether that gives rows or vectors
 */
final case class SplitInput(splits: Splits, types: Seq[DataType], encoding: Encoding)
    extends PartitionedInput {

  override def rdd: RDD[_] = splits.rdd

  override def open(partition: Partition, context: TaskContext): JvmCallback = new JvmCallback {
    private val upcoming: Iterator[Split] = splits.of(partition, context)
    private var current: Option[OpenSplit] = None

    override def answer(request: CallbackRequest, payload: Array[Byte]): Array[Byte] =
      if (request != CallbackRequest.NEXT) current.get.answer(request, payload)
      else {
        close()
        current = upcoming.nextOption().map(new OpenSplit(_))
        current.fold(TaskFile.unset())(_.show())
        current.map(_.description.toByteArray).orNull
      }

    override def close(): Unit = current.foreach(_.close())
  }

  private final class OpenSplit(split: Split) extends JvmCallback {
    val description: FileSplit = split.describe()
    private var file: Option[RemoteFile] = None

    /** An error of the JVM itself, such as an interrupt, which no other reader may hide. */
    private var fatal: Option[Throwable] = None

    private lazy val bySpark: JvmCallback = {
      close()
      JvmCallback.of(chunks(split.readOnSpark()))
    }

    override def answer(request: CallbackRequest, payload: Array[Byte]): Array[Byte] =
      request match {
        case CallbackRequest.READ_BYTES =>
          val range = Longs.read(payload)
          withFile(_.read(range(0), Math.toIntExact(range(1))))
        case CallbackRequest.EXPECT_READS =>
          withFile(_.expect(Longs.read(payload)))
          null
        case CallbackRequest.PROBE_END => if (withFile(_.hasGrown)) Array[Byte](1) else null
        case _ =>
          fatal.foreach(throw _)
          // Spark's reader forgets the file at its end, while its rows are still on their way.
          try bySpark.answer(request, payload)
          finally show()
      }

    /** As Spark's scan does, for `input_file_name()` in a plan that reads this one's rows. */
    def show(): Unit =
      TaskFile.set(description.getName, description.getStart, description.getLength)

    override def close(): Unit = {
      file.foreach(_.close())
      file = None
    }

    private def withFile[T](use: RemoteFile => T): T =
      try {
        if (file.isEmpty) file = Some(new RemoteFile(split.open(), description.getFileSize))
        use(file.get)
      } catch {
        case error: Throwable if !NonFatal(error) =>
          fatal = Some(error)
          throw error
      }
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
