package io.firesteel.tables
package iceberg

import java.util.Locale

import scala.collection.mutable
import scala.jdk.CollectionConverters._

import org.apache.hadoop.conf.Configuration
import org.apache.iceberg.hadoop.HadoopOutputFile
import org.apache.iceberg.io.OutputFile
import org.apache.iceberg.orc.{ORC, ORCSchemaUtil, OrcMetrics}
import org.apache.iceberg.shaded.org.apache.{orc => shaded}
import org.apache.iceberg.{DataFile, DataFiles, FileFormat, Metrics, MetricsConfig, Schema}
import org.apache.orc.OrcConf._
import org.apache.orc.TypeDescription

import io.firesteel.proto
import io.firesteel.proto.{OrcStripe, OrcStripeStart}
import io.firesteel.reflection.Foreign
import io.firesteel.sinks.{OrcLayout, StripeAppender}
import io.firesteel.sources.orc.StripeSize

/** What Iceberg's ORC files look like. It has its own copy of ORC's library, under other names. */
private final class IcebergOrcLayout(val schema: Schema, properties: Map[String, String]) extends DataFileLayout {
  import IcebergOrcLayout._

  lazy val orcType: shaded.TypeDescription = ORCSchemaUtil.convert(schema)

  private lazy val layout: OrcLayout =
    new OrcLayout(TypeDescription.fromString(orcType.toString), settings(new Configuration(false)))

  override def obstacle: Option[String] =
    if (IcebergColumn.all(schema).exists(_.hasVariants)) Some("Iceberg writes variants to ORC files itself")
    else
      properties.keys
        .find(key => key.startsWith(Prefix) && !Translated.contains(key) && !Irrelevant(key))
        .map(key => s"$key is set")
        .orElse(layout.obstacle)

  override def describe(files: proto.FileWrite.Builder): Unit = files.setOrc(layout.describe)

  override def create(output: OutputFile): IcebergFile = new IcebergOrcFile(output, this)

  /** Whatever the file system's settings say, the footer must describe the stripes as they are encoded. */
  def newWriter(output: OutputFile): shaded.Writer = {
    val ofFileSystem = output match {
      case inHadoop: HadoopOutputFile => new Configuration(inHadoop.getConf)
      case _ => new Configuration(false)
    }
    val options = shaded.OrcFile
      .writerOptions(settings(ofFileSystem))
      .setSchema(orcType)
      .useUTCTimestamp(true)
      .setProlepticGregorian(false)
      .version(shaded.OrcFile.Version.V_0_12)
      .rowIndexStride(layout.options.getRowIndexStride)
      .bufferSize(layout.options.getBufferSize)
      .enforceBufferSize()
      .blockPadding(false)
      .overwrite(true)
    Foreign
      .ofClass(classOf[ORC])
      .newFileWriter(output, options, Map.empty[String, Array[Byte]].asJava)
      .as[shaded.Writer]
  }

  private def settings(job: Configuration): Configuration = {
    COMPRESS.setString(job, "zlib")
    for ((key, value) <- properties if key.startsWith("orc.")) job.set(key, value)
    for ((key, setting) <- Translated; value <- properties.get(key)) job.set(setting, value)
    COMPRESSION_STRATEGY.setString(job, COMPRESSION_STRATEGY.getString(job).toUpperCase(Locale.ROOT))
    job
  }
}

private object IcebergOrcLayout {
  private val Prefix: String = "write.orc."

  private val Translated: Map[String, String] = Map(
    "bloom.filter.columns" -> BLOOM_FILTER_COLUMNS,
    "compression-codec" -> COMPRESS,
    "compression-strategy" -> COMPRESSION_STRATEGY,
    "stripe-size-bytes" -> STRIPE_SIZE).map { case (key, setting) => (Prefix + key, setting.getAttribute) }

  private val Irrelevant: Set[String] =
    Set("block-size-bytes", "bloom.filter.fpp", "vectorized.batch-size").map(Prefix + _)
}

private final class IcebergOrcFile(output: OutputFile, layout: IcebergOrcLayout)
    extends StripeAppender
    with IcebergFile {
  private val writer: shaded.Writer = layout.newWriter(output)
  private val floats: mutable.Map[Int, FloatMetrics] = mutable.Map.empty

  override protected def appendStripe(start: OrcStripeStart, stripe: Array[Byte]): Unit = {
    val statistics = shaded.OrcProto.StripeStatistics.parseFrom(start.getStatistics.toByteArray)
    writer.appendStripe(stripe, 0, stripe.length, IcebergOrcFile.sizeOf(start.getStripe), statistics)
    for (ofStripe <- start.getFloatsList.asScala) {
      val column = layout.orcType.findSubtype(ofStripe.getId)
      val isFloat = column.getCategory == shaded.TypeDescription.Category.FLOAT
      floats.getOrElseUpdate(ofStripe.getId, new FloatMetrics(ORCSchemaUtil.fieldId(column), isFloat)).add(ofStripe)
    }
  }

  override def close(): Unit = writer.close()

  override def describe(dataFile: DataFiles.Builder, metricsConfig: MetricsConfig): DataFile = {
    val ofFloats = floats.values.toSeq.map(_.result(layout.schema)).asJava.stream
    dataFile
      .withPath(output.location)
      .withFormat(FileFormat.ORC)
      .withFileSizeInBytes(output.toInputFile.getLength)
      .withMetrics(Foreign.ofClass(classOf[OrcMetrics]).fromWriter(writer, ofFloats, metricsConfig).as[Metrics])
      .withSplitOffsets(writer.getStripes.asScala.map(stripe => Long.box(stripe.getOffset)).asJava)
      .build()
  }
}

private object IcebergOrcFile {

  /** The two copies of the library have the same interface. */
  def sizeOf(stripe: OrcStripe): shaded.StripeInformation = {
    val size = Foreign(new StripeSize(stripe))
    Foreign
      .ofClass(classOf[shaded.StripeInformation])
      .implement(size) { case (getter, _) => size.selectDynamic(getter) }
      .as[shaded.StripeInformation]
  }
}
