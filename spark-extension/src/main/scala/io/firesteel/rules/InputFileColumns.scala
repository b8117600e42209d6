package io.firesteel.rules

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.optimizer.BuildLeft
import org.apache.spark.sql.execution._
import org.apache.spark.sql.execution.adaptive.ExchangeQueryStageExec
import org.apache.spark.sql.execution.aggregate.BaseAggregateExec
import org.apache.spark.sql.execution.exchange.{Exchange, ReusedExchangeExec}
import org.apache.spark.sql.execution.joins.BroadcastHashJoinExec

import io.firesteel.operators.{InputFileExec, Operator, ScanSources}
import io.firesteel.plan.{Demand, Streams}

/**
 * Turns `input_file_name()` and its kin into columns of the scan.
 *
 * On Spark they read a thread-local variable that the scan sets. It names the current row's file only if no operator in
 * between holds rows back. A node for which that is not certain stays as it is.
 */
object InputFileColumns {

  /** What the functions give in a task that reads no file. */
  private val Unknown: Seq[Expression] = Seq(Literal(""), Literal(-1L), Literal(-1L))

  def apply(plan: SparkPlan): SparkPlan = plan.transformUp {
    case node if Streams.isStreaming(node) => node
    case node @ (_: ProjectExec | _: FilterExec | _: GenerateExec) if areCalledBy(node) => rewrite(node).getOrElse(node)
    case node: BaseAggregateExec if areCalledBy(node) && readsOnlyExchanges(node) => replacing(node, Unknown)
  }

  def areCalledBy(plan: SparkPlan): Boolean = plan.expressions.exists(_.exists {
    case _: InputFileName | _: InputFileBlockStart | _: InputFileBlockLength => true
    case _ => false
  })

  private def rewrite(node: SparkPlan): Option[SparkPlan] = {
    val columns = InputFileExec.functions.map { function =>
      AttributeReference(function.prettyName, function.dataType, nullable = false)()
    }
    supplying(node.children.head, columns).map { child =>
      selecting(node.output, replacing(node.withNewChildren(Seq(child)), columns))
    }
  }

  private def replacing(node: SparkPlan, values: Seq[Expression]): SparkPlan = {
    val valueOf = InputFileExec.functions.zip(values).toMap
    node.transformExpressionsUp { case leaf: LeafExpression => valueOf.getOrElse(leaf, leaf) }
  }

  /** The plan with three more columns, which say where each row is from. */
  private def supplying(plan: SparkPlan, columns: Seq[Attribute]): Option[SparkPlan] = {
    def below(index: Int): Option[SparkPlan] = supplying(plan.children(index), columns)
    def passing(index: Int): Option[SparkPlan] =
      below(index).map(child => plan.withNewChildren(plan.children.updated(index, child)))
    def computing(values: Seq[Expression]): Option[SparkPlan] = {
      val named = values.zip(columns).map { case (value, column) =>
        Alias(value, column.name)(column.exprId)
      }
      Some(ProjectExec(plan.output ++ named, plan))
    }
    plan match {
      case _ if readsOnlyExchanges(plan) => computing(Unknown)
      case _ if isNativeScan(plan) => Some(InputFileExec(columns, plan))
      case earlier: InputFileExec => computing(earlier.columns)
      case project: ProjectExec => below(0).map(ProjectExec(project.projectList ++ columns, _))
      case generate: GenerateExec =>
        val kept = generate.requiredChildOutput ++ columns
        below(0).map(child => generate.copy(requiredChildOutput = kept, child = child))
      case _: FilterExec | _: SampleExec | _: BaseLimitExec | _: CoalesceExec => passing(0)
      case join: BroadcastHashJoinExec => passing(if (join.buildSide == BuildLeft) 1 else 0)
      case union: UnionExec =>
        val branches = union.children.flatMap { child =>
          supplying(child, columns).map(selecting(child.output ++ columns, _))
        }
        Option.when(branches.size == union.children.size)(union.withNewChildren(branches))
      case _ => None
    }
  }

  private def selecting(columns: Seq[Attribute], plan: SparkPlan): SparkPlan =
    if (plan.output.map(_.exprId) == columns.map(_.exprId)) plan else ProjectExec(columns, plan)

  private def isNativeScan(plan: SparkPlan): Boolean =
    ScanSources.of(plan).isDefined && Operator.bind(plan, Demand.AnyOrder).isRight

  private def readsOnlyExchanges(plan: SparkPlan): Boolean = plan match {
    case _: Exchange | _: ExchangeQueryStageExec | _: ReusedExchangeExec => true
    case _ => plan.children.nonEmpty && plan.children.forall(readsOnlyExchanges)
  }
}
