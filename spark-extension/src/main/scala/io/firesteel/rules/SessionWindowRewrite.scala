package io.firesteel.rules

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate.{Max, PartialMerge}
import org.apache.spark.sql.execution.aggregate.{MergingSessionsExec, UpdatingSessionsExec}
import org.apache.spark.sql.execution.window.WindowExec
import org.apache.spark.sql.execution.{ProjectExec, SparkPlan}
import org.apache.spark.sql.types.StructType

import io.firesteel.bridge.Types
import io.firesteel.plan.{Streams, TypeObstacles}

/**
 * Rewrites `session_window` into window functions, which give each row the bounds of its whole session. The aggregate
 * above then merges the rows that have the same bounds.
 */
object SessionWindowRewrite {
  def apply(plan: SparkPlan): SparkPlan = plan.transformUp {
    case merge: MergingSessionsExec
        if !merge.isStreaming && merge.aggregateExpressions.forall(_.mode == PartialMerge) =>
      steps(merge, merge.groupingExpressions.map(_.toAttribute), merge.sessionExpression.toAttribute)
    case update: UpdatingSessionsExec if !update.isStreaming =>
      steps(update, update.groupingExpression, update.sessionExpression)
  }

  private def steps(plan: SparkPlan, grouping: Seq[Attribute], session: Attribute): SparkPlan = {
    val keys = grouping.filterNot(_.exprId == session.exprId)
    val applies =
      !Streams.isStreaming(plan) && TypeObstacles.ofColumns(plan).isEmpty &&
        keys.forall(isComparedAsBytes) && grouping.forall(plan.children.head.outputSet.contains)
    if (applies) new SessionWindowRewrite(plan.children.head, keys, session).plan else plan
  }

  /** Spark compares the keys' bytes here, and a window function would compare their values. */
  private def isComparedAsBytes(key: Attribute): Boolean =
    Types.isComparable(key.dataType) && !Types.isFloating(key.dataType) && !Types.isNested(key.dataType)
}

/** @param sorted by the keys and then by each row's own session */
private final class SessionWindowRewrite(sorted: SparkPlan, keys: Seq[Attribute], session: Attribute) {
  private val others: Seq[Attribute] = sorted.output.filterNot(_.exprId == session.exprId)
  private val start: Alias = Alias(GetStructField(session, 0), "start")()
  private val end: Alias = Alias(GetStructField(session, 1), "end")()

  def plan: SparkPlan = {
    val rows = ProjectExec(others :+ start :+ end, sorted)
    val reached = greatest(end, keys, Literal(-1), rows)
    val joinsEarlier = LessThanOrEqual(start.toAttribute, reached.output.last)
    val opening = Alias(If(joinsEarlier, Literal(null, start.dataType), start.toAttribute), "opening")()
    val started = greatest(opening, keys, CurrentRow, ProjectExec(rows.output :+ opening, reached))
    val ended = greatest(end, keys :+ started.output.last, UnboundedFollowing, started)
    val names = session.dataType.asInstanceOf[StructType].fieldNames.toSeq.map(Literal(_))
    val whole = CreateNamedStruct(Seq(names.head, started.output.last, names.last, ended.output.last))
    val columns = sorted.output.map {
      case column if column.exprId == session.exprId =>
        Alias(whole, column.name)(column.exprId, column.qualifier, Some(column.metadata))
      case column => column
    }
    ProjectExec(columns, ended)
  }

  /** Adds a column with the greatest value from a partition's first row to `last`. */
  private def greatest(
      value: NamedExpression,
      partition: Seq[Attribute],
      last: Expression,
      child: SparkPlan): SparkPlan = {
    val order = Seq(SortOrder(start.toAttribute, Ascending))
    val windowFrame = SpecifiedWindowFrame(RowFrame, UnboundedPreceding, last)
    val function =
      WindowExpression(
        Max(value.toAttribute).toAggregateExpression(),
        WindowSpecDefinition(partition, order, windowFrame))
    WindowExec(Seq(Alias(function, s"max_${value.name}")()), partition, order, child)
  }
}
