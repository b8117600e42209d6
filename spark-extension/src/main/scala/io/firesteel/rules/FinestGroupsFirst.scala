package io.firesteel.rules

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate._
import org.apache.spark.sql.execution.aggregate.HashAggregateExec
import org.apache.spark.sql.execution.firesteel.Shims
import org.apache.spark.sql.execution.{ExpandExec, SparkPlan}
import org.apache.spark.sql.types.LongType

import io.firesteel.bridge.Types
import io.firesteel.expressions.Aggregates
import io.firesteel.operators.Operator
import io.firesteel.plan.{Demand, Harmless, Streams}

/**
 * A rollup or cube copies each row once for each grouping set. After this rule it groups the rows by all of its columns
 * first, and copies only those groups.
 */
object FinestGroupsFirst {
  def apply(plan: SparkPlan): SparkPlan = plan.transformUp {
    case aggregate: HashAggregateExec if aggregate.child.isInstanceOf[ExpandExec] =>
      rewrite(aggregate, aggregate.child.asInstanceOf[ExpandExec]).getOrElse(aggregate)
  }

  private def rewrite(aggregate: HashAggregateExec, expand: ExpandExec): Option[SparkPlan] = {
    val keys = aggregate.groupingExpressions.collect { case column: Attribute => column }
    val sets = expand.projections.map(row => keys.map(valueIn(row, expand)))
    val finest = sets.flatten.collect { case column: Attribute => column }.distinct
    val read = expand.output.filter(column => aggregate.aggregateExpressions.exists(_.references.contains(column)))
    def isPartialOverColumns =
      keys.size == aggregate.groupingExpressions.size &&
        aggregate.requiredChildDistributionExpressions.isEmpty && !Streams.isStreaming(aggregate)
    def onlyCopies = expand.projections.flatten.forall(isPlain)
    def keepsArguments =
      expand.projections.forall(row => read.forall(column => valueIn(row, expand)(column).semanticEquals(column)))
    // Otherwise there might be far more of the finest groups than Spark ever holds.
    def hasFinestSet = finest.nonEmpty && sets.exists(set => finest.forall(set.contains))
    val applies =
      sets.size > 1 && isPartialOverColumns && aggregate.aggregateExpressions.forall(mergesInAnyOrder) &&
        onlyCopies && keepsArguments && hasFinestSet && Operator.bind(aggregate, Demand.AnyOrder).isRight

    Option.when(applies) {
      val buffers = aggregate.output.drop(keys.size)
      val grouped =
        aggregate.copy(groupingExpressions = finest, resultExpressions = finest ++ buffers, child = expand.child)
      aggregate.copy(
        aggregateExpressions = aggregate.aggregateExpressions.map(_.copy(mode = PartialMerge, filter = None)),
        initialInputBufferOffset = keys.size,
        child = ExpandExec(sets.map(_ ++ buffers), keys ++ buffers, grouped))
    }
  }

  private def valueIn(row: Seq[Expression], expand: ExpandExec)(column: Attribute): Expression =
    row(expand.output.indexWhere(_.exprId == column.exprId))

  private def isPlain(value: Expression): Boolean = value.isInstanceOf[Attribute] || value.isInstanceOf[Literal]

  /** The rewrite evaluates arguments less often, so none may be random or run in the JVM. */
  private def mergesInAnyOrder(call: AggregateExpression): Boolean =
    isAssociative(call.aggregateFunction) && call.mode == Partial && !call.isDistinct &&
      call.deterministic && Aggregates.jvmParts(call).isEmpty

  /** Whether adding subtotals gives exactly what adding the rows does. It may overflow or round differently. */
  private def isAssociative(function: AggregateFunction): Boolean = function match {
    case _: Count => true
    case _: Min | _: Max => Types.hasExactEquality(function.dataType)
    case sum: Sum if sum.dataType == LongType && Shims.evalMode(sum) == EvalMode.LEGACY => true
    case _: Sum | _: Average => Harmless.cannotOverflow(function) && isExactInTotal(function, function.children.head)
    case _ => false
  }

  /** An average adds whole numbers as doubles, which is exact only for small ones. */
  private def isExactInTotal(function: AggregateFunction, value: Expression): Boolean =
    value.dataType match {
      case LongType => function.isInstanceOf[Sum] || value.isInstanceOf[UnscaledValue]
      case other => !Types.isFloating(other)
    }
}
