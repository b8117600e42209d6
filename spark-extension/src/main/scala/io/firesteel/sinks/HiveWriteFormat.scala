package io.firesteel.sinks

import scala.jdk.CollectionConverters._

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.hive.ql.plan.{FileSinkDesc, TableDesc}
import org.apache.hadoop.hive.serde2.typeinfo.{TypeInfo, TypeInfoUtils}
import org.apache.spark.sql.catalyst.expressions.Attribute
import org.apache.spark.sql.catalyst.types.DataTypeUtils.fromAttributes
import org.apache.spark.sql.execution.datasources.{FileFormat, WriteFilesExec}
import org.apache.spark.sql.hive.execution.HiveOptions

import io.firesteel.bridge.Types
import io.firesteel.expressions.records.RecordOptions.require
import io.firesteel.reflection.PrivateMembers.HiveSinks
import io.firesteel.sources.hive.HiveClasses

/** Inserts into the tables that Spark writes with Hive's own classes. */
private object HiveWriteFormat extends WriteFormat {
  override def standsFor(format: FileFormat): Boolean = HiveClasses.isFormat(format)

  override def encoder(write: WriteFilesExec, data: Seq[Attribute]): Either[String, FileEncoder] =
    HiveSinks.obstacle.toLeft(()).flatMap(_ => HiveInsert.encoder(write, data))
}

/**
 * The columns of a table of ORC or Parquet files, in Hive's terms.
 *
 * @param overrides those of the table's properties that the format's library prefers to the job's settings
 */
private final case class HiveInsert(names: Seq[String], types: Seq[TypeInfo], overrides: Map[String, String]) {
  def settings(job: Configuration): Configuration = {
    val merged = new Configuration(job)
    overrides.foreach { case (key, value) => merged.set(key, value) }
    merged
  }
}

private object HiveInsert {
  def encoder(write: WriteFilesExec, data: Seq[Attribute]): Either[String, FileEncoder] = {
    val sink = HiveSinks.descriptionOf(write.fileFormat).asInstanceOf[FileSinkDesc]
    val table = sink.getTableInfo
    def job: Configuration = {
      val job = write.session.sessionState.newHadoopConf()
      HiveOptions.getHiveWriteCompression(table, write.conf).foreach { case (key, codec) => job.set(key, codec) }
      job
    }
    if (table.getProperties.getProperty("storage_handler") != null) Left("the table has a storage handler")
    else if (HiveTextFiles.standsFor(table)) HiveTextFiles.encoder(sink, data)
    else if (HiveOrcFiles.standsFor(table))
      of(table, data, _.startsWith("orc.")).flatMap(HiveOrcFiles(_).encoder(data, job))
    else if (HiveParquetFiles.standsFor(table))
      of(table, data, HiveParquetFiles.TableProperties).flatMap(HiveParquetFiles(_).encoder(data, job))
    else Left(s"tables with ${table.getSerdeClassName.split('.').last} are written by Hive")
  }

  private def of(table: TableDesc, data: Seq[Attribute], overrides: String => Boolean): Either[String, HiveInsert] = {
    val properties = table.getProperties.asScala.toMap
    val names = properties("columns").split(properties.getOrElse("column.name.delimiter", ",")).toVector
    val types = TypeInfoUtils.getTypeInfosFromTypeString(properties("columns.types")).asScala.toVector
    for {
      _ <- require(names.size == data.size && types.size == data.size, "the query has other columns than the table")
      _ <- require(!Types.holdsMap(fromAttributes(data)), "Hive's writer reorders the keys of a map")
      _ <- require(!types.exists(_.getTypeName.contains("char(")), "Hive's writer fits strings to their type's length")
      _ <- require(
        !types.exists(_.getTypeName.matches(".*\\b(void|uniontype|interval_\\w+)\\b.*")),
        "a column has a type that only Hive writes")
    } yield HiveInsert(names, types, properties.filter { case (key, value) => overrides(key) && value.nonEmpty })
  }
}
