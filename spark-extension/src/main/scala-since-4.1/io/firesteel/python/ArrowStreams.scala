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
import io.firesteel.proto.PythonPiece

/** Puts batches into streams of Arrow's IPC format, as Spark's runners frame them for a worker. */
final class ArrowStreams(schema: Schema) {

  /** Arrow's own writer shows what goes around the batches. */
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
  private def ofGroup(pieces: BufferedIterator[Piece]): Iterator[Array[Byte]] = {
    pieces.next()
    def inGroup: Boolean = pieces.headOption.exists(_.kind != PythonPiece.GROUP_START)
    one(Iterator.continually(inGroup).takeWhile(identity).map(_ => pieces.next().bytes))
  }
}

/** Each group is announced by the number of its streams, and a zero ends them all. */
object ArrowStreams {
  def ofGroups(streams: ArrowStreams, all: Iterator[Piece]): Iterator[Array[Byte]] = {
    val pieces = all.buffered
    untilEnd(pieces.hasNext)(count(1) ++ streams.ofGroup(pieces))
  }

  /** Pairs the groups of two sides that are sorted by their keys. */
  def ofCogroups(
      left: (ArrowStreams, Iterator[Piece]),
      right: (ArrowStreams, Iterator[Piece]),
      keyTypes: Seq[DataType]): Iterator[Array[Byte]] = {
    val ordering = RowOrdering.createNaturalAscendingOrdering(keyTypes)
    val sides = Seq(left, right).map { case (streams, pieces) => (streams, pieces.buffered) }
    def key(start: Piece): InternalRow = RowChunks.read(start.bytes, keyTypes.size).next()
    untilEnd(sides.exists(_._2.hasNext)) {
      val keys = sides.map(_._2.headOption.map(key))
      val least = keys.flatten.min(ordering)
      count(2) ++ sides.iterator.zip(keys).flatMap { case ((streams, pieces), key) =>
        if (key.exists(ordering.equiv(_, least))) streams.ofGroup(pieces) else streams.ofNoRows
      }
    }
  }

  private def untilEnd(hasMore: => Boolean)(next: => Iterator[Array[Byte]]): Iterator[Array[Byte]] =
    Iterator.continually(hasMore).takeWhile(identity).flatMap(_ => next) ++ count(0)

  private def count(streams: Int): Iterator[Array[Byte]] =
    Iterator.single(ByteBuffer.allocate(4).putInt(streams).array)
}
