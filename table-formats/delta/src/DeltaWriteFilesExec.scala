package io.firesteel.tables
package delta

import scala.jdk.CollectionConverters._

import org.apache.hadoop.conf.Configuration
import org.apache.spark.TaskContext
import org.apache.spark.internal.io.FileCommitProtocol
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate.{AggregateExpression, Partial}
import org.apache.spark.sql.catalyst.types.DataTypeUtils.fromAttributes
import org.apache.spark.sql.connector.write.WriterCommitMessage
import org.apache.spark.sql.delta.constraints.CheckDeltaInvariant
import org.apache.spark.sql.delta.files.DeltaFileFormatWriter
import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.execution.adaptive.AdaptiveSparkPlanExec
import org.apache.spark.sql.execution.datasources._
import org.apache.spark.sql.execution.firesteel.Internals
import org.apache.spark.sql.execution.metric.SQLMetric
import org.apache.spark.sql.types.DataType

import io.firesteel.bridge.{Fields, RowChunks, Types}
import io.firesteel.expressions.Aggregates
import io.firesteel.proto
import io.firesteel.reflection.{Foreign, SentToTasks}
import io.firesteel.runtime.{Fragment, FragmentBuilder, NativeMetrics}
import io.firesteel.sinks.{ParquetColumns, ParquetWriteFormat, TaskRunner, WriteTask, WrittenFile}

/**
 * The root that Delta's file writer is given. It checks and sorts the rows, encodes them, and computes the aggregates
 * from which Delta makes its statistics.
 *
 * @param tested the columns as the constraints see them, with null for an empty partition value
 */
private final class DeltaWriteFilesExec(
    input: SparkPlan,
    format: FileFormat,
    settings: Map[String, String],
    tested: Seq[NamedExpression],
    checks: Seq[CheckDeltaInvariant])
    extends WriteFilesExec(input, format, Nil, None, settings, Map.empty) {

  override lazy val metrics: Map[String, SQLMetric] = NativeMetrics.spilling(sparkContext)

  override def nodeName: String = "NativeWriteFiles"

  override def doExecuteWrite(spec: WriteFilesSpec): RDD[WriterCommitMessage] = {
    val job = spec.description
    val builder = new FragmentBuilder(this)
    val data = fromAttributes(job.dataColumns)
    val files = ParquetColumns(data, options, conf)
    val write =
      proto.FileWrite
        .newBuilder()
        .addAllColumns(data.map(Fields.toProto(_)).asJava)
        .setMaxRowsPerFile(math.max(job.maxRecordsPerFile, 0))
        .setParquet(ParquetWriteFormat.describeFiles(files, job.serializableHadoopConf.value, builder))
    val buffers = job.statsTrackers.map(addSummaries(_, write, builder)).toVector
    val runner = DeltaTaskRunner(buffers)
    val segments = builder.above(arranged(job, builder))(_.setFileWrite(write))
    WriteTask(job, spec.committer, files.creator, runner).over(segments, sparkContext)
  }

  /** The columns of the files and then the partition values, by which the rows are in order. */
  private def arranged(job: WriteJobDescription, builder: FragmentBuilder): Fragment = {
    val (columns, keys) = (job.allColumns, job.partitionColumns)
    val withNulls = V1WritesUtils.convertEmptyToNull(columns, keys)
    val rows =
      if (withNulls.isEmpty) checked(builder)
      else builder.project(checked(builder), columns, withNulls)
    val isSorted = withNulls.isEmpty && V1WritesUtils.isOrderingMatched(keys, ordering)
    val sorted = if (isSorted) rows else builder.sort(rows, columns, keys.map(SortOrder(_, Ascending)))
    builder.project(sorted, columns, job.dataColumns ++ keys)
  }

  private def ordering: Seq[SortOrder] = child match {
    case adaptive: AdaptiveSparkPlanExec => adaptive.executedPlan.outputOrdering
    case plan => plan.outputOrdering
  }

  private def checked(builder: FragmentBuilder): Fragment = {
    val rows = builder.project(builder.read(child), child.output, tested)
    val columns = tested.map(_.toAttribute)
    if (checks.isEmpty) rows
    else {
      val condition = builder.over(columns)(DeltaConstraints.enforcing(checks, columns))
      builder.above(rows)(_.getFilterBuilder.setCondition(condition))
    }
  }

  /** Gives the types of a tracker's buffers, or none if it only counts rows. */
  private def addSummaries(
      tracker: WriteJobStatsTracker,
      write: proto.FileWrite.Builder,
      builder: FragmentBuilder): Option[Seq[Option[DataType]]] =
    Option.unless(tracker.isInstanceOf[BasicWriteJobStatsTracker]) {
      val columns = builder.over(Foreign(tracker).dataCols.as[Seq[Attribute]])
      val aggregates = Foreign(tracker).statsColExpr.as[Expression].collect { case aggregate: AggregateExpression =>
        aggregate.copy(mode = Partial)
      }
      aggregates.flatMap { aggregate =>
        val isComputed = !DeltaVariants.comesFromFooter(aggregate)
        if (isComputed) write.addSummaries(Aggregates.call(aggregate, columns, Nil))
        Types.of(aggregate.aggregateFunction.aggBufferAttributes).map(Option.when(isComputed)(_))
      }
    }
}

/**
 * Delta's task differs from Spark's in how it reads partition values from a folder's name.
 *
 * @param buffers for each tracker, the types of its part of a file's summary, with none for a buffer that stays null
 */
private final case class DeltaTaskRunner(buffers: Seq[Option[Seq[Option[DataType]]]])
    extends TaskRunner
    with SentToTasks {

  override def run(
      job: WriteJobDescription,
      trackerId: String,
      committer: FileCommitProtocol,
      rows: Iterator[InternalRow]): WriterCommitMessage = {
    val task = TaskContext.get()
    val keyTypes = job.partitionColumns.map(key => key.name -> key.dataType).toMap
    val asOnSpark =
      Seq[Any](job, trackerId, task.stageId(), task.partitionId(), Internals.writeAttempt(task), committer, rows, None)
    val arguments = if (DeltaFormat.release.isAtLeast(3, 3)) asOnSpark :+ keyTypes else asOnSpark
    Foreign(DeltaFileFormatWriter).applyDynamic("executeTask")(arguments: _*).as[WriterCommitMessage]
  }

  override def report(tracker: WriteTaskStatsTracker, index: Int, file: WrittenFile, job: Configuration): Unit =
    buffers(index).fold(super.report(tracker, index, file, job)) { own =>
      for (summary <- file.summary) {
        val types = buffers.flatten.flatten.flatten
        val ofEarlierTrackers = buffers.take(index).flatten.flatten.flatten.size
        val values = RowChunks.read(summary, types.size).next().toSeq(types).iterator.drop(ofEarlierTrackers)
        val buffer = own.map(of => if (of.isDefined) values.next() else null)
        Foreign(tracker).submittedFiles.update(file.path, InternalRow.fromSeq(buffer))
      }
      if (own.contains(None)) DeltaVariants.readFooter(file.path, tracker, job)
    }
}
