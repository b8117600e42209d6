package io.firesteel.rules

import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.catalyst.trees.TreeNode
import org.apache.spark.sql.execution.SparkPlan

import io.firesteel.plan.Fallback

/** Leaves a plan as it is if one of Firesteel's rules fails on it, or cannot even be loaded. */
final class Guarded[T <: TreeNode[_]](name: String, load: => Rule[T]) extends Rule[T] {
  private lazy val rule: Rule[T] = load

  override val ruleName: String = s"io.firesteel.rules.$name"

  override def apply(plan: T): T = Fallback.whilePlanning(rule(plan)) { reason =>
    plan match {
      case physical: SparkPlan => Reasons.recordFailure(physical, reason)
      case _ =>
    }
    plan
  }
}
