package io.firesteel.rules

import scala.collection.mutable

import org.apache.spark.sql.execution.adaptive.{AQEShuffleReadExec, AdaptiveSparkPlanExec, QueryStageExec}
import org.apache.spark.sql.execution.columnar.InMemoryTableScanExec
import org.apache.spark.sql.execution.command.DataWritingCommandExec
import org.apache.spark.sql.execution.datasources.WriteFilesExec
import org.apache.spark.sql.execution.datasources.v2.V2ExistingTableWriteExec
import org.apache.spark.sql.execution.exchange._
import org.apache.spark.sql.execution.firesteel.Shims
import org.apache.spark.sql.execution.firesteel.exchange.Exchanges
import org.apache.spark.sql.execution.{
  BaseLimitExec,
  CollectLimitExec,
  CommandResultExec,
  LimitExec,
  SortExec,
  SparkPlan
}
import org.apache.spark.sql.internal.SQLConf

import io.firesteel.Settings
import io.firesteel.cache.CachedTable
import io.firesteel.operators.Operator
import io.firesteel.plan.{BoundOperator, CommandReasons, Demand, NativeSupports, Streams}
import io.firesteel.sinks.NativeWriteFilesExec
import io.firesteel.state.{GroupedStreamJoinExec, StateNode}
import io.firesteel.tables.{EncodeFilesExec, TableFormat, TableWrite}

sealed trait Verdict

object Verdict {
  final case class Native(operator: BoundOperator) extends Verdict
  case object NativeExchange extends Verdict
  case object NativeWrite extends Verdict
  final case class NativeTableWrite(write: TableWrite) extends Verdict
  final case class OnSpark(reason: String) extends Verdict

  /** A node that is left as it is, and needs no reason: adaptive execution, reuse, a cache, a commit or a stand-in. */
  case object Wrapper extends Verdict
}

/** A node with its verdict. The children are those that it keeps. */
final case class Tagged(plan: SparkPlan, verdict: Verdict, children: Seq[Tagged])

/**
 * Decides which nodes run natively, and what their parents need of them.
 *
 * @param ignoresGain a node runs natively even where that is slower
 */
final class Tagger(ignoresGain: Boolean) {
  private val gains: mutable.Map[Int, Boolean] = mutable.Map.empty

  def tag(root: SparkPlan): Tagged = tag(root, Demand.InOrder, nativeParent = false, depth = 0)

  private def tag(plan: SparkPlan, demand: Demand, nativeParent: Boolean, depth: Int): Tagged =
    plan match {
      case _: QueryStageExec | _: AQEShuffleReadExec | _: ReusedExchangeExec | _: NativeSupports |
          _: AdaptiveSparkPlanExec =>
        Tagged(plan, Verdict.Wrapper, Nil)
      case _ if CommandReasons.plansAsItRuns(plan) || plan.isInstanceOf[CommandResultExec] =>
        Tagged(plan, Verdict.Wrapper, Nil)
      case _ if InputFileColumns.areCalledBy(plan) =>
        untouched(plan, "the name of the input file is known only to Spark's scan")
      case _: BaseLimitExec | _: CollectLimitExec if Streams.isObservedIn(plan) =>
        untouched(plan, "a stream's progress and watermark show how far a limit has read")
      case _ if depth > Tagger.MaxDepth && !(nativeParent && plan.children.isEmpty) =>
        untouched(plan, s"the stage is more than ${Tagger.MaxDepth} operators deep")
      case DataWritingCommandExec(_, write: WriteFilesExec) =>
        Tagged(plan, Verdict.Wrapper, Seq(tag(write, demand, nativeParent = false, depth)))
      case write: WriteFilesExec =>
        val verdict = NativeWriteFilesExec.obstacle(write).toLeft(Verdict.NativeWrite)
        withChild(plan, verdict, write.child, Demand.InOrder, depth + 1)
      case command: V2ExistingTableWriteExec if command.query.isInstanceOf[EncodeFilesExec] =>
        Tagged(plan, Verdict.Wrapper, Nil)
      case Tagger.WriteToTable(write, query) =>
        withChild(plan, write.map(Verdict.NativeTableWrite), query, Demand.InOrder, depth + 1)
      case Tagger.Observer(child) => Tagged(plan, Verdict.Wrapper, Seq(tag(child, demand, nativeParent, depth)))
      case GroupedStreamJoinExec(join) =>
        val inputs = join.children.map(tag(_, Demand.InOrder, nativeParent = false, depth + 1))
        Tagged(plan, Verdict.Wrapper, Seq(Tagged(join, Verdict.Wrapper, inputs)))
      case node: StateNode =>
        Tagged(
          plan,
          Verdict.Wrapper,
          Seq(tag(node.child, demandOfSpark(plan, demand), nativeParent = false, depth + 1)))
      case scan: InMemoryTableScanExec =>
        val verdict = CachedTable.obstacle(scan).fold[Verdict](Verdict.Wrapper)(Verdict.OnSpark)
        Tagged(plan, verdict, Nil)
      case exchange: Exchange =>
        val verdict = Exchanges.obstacle(exchange).toLeft(Verdict.NativeExchange)
        withChild(plan, verdict, exchange.child, Demand.Drained, childDepth = 0)
      case _ => tagOperator(plan, demand, nativeParent, depth)
    }

