package io.firesteel.runtime

import scala.jdk.CollectionConverters._

import com.google.protobuf.ByteString
import org.apache.spark.broadcast.Broadcast
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.execution.datasources.v2.DataSourceRDDPartition
import org.apache.spark.sql.execution.datasources.{FilePartition, PartitionedFile}
import org.apache.spark.sql.execution.firesteel.Shims
import org.apache.spark.sql.types.DataType
import org.apache.spark.sql.vectorized.ColumnarBatch
import org.apache.spark.util.SerializableConfiguration
import org.apache.spark.{Partition, TaskContext}

import io.firesteel.bridge.{Longs, Peer, RowChunks}
import io.firesteel.proto.{FileSplit, PeerRequest}

/**
 * Gives a native scan the splits of Spark's own scan, and reads those that it declines.
 *
 * @param hadoop the job's settings, if any file is not local
 */
final case class SplitFeed(
    rdd: RDD[InternalRow],
    dataTypes: Seq[DataType],
    partitionTypes: Seq[DataType],
    hadoop: Option[Broadcast[SerializableConfiguration]])
    extends Feed {

  override def open(partition: Partition, context: TaskContext): Peer = new Peer {
    private val files: Iterator[PartitionedFile] = SplitFeed.files(partition)
    private var file: PartitionedFile = _
    private var bySpark: Peer = _
    private var remote: Option[RemoteFile] = None

    override def answer(request: PeerRequest, payload: Array[Byte]): Array[Byte] = request match {
      case PeerRequest.READ_SPLIT =>
        close()
        bySpark.answer(request, payload)
      case PeerRequest.READ_BYTES =>
        val range = Longs.read(payload)
        opened().read(range(0), Math.toIntExact(range(1)))
      case PeerRequest.EXPECT_READS =>
        opened().expect(Longs.read(payload))
        null
      case _ if files.hasNext =>
        close()
        file = files.next()
        val rows = Iterator.single(file).flatMap(readOnSpark(_, partition, context))
        bySpark = Peer.of(RowChunks.split(rows, dataTypes ++ partitionTypes, Int.MaxValue))
        describe(file).toByteArray
      case _ => null
    }

    override def close(): Unit = {
      remote.foreach(_.close())
      remote = None
    }

    private def opened(): RemoteFile = {
      if (remote.isEmpty)
        remote = Some(new RemoteFile(file.toPath, file.fileSize, hadoop.get.value.value))
      remote.get
    }
  }

  private def describe(file: PartitionedFile): FileSplit = {
    val split =
      FileSplit.newBuilder().setStart(file.start).setLength(file.length).setFileSize(file.fileSize)
    if (SplitFeed.isLocal(file)) split.setPath(file.pathUri.getPath)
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
    else Shims.partition(of.index, files)
    // A vectorised reader passes its batches off as rows.
    (rdd.compute(partition, context): Iterator[Any]).flatMap {
      case batch: ColumnarBatch => batch.rowIterator().asScala
      case row => Iterator.single(row.asInstanceOf[InternalRow])
    }
  }
}

object SplitFeed {
  def isAllLocal(rdd: RDD[_]): Boolean = rdd.partitions.forall(files(_).forall(isLocal))

  private def isLocal(file: PartitionedFile): Boolean = file.pathUri.getScheme == "file"

  private def files(partition: Partition): Iterator[PartitionedFile] = partition match {
    case v2: DataSourceRDDPartition =>
      Shims.inputs(v2).iterator.flatMap(_.asInstanceOf[FilePartition].files)
    case v1 => v1.asInstanceOf[FilePartition].files.iterator
  }
}
