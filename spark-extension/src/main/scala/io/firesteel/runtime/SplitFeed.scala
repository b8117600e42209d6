package io.firesteel.runtime

import scala.jdk.CollectionConverters._

import com.google.protobuf.ByteString
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.execution.datasources.v2.DataSourceRDDPartition
import org.apache.spark.sql.execution.datasources.{FilePartition, PartitionedFile}
import org.apache.spark.sql.types.DataType
import org.apache.spark.sql.vectorized.ColumnarBatch
import org.apache.spark.{Partition, TaskContext}

import io.firesteel.bridge.{Peer, RowChunks}
import io.firesteel.proto.{FileSplit, PeerRequest}

/** Gives a native scan the splits of Spark's own scan, and reads those that it declines. */
final case class SplitFeed(
    rdd: RDD[InternalRow],
    dataTypes: Seq[DataType],
    partitionTypes: Seq[DataType])
    extends Feed {

  override def open(partition: Partition, context: TaskContext): Peer = new Peer {
    private val files: Iterator[PartitionedFile] = partition match {
      case v2: DataSourceRDDPartition =>
        v2.inputPartitions.iterator.flatMap(_.asInstanceOf[FilePartition].files)
      case v1 => v1.asInstanceOf[FilePartition].files.iterator
    }
    private var bySpark: Peer = _

    override def answer(request: PeerRequest, payload: Array[Byte]): Array[Byte] =
      if (request == PeerRequest.READ_SPLIT) bySpark.answer(request, payload)
      else if (!files.hasNext) null
      else {
        val file = files.next()
        val rows = Iterator.single(file).flatMap(readOnSpark(_, partition, context))
        bySpark = Peer.of(RowChunks.split(rows, dataTypes ++ partitionTypes, Int.MaxValue))
        describe(file).toByteArray
      }
  }

  private def describe(file: PartitionedFile): FileSplit = {
    val uri = file.pathUri
    val split = FileSplit.newBuilder().setStart(file.start).setLength(file.length)
    if (uri.getScheme == "file") split.setPath(uri.getPath)
    split.setPartitionValues(ByteString.copyFrom(RowChunks.write(
      Seq(file.partitionValues),
      partitionTypes))).build()
  }

  private def readOnSpark(
      file: PartitionedFile,
      of: Partition,
      context: TaskContext): Iterator[InternalRow] = {
    val files = FilePartition(of.index, Array(file))
    val partition = if (of.isInstanceOf[FilePartition]) files
    else new DataSourceRDDPartition(of.index, Seq(files))
    // A vectorised reader passes its batches off as rows.
    (rdd.compute(partition, context): Iterator[Any]).flatMap {
      case batch: ColumnarBatch => batch.rowIterator().asScala
      case row => Iterator.single(row.asInstanceOf[InternalRow])
    }
  }
}
