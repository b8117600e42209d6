package io.firesteel.rules

import org.apache.spark.sql.Dataset
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan

import io.firesteel.Settings
import io.firesteel.bridge.NativeLibrary
import io.firesteel.tables.delta.DeltaTransactions

/** Changes no plan. Each command is analysed on the thread that then starts its transaction. */
final class DeltaWriteRule {
  private lazy val transactions: Option[DeltaTransactions] =
    DeltaTransactions.find(DeltaWriteRule.isWanted)

  def apply(plan: LogicalPlan): LogicalPlan = {
    transactions.foreach(_.observeThread())
    plan
  }
}

private object DeltaWriteRule {
  private def isWanted(data: Dataset[_]): Boolean = {
    val session = data.sparkSession.sessionState
    session.analyzer.postHocResolutionRules.exists(_.isInstanceOf[Guarded[_]]) &&
    Settings.enabled(session.conf) && NativeLibrary.isAvailable
  }
}
