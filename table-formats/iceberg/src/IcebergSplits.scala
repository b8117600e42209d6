package io.firesteel.tables
package iceberg

import scala.annotation.nowarn
import scala.jdk.CollectionConverters._
import scala.util.Try

import com.google.protobuf.ByteString
import org.apache.iceberg.hadoop.HadoopInputFile
import org.apache.iceberg.io.{CloseableIterator, FileIO, InputFile}
import org.apache.iceberg.util.SerializationUtil
import org.apache.iceberg.{FileFormat, FileScanTask, ScanTaskGroup, Schema, Table}
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.Literal
import org.apache.spark.sql.connector.read.InputPartition
import org.apache.spark.sql.execution.datasources.v2.DataSourceRDDPartition
import org.apache.spark.sql.execution.firesteel.Shims
import org.apache.spark.sql.types.DataType
import org.apache.spark.{Partition, TaskContext}

import io.firesteel.bridge.RowChunks
import io.firesteel.proto.FileSplit
import io.firesteel.proto.FileSplit.Substitute.Rows
import io.firesteel.reflection.{Foreign, SentToTasks}
import io.firesteel.sources.storage.{HadoopFile, LocalFiles, StoredFile}
import io.firesteel.sources.{Split, Splits}
import io.firesteel.tables.iceberg.IcebergFormat.{SparkPackage, release}

/**
 * The tasks of an Iceberg scan, in the groups that Spark has made of them.
 *
 * @param format the one that is read natively
 * @param stored the ids and types of the scan's stored columns, its key columns among them
 * @param constants the same for its constant columns
 */
private final case class IcebergSplits(
    rdd: RDD[InternalRow],
    format: FileFormat,
    stored: Seq[(Int, DataType)],
    constants: Seq[(Int, DataType)])
    extends Splits
    with SentToTasks {

  override def of(partition: Partition, context: TaskContext): Iterator[Split] = partition match {
    case planned: DataSourceRDDPartition =>
      for {
        group <- Shims.inputs(planned).iterator.map(new TaskGroup(_))
        task <- group.tasks
      } yield new IcebergSplit(this, group, task, context)
    // If pruning leaves no partition, Spark makes an empty one of another class.
    case _ => Iterator.empty
  }
}

/** One of the library's input partitions. */
private final class TaskGroup(partition: InputPartition) {
  private val own: Foreign = Foreign(partition)

  /** The library's reader of rows, which supplies each task's constants and deletes. */
  val reader: Foreign = own.sibling(s"$SparkPackage.RowDataReader").construct(partition)

  val projection: Schema = IcebergSource.projectionOf(own)

  val io: FileIO = if (release.isAtLeast(1, 11)) own.io.as[FileIO] else own.table.as[Table].io

  def tasks: Iterator[FileScanTask] = own.taskGroup.as[ScanTaskGroup[FileScanTask]].tasks.iterator.asScala
}

private final class IcebergSplit(scan: IcebergSplits, group: TaskGroup, task: FileScanTask, context: TaskContext)
    extends Split {

  @nowarn("cat=deprecation") // Iceberg 1.6 has only the older name.
  private val location: String = task.file.path.toString

  private lazy val input: InputFile = group.io.newInputFile(location, task.file.fileSizeInBytes)

  private def inHadoop: Option[HadoopInputFile] = PartialFunction.condOpt(input) {
    case file: HadoopInputFile if file.getClass == classOf[HadoopInputFile] => file
  }

  override def locate(): FileSplit.Builder = {
    val split = FileSplit.newBuilder().setFileSize(input.getLength).setStart(task.start).setLength(task.length)
    if (task.file.format != scan.format) split.setDeclined(s"it is in the format ${task.file.format}")
    else if (scan.format == FileFormat.ORC)
      split.setCondition(ByteString.copyFrom(SerializationUtil.serializeToBytes(task.residual)))
    for (file <- inHadoop if file.getFileSystem.getUri.getScheme == "file") {
      split.setPath(file.getFileSystem.makeQualified(file.getPath).toUri.getPath)
      split.setAccess(LocalFiles.access(file.getConf, isExecutor = true))
    }
    split
  }

  override def describe(): FileSplit = {
    val split = locate().setName(location)
    addConstants(split)
    if (!task.deletes.isEmpty) new IcebergDeletes(group.reader, location, task, scan.stored).addTo(split)
    split.build()
  }

  override def file(): StoredFile = inHadoop.fold[StoredFile](new IcebergInput(input)) { file =>
    new HadoopFile(file.getFileSystem, file.getPath, file.getLength, file.getConf)
  }

  override def readOnSpark(): Iterator[Any] = new Iterator[Any] with AutoCloseable {
    private val rows = group.reader.open(task).as[CloseableIterator[InternalRow]]

    context.addTaskCompletionListener[Unit](_ => close())

    override def hasNext: Boolean = rows.hasNext

    override def next(): Any = rows.next()

    override def close(): Unit = rows.close()
  }

  private def addConstants(split: FileSplit.Builder): Unit = {
    val known = group.reader.constantsMap(task, group.projection).as[java.util.Map[Int, Any]].asScala
    val (ids, types) = scan.constants.unzip
    split.setConstants(ByteString.copyFrom(RowChunks.write(Seq(InternalRow.fromSeq(ids.map(known))), types)))
    val hasLineage = known.contains(IcebergColumn.RowId)
    for (((id, of), column) <- scan.stored.zipWithIndex) {
      def substitute(rows: Rows, value: Any): Unit =
        if (Try(Literal(value, of)).isFailure) split.setDeclined("its partition has another type")
        else split.addSubstitutesBuilder().setColumn(column).setRows(rows).setValue(RowChunks.ofValue(value, of))
      id match {
        case IcebergColumn.RowId if hasLineage => substitute(Rows.NULLS_COUNTING, known(id))
        case IcebergColumn.LastUpdateId if hasLineage && known(id) != null => substitute(Rows.NULLS, known(id))
        case IcebergColumn.RowId | IcebergColumn.LastUpdateId => substitute(Rows.ALL, null)
        case _ => known.get(id).foreach(substitute(Rows.ALL, _))
      }
    }
  }
}
