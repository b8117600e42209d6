package io.firesteel.rules

import org.apache.spark.internal.Logging
import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.catalyst.expressions.{Ascending, Attribute, SortOrder}
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.catalyst.streaming.WriteToStream
import org.apache.spark.sql.execution.datasources.{FileFormat, V1WritesUtils, WriteFilesExec}
import org.apache.spark.sql.execution.firesteel.Shims
import org.apache.spark.sql.execution.streaming.Sink
import org.apache.spark.sql.execution.{ProjectExec, QueryExecution, SortExec, SparkPlan}

import io.firesteel.operators.Operator
import io.firesteel.plan.{Demand, Fallback, NativeExec}
import io.firesteel.reflection.PrivateMembers.FileSinks
import io.firesteel.sinks.NativeWriteFilesExec

/** Wraps a stream's file sink as the stream starts. The plans of its batches do not show which sink they go to. */
object FileSinkRule extends Logging {
  def apply(plan: LogicalPlan): LogicalPlan = plan match {
    case stream: WriteToStream if stream.sink.getClass == classOf[Shims.FileSink] =>
      FileSinks.obstacle match {
        case Some(reason) =>
          logInfo(s"The stream's files are written by Spark: $reason")
          plan
        case None => stream.copy(sink = new NativeFileSink(stream.sink.asInstanceOf[Sink]))
      }
    case _ => plan
  }
}

/**
 * Gives Spark's file sink a plan whose root encodes the files natively. That sink still skips the batches that are
 * committed already, names the files and commits them.
 */
private final class NativeFileSink(sparkSink: Sink) extends Sink with Logging {
  private val format: FileFormat = FileSinks.formatOf(sparkSink)
  private val keyNames: Seq[String] = FileSinks.partitionColumnsOf(sparkSink)
  private val options: Map[String, String] = FileSinks.optionsOf(sparkSink)

  override def toString: String = sparkSink.toString

  override def addBatch(batchId: Long, data: DataFrame): Unit = {
    val query = data.queryExecution.executedPlan
    val native = Fallback.whilePlanning(writing(query).map(executing(data, _)))(Left(_))
    native.left.foreach(reason => logInfo(s"The stream's files are written by Spark: $reason"))
    sparkSink.addBatch(batchId, native.getOrElse(data))
  }

  private def writing(query: SparkPlan): Either[String, SparkPlan] = {
    val keys = keyNames.flatMap(name => query.output.find(c => query.conf.resolver(c.name, name)))
    val write = WriteFilesExec(query, format, keys, None, options, Map.empty)
    for {
      _ <- NativeRule.obstacle(query).orElse(NativeWriteFilesExec.obstacle(write)).toLeft(())
      rows <- arranged(query, keys)
    } yield NativeWriteFilesExec.from(write, rows)
  }

  /**
   * Turns empty partition values into null and sorts by partition, as Spark's file writer would. The query's own nodes
   * are never copied, since the stream's progress is read from them.
   */
  private def arranged(query: SparkPlan, keys: Seq[Attribute]): Either[String, SparkPlan] = {
    def native(node: SparkPlan): Either[String, SparkPlan] =
      Operator.bind(node, Demand.InOrder).map(NativeExec(_, Nil, node.children))
    val columns = V1WritesUtils.convertEmptyToNull(query.output, keys)
    val withNulls = if (columns.isEmpty) Right(query) else native(ProjectExec(columns, query))
    withNulls.flatMap { rows =>
      val order = keys.map(key => SortOrder(rows.output(query.output.indexOf(key)), Ascending))
      if (keys.isEmpty) Right(rows) else native(SortExec(order, global = false, rows))
    }
  }

  /**
   * The same DataFrame, but with `plan` as its physical plan. Spark's sink takes only a DataFrame, and hands its
   * `executedPlan` to the file writer, which lets a `WriteFilesExec` at the root do the writing.
   */
  private def executing(data: DataFrame, plan: SparkPlan): DataFrame = {
    val original = data.queryExecution
    val execution = new QueryExecution(original.sparkSession, original.analyzed) {
      override lazy val executedPlan: SparkPlan = plan
    }
    Shims.withExecution(data, execution)
  }
}
