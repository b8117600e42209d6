package io.firesteel.sinks

import java.util.Locale

import scala.jdk.CollectionConverters._
import scala.util.Try

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.mapreduce.TaskAttemptContext
import org.apache.parquet.column.ColumnDescriptor
import org.apache.parquet.hadoop.util.HadoopOutputFile
import org.apache.parquet.schema.LogicalTypeAnnotation.{
  TimeLogicalTypeAnnotation,
  TimeUnit,
  TimestampLogicalTypeAnnotation
}
import org.apache.spark.SparkContext
import org.apache.spark.sql.catalyst.expressions.{Attribute, NamedExpression}
import org.apache.spark.sql.catalyst.types.DataTypeUtils.fromAttributes
import org.apache.spark.sql.execution.datasources.parquet.{
  ParquetFileFormat,
  ParquetOptions,
  ParquetWriteSupport,
  SparkToParquetSchemaConverter
}
import org.apache.spark.sql.execution.datasources.{DataSourceUtils, FileFormat, WriteFilesExec}
import org.apache.spark.sql.internal.{LegacyBehaviorPolicy, SQLConf}
import org.apache.spark.sql.types._

import io.firesteel.bridge.{Fields, Rebasing, Types}
import io.firesteel.proto
import io.firesteel.proto.ParquetLeaf
import io.firesteel.proto.ParquetLeaf.Storage
import io.firesteel.runtime.FragmentBuilder
import io.firesteel.sources.storage.HadoopSettings

