package io.firesteel.tables.iceberg

import scala.collection.mutable
import scala.jdk.CollectionConverters._
import scala.reflect.ClassTag
import scala.util.Try

import com.google.protobuf.ByteString
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.connector.write.{DataWriter, DataWriterFactory, WriterCommitMessage}
import org.apache.spark.sql.types.DataType

import io.firesteel.bridge.RowChunks
import io.firesteel.proto.FileSegment
import io.firesteel.reflection.Foreign
import io.firesteel.sinks.{OutputFile, Uploads}

/** @param icebergFactory the factory that this replaces, which holds the table and the settings */
private final class IcebergWriters(
    icebergFactory: DataWriterFactory,
    keyTypes: Seq[DataType],
    properties: Map[String, String])
    extends DataWriterFactory {

  override def createWriter(partition: Int, task: Long): DataWriter[InternalRow] =
    new IcebergWriter(Foreign(icebergFactory), keyTypes, properties, partition, task)
}

/** @param output takes the file's segments, perhaps in the background */
private final case class OpenFile(file: IcebergFile, output: OutputFile, dataFile: Foreign)

/** Writes a task's files, and reports them as the library's writer would. Each row is a segment. */
private final class IcebergWriter(
    factory: Foreign,
    keyTypes: Seq[DataType],
    properties: Map[String, String],
    partition: Int,
    task: Long)
    extends DataWriter[InternalRow] {

  private val table: Foreign = factory.read("tableBroadcast").value
  private val spec: Foreign = IcebergWriteExec.specOf(factory, table)
  private val layout: IcebergLayout = new IcebergLayout(factory, properties)

  private val outputs: Foreign =
    iceberg("io.OutputFileFactory")
      .builderFor(table, partition, task)
      .format(factory.read("format"))
      .operationId(s"${factory.read("queryId")}-0")
      .build

  private val locations: mutable.Buffer[Foreign] = mutable.Buffer.empty
  private val finished: mutable.Buffer[AnyRef] = mutable.Buffer.empty
  private val uploads: Uploads = new Uploads((_, error) => error)
  private var current: Option[OpenFile] = None

  /** The partitions so far, and the latest of them. */
  private val seen: mutable.Set[ByteString] = mutable.Set.empty
  private var latest: Option[ByteString] = None

  override def write(row: InternalRow): Unit = {
    val segment = FileSegment.parseFrom(row.getBinary(0))
    if (segment.hasNextFile) startFile(segment.getNextFile) else current.get.output.append(segment)
  }

  override def commit(): WriterCommitMessage = {
    finishFile()
    uploads.finish()
    val files = finished.toArray(ClassTag[AnyRef](iceberg("DataFile").toClass))
    val message = iceberg("spark.source.SparkWrite$TaskCommit").construct(files: Any)
    message.reportOutputMetrics
    message.as[WriterCommitMessage]
  }

  override def abort(): Unit = {
    Try(close())
    uploads.abandon()
    locations.foreach(location => Try(table.io.deleteFile(location)))
  }

  override def close(): Unit = {
    val open = current
    current = None
    open.foreach(_.output.close())
  }

  private def startFile(keys: ByteString): Unit = {
    finishFile()
    uploads.makeRoom()
    val values = partitionOf(keys)
    if (!seen.add(keys) && !latest.contains(keys))
      throw new IllegalStateException(
        s"The rows are not clustered by partition: ${spec.partitionToPath(values)} comes up again. " +
          "Cluster them, or enable Iceberg's fanout writer.")
    latest = Some(keys)
    val dataFile = iceberg("DataFiles").builder(spec).withSortOrder(sortOrder)
    val output =
      if (spec.isUnpartitioned.as[Boolean]) outputs.newOutputFile.encryptingOutputFile
      else {
        dataFile.withPartition(values)
        outputs.newOutputFile(spec, values).encryptingOutputFile
      }
    locations += output.location
    val file = new IcebergFile(output, layout)
    current = Some(OpenFile(file, uploads.start(output.location.as[String], file), dataFile))
  }

  private def finishFile(): Unit = for (OpenFile(file, _, dataFile) <- current) {
    close()
    uploads.afterClosing {
      finished += file.describe(dataFile, iceberg("MetricsConfig").forTable(table)).build.as[AnyRef]
    }
  }

  private def sortOrder: Any =
    table.sortOrders.as[java.util.Map[Int, Any]].asScala.getOrElse(factory.read("sortOrderId").as[Int], null)

  private def partitionOf(keys: ByteString): Foreign = {
    val values = iceberg("PartitionKey").construct(spec, layout.schema)
    val classes = spec.javaClasses.as[Array[Class[_]]]
    for (row <- RowChunks.read(keys.toByteArray, keyTypes.size);
      (of, index) <- keyTypes.zipWithIndex)
      values.set(index, IcebergTransform.partitionValue(row.get(index, of), classes(index)))
    values
  }

  private def iceberg(name: String): Foreign = factory.sibling(s"org.apache.iceberg.$name")
}
