package io.firesteel.sources.hive

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat
import org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe
import org.apache.hadoop.mapred.FileSplit
import org.apache.spark.broadcast.Broadcast
import org.apache.spark.sql.catalyst.expressions.Attribute
import org.apache.spark.sql.catalyst.types.DataTypeUtils.fromAttributes
import org.apache.spark.sql.catalyst.util.CharVarcharUtils
import org.apache.spark.sql.hive.firesteel.HiveStorage
import org.apache.spark.sql.types.DateType
import org.apache.spark.util.SerializableConfiguration

import io.firesteel.bridge.{Fields, Types}
import io.firesteel.proto
import io.firesteel.runtime.FragmentBuilder
import io.firesteel.sources.FromJulian
import io.firesteel.sources.storage.ReadPattern

/** Tables that are `STORED AS PARQUET`, if Spark does not convert them. It then pushes no filters. */
private object HiveParquet extends HiveFormat {
  private val ByPosition: String = "parquet.column.index.access"

  override def standsFor(storage: HiveStorage): Boolean =
    storage.serde == classOf[ParquetHiveSerDe].getName &&
      storage.inputFormat == classOf[MapredParquetInputFormat].getName

  override def readPattern: ReadPattern = ReadPattern.FromFooter

  override def obstacle(storage: HiveStorage, columns: Seq[Attribute], job: Configuration): Option[String] = {
    val schema = fromAttributes(columns)
    def hasDates = schema.flatMap(Fields.leaves).exists(_.dataType == DateType)
    if (storage.properties.getProperty(ByPosition, job.get(ByPosition, "")).equalsIgnoreCase("true"))
      Some(s"$ByPosition is set")
    else if (Types.holdsMap(schema)) Some("Hive's reader drops the repeated keys of a map")
    else if (CharVarcharUtils.hasCharVarchar(CharVarcharUtils.getRawSchema(schema)))
      Some("Hive's reader fits strings to the length of their type")
    else Option.when(hasDates && !HiveDates.areKept)("Hive's reader moves some dates in this time zone")
  }

  /** Hive may convert a partition's values from the types that the table once had. */
  override def isAlike(table: HiveStorage, partition: HiveStorage): Boolean =
    Seq("columns", "columns.types").forall(key =>
      table.properties.getProperty(key) == partition.properties.getProperty(key))

  override def obstacle(split: FileSplit): Option[String] = None

  override def describe(
      storage: HiveStorage,
      columns: Seq[Attribute],
      hadoop: Broadcast[SerializableConfiguration],
      scan: proto.Scan.Builder,
      builder: FragmentBuilder): Unit =
    scan.getParquetBuilder
      .setHasHiveRules(true)
      .setSkipping(proto.ParquetRead.Skipping.getDefaultInstance)
      .setRebaseCallback(builder.callback(FromJulian))
}
