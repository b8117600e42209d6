package io.firesteel.rules

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.optimizer.BuildLeft
import org.apache.spark.sql.execution._
import org.apache.spark.sql.execution.aggregate.HashAggregateExec
import org.apache.spark.sql.execution.joins.{BroadcastHashJoinExec, BroadcastNestedLoopJoinExec}

import io.firesteel.expressions.CommonParts
import io.firesteel.expressions.general.{Logic, OnDemand}
import io.firesteel.plan.{Harmless, NativeSupports, WholeStage}

/**
 * Moves each computed column up to where Spark computes it.
 *
 * Whole-stage code computes a column only when an operator above first needs it. So a filter, a broadcast join or a
 * `CASE` above keeps rows from an expression below, which might fail for them. After this rule, each node may evaluate
 * all of its expressions for all of its rows.
 */
object Deferral {
  def apply(plan: SparkPlan): SparkPlan = new Deferral(apply).rewrite(plan, AttributeSet.empty).plan

  /** Whether this node drops some rows before Spark would compute a column of an operator below for them. */
  def guards(plan: SparkPlan): Boolean =
    streamed(plan).exists(index => computes(plan.children(index))) &&
      new Deferral(identity).input(plan, AttributeSet.empty).pending.nonEmpty

  /** The child whose columns a node passes on without computing them. */
  private def streamed(plan: SparkPlan): Option[Int] = PartialFunction.condOpt(plan) {
    case _: ProjectExec | _: FilterExec | _: SampleExec | _: BaseLimitExec => 0
    case join: BroadcastHashJoinExec => if (join.buildSide == BuildLeft) 1 else 0
    case join: BroadcastNestedLoopJoinExec => if (join.buildSide == BuildLeft) 1 else 0
  }

  /** Whether a node, or one that it streams from, computes a column that may fail or have a side effect. */
  private def computes(plan: SparkPlan): Boolean = plan match {
    case project: ProjectExec if !project.projectList.forall(Harmless(_)) => true
    case aggregate: HashAggregateExec => aggregate.groupingExpressions.nonEmpty && !Harmless(plan)
    case _ => streamed(plan).exists(index => computes(plan.children(index)))
  }
}

/** A plan whose `pending` columns are not computed yet. It outputs their inputs instead. */
private final case class Deferred(plan: SparkPlan, pending: Seq[NamedExpression] = Nil) {
  private lazy val byId: Map[ExprId, NamedExpression] = pending.map(c => c.exprId -> c).toMap

  def lacks(columns: AttributeSet): Boolean = columns.exists(column => byId.contains(column.exprId))

  /** Adds the wanted columns that are pending. */
  def computing(wanted: AttributeSet): Deferred = {
    val (now, later) = pending.partition(column => wanted.contains(column.toAttribute))
    if (now.isEmpty) this else Deferred(ProjectExec(plan.output ++ now, plan), later)
  }

  /** Puts each pending column's expression in its place. */
  def inline(column: NamedExpression): NamedExpression = column match {
    case _: Attribute => byId.getOrElse(column.exprId, column)
    case _ =>
      column.transformUp {
        case input: Attribute if byId.contains(input.exprId) => byId(input.exprId).children.head
      }.asInstanceOf[NamedExpression]
  }

  def withTagsOf(original: SparkPlan): Deferred = {
    plan.copyTagsFrom(original)
    this
  }
}

/** @param below rewrites a child that passes on no pending columns */
private final class Deferral(below: SparkPlan => SparkPlan) {

