package io.firesteel.tables.delta

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.Path
import org.apache.spark.sql.Dataset
import org.apache.spark.sql.catalyst.expressions.{Attribute, Expression}
import org.apache.spark.sql.catalyst.trees.TreePattern.CURRENT_LIKE
import org.apache.spark.sql.execution.datasources.FileFormatWriter.OutputSpec
import org.apache.spark.sql.execution.datasources.{BasicWriteJobStatsTracker, FileFormat}
import org.apache.spark.sql.execution.{ProjectExec, QueryExecution, SQLExecution, SparkPlan}
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.types.StructType
import org.apache.spark.util.SerializableConfiguration

import io.firesteel.plan.TypeObstacles
import io.firesteel.reflection.Foreign
import io.firesteel.sinks.ParquetWriteFormat
import io.firesteel.tables.Libraries

/**
 * Stands for one call of a Delta transaction's `writeFiles`. Each step but the encoding is the transaction's own: it
 * shapes the data, names the files, and makes their statistics and actions.
 *
 * @param userOptions an option of `DeltaOptions`
 */
private final class DeltaWrite(transaction: Foreign, input: Dataset[_], userOptions: Foreign, isOptimize: Boolean) {

  private val spark: Foreign = Foreign(input.sparkSession)
  private val conf: SQLConf = input.sparkSession.sessionState.conf
  private val table: Foreign = transaction.deltaLog
  private val metadata: Foreign = transaction.metadata
  private val isDelta3: Boolean = Libraries.deltaVersion(table).startsWith("3.")

  private lazy val format: FileFormat = table.fileFormat(transaction.protocol, metadata).as[FileFormat]

  /** Gives the actions of the new files. */
  def run(moreConstraints: Seq[Foreign]): Seq[Any] = {
    transaction.hasWritten_=(true)
    val (data, partitions) = transaction.performCDCPartition(input).as[(Any, StructType)]
    val (query, columns, generated, identities) =
      transaction.normalizeData(table, userOptions, data).as[(QueryExecution, Seq[Attribute], Seq[Any], Set[String])]
    val keys = transaction.getPartitioningColumns(partitions, columns).as[Seq[Attribute]]
    val constraints =
      delta("constraints.Constraints").getAll(metadata, spark).as[Seq[Any]] ++
        generated ++ moreConstraints.map(_.as[Any])
    if (!isDelta3) delta("constraints.Constraints").validateCheckConstraints(spark, constraints, table, metadata.schema)

    val committer = transaction.getCommitter(table.dataPath)
    val statistics =
      transaction
        .getOptionalStatsTrackerAndStatsCollection(columns, table.dataPath, partitions, data)
        ._1
        .elements
        .headOption
    val identity =
      delta("IdentityColumn")
        .createIdentityColumnStatsTracker(
          spark,
          table.newDeltaHadoopConf,
          table.dataPath,
          metadata.schema,
          transaction.getStatsSchema(columns, partitions)._1,
          transaction.trackHighWaterMarks.as[Option[Any]].getOrElse(identities))
        .elements
        .headOption

    SQLExecution.withNewExecutionId(query, Some("deltaTransactionalWrite")) {
      val trackers = (statistics.toSeq ++ historyTracker ++ identity).map(_.as[Any]).toVector
      write(plan(query.executedPlan, keys, constraints), committer, columns, keys, trackers)
    }

    val added =
      committer.addedStatuses.elements
        .map(withStatistics(_, statistics))
        .filter(_.numLogicalRecords.as[Option[Long]].forall(_ > 0))
    if (added.nonEmpty && !isOptimize)
      transaction.registerPostCommitHook(delta("hooks.AutoCompact"))
    for (tracker <- identity)
      transaction.updatedIdentityHighWaterMarks.appendAll(tracker.highWaterMarks)
    (added ++ committer.changeFiles.elements).map(_.as[Any])
  }

  def obstacle: Option[String] = {
    val stored = StructType(metadata.schema.as[StructType] ++ input.schema)
    Libraries
      .unknownDeltaWriterFeature(transaction.protocol)
      .orElse(Option.when(delta("IcebergCompat").isAnyEnabled(metadata).as[Boolean])(
        "the table is to be read as Iceberg too"))
      .orElse(TypeObstacles.ofFields(stored))
      .orElse(Option.when(metadata.dataSchema.as[StructType].isEmpty)("the table has no data column"))
      .orElse(ParquetWriteFormat.obstacle(stored, options, conf, hadoop(options)))
  }

