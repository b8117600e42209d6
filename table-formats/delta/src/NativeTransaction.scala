package io.firesteel.tables
package delta

import org.apache.spark.sql.Dataset
import org.apache.spark.sql.catalyst.catalog.CatalogTable
import org.apache.spark.sql.catalyst.expressions.Attribute
import org.apache.spark.sql.catalyst.trees.TreePattern.CURRENT_LIKE
import org.apache.spark.sql.delta.actions.{AddFile, FileAction}
import org.apache.spark.sql.delta.constraints.{Constraint, Constraints, DeltaInvariantCheckerExec}
import org.apache.spark.sql.delta.files.{DeltaFileFormatWriter, TransactionalWrite}
import org.apache.spark.sql.delta.hooks.AutoCompact
import org.apache.spark.sql.delta.perf.DeltaOptimizedWriterExec
import org.apache.spark.sql.delta.schema.InnerInvariantViolationException
import org.apache.spark.sql.delta.sources.DeltaSQLConf
import org.apache.spark.sql.delta.stats.DeltaJobStatisticsTracker
import org.apache.spark.sql.delta.{DeltaLog, DeltaOptions, IdentityColumn, OptimisticTransaction, Snapshot}
import org.apache.spark.sql.execution.datasources.FileFormatWriter.OutputSpec
import org.apache.spark.sql.execution.datasources.{BasicWriteJobStatsTracker, FileFormat, WriteJobStatsTracker}
import org.apache.spark.sql.execution.{ProjectExec, SQLExecution, SparkPlan}
import org.apache.spark.sql.types.StructType
import org.apache.spark.util.SerializableConfiguration

import io.firesteel.plan.Fallback
import io.firesteel.reflection.Foreign
import io.firesteel.tables.delta.DeltaFormat.release

/**
 * A transaction that encodes its files natively. Each other step of `writeFiles` is Delta's own: it shapes the data,
 * names the files, and makes their statistics and actions.
 */
