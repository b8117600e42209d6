package io.firesteel.rules

import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.catalyst.trees.{TreeNodeTag, TreePattern}
import org.apache.spark.sql.execution.datasources.WriteFilesExec
import org.apache.spark.sql.execution.datasources.v2.V2ExistingTableWriteExec
import org.apache.spark.sql.execution.exchange.{BroadcastExchangeExec, ShuffleExchangeExec}
import org.apache.spark.sql.execution.firesteel.exchange.{
  Exchanges,
  NativeBroadcastExchangeExec,
  NativeShuffleExchangeExec
}
import org.apache.spark.sql.execution.{InSubqueryExec, SparkPlan, SubqueryBroadcastExec}

import io.firesteel.Settings
import io.firesteel.bridge.NativeLibrary
import io.firesteel.cache.CachedTable
import io.firesteel.operators.NativeStreamScanExec
import io.firesteel.plan.{CommandReasons, NativeExec, Streams, Subqueries}
import io.firesteel.sinks.{IcebergWriteExec, NativeWriteFilesExec}
import io.firesteel.sources.DeltaSource

/** Tags a plan, or one stage of an adaptive plan, and then builds the native nodes. */
object NativeRule extends Rule[SparkPlan] {

  /** Set on each node that stays on Spark. */
  val Reason: TreeNodeTag[String] = TreeNodeTag("firesteel.reason")

  override def apply(plan: SparkPlan): SparkPlan = obstacle(plan) match {
    case Some(reason) =>
      if (Settings.enabled(conf)) Reasons.recordForAll(plan, reason)
      plan
    case None =>
      if (CommandReasons.plansAsItRuns(plan)) CommandReasons.start(plan)
      val native = converted(plan)
      Reasons.record(native)
      native
  }

  /** For a plan without an obstacle. It leaves no record, so it may be asked ahead of a run. */
  def converted(plan: SparkPlan): SparkPlan = convert(SeededRandomness.obstacle(plan) match {
    case Some(reason) => Tagged(plan, Verdict.OnSpark(reason), Nil)
    case None =>
      val spelledOut = SessionSteps(MergeSteps(withNativePruning(plan)))
      val prepared = Deferral(FinestGroupsFirst(InputFileColumns(spelledOut)))
      new Tagger(Settings.forcesNative(conf)).tag(prepared)
  })

  /** Why all of a plan stays on Spark. */
  def obstacle(plan: SparkPlan): Option[String] =
    if (!Settings.enabled(conf)) Some(s"${Settings.Enabled} is false")
    else if (Streams.isContinuous(plan)) Some("the stream's trigger has no micro-batches")
    else if (DeltaSource.readsLog(plan)) Some("Delta's queries over its log are too small to gain")
    else if (CachedTable.mayBeCachedAsBatches(plan))
      Some("spark.sql.cache.serializer may take the batches of Spark's scan")
    else if (!NativeLibrary.isAvailable) Some("Firesteel's library did not load; see the warning")
    else None

  private def convert(node: Tagged): SparkPlan = {
    val children = node.children.map(convert)
    (node.verdict, node.plan) match {
      case (Verdict.Native(_), source) if Streams.isSource(source) =>
        inPlaceOf(source, NativeStreamScanExec(source))
      case (Verdict.Native(operator), plan) =>
        inPlaceOf(plan, NativeExec(operator, Subqueries.of(plan), children))
      case (Verdict.NativeExchange, shuffle: ShuffleExchangeExec) =>
        inPlaceOf(shuffle, NativeShuffleExchangeExec.from(shuffle, children.head))
      case (Verdict.NativeExchange, broadcast: BroadcastExchangeExec) =>
        inPlaceOf(broadcast, NativeBroadcastExchangeExec(broadcast.mode, children.head))
      case (Verdict.NativeWrite, write: WriteFilesExec) =>
        inPlaceOf(write, NativeWriteFilesExec.from(write, children.head))
      case (Verdict.NativeIcebergWrite(encoding), command: V2ExistingTableWriteExec) =>
        IcebergWriteExec.attach(command, encoding.copy(child = children.head))
      case (Verdict.OnSpark(reason), plan) =>
        log.info(s"${plan.nodeName} runs on Spark: $reason")
        plan.setTagValue(Reason, reason)
        if (children.isEmpty) plan else plan.withNewChildren(children)
      case (_, plan) => if (children.isEmpty) plan else plan.withNewChildren(children)
    }
  }

  /** Unlike `setLogicalLink`, this does not give the link to children that have none. */
  private def inPlaceOf(original: SparkPlan, native: SparkPlan): SparkPlan = {
    native.copyTagsFrom(original)
    native
  }

  /**
   * Without adaptive execution, dynamic pruning has planned its own copy of a join's broadcast by
   * now. The two are merged later only if both are native.
   */
  private def withNativePruning(plan: SparkPlan): SparkPlan =
    plan.transformAllExpressionsWithPruning(_.containsPattern(TreePattern.IN_SUBQUERY_EXEC)) {
      case in @ InSubqueryExec(
            _,
            keys @ SubqueryBroadcastExec(_, _, _, broadcast: BroadcastExchangeExec),
            _,
            _,
            _,
            _)
          if Exchanges.obstacle(broadcast).isEmpty =>
        in.withNewPlan(keys.copy(child =
          NativeBroadcastExchangeExec(broadcast.mode, broadcast.child)))
    }
}
