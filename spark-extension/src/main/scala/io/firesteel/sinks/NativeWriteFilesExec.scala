package io.firesteel.sinks

import scala.jdk.CollectionConverters._

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.catalog.BucketSpec
import org.apache.spark.sql.catalyst.catalog.CatalogTypes.TablePartitionSpec
import org.apache.spark.sql.catalyst.expressions.{Alias, Ascending, Attribute, SortOrder}
import org.apache.spark.sql.catalyst.types.DataTypeUtils
import org.apache.spark.sql.connector.write.WriterCommitMessage
import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.execution.datasources._
import org.apache.spark.sql.execution.metric.SQLMetric

import io.firesteel.bridge.{Fields, Types}
import io.firesteel.plan.{Fallback, NativeSupports, TypeObstacles}
import io.firesteel.proto
import io.firesteel.runtime.{Fragment, FragmentBuilder, NativeMetrics}

/**
 * Encodes files natively, below Spark's own command, which still commits them.
 *
 * It is a subclass because Spark 3.5 looks for `WriteFilesExec` itself.
 */
final class NativeWriteFilesExec(
    input: SparkPlan,
    format: FileFormat,
    partitioning: Seq[Attribute],
    buckets: Option[BucketSpec],
    settings: Map[String, String],
    fixedPartitions: TablePartitionSpec)
    extends WriteFilesExec(input, format, partitioning, buckets, settings, fixedPartitions)
    with NativeSupports {

  override lazy val metrics: Map[String, SQLMetric] = NativeMetrics.spilling(sparkContext) - "numOutputRows"

  override def nodeName: String = "NativeWriteFiles"

  /** Without this, the node would equal the one that it replaces, and Spark's rules would keep the old one. */
  override def canEqual(other: Any): Boolean = other.isInstanceOf[NativeWriteFilesExec]

  override def equals(other: Any): Boolean = canEqual(other) && super.equals(other)

  override def hashCode(): Int = super.hashCode()

  override def doExecuteWrite(spec: WriteFilesSpec): RDD[WriterCommitMessage] = {
    val job = spec.description
    // Only Spark's own tracker is known not to look into rows.
    val countsOnly = job.statsTrackers.forall(_.getClass == classOf[BasicWriteJobStatsTracker])
    def natively: Option[RDD[WriterCommitMessage]] =
      for (encoder <- NativeWriteFilesExec.encoder(this, job.dataColumns).toOption if countsOnly)
        yield WriteTask(job, spec.committer, encoder.creator).over(encoding(spec, encoder), sparkContext)
    Fallback.whileBuilding(this)(natively)(None).getOrElse(super.doExecuteWrite(spec))
  }

  override protected def withNewChildInternal(newChild: SparkPlan): WriteFilesExec =
    NativeWriteFilesExec.from(this, newChild)

  private def encoding(spec: WriteFilesSpec, encoder: FileEncoder): Fragment = {
    val job = spec.description
    val builder = new FragmentBuilder(this)
    val bucket = job.bucketSpec.map(spec => Alias(spec.bucketIdExpression, "bucket")())
    val keys = job.partitionColumns ++ bucket
    val keyed = builder.project(builder.read(child), job.allColumns, encoder.columns ++ keys)

    // Spark plans no sort if it may keep several files open.
    val isSorted = keys.isEmpty || spec.concurrentOutputWriterSpecFunc(child).isEmpty
    val data = encoder.columns.map(_.toAttribute)
    val keyColumns = keys.map(_.toAttribute)
    val sorted =
      if (isSorted) keyed
      else builder.sort(keyed, data ++ keyColumns, keyColumns.map(SortOrder(_, Ascending)))

    val fields = DataTypeUtils.fromAttributes(data).map(Fields.toProto(_))
    val write = proto.FileWrite.newBuilder().addAllColumns(fields.asJava)
    write.setMaxRowsPerFile(math.max(job.maxRecordsPerFile, 0))
    encoder.describe(job.serializableHadoopConf.value, write, builder)
    builder.above(sorted)(_.setFileWrite(write))
  }
}

object NativeWriteFilesExec {
  def from(original: WriteFilesExec, child: SparkPlan): NativeWriteFilesExec =
    new NativeWriteFilesExec(
      child,
      original.fileFormat,
      original.partitionColumns,
      original.bucketSpec,
      original.options,
      original.staticPartitions)

  def obstacle(write: WriteFilesExec): Option[String] = {
    val partitions = write.partitionColumns.map(_.name).toSet
    val data = write.child.output.filterNot(column => partitions(column.name))
    // The native sort takes 0.0 and -0.0 as equal, but they have folders of their own.
    val sortsFloats =
      write.conf.maxConcurrentOutputFileWriters > 0 &&
        write.partitionColumns.exists(column => Types.isFloating(column.dataType))
    TypeObstacles
      .ofColumns(write)
      .orElse(encoder(write, data).left.toOption)
      .orElse(
        Option.when(sortsFloats)("spark.sql.maxConcurrentOutputFileWriters is set, and a partition column is a float"))
  }

  private def encoder(write: WriteFilesExec, data: Seq[Attribute]): Either[String, FileEncoder] =
    WriteFormat.all
      .find(_.standsFor(write.fileFormat))
      .toRight(s"${write.fileFormat} files are written by Spark")
      .flatMap(_.encoder(write, data))
}