private final class NativeTransaction(
    table: DeltaLog,
    inCatalog: Option[CatalogTable],
    start: Snapshot,
    isWanted: Dataset[_] => Boolean)
    extends OptimisticTransaction(table, inCatalog, start) {

  override def writeFiles(
      input: Dataset[_],
      userOptions: Option[DeltaOptions],
      isOptimize: Boolean,
      constraints: Seq[Constraint]): Seq[FileAction] = {
    def possible: Option[FileWrite] = DeltaTransactions.orReported {
      val settings = new FileSettings(input.sparkSession, this, userOptions)
      settings.obstacle(input.schema).toLeft(new FileWrite(input, userOptions, isOptimize, settings))
    }
    // Files count only once their actions are committed, so Delta may start over.
    val actions = if (isWanted(input)) Fallback.whileRunning(possible.map(_.run(constraints)))(None) else None
    actions.getOrElse(super.writeFiles(input, userOptions, isOptimize, constraints))
  }

  private final class FileWrite(
      input: Dataset[_],
      userOptions: Option[DeltaOptions],
      isOptimize: Boolean,
      settings: FileSettings) {

    private val session = input.sparkSession
    private val format: FileFormat = deltaLog.fileFormat(protocol, metadata)

    def run(moreConstraints: Seq[Constraint]): Seq[FileAction] = {
      hasWritten = true
      val (data, partitions) = performCDCPartition(input)
      val (query, columns, generated, identities) = normalizeData(deltaLog, userOptions, data)
      val keys = getPartitioningColumns(partitions, columns)
      val committer = getCommitter(deltaLog.dataPath)
      val statistics = getOptionalStatsTrackerAndStatsCollection(columns, deltaLog.dataPath, partitions, data)._1
      val constraints = Constraints.getAll(metadata, session) ++ generated ++ moreConstraints
      if (release.isAtLeast(4, 1))
        Foreign(Constraints).validateCheckConstraints(session, constraints, deltaLog, metadata.schema)
      val identity = if (release.isAtLeast(3, 3)) identityTracker(columns, partitions, identities) else None

      SQLExecution.withNewExecutionId(query, Some("deltaTransactionalWrite")) {
        val root = plan(query.executedPlan, keys, constraints)
        val output = OutputSpec(deltaLog.dataPath.toString, Map.empty, columns)
        val trackers: Seq[WriteJobStatsTracker] = statistics.toSeq ++ historyTracker ++ identity
        try
          DeltaFileFormatWriter.write(
            session,
            root,
            format,
            committer,
            output,
            settings.hadoop,
            keys,
            None,
            trackers,
            settings.options)
        catch { case InnerInvariantViolationException(violation) => throw violation }
      }

      val added =
        committer.addedStatuses.toSeq.map(withStatistics(_, statistics)).filter(_.numLogicalRecords.forall(_ > 0))
      if (added.nonEmpty && !isOptimize) registerPostCommitHook(AutoCompact)
      for (tracker <- identity)
        updatedIdentityHighWaterMarks ++= Foreign(tracker).highWaterMarks.as[Iterable[(String, Long)]]
      added ++ committer.changeFiles
    }

    /**
     * The plan that Delta's file writer runs. Constraints are checked natively, except in two cases that keep Delta's
     * own checking node: an optimised write, which shuffles the checked rows, and a constraint that reads the current
     * time, which that node fixes.
     */
    private def plan(query: SparkPlan, keys: Seq[Attribute], constraints: Seq[Constraint]): SparkPlan = {
      val rows = convertEmptyToNullIfNeeded(query, keys, constraints)
      val checks = DeltaInvariantCheckerExec.buildInvariantChecks(rows.output, constraints, session)
      def checked: SparkPlan = {
        val checker = Foreign(DeltaInvariantCheckerExec)
        val node =
          if (release.isAtLeast(4, 0)) checker.apply(session, rows, constraints) else checker.apply(rows, constraints)
        node.as[SparkPlan]
      }
      def unchecked(rows: SparkPlan) = new DeltaWriteFilesExec(rows, format, settings.options, rows.output, Nil)
      rows match {
        case _ if isOptimisedWrite => unchecked(DeltaOptimizedWriterExec(checked, metadata.partitionColumns, deltaLog))
        case _ if checks.exists(_.containsPattern(CURRENT_LIKE)) => unchecked(checked)
        case ProjectExec(columns, _) if rows ne query =>
          new DeltaWriteFilesExec(query, format, settings.options, columns, checks)
        case _ => new DeltaWriteFilesExec(rows, format, settings.options, rows.output, checks)
      }
    }

    private def isOptimisedWrite: Boolean = !isOptimize &&
      userOptions
        .flatMap(_.optimizeWrite)
        .getOrElse(TransactionalWrite.shouldOptimizeWrite(metadata, session.sessionState.conf))

    private def identityTracker(
        columns: Seq[Attribute],
        partitions: StructType,
        inData: Set[String]): Option[WriteJobStatsTracker] =
      IdentityColumn.createIdentityColumnStatsTracker(
        session,
        deltaLog.newDeltaHadoopConf(),
        deltaLog.dataPath,
        metadata.schema,
        getStatsSchema(columns, partitions)._1,
        trackHighWaterMarks.getOrElse(inData))

    /** The tracker that counts files, bytes and rows for the table's history. */
    private def historyTracker: Option[WriteJobStatsTracker] =
      Option.when(session.sessionState.conf.getConf(DeltaSQLConf.DELTA_HISTORY_METRICS_ENABLED)) {
        val hadoop = new SerializableConfiguration(deltaLog.newDeltaHadoopConf())
        val tracker = new BasicWriteJobStatsTracker(hadoop, BasicWriteJobStatsTracker.metrics)
        registerSQLMetrics(session, tracker.driverSideMetrics)
        tracker
      }

    /** The copy is made by name, since releases differ in the fields of an action. */
    private def withStatistics(file: AddFile, tracker: Option[DeltaJobStatisticsTracker]): AddFile =
      tracker.fold(file)(tracker =>
        Foreign(file).copyWith("stats", tracker.recordedStats(file.toPath.getName)).as[AddFile])
  }
}
