package io.firesteel.python

import java.nio.ByteBuffer
import java.nio.channels.WritableByteChannel

import scala.jdk.CollectionConverters._
import scala.util.Using

import org.apache.arrow.vector.ipc.WriteChannel
import org.apache.arrow.vector.ipc.message.{ArrowRecordBatch, MessageSerializer}
import org.apache.arrow.vector.types.pojo.{ArrowType, Field}
import org.apache.arrow.vector.{FieldVector, VectorSchemaRoot, VectorUnloader}
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Attribute, UnsafeProjection}
import org.apache.spark.sql.execution.firesteel.Internals
import org.apache.spark.sql.vectorized.{ArrowColumnVector, ColumnVector, ColumnarBatch}

import io.firesteel.bridge.{RowChunks, Types}
import io.firesteel.proto.PythonRecordKind

/** A record for `PythonResults`, and the number of its rows. */
final class Result(val record: Array[Byte], val rows: Int)

/** Takes what a Python worker has returned to native code. */
final class Results(output: Seq[Attribute], largeOffsets: Boolean) {
  import Results._

  private val expected: Option[Seq[Field]] =
    if (!output.forall(column => Types.isTransparent(column.dataType))) None
    else Some(output.map(Internals.arrowField(_, largeOffsets)))

  private lazy val toRow: UnsafeProjection = UnsafeProjection.create(output, output)

  /** Vectors that are not as declared are read as Spark reads them, which gives its errors. */
  def ofColumns(columns: Seq[ColumnVector], rows: Int): Iterator[Result] = {
    val vectors = columns.map(_.asInstanceOf[ArrowColumnVector].getValueVector).collect { case vector: FieldVector =>
      vector
    }
    val fit = expected.exists(vectors.corresponds(_)(fits))
    if (rows == 0) Iterator.empty
    else if (fit && ArrowBytes.contains(vectors.map(_.getBufferSize.toLong).sum))
      Iterator.single(new Result(arrowRecord(vectors, rows), rows))
    else {
      val batch = new ColumnarBatch(columns.toArray, rows)
      ofChunks(RowChunks.split(batch.rowIterator.asScala.map(toRow), Types.of(output)))
    }
  }

  /** The chunks start small, since a limit may need only the first rows of a slow function. */
  def ofRows(rows: Iterator[InternalRow]): Iterator[Result] =
    ofChunks(RowChunks.growing(rows, Types.of(output), Int.MaxValue))

  private def ofChunks(chunks: Iterator[Array[Byte]]): Iterator[Result] = chunks.map { chunk =>
    val record = PythonRecord.encode(PythonRecordKind.ROW_CHUNK, chunk.length)(chunk.copyToArray(_))
    new Result(record, RowChunks.read(chunk, output.size).size)
  }
}

private[firesteel] object Results {

  /**
   * The sizes of batch that are passed on as Arrow. A larger one would need too large an array, and an empty one gains
   * nothing.
   */
  private val ArrowBytes: Seq[Long] = 1L to (48L << 20)

  private def fits(vector: FieldVector, expected: Field): Boolean = {
    val sameLayout = (vector.getField.getType, expected.getType) match {
      case (actual: ArrowType.Timestamp, wanted: ArrowType.Timestamp) => actual.getUnit == wanted.getUnit
      case (actual, wanted) => actual == wanted
    }
    sameLayout && vector.getField.getDictionary == null && (expected.isNullable || vector.getNullCount == 0) &&
    vector.getChildrenFromFields.asScala.corresponds(expected.getChildren.asScala)(fits)
  }

  private def arrowRecord(vectors: Seq[FieldVector], rows: Int): Array[Byte] = {
    val root = new VectorSchemaRoot(vectors.map(_.getField).asJava, vectors.asJava, rows)
    Using.resource(new VectorUnloader(root).getRecordBatch) { batch =>
      val size = write(batch)(bytes => bytes.position(bytes.limit))
      PythonRecord.encode(PythonRecordKind.ARROW_BATCH, size.toInt) { record =>
        val filling = ByteBuffer.wrap(record)
        write(batch)(filling.put(_))
      }
    }
  }

  /** Gives the size of the message. */
  private def write(batch: ArrowRecordBatch)(consume: ByteBuffer => Any): Long = {
    val channel = new WriteChannel(new WritableByteChannel {
      override def write(bytes: ByteBuffer): Int = {
        val size = bytes.remaining
        consume(bytes)
        size
      }

      override def isOpen: Boolean = true

      override def close(): Unit = ()
    })
    MessageSerializer.serialize(channel, batch)
    channel.getCurrentPosition
  }
}
