package io.firesteel.tables
package delta

import org.apache.hadoop.conf.Configuration
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.delta.actions.Metadata
import org.apache.spark.sql.delta.{DeltaConfigs, DeltaOptions, IcebergCompat, OptimisticTransaction}
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.types.StructType

import io.firesteel.plan.TypeObstacles
import io.firesteel.reflection.Foreign
import io.firesteel.sinks.ParquetWriteFormat
import io.firesteel.tables.delta.DeltaFormat.release

/** What Delta hands to the Parquet format in one write. What came with Delta 4 is called by name. */
private final class FileSettings(
    session: SparkSession,
    transaction: OptimisticTransaction,
    userOptions: Option[DeltaOptions]) {

  private val metadata: Metadata = transaction.metadata

  lazy val options: Map[String, String] = {
    val ofParquet = Seq("parquet.writer.version", SQLConf.PARQUET_OUTPUT_TIMESTAMP_TYPE.key)
    val passedOn =
      Seq(DeltaOptions.MAX_RECORDS_PER_FILE, DeltaOptions.COMPRESSION) ++ ofParquet.filter(_ => release.isAtLeast(4, 3))
    val stated = userOptions.toSeq.flatMap(Foreign(_).options.as[Map[String, String]])
    val chosen = stated.filter { case (key, _) => passedOn.exists(key.equalsIgnoreCase) }
    val own = chosen.toMap + (DeltaOptions.WRITE_PARTITION_COLUMNS -> storesKeys.toString)
    own ++ DeltaVariants.options(metadata) ++ (if (release.isAtLeast(4, 3)) versionOptions(own) else Nil)
  }

  def hadoop: Configuration = hadoopWith(Map.empty)

  /** Why Delta must write rows of this schema. */
  def obstacle(schema: StructType): Option[String] = {
    val stored = StructType(metadata.schema ++ schema)
    TableFeatures
      .obstacleToWriting(transaction.protocol.writerFeatureNames)
      .orElse(Option.when(IcebergCompat.isAnyEnabled(metadata))("the table is to be read as Iceberg too"))
      .orElse(TypeObstacles.ofFields(stored))
      .orElse(Option.when(metadata.dataSchema.isEmpty)("the table has no data column"))
      .orElse(ParquetWriteFormat.obstacle(stored, options, session.sessionState.conf, hadoopWith(options)))
  }

  private def hadoopWith(more: Map[String, String]): Configuration =
    session.sessionState.newHadoopConfWithOptions(metadata.configuration ++ transaction.deltaLog.options ++ more)

  private def versionOptions(own: Map[String, String]): Map[String, String] =
    Foreign(transaction)
      .module("org.apache.spark.sql.delta.util.TableParquetVersionOption")
      .getWriterOptions(session, own, metadata.configuration)
      .as[Map[String, String]]

  /** Whether the files hold the partition columns too. */
  private def storesKeys: Boolean = {
    def setting = Foreign(DeltaConfigs).WRITE_PARTITION_COLUMNS_TO_PARQUET.fromMetaData(metadata).as[Option[Boolean]]
    transaction.protocol.writerFeatureNames.contains("materializePartitionColumns") ||
    release.isAtLeast(4, 4) && setting.getOrElse(true)
  }
}
