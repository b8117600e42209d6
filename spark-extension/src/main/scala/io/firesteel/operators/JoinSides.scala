package io.firesteel.operators

import org.apache.spark.sql.catalyst.optimizer.BuildLeft
import org.apache.spark.sql.catalyst.plans.{FullOuter, InnerLike, LeftSemi, RightOuter}
import org.apache.spark.sql.execution.{SortExec, SparkPlan}
import org.apache.spark.sql.execution.adaptive.{AQEShuffleReadExec, ExchangeQueryStageExec}
import org.apache.spark.sql.execution.exchange.{Exchange, ReusedExchangeExec}
import org.apache.spark.sql.execution.joins._

import io.firesteel.plan.{Demand, Harmless, Streams, WholeStage}
import io.firesteel.proto
import io.firesteel.proto.Join.Reading

/**
 * How Spark's joins read their sides. When one side is empty, the output may not depend on the other. But errors,
 * accumulators and observed metrics still show whether that was read.
 */
private[operators] object JoinSides {

  /** The child that Spark builds on, or buffers. It streams the other. */
  def build(plan: BaseJoinExec): Int = {
    val isLeft = plan match {
      case hash: HashJoin => hash.buildSide == BuildLeft
      case loop: BroadcastNestedLoopJoinExec => loop.buildSide == BuildLeft
      case _ => plan.joinType == RightOuter
    }
    if (isLeft) 0 else 1
  }

  def describe(plan: BaseJoinExec, join: proto.Join.Builder): proto.Join.Builder = {
    val built = build(plan)
    // Generated code turns to the buffered side only when it has a key to look for.
    val waits =
      plan.isInstanceOf[SortMergeJoinExec] && plan.joinType != FullOuter &&
        WholeStage.includes(plan) && !canBeSkipped(plan.children(built))
    join
      .setBuildLeft(built == 0)
      .setBuildWaitsForKey(waits)
      .setLatestFirst(plan.isInstanceOf[HashJoin])
      .setLeftReading(reading(plan, 0))
      .setRightReading(reading(plan, 1))
  }

  private def reading(plan: BaseJoinExec, side: Int): Reading = {
    val child = plan.children(side)
    val dropsUnmatched = plan.joinType.isInstanceOf[InnerLike] || plan.joinType == LeftSemi
    plan match {
      case _ if canBeSkipped(child) => Reading.NOTHING
      // A sort reads all of its input to give one row.
      case _: SortMergeJoinExec => if (child.isInstanceOf[SortExec]) Reading.WHOLE else Reading.START
      case _ if side == build(plan) || WholeStage.includes(plan) => Reading.WHOLE
      case _: HashJoin if dropsUnmatched => Reading.NOTHING
      case _: BroadcastNestedLoopJoinExec if plan.joinType == LeftSemi && plan.condition.isEmpty => Reading.NOTHING
      case _ => Reading.WHOLE
    }
  }

  /**
   * Whether this stage's part of a plan can be left unread without losing an error, a side effect or a stream's
   * progress.
   */
  private def canBeSkipped(plan: SparkPlan): Boolean = plan match {
    case _: Exchange | _: ReusedExchangeExec | _: ExchangeQueryStageExec | _: AQEShuffleReadExec => true
    case _ if Streams.isSource(plan) => false
    case sort: SortExec => sort.sortOrder.forall(key => Harmless(key.child)) && canBeSkipped(sort.child)
    case _ =>
      Harmless(plan) && Operator.bind(plan, Demand.AnyOrder).isRight && plan.children.forall(canBeSkipped)
  }
}
