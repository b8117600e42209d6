package io.firesteel.tables
package iceberg

import scala.collection.mutable
import scala.util.Try

import com.google.protobuf.ByteString
import org.apache.iceberg.io.OutputFileFactory
import org.apache.iceberg.{DataFile, DataFiles, MetricsConfig, PartitionKey, PartitionSpec, SortOrder, Table}

import io.firesteel.bridge.RowChunks
import io.firesteel.proto.FileSegment
import io.firesteel.reflection.Foreign
import io.firesteel.sinks.{OutputFile, Uploads}

/**
 * Appends the segments of a task's data files, and describes the files as the library's writer would.
 *
 * @param factory the library's factory of writers, which holds the table
 * @param operationId is part of each file's name
 */
private final class DataFileWriter(
    factory: Foreign,
    labels: DataFileLabels,
    operationId: String,
    partition: Int,
    task: Long) {
  import DataFileWriter.OpenFile

  private val table: Table = factory.read("tableBroadcast").value.as[Table]
  private val spec: PartitionSpec = table.specs.get(labels.specId)
  private val layout: DataFileLayout = DataFileLayout.of(labels.format, labels.schema, labels.properties).get

  private val outputs: OutputFileFactory =
    OutputFileFactory.builderFor(table, partition, task).format(labels.format).operationId(operationId).build()

  /** Before 1.11, the library records no order for a file. */
  private val sortOrder: Option[SortOrder] =
    if (!IcebergFormat.release.isAtLeast(1, 11)) None
    else Option(table.sortOrders.get(factory.read("sortOrderId").as[Int]))

  private val locations: mutable.Buffer[String] = mutable.Buffer.empty
  private val finished: mutable.Buffer[DataFile] = mutable.Buffer.empty
  private val uploads: Uploads = new Uploads((_, error) => error)
  private var current: Option[OpenFile] = None

  /** The partitions so far, and the latest of them. */
  private val seen: mutable.Set[ByteString] = mutable.Set.empty
  private var latest: Option[ByteString] = None

  def append(segment: FileSegment): Unit =
    if (segment.hasNextFile) startFile(segment.getNextFile) else current.get.output.append(segment)

  def finish(): Array[DataFile] = {
    finishFile()
    uploads.finish()
    finished.toArray
  }

  def abort(): Unit = {
    Try(close())
    uploads.abandon()
    locations.foreach(location => Try(table.io.deleteFile(location)))
  }

  def close(): Unit = {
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
    val dataFile = DataFiles.builder(spec).withSortOrder(sortOrder.orNull)
    if (!spec.isUnpartitioned) dataFile.withPartition(values)
    val output =
      (if (spec.isUnpartitioned) outputs.newOutputFile() else outputs.newOutputFile(spec, values)).encryptingOutputFile
    locations += output.location
    val file = layout.create(output)
    current = Some(OpenFile(file, uploads.start(output.location, file), dataFile))
  }

  private def finishFile(): Unit = for (OpenFile(file, _, dataFile) <- current) {
    close()
    uploads.afterClosing(finished += file.describe(dataFile, MetricsConfig.forTable(table)))
  }

  private def partitionOf(keys: ByteString): PartitionKey = {
    val values = new PartitionKey(spec, labels.schema)
    for (row <- RowChunks.read(keys.toByteArray, labels.keyTypes.size); (of, index) <- labels.keyTypes.zipWithIndex)
      values.set(index, IcebergTransform.partitionValue(row.get(index, of), spec.javaClasses()(index)))
    values
  }
}

private object DataFileWriter {

  /** @param output takes the file's segments, perhaps in the background */
  private final case class OpenFile(file: IcebergFile, output: OutputFile, dataFile: DataFiles.Builder)
}