  /**
   * The plan that Delta's file writer runs. Constraints are checked natively, except in two cases that keep Delta's own
   * checking node: an optimised write, which shuffles the checked rows, and a constraint that reads the current time,
   * which that node fixes.
   */
  private def plan(query: SparkPlan, keys: Seq[Attribute], constraints: Seq[Any]): SparkPlan = {
    val rows = transaction.convertEmptyToNullIfNeeded(query, keys, constraints).as[SparkPlan]
    val checker = delta("constraints.DeltaInvariantCheckerExec")
    val checks = checker.buildInvariantChecks(rows.output, constraints, spark).as[Seq[Expression]]
    def checked: SparkPlan =
      if (isDelta3) checker.apply(rows, constraints).as[SparkPlan]
      else checker.apply(spark, rows, constraints).as[SparkPlan]
    def unchecked(rows: SparkPlan) = new DeltaWriteFilesExec(rows, format, rows.output, Nil)
    val shuffling = delta("perf.DeltaOptimizedWriterExec")
    rows match {
      case _ if !isOptimize && transaction.shouldOptimizeWrite(userOptions, conf).as[Boolean] =>
        unchecked(shuffling.apply(checked, metadata.partitionColumns, table).as[SparkPlan])
      case _ if checks.exists(_.containsPattern(CURRENT_LIKE)) => unchecked(checked)
      case ProjectExec(columns, _) if rows ne query => new DeltaWriteFilesExec(query, format, columns, checks)
      case _ => new DeltaWriteFilesExec(rows, format, rows.output, checks)
    }
  }

  private def write(
      plan: SparkPlan,
      committer: Foreign,
      columns: Seq[Attribute],
      keys: Seq[Attribute],
      trackers: Seq[Any]): Unit = {
    val output = OutputSpec(table.dataPath.as[Path].toString, Map.empty, columns)
    try
      delta("files.DeltaFileFormatWriter").write(
        spark,
        plan,
        format,
        committer,
        output,
        hadoop(Map.empty),
        keys,
        None,
        trackers,
        options,
        0)
    catch {
      case error: Exception =>
        val violation = delta("schema.InnerInvariantViolationException").unapply(error)
        throw violation.as[Option[Throwable]].getOrElse(error)
    }
  }

  /** The tracker that counts files, bytes and rows for the table's history. */
  private def historyTracker: Option[Foreign] = {
    val setting = delta("sources.DeltaSQLConf").DELTA_HISTORY_METRICS_ENABLED
    Option.when(Foreign(conf).getConf(setting).as[Boolean]) {
      val settings = new SerializableConfiguration(table.newDeltaHadoopConf.as[Configuration])
      val tracker = new BasicWriteJobStatsTracker(settings, BasicWriteJobStatsTracker.metrics)
      transaction.registerSQLMetrics(spark, tracker.driverSideMetrics)
      Foreign(tracker)
    }
  }

  private def withStatistics(file: Foreign, tracker: Option[Foreign]): Foreign =
    tracker.fold(file) { tracker =>
      val json = tracker.recordedStats.as[Map[String, String]].apply(file.toPath.as[Path].getName)
      file.copyWith("stats", json)
    }

  private def hadoop(more: Map[String, String]): Configuration =
    input.sparkSession.sessionState
      .newHadoopConfWithOptions(properties ++ table.options.as[Map[String, String]] ++ more)

  private def properties: Map[String, String] = metadata.configuration.as[Map[String, String]]

  /** What Delta hands to the file format. */
  private lazy val options: Map[String, String] = {
    val sinceDelta4 = Seq("parquet.writer.version", SQLConf.PARQUET_OUTPUT_TIMESTAMP_TYPE.key)
    val passedOn = Seq("maxRecordsPerFile", "compression") ++ (if (isDelta3) Nil else sinceDelta4)
    val chosen = userOptions.elements.flatMap(_.options.as[Map[String, String]]).toMap.filter { case (key, _) =>
      passedOn.exists(key.equalsIgnoreCase)
    }
    val own = chosen + (delta("DeltaOptions").WRITE_PARTITION_COLUMNS.as[String] -> storesKeys.toString)
    if (isDelta3) own
    else own ++ delta("util.TableParquetVersionOption").getWriterOptions(spark, own, properties).as[Map[String, String]]
  }

  /** Whether the files hold the partition columns too. */
  private def storesKeys: Boolean = !isDelta3 && {
    val feature = delta("MaterializePartitionColumnsTableFeature")
    val setting = delta("DeltaConfigs").WRITE_PARTITION_COLUMNS_TO_PARQUET.fromMetaData(metadata)
    transaction.protocol.isFeatureSupported(feature).as[Boolean] || setting.as[Option[Boolean]].getOrElse(true)
  }

  private def delta(name: String): Foreign = table.module(s"org.apache.spark.sql.delta.$name")
}
