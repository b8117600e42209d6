package io.firesteel.rules

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.catalyst.trees.TreeNode
import org.apache.spark.sql.execution.SparkPlan

import io.firesteel.Settings
import io.firesteel.plan.Fallback

/**
 * The guard through which Spark calls every pass. It skips the pass while Firesteel is switched off. If the pass fails,
 * even with a `LinkageError`, the plan stays as it was and the failure becomes a reason.
 */
final class Guarded[P <: TreeNode[_]](pass: Pass[P], session: SparkSession) extends Rule[P] {
  private lazy val run: P => P = pass.start(session)

  override val ruleName: String = s"io.firesteel.rules.${pass.name}"

  override def apply(plan: P): P =
    Fallback.whilePlanning(if (pass.runsWhenOff || Settings.enabled(conf)) run(plan) else plan) { reason =>
      plan match {
        case physical: SparkPlan => Reasons.recordFailure(physical, reason)
        case _ =>
      }
      plan
    }
}
