package io.firesteel.sources.hive

import java.util.Locale

import scala.jdk.CollectionConverters._

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.hive.ql.io.orc.{OrcInputFormat, OrcSerde, OrcSplit}
import org.apache.hadoop.hive.serde2.typeinfo.TypeInfoUtils
import org.apache.hadoop.mapred.FileSplit
import org.apache.orc.impl.SchemaEvolution
import org.apache.orc.{Reader, TypeDescription}
import org.apache.spark.broadcast.Broadcast
import org.apache.spark.sql.catalyst.expressions.Attribute
import org.apache.spark.sql.hive.firesteel.HiveStorage
import org.apache.spark.sql.types.DataType
import org.apache.spark.util.SerializableConfiguration

import io.firesteel.bridge.Types
import io.firesteel.expressions.records.RecordOptions.require
import io.firesteel.proto
import io.firesteel.runtime.FragmentBuilder
import io.firesteel.sources.orc.{OrcFooter, OrcFooters, OrcFormat, OrcMatch, OrcMatcher, OrcSettings}
import io.firesteel.sources.storage.ReadPattern

/** Tables that are `STORED AS ORC`, if Spark does not convert them. It then pushes no filters. */
private object HiveOrc extends HiveFormat {
  override def standsFor(storage: HiveStorage): Boolean =
    storage.serde == classOf[OrcSerde].getName && storage.inputFormat == classOf[OrcInputFormat].getName

  override def readPattern: ReadPattern = ReadPattern.FromFooter

  override def obstacle(storage: HiveStorage, columns: Seq[Attribute], job: Configuration): Option[String] =
    if (storage.properties.getProperty("transactional", "").equalsIgnoreCase("true") || job.getBoolean(
        "hive.transactional.table.scan",
        false)) Some("the table is transactional")
    else if (columns.exists(column => Types.holdsMap(column.dataType))) Some("Hive's reader reorders the keys of a map")
    else OrcFormat.unsupportedSetting(job)

  override def obstacle(split: FileSplit): Option[String] = split match {
    case own: OrcSplit if own.isOriginal && own.hasBase && own.getDeltas.isEmpty => None
    case _ => Some("the split is transactional")
  }

  override def describe(
      storage: HiveStorage,
      columns: Seq[Attribute],
      hadoop: Broadcast[SerializableConfiguration],
      scan: proto.Scan.Builder,
      builder: FragmentBuilder): Unit = {
    val names = storage.properties.getProperty("columns").split(',').toVector
    val types = TypeInfoUtils.getTypeInfosFromTypeString(storage.properties.getProperty("columns.types")).asScala
    val wanted = columns.map(column => (names.indexWhere(_.equalsIgnoreCase(column.name)), column.dataType)).toVector
    val matcher = new HiveOrcMatcher(names, types.map(_.getTypeName).toVector, wanted)
    scan.getOrcBuilder.setCallback(builder.callback(OrcFooters(matcher, OrcSettings.of(hadoop.value.value))))
  }
}

/**
 * Accepts the files whose columns are the first of their table, so that it does not matter whether Hive matches them by
 * name or by position.
 *
 * @param wanted the position and the type of each column that is read
 */
private final class HiveOrcMatcher(names: Seq[String], types: Seq[String], wanted: Seq[(Int, DataType)])
    extends OrcMatcher {
  override def apply(footer: OrcFooter, settings: Configuration): Either[String, OrcMatch] = {
    val file = footer.schema
    val (fileNames, stored) = (file.getFieldNames.asScala.toVector, file.getChildren.asScala.toVector)
    val isUnnamed = fileNames.forall(_.matches("_col\\d+"))
    val hasTableNames = isUnnamed || fileNames.zip(names).forall { case (own, table) => own.equalsIgnoreCase(table) }
    val hasTableTypes = stored.zip(types).forall { case (own, table) => own.toString.equalsIgnoreCase(table) }
    val readTypes =
      wanted.flatMap { case (position, _) => stored.lift(position) }.map(_.toString.toLowerCase(Locale.ROOT))
    // Each type is read as itself, except that a string of limited length is a string.
    val read = TypeDescription.fromString(file.toString.replaceAll("varchar\\(\\d+\\)", "string"))
    for {
      _ <- require(stored.nonEmpty && stored.size <= names.size, "the file has no columns, or more than its table")
      _ <- require(
        hasTableNames && hasTableTypes && wanted.forall(_._1 >= 0),
        "the file has other columns than its table")
      _ <- require(
        !readTypes.exists(_.contains("date")) || HiveDates.areKept,
        "Hive's reader moves some dates in this time zone")
      evolution = new SchemaEvolution(file, read, new Reader.Options(settings))
      columns <- OrcMatcher.all(wanted.map {
        case (position, _) if position >= stored.size => Right(OrcMatcher.Missing)
        case (position, of) => OrcMatcher.column(evolution, read.getChildren.get(position), of)
      })
    } yield OrcMatch(columns, None)
  }
}
