package io.firesteel.tables
package iceberg

import scala.jdk.CollectionConverters._
import scala.util.Try

import org.apache.hadoop.conf.Configuration
import org.apache.iceberg.Schema
import org.apache.iceberg.io.OutputFile
import org.apache.iceberg.parquet.ParquetSchemaUtil
import org.apache.iceberg.shaded.org.apache.parquet.schema.{MessageType => ShadedType}
import org.apache.iceberg.spark.SparkSchemaUtil
import org.apache.parquet.hadoop.ParquetOutputFormat._
import org.apache.parquet.schema.{GroupType, MessageType, MessageTypeParser}

import io.firesteel.bridge.Types
import io.firesteel.proto
import io.firesteel.sinks.{ParquetColumns, ParquetSettings, ParquetWriteFormat}

/** What Iceberg's Parquet files look like: their schema, and their settings in parquet-java's terms. */
private final class IcebergParquetLayout(val schema: Schema, properties: Map[String, String]) extends DataFileLayout {
  import IcebergParquetLayout._

  /** The library has its own copy of parquet-java, under other names. */
  val shadedType: ShadedType = ParquetSchemaUtil.convert(schema, "table")

  lazy val parquetType: MessageType = MessageTypeParser.parseMessageType(shadedType.toString)

  lazy val settings: ParquetSettings = {
    val conf = new Configuration(false)
    for (key <- PassedOn; value <- properties.get(key)) conf.set(key, value)
    for ((key, value) <- Defaults ++ properties; translated <- translate(key))
      conf.set(translated, value)
    conf.setInt(MAX_PADDING_BYTES, 0)
    conf.setInt(STATISTICS_TRUNCATE_LENGTH, Int.MaxValue)
    new ParquetSettings(conf)
  }

  override def obstacle: Option[String] = {
    def isKnown(key: String) = translate(key).isDefined || Irrelevant(key.stripPrefix(Prefix))
    def unknownSetting = properties.keys.find(key => key.startsWith(Prefix) && !isKnown(key))
    def shreds = properties.get(Prefix + "shred-variants").exists("true".equalsIgnoreCase)
    Option
      .when(hasVariants && shreds)("Iceberg shreds variants by rules of its own")
      .orElse(Option.when(Try(parquetType).isFailure)("Spark's Parquet library does not know a type of the table"))
      .orElse(repeatedName(parquetType).map(name => s"Iceberg spells several columns as $name"))
      .orElse(unknownSetting.map(key => s"$key is set"))
      .orElse(settings.obstacle)
      .orElse(Option
        .when(Try(settings.describe).isFailure)(s"the codec ${properties.getOrElse(Codec, "")} has no native form"))
  }

  override def describe(files: proto.FileWrite.Builder): Unit = {
    val leaves = parquetType.getColumns.asScala.map(ParquetWriteFormat.describeLeaf(_, settings).build()).asJava
    val parquet = settings.describe
    if (hasVariants) {
      val types = ParquetColumns.asStored(SparkSchemaUtil.convert(schema), IcebergColumn.VariantParts)
      parquet.getLayoutBuilder
        .addAllColumns(IcebergColumn.all(schema).map(_.toStoredField).asJava)
        .addAllTypes(types.map(field => Types.toProto(field.dataType)).asJava)
        .addAllLeaves(leaves)
    } else parquet.addAllLeaves(leaves)
    files.setParquet(parquet)
  }

  override def create(output: OutputFile): IcebergFile = new IcebergParquetFile(output, this)

  private def hasVariants: Boolean = IcebergColumn.all(schema).exists(_.hasVariants)

  /** Iceberg escapes the characters that Avro forbids in a name, and the result may equal another column's name. */
  private def repeatedName(group: GroupType): Option[String] = {
    val fields = group.getFields.asScala
    val names = fields.map(_.getName)
    val inner = fields.filterNot(_.isPrimitive).flatMap(field => repeatedName(field.asGroupType))
    (names.diff(names.distinct) ++ inner).headOption
  }

  private def translate(key: String): Option[String] = key.stripPrefix(Prefix) match {
    case _ if !key.startsWith(Prefix) => None
    case setting if isNewerThanLibrary(setting) => None
    case "compression-level" if properties.get(Codec).exists("zstd".equalsIgnoreCase) => Some(ParquetSettings.ZstdLevel)
    case OfColumn(setting, column) => ForColumns.get(setting).map(_ + "#" + pathOf(column))
    case setting => ForFiles.get(setting)
  }

  private def pathOf(name: String): String =
    parquetType.getColumns.asScala
      .find(leaf => Option(leaf.getPrimitiveType.getId).exists(id => schema.findColumnName(id.intValue) == name))
      .fold("")(_.getPath.mkString("."))
}

private object IcebergParquetLayout {
  private val Prefix: String = "write.parquet."
  private val Codec: String = Prefix + "compression-codec"
  private val OfColumn = """([^.]+)\.column\.(.+)""".r

  /** Of parquet-java's own settings among a table's properties, Iceberg ignores all others. */
  private val PassedOn: Seq[String] = Seq(COLUMN_INDEX_TRUNCATE_LENGTH, ENABLE_DICTIONARY, ParquetSettings.ZstdLevel)

  /** Iceberg's defaults, where they differ from parquet-java's. */
  private val Defaults: Map[String, String] = Map(Codec -> "gzip", Prefix + "dict-size-bytes" -> (2 << 20).toString)

  private val ForFiles: Map[String, String] = Map(
    "bloom-filter-max-bytes" -> BLOOM_FILTER_MAX_BYTES,
    "compression-codec" -> COMPRESSION,
    "dict-size-bytes" -> DICTIONARY_PAGE_SIZE,
    "page-row-limit" -> PAGE_ROW_COUNT_LIMIT,
    "page-size-bytes" -> PAGE_SIZE,
    "page-version" -> WRITER_VERSION,
    "row-group-size-bytes" -> BLOCK_SIZE)

  private val ForColumns: Map[String, String] = Map(
    "bloom-filter-enabled" -> BLOOM_FILTER_ENABLED,
    "bloom-filter-fpp" -> BLOOM_FILTER_FPP,
    "bloom-filter-ndv" -> BLOOM_FILTER_EXPECTED_NDV,
    "dict-encoding-enabled" -> ENABLE_DICTIONARY)

  /** The minor releases of Iceberg 1 that added settings. Earlier ones ignore them. */
  private val AddedIn: Map[String, Int] =
    Map("page-version" -> 11, "bloom-filter-ndv" -> 11, "dict-encoding-enabled" -> 12)

  private def isNewerThanLibrary(setting: String): Boolean =
    AddedIn.get(setting.takeWhile(_ != '.')).exists(!IcebergFormat.release.isAtLeast(1, _))

  /** These concern variants, or only how the library goes about its work. */
  private val Irrelevant: Set[String] = Set(
    "row-group-check-max-record-count",
    "row-group-check-min-record-count",
    "shred-variants",
    "variant-inference-buffer-size")
}
