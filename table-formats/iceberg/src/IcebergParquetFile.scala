package io.firesteel.tables
package iceberg

import java.io.{ByteArrayInputStream, ByteArrayOutputStream}

import scala.annotation.nowarn
import scala.collection.mutable
import scala.jdk.CollectionConverters._

import org.apache.commons.io.output.CountingOutputStream
import org.apache.iceberg.parquet.ParquetUtil
import org.apache.iceberg.shaded.org.apache.{parquet => shaded}
import org.apache.iceberg.{DataFile, DataFiles, FileFormat, Metrics, MetricsConfig, SchemaParser}
import org.apache.parquet.column.statistics.BinaryStatistics
import org.apache.parquet.format.Util
import org.apache.parquet.format.converter.ParquetMetadataConverter
import org.apache.parquet.hadoop.ParquetFileWriter.CURRENT_VERSION
import org.apache.parquet.hadoop.api.WriteSupport.WriteContext
import org.apache.parquet.io.{DelegatingPositionOutputStream, OutputFile => Destination, PositionOutputStream}
import org.apache.parquet.schema.PrimitiveType
import org.apache.parquet.schema.PrimitiveType.PrimitiveTypeName.{DOUBLE, FLOAT}

import io.firesteel.proto.FileSegment
import io.firesteel.reflection.Foreign
import io.firesteel.sinks.ParquetFile
import io.firesteel.tables.iceberg.IcebergFormat.release

private final class IcebergParquetFile(output: org.apache.iceberg.io.OutputFile, layout: IcebergParquetLayout)
    extends IcebergFile {
  private val leaves: IndexedSeq[PrimitiveType] = layout.parquetType.getColumns.asScala.map(_.getPrimitiveType).toVector

  private val floats: mutable.Map[Int, FloatMetrics] = mutable.Map.empty
  private var leaf: Int = -1

  private val stream = new CountingOutputStream(output.createOrOverwrite())

  private val file: ParquetFile = {
    val schema = SchemaParser.toJson(layout.schema)
    val context = new WriteContext(layout.parquetType, Map("iceberg.schema" -> schema).asJava)
    new ParquetFile(new Stream, context, layout.settings)
  }

  override def append(segment: FileSegment): Unit = {
    file.append(segment)
    val parquet = segment.getParquet
    if (parquet.hasColumn) leaf = (leaf + 1) % leaves.size
    else if (parquet.hasPage && Set(FLOAT, DOUBLE)(leaves(leaf).getPrimitiveTypeName))
      floats
        .getOrElseUpdate(
          leaf,
          new FloatMetrics(leaves(leaf).getId.intValue, leaves(leaf).getPrimitiveTypeName == FLOAT))
        .add(parquet.getPage)
  }

  override def close(): Unit = file.close()

  override def describe(dataFile: DataFiles.Builder, metricsConfig: MetricsConfig): DataFile = {
    val footer = shadedFooter
    dataFile
      .withPath(output.location)
      .withFormat(FileFormat.PARQUET)
      .withFileSizeInBytes(stream.getByteCount)
      .withMetrics(metrics(footer, metricsConfig))
      .withSplitOffsets(ParquetUtil.getSplitOffsets(footer))
      .build()
  }

  /** The library derives these, by the call that its own writer makes. */
  private def metrics(footer: shaded.hadoop.metadata.ParquetMetadata, config: MetricsConfig): Metrics = {
    val ofFloats = floats.values.toSeq.map(_.result(layout.schema)).asJava.stream
    if (!release.isAtLeast(1, 9)) ParquetUtil.footerMetrics(footer, ofFloats, config)
    else
      Foreign(config)
        .sibling("org.apache.iceberg.parquet.ParquetMetrics")
        .metrics(layout.schema, layout.shadedType, config, footer, ofFloats)
        .as[Metrics]
  }

  private def shadedFooter: shaded.hadoop.metadata.ParquetMetadata = {
    val bytes = new ByteArrayOutputStream
    Util.writeFileMetaData(new ParquetMetadataConverter().toParquetMetadata(CURRENT_VERSION, file.footer), bytes)
    val stored = shaded.format.Util.readFileMetaData(new ByteArrayInputStream(bytes.toByteArray))
    val footer = new shaded.format.converter.ParquetMetadataConverter().fromParquetMetadata(stored)
    restoreBounds(footer)
    footer
  }

  /**
   * Serialising a footer drops the least and greatest values if they are long. Iceberg's own writer uses the footer in
   * memory, and a table may ask for full bounds, so they are put back.
   */
  @nowarn("cat=deprecation") // The library has no other way to change a footer.
  private def restoreBounds(footer: shaded.hadoop.metadata.ParquetMetadata): Unit = {
    val ours = file.footer.getBlocks.asScala.flatMap(_.getColumns.asScala)
    val theirs = footer.getBlocks.asScala.flatMap(_.getColumns.asScala)
    for ((whole, stored) <- ours.map(_.getStatistics).zip(theirs.map(_.getStatistics)))
      if (whole.hasNonNullValue && !stored.hasNonNullValue && whole.isInstanceOf[BinaryStatistics]) {
        stored.setMinMaxFromBytes(whole.getMinBytes, whole.getMaxBytes)
        stored.setNumNulls(whole.getNumNulls)
      }
  }

  private final class Stream extends Destination {
    override def create(blockSize: Long): PositionOutputStream =
      new DelegatingPositionOutputStream(stream) {
        override def getPos: Long = stream.getByteCount
      }

    override def createOrOverwrite(blockSize: Long): PositionOutputStream = create(blockSize)

    override def supportsBlockSize(): Boolean = false

    override def defaultBlockSize(): Long = 0
  }
}
