package io.firesteel.operators

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Expression, UnsafeProjection}
import org.apache.spark.sql.catalyst.types.DataTypeUtils
import org.apache.spark.sql.execution.firesteel.PythonWorkers
import org.apache.spark.sql.execution.metric.SQLMetric
import org.apache.spark.sql.execution.python._
import org.apache.spark.sql.execution.{LocalTableScanExec, SparkPlan}
import org.apache.spark.{PartitionEvaluatorFactory, TaskContext}

import io.firesteel.bridge.{RowChunks, Types}
import io.firesteel.expressions.Translator
import io.firesteel.plan.Demand
import io.firesteel.proto.PythonInput
import io.firesteel.python._
import io.firesteel.runtime.Fragment

/** Python UDFs that add columns. Only their arguments leave the engine's own encoding. */
private object EvalPython extends PythonOperator[EvalPythonExec] {
  private type Function = Iterator[Array[Byte]] => Iterator[Result]

  /** With Spark's rows on both sides, there is nothing to gain. */
  override def isLight(plan: EvalPythonExec): Boolean = true

  override def obstacle(plan: EvalPythonExec): Option[String] = plan match {
    case _: ArrowEvalPythonExec | _: BatchEvalPythonExec =>
      new UdfCalls(plan.udfs).arguments
        .find(argument => !Types.isSupported(argument.dataType))
        .map(argument => s"an argument has the type ${argument.dataType.simpleString}")
    case _ => Some(s"${plan.nodeName} has no native form")
  }

  /** A function can keep state, so it gets its rows in Spark's order. */
  override def inputs(plan: EvalPythonExec, demand: Demand): Seq[(SparkPlan, Demand)] =
    Seq(plan.child -> demand.inexact.inOrder)

  override def jvmParts(plan: EvalPythonExec): Seq[Expression] =
    new UdfCalls(plan.udfs).arguments.flatMap(Translator.jvmParts)

  override def execute(plan: EvalPythonExec, context: OperatorContext): Fragment = {
    val calls = new UdfCalls(plan.udfs)
    val held = plan.child.output
    val (how, function) = plan match {
      case arrow: ArrowEvalPythonExec if arrowObstacle(calls.columns, plan.conf).isEmpty =>
        (asArrow(plan.conf), overArrow(arrow, calls, context.node))
      case _ => (PythonInput.newBuilder(), overRows(plan, calls, context.node.metrics))
    }
    val rows = context.builder.projectSharing(context.input(), held, held ++ calls.arguments)
    val records = withHeld(sent(context, rows, how.setHeldColumns(held.size)), function)
    received(context, records, Some(held.size))
  }

  private def withHeld(all: RDD[PythonRecord], function: Function): RDD[Array[Byte]] =
    all.mapPartitions { records =>
      val frames = new HeldFrames(TaskContext.get())
      frames.after(function(frames.takenFrom(records)))
    }

  private def overArrow(plan: ArrowEvalPythonExec, calls: UdfCalls, node: SparkPlan): Function = {
    val workers = new PythonWorkers(plan.udfs, plan.evalType, node)
    val schema = DataTypeUtils.fromAttributes(calls.columns)
    val (places, output) = (calls.places, plan.resultAttrs)
    val largeOffsets = plan.conf.arrowUseLargeVarTypes
    batches => {
      val results = new Results(output, largeOffsets)
      val input = new ArrowStreams(workers.arrowSchema(schema)).one(batches)
      workers.evaluate(schema, places, input).flatMap { batch =>
        results.ofColumns(output.indices.map(batch.column), batch.numRows)
      }
    }
  }

  private def overRows(plan: EvalPythonExec, calls: UdfCalls, metrics: Map[String, SQLMetric]): Function = {
    val evaluators = sparkEvaluators(plan, calls, metrics)
    val (arguments, output) = (calls.columns, plan.resultAttrs)
    chunks => {
      val rows = chunks.flatMap(RowChunks.read(_, arguments.size))
      val evaluated = evaluators.createEvaluator().eval(TaskContext.getPartitionId(), rows)
      val onlyResults = UnsafeProjection.create(output, arguments ++ output)
      new Results(output, largeOffsets = false).ofRows(evaluated.map(onlyResults))
    }
  }

  /** Spark's own evaluators, taken from a copy of its node whose child outputs only the arguments. */
  private def sparkEvaluators(
      plan: EvalPythonExec,
      calls: UdfCalls,
      counted: Map[String, SQLMetric]): PartitionEvaluatorFactory[InternalRow, InternalRow] = {
    val arguments = LocalTableScanExec(calls.columns, Nil, None)
    val node: HasEvaluators = plan match {
      case arrow: ArrowEvalPythonExec =>
        new ArrowEvalPythonExec(calls.bound, plan.resultAttrs, arguments, arrow.evalType) with HasEvaluators {
          override protected val pythonMetrics: Map[String, SQLMetric] = counted
          override def evaluators: EvalPythonEvaluatorFactory = evaluatorFactory
        }
      case _ =>
        new BatchEvalPythonExec(calls.bound, plan.resultAttrs, arguments) with HasEvaluators {
          override protected val pythonMetrics: Map[String, SQLMetric] = counted
          override def evaluators: EvalPythonEvaluatorFactory = evaluatorFactory
        }
    }
    node.evaluators
  }

  /** Spark shows a node's evaluators only to its subclasses. */
  private trait HasEvaluators {
    def evaluators: EvalPythonEvaluatorFactory
  }
}
