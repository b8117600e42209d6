package io.firesteel.operators

import scala.reflect.ClassTag

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.expressions.Attribute
import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.execution.metric.SQLMetric
import org.apache.spark.sql.internal.SQLConf

import io.firesteel.bridge.Types
import io.firesteel.proto.{PythonInput, PythonResults}
import io.firesteel.python.PythonRecord
import io.firesteel.runtime.{Fragment, ChunkInput}

/** Ends one native plan before a Python worker, and starts another with what it returns. */
abstract class PythonOperator[P <: SparkPlan: ClassTag] extends Operator[P] {

  /** Larger batches are left to Spark, since several copies of each are in memory on its way to the worker. */
  private val MaxBatchBytes: Long = 256L << 20

  override def inheritedMetrics(plan: P): Map[String, SQLMetric] = plan.metrics

  /** Why native code cannot make Arrow's batches of these columns. */
  protected def arrowObstacle(columns: Seq[Attribute], conf: SQLConf): Option[String] =
    columns
      .find(column => !Types.isTransparent(column.dataType))
      .map(column => s"only Spark gives Python a column of type ${column.dataType.simpleString}")
      .orElse(Option.when(conf.arrowMaxBytesPerBatch > MaxBatchBytes)(
        s"${SQLConf.ARROW_EXECUTION_MAX_BYTES_PER_BATCH.key} is more than 256m"))

  protected def asArrow(conf: SQLConf, asStruct: Boolean = false): PythonInput.Builder = {
    val maxRows = Some(conf.arrowMaxRecordsPerBatch).filter(_ > 0).getOrElse(Int.MaxValue)
    val input = PythonInput.newBuilder()
    input.getArrowBuilder
      .setMaxRows(maxRows)
      .setMaxBytes(conf.arrowMaxBytesPerBatch)
      .setLargeOffsets(conf.arrowUseLargeVarTypes)
      .setAsStruct(asStruct)
    input
  }

  protected def sent(context: OperatorContext, rows: Fragment, how: PythonInput.Builder): RDD[PythonRecord] =
    PythonRecord.all(context.builder.above(rows)(_.setPythonInput(how)))

  protected def received(
      context: OperatorContext,
      records: RDD[Array[Byte]],
      heldColumns: Option[Int] = None): Fragment = {
    val how = PythonResults.newBuilder().setLargeOffsets(context.node.conf.arrowUseLargeVarTypes)
    heldColumns.foreach(how.setHeldColumns)
    context.builder.source(Types.of(context.node.output), ChunkInput(records)) { (node, callback) =>
      node.setPythonResults(how.setCallback(callback))
    }
  }
}
