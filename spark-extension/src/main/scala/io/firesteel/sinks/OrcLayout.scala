package io.firesteel.sinks

import scala.util.Try

import org.apache.hadoop.conf.Configuration
import org.apache.orc.OrcConf._
import org.apache.orc.impl.WriterImpl
import org.apache.orc.{CompressionKind, OrcConf, OrcFile, TypeDescription}

import io.firesteel.proto.{Codec, OrcLocalTimes, OrcWrite}
import io.firesteel.runtime.FragmentBuilder
import io.firesteel.sources.orc.OrcSettings

/** What ORC's library would make of a schema and its settings. */
private[firesteel] final class OrcLayout(schema: => TypeDescription, settings: Configuration) {
  import OrcLayout._

  /** The options of the library's writer, with the size of blocks that it would settle on. */
  lazy val options: OrcFile.WriterOptions = {
    val options = OrcFile.writerOptions(settings).setSchema(schema)
    val columns = options.getSchema.getMaximumId + 1
    if (!options.isEnforceBufferSize)
      options.bufferSize(WriterImpl.getEstimatedBufferSize(options.getStripeSize, columns, options.getBufferSize))
    // Before an appended stripe, the library would pad without any limit.
    options.enforceBufferSize().blockPadding(false)
  }

  /** Why the library must write the files. */
  def obstacle: Option[String] =
    if (!Try(hasValidSizes).getOrElse(false)) Some("ORC's settings are not valid")
    else if (!Codecs.contains(options.getCompress.name)) Some(s"the codec ${options.getCompress} has no native form")
    else OrcSettings.changed(settings, Unsupported)

  /** Describes files whose timestamps are in UTC. */
  def describe: OrcWrite.Builder =
    OrcWrite
      .newBuilder()
      .setCodec(Codecs(options.getCompress.name))
      .setLevel(if (options.getCompress == CompressionKind.ZSTD) settings.getInt(ZstdLevel, 3) else DeflateLevel)
      .setBlockBytes(options.getBufferSize)
      .setStripeBytes(options.getStripeSize)
      .setStripeRows(options.getStripeRowCountValue)
      .setRowGroupRows(options.getRowIndexStride)
      .setDictionaryThreshold(DICTIONARY_KEY_SIZE_THRESHOLD.getDouble(settings))

  /** Describes files with Julian dates and local times, as Spark and Hive write them. */
  def describeLocal(builder: FragmentBuilder): OrcWrite.Builder =
    describe.setLocalTimes(
      OrcLocalTimes
        .newBuilder()
        .setCallback(builder.callback(OrcTimes))
        .setStatisticsCallback(builder.callback(ToLocalMillis)))

  private def hasValidSizes: Boolean =
    options.getRowIndexStride >= LeastRowGroupRows && options.getStripeRowCountValue > 0 &&
      options.getStripeSize > 0 && (1 to MostBlockBytes).contains(options.getBufferSize)
}

private object OrcLayout {

  /** The settings with which ORC's writer encodes in other ways. */
  private val Unsupported: Seq[OrcConf] = Seq(
    BLOOM_FILTER_COLUMNS,
    COMPRESSION_STRATEGY,
    DATA_MASK,
    DIRECT_ENCODING_COLUMNS,
    ENABLE_INDEXES,
    ENCODING_STRATEGY,
    ENCRYPTION,
    PROLEPTIC_GREGORIAN,
    WRITE_FORMAT)

  private val Codecs: Map[String, Codec] = Map(
    "NONE" -> Codec.UNCOMPRESSED,
    "ZLIB" -> Codec.DEFLATE,
    "SNAPPY" -> Codec.SNAPPY,
    "LZ4" -> Codec.LZ4_RAW,
    "ZSTD" -> Codec.ZSTD)

  /** ORC's library has this setting since 2.0. */
  private val ZstdLevel: String = "orc.compression.zstd.level"

  /** ORC's library asks zlib for speed. At this level the files are no larger than its own. */
  private val DeflateLevel: Int = 4

  /** ORC's library refuses smaller row groups, and larger blocks. */
  private val LeastRowGroupRows: Int = 1000
  private val MostBlockBytes: Int = (1 << 23) - 1
}