  /** @param optional the columns that the parent does not need for every row */
  def rewrite(plan: SparkPlan, optional: AttributeSet): Deferred = plan match {
    case _: NativeSupports => Deferred(plan)
    case _ if !Deferral.computes(plan) || !WholeStage.includes(plan) => Deferred(plan.mapChildren(below))
    case aggregate: HashAggregateExec =>
      select(aggregate.resultExpressions, optional -- keys(plan)) { columns =>
        aggregate.copy(resultExpressions = columns, child = below(aggregate.child))
      }.withTagsOf(plan)
    case project: ProjectExec => ofProject(project, optional -- keys(plan)).withTagsOf(plan)
    case _ =>
      val child = input(plan, optional)
      val passed = plan match {
        case filter: FilterExec if child.pending.nonEmpty => filtering(child, Logic.filterTerms(filter.condition))
        case _ => child.copy(plan = withInput(plan, child.plan))
      }
      val allCanWait = passed.pending.nonEmpty && passed.pending.forall(canWait(_, optional))
      if (child.pending.isEmpty || allCanWait) passed
      else select(plan.output.map(passed.inline), optional)(ProjectExec(_, passed.plan))
  }

  /** The streamed child of a node. */
  def input(plan: SparkPlan, optional: AttributeSet): Deferred = {
    val child = plan.children(Deferral.streamed(plan).get)
    val unneeded = plan match {
      case _ if !WholeStage.includes(plan) => AttributeSet.empty
      case project: ProjectExec =>
        val uses = project.projectList.flatMap(_.collect { case column: Attribute => column })
        child.outputSet -- uses.groupBy(_.exprId).values.filter(_.size > 1).map(_.head)
      case filter: FilterExec =>
        val first = Logic.filterTerms(filter.condition).head +: Logic.termsSharingParts(filter.condition, filter.conf)
        child.outputSet -- first.flatMap(_.references)
      case _: LocalLimitExec | GlobalLimitExec(_, _, 0) => optional
      case _ => child.outputSet -- plan.references
    }
    rewrite(child, unneeded)
  }

  /**
   * The columns that a node's rows are known to be partitioned or sorted by. They must stay where Spark can trace them,
   * and an exchange or a sort below has evaluated them already.
   */
  private def keys(plan: SparkPlan): AttributeSet =
    AttributeSet(plan.outputOrdering ++ Seq(plan.outputPartitioning).collect { case keyed: Expression => keyed })

  private def withInput(plan: SparkPlan, input: SparkPlan): SparkPlan = {
    val streamed = Deferral.streamed(plan).get
    plan.withNewChildren(plan.children.indices.map { index =>
      if (index == streamed) input else below(plan.children(index))
    })
  }

  /** As in Spark, a subexpression that several columns share is computed at once, even if they are deferred. */
  private def ofProject(project: ProjectExec, optional: AttributeSet): Deferred = {
    val child = input(project, optional)
    val columns = project.projectList.map(child.inline)
    if (!columns.exists(canWait(_, optional))) Deferred(ProjectExec(columns, child.plan))
    else {
      val common = CommonParts.among(columns, project.conf)
      val source = common.levels.foldLeft(child.plan)((plan, parts) => ProjectExec(plan.output ++ parts, plan))
      select(columns.map(common.replaceIn(_)), optional)(ProjectExec(_, source))
    }
  }

  /** A filter computes a column just before the first term that reads it. */
  private def filtering(input: Deferred, terms: Seq[Expression]): Deferred =
    terms.headOption.fold(input) { first =>
      val ready = input.computing(first.references)
      val (now, later) = terms.span(term => !ready.lacks(term.references))
      filtering(ready.copy(plan = FilterExec(now.reduce(And), ready.plan)), later)
    }

  /** Builds `node` with the columns that cannot be deferred, and with the inputs of those that can. */
  private def select(columns: Seq[NamedExpression], optional: AttributeSet)(
      node: Seq[NamedExpression] => SparkPlan): Deferred = {
    val (later, now) = columns.partition(canWait(_, optional))
    val inputs = AttributeSet(later.flatMap(_.references)) -- now.map(_.toAttribute)
    val pending = later.zipWithIndex.map { case (column, index) =>
      column.mapChildren(OnDemand(_, index)).asInstanceOf[NamedExpression]
    }
    Deferred(node(now ++ inputs.toSeq), pending)
  }

  private def canWait(column: NamedExpression, optional: AttributeSet): Boolean =
    optional.contains(column.toAttribute) && column.deterministic && !Harmless(column)
}
