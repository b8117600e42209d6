package io.firesteel.rules

import org.apache.spark.sql.Dataset
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan

import io.firesteel.Settings
import io.firesteel.bridge.NativeLibrary
import io.firesteel.tables.delta.DeltaTransactions

/**
 * Installs our observer of Delta's transactions on the current thread, and changes no plan. Delta keeps an observer for
 * each thread, and Spark analyses a command on the thread that then starts its transaction.
 */
final class DeltaWriteRule {
  private lazy val transactions: Option[DeltaTransactions] = DeltaTransactions.find(DeltaWriteRule.isWanted)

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
