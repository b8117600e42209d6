package io.firesteel

import scala.util.Try

import org.apache.spark.sql.catalyst.expressions.Attribute
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.execution.adaptive.{AdaptiveSparkPlanExec, QueryStageExec}
import org.apache.spark.sql.execution.command.{ExplainCommand, LeafRunnableCommand}
import org.apache.spark.sql.execution.{CommandExecutionMode, CommandResultExec, QueryExecution, SparkPlan}
import org.apache.spark.sql.{Row, SparkSession}

import io.firesteel.plan.{CommandReasons, Fallback}
import io.firesteel.rules.{NativeRule, Reasons}

/** What of a query is left to Spark, and why. */
object Explanation {

  /** One line for each reason. For a query that has not run yet, these are the reasons to expect. */
  def reasons(execution: QueryExecution): Array[String] = {
    ExplainHook.offer(execution.sparkSession.sessionState.conf)
    val plan = execution.executedPlan
    Fallback.whilePlanning(reasons(plan))(Array(_))
  }

  /** The section that `EXPLAIN` adds. */
  def text(execution: QueryExecution): String = s"== Firesteel ==\n${body(execution.executedPlan)}"

  private[firesteel] def body(plan: SparkPlan): String =
    Fallback.whilePlanning(describe(plan))(reason => s"Left to Spark:\n- $reason\n")

  private def describe(original: SparkPlan): String = {
    val plan = expected(original)
    val tree =
      if (plan eq original) ""
      else s"Unless adaptive execution changes it, the plan will run as:\n${plan.treeString}\n"
    val verdict = reasons(plan) match {
      case Array() if CommandReasons.plansAsItRuns(plan) =>
        "The command plans its queries as it runs. Its result then has their reasons."
      case Array() => "Nothing is left to Spark."
      case lines => lines.mkString("Left to Spark:\n- ", "\n- ", "")
    }
    s"$tree$verdict\n"
  }

  private def reasons(plan: SparkPlan): Array[String] = {
    def causes = nodes(plan).flatMap(node => Reasons.of(node) ++ CommandReasons.of(node).toSeq.flatten)
    NativeRule.obstacle(plan).fold(causes)(Seq(_)).distinct.toArray
  }

  /** Adaptive execution converts each stage only as it runs, so until then this predicts the plan. */
  private def expected(plan: SparkPlan): SparkPlan = plan match {
    case adaptive: AdaptiveSparkPlanExec if !adaptive.isFinalPlan =>
      val current = adaptive.executedPlan
      if (NativeRule.obstacle(current).isDefined) current
      else NativeRule.converted(current, Passes.conversion(adaptive.context.session))
    case _ => plan
  }

  private def nodes(plan: SparkPlan): Seq[SparkPlan] = plan +: (plan match {
    case adaptive: AdaptiveSparkPlanExec if adaptive.isFinalPlan => Seq(adaptive.executedPlan)
    case _: AdaptiveSparkPlanExec => Seq(expected(plan))
    case stage: QueryStageExec => Seq(stage.plan)
    case result: CommandResultExec => Seq(result.commandPhysicalPlan)
    case _ => plan.children ++ plan.subqueries
  }).flatMap(nodes)
}

/** Replaces the statement `EXPLAIN` with one that adds Firesteel's section. */
private object ExplainRule {
  def apply(plan: LogicalPlan): LogicalPlan = plan match {
    case explain: ExplainCommand => NativeExplainCommand(explain)
    case _ => plan
  }
}

private final case class NativeExplainCommand(explain: ExplainCommand) extends LeafRunnableCommand {
  override def output: Seq[Attribute] = explain.output

  override def run(session: SparkSession): Seq[Row] = {
    val bySpark = explain.run(session)
    // For a query that cannot be planned, Spark's text has the error.
    Try(Explanation.text(session.sessionState.executePlan(explain.logicalPlan, CommandExecutionMode.SKIP)))
      .fold(_ => bySpark, section => Seq(Row(bySpark.head.getString(0) + section)))
  }
}
