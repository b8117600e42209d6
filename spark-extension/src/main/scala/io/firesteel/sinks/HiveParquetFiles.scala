package io.firesteel.sinks

import java.util.concurrent.TimeUnit.DAYS

import scala.jdk.CollectionConverters._
import scala.util.Try

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat
import org.apache.hadoop.hive.ql.io.parquet.convert.HiveSchemaConverter
import org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe
import org.apache.hadoop.hive.ql.io.parquet.timestamp.NanoTimeUtils
import org.apache.hadoop.hive.ql.plan.TableDesc
import org.apache.hadoop.hive.serde2.io.DateWritable
import org.apache.hadoop.mapreduce.TaskAttemptContext
import org.apache.parquet.hadoop.ParquetOutputFormat
import org.apache.parquet.hadoop.api.WriteSupport.WriteContext
import org.apache.parquet.hadoop.util.HadoopOutputFile
import org.apache.parquet.schema.MessageType
import org.apache.spark.sql.catalyst.expressions.{Attribute, NamedExpression}
import org.apache.spark.sql.catalyst.types.DataTypeUtils.fromAttributes
import org.apache.spark.sql.catalyst.util.{DateTimeUtils, RebaseDateTime}
import org.apache.spark.sql.types.{DateType, StringType, StructType, TimestampType}

import io.firesteel.bridge.{Fields, Rebasing}
import io.firesteel.proto
import io.firesteel.runtime.FragmentBuilder
import io.firesteel.sources.hive.HiveDates

/** The files of a table that is `STORED AS PARQUET`, if Spark does not convert it. Hive's converter gives the schema. */
private final case class HiveParquetFiles(table: HiveInsert) extends FileCreator {
  def encoder(data: Seq[Attribute], job: Configuration): Either[String, FileEncoder] = {
    val rows = fromAttributes(data)
    def hasDates = rows.flatMap(Fields.leaves).exists(_.dataType == DateType)
    settings(job).obstacle
      .orElse(Option.when(Try(settings(job).describe).isFailure)("the table's codec has no native form"))
      .orElse(Option.when(hasDates && !HiveDates.areKept)("Hive's writer moves some dates in this time zone"))
      .toLeft(new FileEncoder {
        override def columns: Seq[NamedExpression] = data

        override def describe(job: Configuration, write: proto.FileWrite.Builder, builder: FragmentBuilder): Unit = {
          write.getColumnsBuilderList.asScala.foreach(HiveParquetFiles.makeOptional)
          write.setParquet(describeFiles(rows, settings(job), builder))
        }

        override def creator: FileCreator = HiveParquetFiles.this
      })
  }

  override def create(path: String, context: TaskAttemptContext): OutputFile = {
    val destination = HadoopOutputFile.fromPath(OutputPaths(path), context.getConfiguration)
    new ParquetFile(
      destination,
      new WriteContext(schema, Map.empty[String, String].asJava),
      settings(context.getConfiguration))
  }

  private def settings(job: Configuration): ParquetSettings = new ParquetSettings(table.settings(job))

  private def schema: MessageType = HiveSchemaConverter.convert(table.names.asJava, table.types.asJava)

  private def describeFiles(
      rows: StructType,
      settings: ParquetSettings,
      builder: FragmentBuilder): proto.ParquetWrite.Builder = {
    val (parquet, toJulian) = (settings.describe, builder.callback(HiveParquetTimes))
    for ((column, field) <- schema.getColumns.asScala.zip(rows.flatMap(Fields.leaves))) {
      val leaf = ParquetWriteFormat.describeLeaf(column, settings)
      if (field.dataType == DateType || field.dataType == TimestampType) leaf.setRebaseCallback(toJulian)
      parquet.addLeaves(leaf.setMendsStrings(field.dataType.isInstanceOf[StringType]))
    }
    parquet
  }
}

private object HiveParquetFiles {
  val TableProperties: Set[String] =
    Set(ParquetOutputFormat.BLOCK_SIZE, ParquetOutputFormat.COMPRESSION, ParquetOutputFormat.ENABLE_DICTIONARY)

  def standsFor(table: TableDesc): Boolean =
    table.getSerdeClassName == classOf[ParquetHiveSerDe].getName &&
      table.getOutputFileFormatClass == classOf[MapredParquetOutputFormat]

  private def makeOptional(field: proto.Field.Builder): Unit =
    field.setRequired(false).getChildrenBuilderList.asScala.foreach(makeOptional)
}

/** Converts old dates and timestamps with Spark's code and then Hive's. */
private object HiveParquetTimes extends Rebasing {
  private val JulianDayOfEpoch: Long = 2440588

  override protected def days: Int => Int =
    day => DateWritable.dateToDays(new DateWritable(RebaseDateTime.rebaseGregorianToJulianDays(day)).get)

  override protected def micros(zone: Option[String]): Long => Long = micros => {
    val stored = NanoTimeUtils.getNanoTime(DateTimeUtils.toJavaTimestamp(micros), false)
    DAYS.toMicros(stored.getJulianDay - JulianDayOfEpoch) + stored.getTimeOfDayNanos / 1000
  }
}