/** Spark's own converter gives the schema, so every annotation, layout and field id is Spark's. */
private[firesteel] object ParquetWriteFormat extends WriteFormat {
  private val ForcedShredding: String = "spark.sql.variant.forceShreddingSchemaForTest"

  override def standsFor(format: FileFormat): Boolean = format.getClass == classOf[ParquetFileFormat]

  override def encoder(write: WriteFilesExec, data: Seq[Attribute]): Either[String, FileEncoder] =
    obstacle(fromAttributes(data), write.options, write.conf, hadoopOf(write)).toLeft(new FileEncoder {
      private val files: ParquetColumns = ParquetColumns(fromAttributes(data), write.options, write.conf)

      override def columns: Seq[NamedExpression] = data

      override def describe(job: Configuration, write: proto.FileWrite.Builder, builder: FragmentBuilder): Unit =
        write.setParquet(describeFiles(files, job, builder))

      override def creator: FileCreator = files.creator
    })

  private def hadoopOf(write: WriteFilesExec): Configuration =
    write.session.sessionState.newHadoopConfWithOptions(write.options)

  def obstacle(
      data: StructType,
      options: Map[String, String],
      conf: SQLConf,
      hadoop: => Configuration): Option[String] = {
    def codec = Try(new ParquetOptions(options, conf).compressionCodecClassName)
    data
      .find(Fields.leaves(_).exists(leaf => !isEncoded(leaf.dataType)))
      .map(column => s"the column ${column.name} has the type ${column.dataType.simpleString}")
      .orElse(Option.unless(codec.map(proto.Codec.valueOf).isSuccess)(
        s"the codec ${codec.getOrElse("that is named")} has no native form"))
      .orElse(Option.when(ParquetColumns.haveVariants(data) && conf.getConfString(ForcedShredding, "").nonEmpty)(
        s"$ForcedShredding is set"))
      .orElse(new ParquetSettings(hadoop).obstacle)
  }

  private def isEncoded(of: DataType): Boolean = of != NullType && of != CalendarIntervalType

  def describeFiles(files: ParquetColumns, job: Configuration, builder: FragmentBuilder): proto.ParquetWrite.Builder = {
    val parquet = new ParquetSettings(job).describe
    val rebasings =
      Seq(true, false).map(isInt96 => isInt96 -> rebasing(isInt96, builder.sparkContext).map(builder.callback)).toMap
    if (files.areShredded) {
      val layouts = VariantLayouts(files.data, HadoopSettings.broadcast(builder.sparkContext, job), rebasings)
      parquet.setLayoutCallback(builder.callback(layouts))
    } else {
      val layout = describeLayout(files.data, job, rebasings)
      if (ParquetColumns.haveVariants(files.data)) parquet.setLayout(layout)
      else parquet.addAllLeaves(layout.getLeavesList)
    }
  }

  /** @param rebasings the callbacks that convert old dates and timestamps, by whether they are stored as INT96 */
  private[sinks] def describeLayout(
      data: StructType,
      job: Configuration,
      rebasings: Map[Boolean, Option[Long]]): proto.ParquetLayout.Builder = {
    val (settings, stored) = (new ParquetSettings(job), ParquetColumns.asStored(data, Seq("value", "metadata")))
    val columns = new SparkToParquetSchemaConverter(job).convert(data).getColumns.asScala.toVector
    val layout = proto.ParquetLayout.newBuilder()
    stored.foreach(field => layout.addColumns(Fields.toProto(field)).addTypes(Types.toProto(field.dataType)))
    for ((column, field) <- columns.zip(stored.flatMap(Fields.leaves))) {
      val leaf = describeLeaf(column, settings)
      if (field.dataType == DateType || field.dataType == TimestampType)
        rebasings(leaf.getStorage == Storage.INT96).foreach(leaf.setRebaseCallback)
      layout.addLeaves(leaf)
    }
    layout
  }

  def describeLeaf(column: ColumnDescriptor, settings: ParquetSettings): ParquetLeaf.Builder = {
    val stored = column.getPrimitiveType
    // Spark counts timestamps in microseconds, and times in nanoseconds.
    val isCoarse = stored.getLogicalTypeAnnotation match {
      case timestamp: TimestampLogicalTypeAnnotation => timestamp.getUnit == TimeUnit.MILLIS
      case time: TimeLogicalTypeAnnotation => time.getUnit == TimeUnit.MICROS
      case _ => false
    }
    ParquetLeaf
      .newBuilder()
      .setStorage(Storage.valueOf(stored.getPrimitiveTypeName.name))
      .setWidth(stored.getTypeLength)
      .setIsCoarse(isCoarse)
      .setHasDictionary(settings.hasDictionary(column))
      .setBloomFilterBytes(settings.bloomFilterBytes(column))
  }

  private def rebasing(isInt96: Boolean, spark: SparkContext): Option[Rebasing] = {
    val (kind, name) = if (isInt96) ("int96", "Parquet INT96") else ("datetime", "Parquet")
    // The tasks label the file by the settings as the query began, which may have changed since.
    val keys = Seq("parquet", "legacy.parquet").map(part => s"spark.sql.$part.${kind}RebaseModeInWrite")
    val mode =
      keys
        .flatMap(key => Option(spark.getLocalProperty(key)))
        .headOption
        .getOrElse(new SQLConf().getConfString(keys.head))
        .toUpperCase(Locale.ROOT)
    Option.when(mode != "CORRECTED")(ToJulian(mode, name))
  }
}

private[firesteel] object ParquetFiles extends FileCreator {
  override def create(path: String, context: TaskAttemptContext): OutputFile = open(path, context.getConfiguration)

  def open(path: String, job: Configuration): OutputFile = {
    val destination = HadoopOutputFile.fromPath(OutputPaths(path), job)
    new ParquetFile(destination, new ParquetWriteSupport().init(job), new ParquetSettings(job))
  }
}

/** In the mode `EXCEPTION`, Spark's functions throw for each value that native code asks about. */
private final case class ToJulian(mode: String, formatName: String) extends Rebasing {
  private def policy: LegacyBehaviorPolicy.Value = LegacyBehaviorPolicy.withName(mode)

  override protected def days: Int => Int =
    WriterError.marking(DataSourceUtils.createDateRebaseFuncInWrite(policy, formatName))

  override protected def micros(zone: Option[String]): Long => Long =
    WriterError.marking(DataSourceUtils.createTimestampRebaseFuncInWrite(policy, formatName))
}
