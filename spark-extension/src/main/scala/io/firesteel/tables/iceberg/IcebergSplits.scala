package io.firesteel.tables.iceberg

import java.util.Collections

import scala.jdk.CollectionConverters._
import scala.util.Try

import com.google.protobuf.ByteString
import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.{FileSystem, Path}
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Literal, UnsafeProjection}
import org.apache.spark.sql.connector.read.PartitionReader
import org.apache.spark.sql.execution.datasources.v2.DataSourceRDDPartition
import org.apache.spark.sql.execution.firesteel.Shims
import org.apache.spark.sql.types.DataType
import org.apache.spark.{Partition, TaskContext}

import io.firesteel.bridge.RowChunks
import io.firesteel.proto.FileSplit
import io.firesteel.proto.FileSplit.Substitute.Rows
import io.firesteel.reflection.Foreign
import io.firesteel.sources.storage.{HadoopFile, LocalFiles, StoredFile}
import io.firesteel.sources.{Split, Splits}
import io.firesteel.tables.MarkedRows

/**
 * The tasks of an Iceberg scan, in the groups that Spark has made of them.
 *
 * @param stored the ids and types of the scan's stored columns, its key columns among them
 * @param constants the same for its constant columns
 */
private final class IcebergSplits(
    override val rdd: RDD[InternalRow],
    val stored: Seq[(Int, DataType)],
    val constants: Seq[(Int, DataType)])
    extends Splits {

  override def of(partition: Partition, context: TaskContext): Iterator[Split] = partition match {
    case planned: DataSourceRDDPartition =>
      for {
        group <- Shims.inputs(planned).iterator.map(Foreign(_))
        task <- group.taskGroup.tasks.elements.iterator
      } yield new IcebergSplit(this, group, task, context)
    // If pruning leaves no partition, Spark makes an empty one of another class.
    case _ => Iterator.empty
  }
}

/** One task. The library's own reader supplies its files, constants and deletes. */
private final class IcebergSplit(scan: IcebergSplits, group: Foreign, task: Foreign, context: TaskContext)
    extends Split {
  import IcebergSplit._

  private val projection: Foreign = IcebergSource.projectionOf(group)
  private val location: String = task.file.location.as[String]

  private val reader: Foreign = {
    val alone =
      group.sibling("org.apache.iceberg.BaseScanTaskGroup").construct(Collections.singletonList(task.as[AnyRef]))
    // Only the release for Spark 3.5 has a branch here, and wants its schema.
    val whole =
      Option.when(group.has("branch"))(
        group.sibling("org.apache.iceberg.util.SnapshotUtil").schemaFor(group.table, group.branch))
    val arguments =
      Seq(group.table, group.io, alone) ++ whole ++
        Seq(projection, group.isCaseSensitive, group.cacheDeleteFilesOnExecutors)
    group.sibling(s"$Package.RowDataReader").construct(arguments: _*)
  }

  private lazy val input: Foreign = reader.getInputFile(location)

  private lazy val fileSystem: Option[FileSystem] =
    Option.when(input.className == "org.apache.iceberg.hadoop.HadoopInputFile")(input.getFileSystem.as[FileSystem])

  override def locate(): FileSplit.Builder = {
    val split =
      FileSplit
        .newBuilder()
        .setFileSize(input.getLength.as[Long])
        .setStart(task.start.as[Long])
        .setLength(task.length.as[Long])
    for (system <- fileSystem if system.getUri.getScheme == "file") {
      split.setPath(system.makeQualified(input.getPath.as[Path]).toUri.getPath)
      split.setAccess(LocalFiles.access(input.getConf.as[Configuration], isExecutor = true))
    }
    split
  }

  override def describe(): FileSplit = {
    val split = locate().setName(location)
    addConstants(split)
    if (task.deletes.elements.nonEmpty) addDeletes(split)
    split.build()
  }

  override def file(): StoredFile = fileSystem.fold[StoredFile](new IcebergInput(input)) { system =>
    val settings = input.getConf.as[Configuration]
    new HadoopFile(system, input.getPath.as[Path], input.getLength.as[Long], settings)
  }

  override def readOnSpark(): Iterator[Any] = new Iterator[Any] with AutoCloseable {
    private val rows = reader.as[PartitionReader[InternalRow]]
    private var isPending: Boolean = false

    context.addTaskCompletionListener[Unit](_ => close())

    override def hasNext: Boolean = {
      isPending = isPending || rows.next()
      isPending
    }

    override def next(): Any = {
      if (!hasNext) throw new NoSuchElementException
      isPending = false
      rows.get()
    }

    override def close(): Unit = rows.close()
  }

  private def addConstants(split: FileSplit.Builder): Unit = {
    val known = reader.constantsMap(task, projection).as[java.util.Map[Int, Any]].asScala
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

  private def addDeletes(split: FileSplit.Builder): Unit = {
    val deletes =
      reader
        .sibling(s"$Package.BaseReader$$SparkDeleteFilter")
        .construct(reader, location, task.deletes, reader.counter, true)
    val marked = new MarkedRows
    val mark: java.util.function.LongConsumer = marked.add(_)
    deletes.deletedRowPositions.ifPresent.foreach(_.forEach(mark))
    marked.addTo(split)

    val byKey = task.deletes.elements.filter(keyIds(_).nonEmpty)
    if (byKey.map(_.recordCount.as[Long]).sum > MaxDeletedKeys)
      split.setDeclined(s"it has more than $MaxDeletedKeys equality deletes")
    else for ((ids, files) <- byKey.groupBy(keyIds(_).toSet)) addKeys(deletes, ids, files, split)
  }

  private def addKeys(deletes: Foreign, ids: Set[Int], files: Seq[Foreign], split: FileSplit.Builder): Unit = {
    val schema =
      deletes.sibling("org.apache.iceberg.types.TypeUtil").selectInIdOrder(deletes.requiredSchema, ids.asJava)
    val keys = IcebergColumn.all(schema.columns)
    val places = keys.map(key => scan.stored.indexWhere(_._1 == key.id))
    if (places.contains(-1)) split.setDeclined("it has equality deletes that were not planned")
    else {
      val converters = keys.map(_.toSpark).zipWithIndex
      val toUnsafe = UnsafeProjection.create(places.map(scan.stored(_)._2).toArray)
      val deleted = deletes.deleteLoader.loadEqualityDeletes(files.map(_.as[Any]).asJava, schema)
      val rows = deleted.as[java.lang.Iterable[Any]].iterator.asScala.map { key =>
        toUnsafe(InternalRow.fromSeq(converters.map { case (toSpark, index) =>
          toSpark(Foreign(key).get(index, classOf[Object]).as[Any])
        }))
      }
      split
        .addDeletedKeysBuilder()
        .addAllColumns(places.map(Int.box).asJava)
        .setRows(ByteString.copyFrom(RowChunks.write(rows)))
    }
  }
}

private object IcebergSplit {
  private val Package: String = "org.apache.iceberg.spark.source"

  /** The keys are copied on the heap, beside the library's own set of them. */
  private val MaxDeletedKeys: Long = 4000000

  /** The fields by whose values a delete file deletes rows. It has none if it names positions. */
  def keyIds(deleteFile: Foreign): Seq[Int] =
    if (deleteFile.content.toString != "EQUALITY_DELETES") Nil
    else deleteFile.equalityFieldIds.elements.map(_.as[Int])
}