  /** Tags a write or an exchange, and its only child. */
  private def withChild(
      plan: SparkPlan,
      verdict: Either[String, Verdict],
      child: SparkPlan,
      need: Demand,
      childDepth: Int): Tagged = {
    val taggedChild = tag(child, need, nativeParent = verdict.isRight, childDepth)
    Tagged(plan, verdict.fold(Verdict.OnSpark, identity), Seq(taggedChild))
  }

  private def tagOperator(plan: SparkPlan, demand: Demand, nativeParent: Boolean, depth: Int): Tagged = {
    def isWorthwhile = nativeParent || ignoresGain || gain(plan)
    Operator.bind(plan, demand).filterOrElse(_ => isWorthwhile, Tagger.NoGain) match {
      case Right(operator) =>
        val children = operator.inputs.map { case (child, need) => tag(child, need, nativeParent = true, depth + 1) }
        Tagged(plan, Verdict.Native(operator), children)
      case Left(reason) =>
        val children = plan.children.map(tag(_, demandOfSpark(plan, demand), nativeParent = false, depth + 1))
        Tagged(plan, Verdict.OnSpark(reason), children)
    }
  }

  /** Any node of Spark's may rely on the order of its input. It passes a limit's early stop on, unless it sorts. */
  private def demandOfSpark(plan: SparkPlan, demand: Demand): Demand = {
    val passesStopOn = demand.stopsEarly && !plan.isInstanceOf[SortExec]
    Demand(ordered = true, stopsEarly = plan.isInstanceOf[LimitExec] || passesStopOn)
  }

  /** Leaves a node to Spark, with all that is below it. */
  private def untouched(plan: SparkPlan, reason: String): Tagged = Tagged(plan, Verdict.OnSpark(reason), Nil)

  /** Whether the native nodes from here down would do enough work to pay for converting Spark's rows and back. */
  private def gain(plan: SparkPlan): Boolean = {
    // Not `getOrElseUpdate`, since the map changes during the recursion.
    if (!gains.contains(plan.id)) gains(plan.id) = findGain(plan)
    gains(plan.id)
  }

  private def findGain(plan: SparkPlan): Boolean = plan match {
    case stage: QueryStageExec => gain(stage.plan)
    case read: AQEShuffleReadExec => gain(read.child)
    case reused: ReusedExchangeExec => gain(reused.child)
    case _: NativeSupports => true
    case Tagger.Observer(child) => gain(child)
    case scan: InMemoryTableScanExec => CachedTable.isReadable(scan)
    case exchange: Exchange => Exchanges.obstacle(exchange).isEmpty
    case _ => Operator.bind(plan, Demand.AnyOrder).exists(operator => !operator.isLight || plan.children.exists(gain))
  }
}

object Tagger {
  def apply(root: SparkPlan): Tagged = new Tagger(Settings.forcesNative(SQLConf.get)).tag(root)

  /** Native code recurses over a plan on the task's stack, which a deeper plan might overflow. */
  private val MaxDepth: Int = 100

  private val NoGain: String = "converting Spark's rows would cost more than this operator gains"

  /** Matches a write that a table format knows, and gives its query too. */
  private object WriteToTable {
    def unapply(command: V2ExistingTableWriteExec): Option[(Either[String, TableWrite], SparkPlan)] =
      TableFormat.writeOf(command).map(_ -> command.query)
  }

  /** Gives the child of a node that only counts rows, and that a native parent reads through. */
  private object Observer {
    def unapply(plan: SparkPlan): Option[SparkPlan] = PartialFunction.condOpt(plan) {
      case merge: MergeCountsExec => merge.child
      case watermark: Shims.Watermark if Streams.isPlain(watermark) => watermark.child
    }
  }
}
