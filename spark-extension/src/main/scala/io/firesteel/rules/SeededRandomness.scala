package io.firesteel.rules

import org.apache.spark.sql.catalyst.expressions.{Nondeterministic, Rand, Randn}
import org.apache.spark.sql.catalyst.trees.TreeNodeTag
import org.apache.spark.sql.execution.adaptive.QueryStageExec
import org.apache.spark.sql.execution.aggregate.BaseAggregateExec
import org.apache.spark.sql.execution.exchange.{Exchange, ReusedExchangeExec, ShuffleExchangeLike}
import org.apache.spark.sql.execution.joins.ShuffledJoin
import org.apache.spark.sql.execution.{SampleExec, SparkPlan}

/**
 * Leaves to Spark the stages that decide which row meets which number of a seeded generator.
 *
 * That depends on each row's partition and its place there. Native joins and aggregates output rows in another order,
 * and adaptive execution merges partitions by sizes that are not quite Spark's. Adaptive execution converts one stage
 * at a time, so this pass marks the lower stages while it sees the whole plan.
 */
object SeededRandomness {
  private val FeedsGenerator: TreeNodeTag[Unit] = TreeNodeTag("firesteel.feedsSeededGenerator")

  def apply(plan: SparkPlan): SparkPlan = {
    val feeding = plan.collect { case node if drawsFromRearrangedRows(node) => node }.flatMap(exchanges)
    if (feeding.nonEmpty) {
      // Equal exchanges run only once, as whichever starts first, so all of them need the mark.
      val forms = feeding.map(_.canonicalized).toSet
      exchanges(plan).filter(one => forms(one.canonicalized)).foreach(_.setTagValue(FeedsGenerator, ()))
    }
    plan
  }

  def obstacle(plan: SparkPlan): Option[String] =
    Option.when(plan.getTagValue(FeedsGenerator).isDefined || plan.exists(drawsFromRearrangedRows))(
      "a sample or a random number with a seed depends on how Spark arranges the rows")

  private def exchanges(plan: SparkPlan): Seq[SparkPlan] = plan.collect { case exchange: Exchange => exchange }

  private def drawsFromRearrangedRows(node: SparkPlan): Boolean = hasSeed(node) && node.children.exists(rearranges)

  /** Every sample counts as seeded, since its node does not record whether the user chose the seed. */
  private def hasSeed(node: SparkPlan): Boolean =
    node.isInstanceOf[SampleExec] || node.expressions.exists(_.exists {
      case uniform: Rand => !uniform.hideSeed
      case normal: Randn => !normal.hideSeed
      case other: Nondeterministic => other.prettyName == "randstr"
      case _ => false
    })

  private def rearranges(plan: SparkPlan): Boolean = plan.exists {
    case stage: QueryStageExec => rearranges(stage.plan)
    case reused: ReusedExchangeExec => rearranges(reused.child)
    case aggregate: BaseAggregateExec => aggregate.groupingExpressions.nonEmpty
    case other => other.isInstanceOf[ShuffleExchangeLike] || other.isInstanceOf[ShuffledJoin]
  }
}
