package io.firesteel.rules

import org.apache.spark.sql.catalyst.trees.TreePattern
import org.apache.spark.sql.execution.exchange.BroadcastExchangeExec
import org.apache.spark.sql.execution.firesteel.exchange.{Exchanges, NativeBroadcastExchangeExec}
import org.apache.spark.sql.execution.{InSubqueryExec, SparkPlan, SubqueryBroadcastExec}

/**
 * Makes the broadcasts of dynamic partition pruning native. Without adaptive execution, pruning has planned its own
 * copy of a join's broadcast by now, and Spark later merges the two only if both are native.
 */
object PruningBroadcasts {
  def apply(plan: SparkPlan): SparkPlan =
    plan.transformAllExpressionsWithPruning(_.containsPattern(TreePattern.IN_SUBQUERY_EXEC)) {
      case in: InSubqueryExec =>
        in.plan match {
          case keys @ SubqueryBroadcastExec(_, _, _, broadcast: BroadcastExchangeExec)
              if Exchanges.obstacle(broadcast).isEmpty =>
            in.withNewPlan(keys.copy(child = NativeBroadcastExchangeExec(broadcast.mode, broadcast.child)))
          case _ => in
        }
    }
}
