package io.firesteel.sinks

import java.nio.ByteOrder

import scala.annotation.nowarn
import scala.jdk.CollectionConverters._
import scala.util.Try
import scala.util.control.NonFatal

import com.google.protobuf.ByteString
import org.apache.parquet.bytes.BytesInput
import org.apache.parquet.column.page.DictionaryPage
import org.apache.parquet.column.statistics.Statistics
import org.apache.parquet.column.values.bloomfilter.BlockSplitBloomFilter
import org.apache.parquet.column.{ColumnDescriptor, Encoding}
import org.apache.parquet.hadoop.ParquetFileWriter
import org.apache.parquet.hadoop.api.WriteSupport.WriteContext
import org.apache.parquet.hadoop.metadata.ParquetMetadata
import org.apache.parquet.io.api.Binary
import org.apache.parquet.io.{OutputFile => Destination, PositionOutputStream}
import org.apache.parquet.schema.PrimitiveType.PrimitiveTypeName._

import io.firesteel.proto.FileSegment
import io.firesteel.proto.ParquetSegment.{Column, KindCase, Page}
import io.firesteel.reflection.PrivateMembers.BloomFilters

/**
 * Puts natively encoded pages into a file with parquet-java, which adds their headers and checksums, merges and
 * shortens their statistics, and writes the indexes and the footer.
 */
private[firesteel] final class ParquetFile(destination: Destination, context: WriteContext, settings: ParquetSettings)
    extends OutputFile {

  private val output: OpenedDestination = new OpenedDestination(destination)
  private val writer: ParquetFileWriter = settings.newWriter(output, context.getSchema)
  private var upcoming: Iterator[ColumnDescriptor] = Iterator.empty
  private var column: Option[ColumnDescriptor] = None
  private var isInRowGroup: Boolean = false

  writer.start()

  override def append(fileSegment: FileSegment): Unit = {
    val segment = fileSegment.getParquet
    segment.getKindCase match {
      case KindCase.ROW_GROUP_OF =>
        isInRowGroup = true
        upcoming = context.getSchema.getColumns.iterator.asScala
        writer.startBlock(segment.getRowGroupOf)
      case KindCase.COLUMN => startColumn(segment.getColumn)
      case KindCase.PAGE => writePage(segment.getPage, column.get)
      case _ =>
        endColumn()
        writer.endBlock()
        isInRowGroup = false
    }
  }

  /** Spark closes a file in the middle of a row group only when it aborts the task. */
  override def close(): Unit =
    if (isInRowGroup) output.close()
    else
      try writer.end(context.getExtraMetaData)
      catch {
        case NonFatal(error) =>
          Try(output.close())
          throw error
      }

  /** The footer, once the file is closed. */
  def footer: ParquetMetadata = writer.getFooter

  private def startColumn(start: Column): Unit = {
    endColumn()
    column = Some(upcoming.next())
    writer.startColumn(column.get, start.getValues, settings.codec)
    if (!start.getBloomFilter.isEmpty) {
      val filter = new BlockSplitBloomFilter(start.getBloomFilter.toByteArray)
      BloomFilters.add(writer, column.get.getPath.mkString("."), filter)
    }
  }

  private def endColumn(): Unit = {
    if (column.isDefined) writer.endColumn()
    column = None
  }

  @nowarn("cat=deprecation") // These are the encodings of the format's first version.
  private def writePage(page: Page, column: ColumnDescriptor): Unit = {
    def ofLevels(greatest: Int): Encoding = if (greatest == 0) Encoding.BIT_PACKED else Encoding.RLE
    val bytes = BytesInput.from(page.getCompressed.toByteArray)
    if (page.getKind == Page.Kind.DICTIONARY)
      writer.writeDictionaryPage(
        new DictionaryPage(bytes, page.getUncompressedSize, page.getValues, Encoding.PLAIN_DICTIONARY))
    else
      writer.writeDataPage(
        page.getValues,
        page.getUncompressedSize,
        bytes,
        statistics(page, column),
        page.getRows.toLong,
        ofLevels(column.getMaxRepetitionLevel),
        ofLevels(column.getMaxDefinitionLevel),
        if (page.getKind == Page.Kind.KEYS) Encoding.PLAIN_DICTIONARY else Encoding.PLAIN)
  }

  /**
   * Gives parquet-java a page's least and greatest value and each NaN. That yields the statistics that all values
   * would.
   */
  private def statistics(page: Page, column: ColumnDescriptor): Statistics[_] = {
    val statistics: Statistics[_] = Statistics.createStats(column.getPrimitiveType)
    val physical = column.getPrimitiveType.getPrimitiveTypeName
    def show(value: ByteString): Unit = {
      val plain = value.asReadOnlyByteBuffer.order(ByteOrder.LITTLE_ENDIAN)
      physical match {
        case BOOLEAN => statistics.updateStats(plain.get != 0)
        case INT32 => statistics.updateStats(plain.getInt)
        case INT64 => statistics.updateStats(plain.getLong)
        case FLOAT => statistics.updateStats(plain.getFloat)
        case DOUBLE => statistics.updateStats(plain.getDouble)
        case _ => statistics.updateStats(Binary.fromConstantByteArray(value.toByteArray))
      }
    }
    page.getBoundsList.asScala.foreach(show)
    for (_ <- 0 until page.getNans)
      if (physical == FLOAT) statistics.updateStats(Float.NaN)
      else statistics.updateStats(Double.NaN)
    statistics.incrementNumNulls(page.getNulls.toLong)
    statistics
  }
}

/** Keeps hold of the stream, which older versions of the library close only after a footer. */
private final class OpenedDestination(destination: Destination) extends Destination with AutoCloseable {
  private var stream: Option[PositionOutputStream] = None

  override def create(blockSize: Long): PositionOutputStream = keep(destination.create(blockSize))

  override def createOrOverwrite(blockSize: Long): PositionOutputStream = keep(destination.createOrOverwrite(blockSize))

  override def supportsBlockSize(): Boolean = destination.supportsBlockSize()

  override def defaultBlockSize(): Long = destination.defaultBlockSize()

  override def close(): Unit = stream.foreach(_.close())

  private def keep(opened: PositionOutputStream): PositionOutputStream = {
    stream = Some(opened)
    opened
  }
}
