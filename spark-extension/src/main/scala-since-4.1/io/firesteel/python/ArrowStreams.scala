package io.firesteel.python

import java.io.ByteArrayOutputStream
import java.nio.ByteBuffer

import scala.collection.BufferedIterator
import scala.util.Using

import org.apache.arrow.vector.VectorSchemaRoot
import org.apache.arrow.vector.ipc.ArrowStreamWriter
import org.apache.arrow.vector.types.pojo.Schema
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.RowOrdering
import org.apache.spark.sql.execution.arrow.ArrowWriter
import org.apache.spark.sql.execution.firesteel.PythonWorkers
import org.apache.spark.sql.types.DataType

import io.firesteel.bridge.RowChunks
import io.firesteel.proto.PythonRecordKind

/** Puts batches into streams of Arrow's IPC format, laid out as Spark's runners send them to a worker. */
final class ArrowStreams(schema: Schema) {

  /** The bytes that start and end a stream, and those of an empty batch, as Arrow's own writer makes them. */
  private val (start: Array[Byte], emptyBatch: Array[Byte], end: Array[Byte]) =
    Using.resource(VectorSchemaRoot.create(schema, PythonWorkers.allocator)) { root =>
      val bytes = new ByteArrayOutputStream
      val writer = new ArrowStreamWriter(root, null, bytes)
      ArrowWriter.create(root).finish()
      def bytesOf(write: => Unit): Array[Byte] = {
        bytes.reset()
        write
        bytes.toByteArray
      }
      (bytesOf(writer.start()), bytesOf(writer.writeBatch()), bytesOf(writer.end()))
    }

  def one(batches: Iterator[Array[Byte]]): Iterator[Array[Byte]] =
    Iterator.single(start) ++ batches ++ Iterator.single(end)

  private def ofNoRows: Iterator[Array[Byte]] = one(Iterator.single(emptyBatch))

  /** Takes the start of a group and its batches. */
  private def ofGroup(records: BufferedIterator[PythonRecord]): Iterator[Array[Byte]] = {
    records.next()
    def inGroup: Boolean = records.headOption.exists(_.kind != PythonRecordKind.GROUP_START)
    one(Iterator.continually(inGroup).takeWhile(identity).map(_ => records.next().bytes))
  }
}

/** Each group is announced by the number of its streams, and a zero ends them all. */
object ArrowStreams {
  def ofGroups(streams: ArrowStreams, all: Iterator[PythonRecord]): Iterator[Array[Byte]] = {
    val records = all.buffered
    untilEnd(records.hasNext)(count(1) ++ streams.ofGroup(records))
  }

  /** Pairs the groups of two sides that are sorted by their keys. */
  def ofCogroups(
      left: (ArrowStreams, Iterator[PythonRecord]),
      right: (ArrowStreams, Iterator[PythonRecord]),
      keyTypes: Seq[DataType]): Iterator[Array[Byte]] = {
    val ordering = RowOrdering.createNaturalAscendingOrdering(keyTypes)
    val sides = Seq(left, right).map { case (streams, records) => (streams, records.buffered) }
    def key(start: PythonRecord): InternalRow = RowChunks.read(start.bytes, keyTypes.size).next()
    untilEnd(sides.exists(_._2.hasNext)) {
      val keys = sides.map(_._2.headOption.map(key))
      val least = keys.flatten.min(ordering)
      count(2) ++ sides.iterator.zip(keys).flatMap { case ((streams, records), key) =>
        if (key.exists(ordering.equiv(_, least))) streams.ofGroup(records) else streams.ofNoRows
      }
    }
  }

  private def untilEnd(hasMore: => Boolean)(next: => Iterator[Array[Byte]]): Iterator[Array[Byte]] =
    Iterator.continually(hasMore).takeWhile(identity).flatMap(_ => next) ++ count(0)

  private def count(streams: Int): Iterator[Array[Byte]] = Iterator.single(ByteBuffer.allocate(4).putInt(streams).array)
}
