package io.firesteel.sources.hive

import com.google.protobuf.ByteString
import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.Path
import org.apache.hadoop.mapred.{FileInputFormat, FileSplit, JobConf}
import org.apache.spark.broadcast.Broadcast
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.catalog.HiveTableRelation
import org.apache.spark.sql.catalyst.expressions.{Attribute, AttributeSet, Cast, Literal}
import org.apache.spark.sql.catalyst.types.DataTypeUtils.fromAttributes
import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.hive.firesteel.{HiveStorage, SparkHive}
import org.apache.spark.util.SerializableConfiguration

import io.firesteel.bridge.{Fields, RowChunks, Types}
import io.firesteel.expressions.records.RecordOptions.{require, requireColumns}
import io.firesteel.plan.TypeObstacles
import io.firesteel.proto
import io.firesteel.proto.ScanColumn.Role
import io.firesteel.runtime.FragmentBuilder
import io.firesteel.sources.storage.{HadoopSettings, LocalFiles, ReadPattern}
import io.firesteel.sources.{ScanSource, Splits}

/** How the files of one of Hive's formats are read natively. To add one, list it in `HiveSource.formats`. */
private[hive] trait HiveFormat extends Serializable {
  def standsFor(storage: HiveStorage): Boolean

  def readPattern: ReadPattern

  /** Why Hive's own reader must read this storage. */
  def obstacle(storage: HiveStorage, columns: Seq[Attribute], job: Configuration): Option[String]

  /** Whether a partition of this format is read with the same settings as its table. */
  def isAlike(table: HiveStorage, partition: HiveStorage): Boolean = true

  /** Why Hive's own reader must read this split. This is asked in its task. */
  def obstacle(split: FileSplit): Option[String]

  def describe(
      storage: HiveStorage,
      columns: Seq[Attribute],
      hadoop: Broadcast[SerializableConfiguration],
      scan: proto.Scan.Builder,
      builder: FragmentBuilder): Unit
}

/**
 * A table that Spark reads with Hive's own classes. Spark prunes its partitions, and Hadoop cuts the splits. The format
 * of the table is read natively, and a partition that is stored in another way is left to Hive's reader.
 */
private[firesteel] final class HiveSource private (
    plan: SparkPlan,
    relation: HiveTableRelation,
    storage: HiveStorage,
    format: HiveFormat)
    extends ScanSource {

  private val (constants, stored) = plan.output.partition(AttributeSet(relation.partitionCols).contains)

  private lazy val hadoop: Configuration = plan.session.sessionState.newHadoopConf()
  private lazy val broadcast: Broadcast[SerializableConfiguration] =
    HadoopSettings.broadcast(plan.session.sparkContext, hadoop)

  override def obstacle: Option[String] = {
    val context = plan.session.sparkContext.getConf
    val ignoresDamage = plan.conf.ignoreCorruptFiles || context.getBoolean("spark.files.ignoreCorruptFiles", false)
    val checked = for {
      _ <- require(!ignoresDamage, "ignoreCorruptFiles is set")
      _ <- require(storage.properties.getProperty("storage_handler") == null, "the table has a storage handler")
      _ <- require(plan.output.distinct.size == plan.output.size, "a column is read twice")
      _ <- requireColumns(fromAttributes(stored))(_ => true)
    } yield ()
    checked.left.toOption
      .orElse(TypeObstacles.ofFields(fromAttributes(stored)))
      .orElse(format.obstacle(storage, stored, hadoop))
  }

  override def describe(scan: proto.Scan.Builder, builder: FragmentBuilder): Unit = {
    for ((column, field) <- plan.output.zip(plan.schema))
      if (constants.contains(column)) scan.addColumnsBuilder().setRole(Role.CONSTANT)
      else scan.addColumnsBuilder().setField(Fields.toProto(field))
    format.describe(storage, stored, broadcast, scan, builder)
  }

  override def readPattern: ReadPattern = format.readPattern

  override def splits(): Splits = {
    val rows = plan.execute()
    val partitions =
      if (relation.isPartitioned) SparkHive.partitionsOf(plan).groupBy(_.location) else Map.empty[Path, Nothing]
    val folders = SparkHive.jobsOf(rows).toVector.map { job =>
      for {
        settings <- job.toRight("the files are read through Hadoop's newer API")
        _ <- format.obstacle(storage, stored, settings).toLeft(())
        values <-
          if (!relation.isPartitioned) Right(Nil)
          else
            partitions.getOrElse(inputFolder(settings), Nil) match {
              case Seq(only) if isLikeTable(only.storage, settings) => Right(only.values)
              case _ => Left("the partition is not stored as its table is, or shares its folder")
            }
      } yield constantsOf(values)
    }
    new HiveSplits(rows, folders, format, LocalFiles.access(hadoop, rows.context.isLocal), broadcast)
  }

  private def inputFolder(job: Configuration): Path = FileInputFormat.getInputPaths(job.asInstanceOf[JobConf]).head

  private def isLikeTable(partition: HiveStorage, job: Configuration): Boolean =
    format.standsFor(partition) && format.obstacle(partition, stored, job).isEmpty && format.isAlike(storage, partition)

  private def constantsOf(values: Seq[String]): ByteString = {
    val row = constants.map { column =>
      val value = values(relation.partitionCols.indexWhere(_.exprId == column.exprId))
      Cast(Literal(value), column.dataType, Some(plan.conf.sessionLocalTimeZone)).eval()
    }
    ByteString.copyFrom(RowChunks.write(Seq(InternalRow.fromSeq(row)), Types.of(constants)))
  }
}

private[firesteel] object HiveSource {
  private val formats: Seq[HiveFormat] = Seq(HiveText, HiveOrc, HiveParquet)

  def of(scan: SparkPlan): Either[String, ScanSource] = {
    val storage = SparkHive.storageOf(scan)
    formats
      .find(_.standsFor(storage))
      .map(new HiveSource(scan, SparkHive.relationOf(scan), storage, _))
      .toRight(
        s"tables with ${storage.serde.split('.').last} and ${storage.inputFormat.split('.').last} are read by Hive")
  }
}
