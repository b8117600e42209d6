package io.firesteel.operators

import org.apache.spark.SparkContext
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate.{
  AggregateExpression,
  ApproximatePercentile,
  HistogramNumeric
}
import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.execution.firesteel.Shims
import org.apache.spark.sql.execution.metric.SQLMetric
import org.apache.spark.sql.execution.window.{WindowExec, WindowGroupLimitExec}
import org.apache.spark.sql.types._

import io.firesteel.bridge.Types
import io.firesteel.expressions.{Aggregates, Translator}
import io.firesteel.plan.{Collations, Demand}
import io.firesteel.proto
import io.firesteel.proto.Window.Function.Kind
import io.firesteel.runtime.{Fragment, NativeMetrics}

object Window extends Operator[WindowExec] {
  private[operators] val ranking: PartialFunction[Expression, Kind] = {
    case _: RowNumber => Kind.ROW_NUMBER
    case _: Rank => Kind.RANK
    case _: DenseRank => Kind.DENSE_RANK
    case _: PercentRank => Kind.PERCENT_RANK
    case _: CumeDist => Kind.CUME_DIST
  }

  override def inputs(plan: WindowExec, demand: Demand): Seq[(SparkPlan, Demand)] =
    Seq(plan.child -> Demand.InOrder)

  override def keys(plan: WindowExec): Seq[Expression] =
    plan.partitionSpec.map(Collations.key) ++ plan.orderSpec.map(Collations.byKey)

  override def metrics(context: SparkContext): Map[String, SQLMetric] =
    NativeMetrics.spilling(context)

  /** A moving frame over a spilled partition is merged from parts, which would change these. */
  private def isSketch(aggregate: AggregateExpression): Boolean =
    aggregate.aggregateFunction match {
      case _: ApproximatePercentile | _: HistogramNumeric => true
      case _ => false
    }

  override def obstacle(plan: WindowExec): Option[String] = plan.windowExpression.flatMap {
    case Windowed(aggregate: AggregateExpression, frame)
        if isSketch(aggregate) && !frame.isUnbounded =>
      Some(s"${aggregate.aggregateFunction.prettyName} is approximate and its frame moves")
    case Windowed(aggregate: AggregateExpression, _) =>
      Aggregates.obstacle(aggregate.aggregateFunction)
    case Windowed(_: NTile | _: FrameLessOffsetWindowFunction | _: NthValue, _) => None
    case Windowed(function, _) if ranking.isDefinedAt(function) => None
    case other => Some(s"the window function in ${other.name} has no native form")
  }.headOption

  override def jvmParts(plan: WindowExec): Seq[Expression] = plan.windowExpression.flatMap {
    case Windowed(function, frame) =>
      val bounds =
        Seq(frame.lower, frame.upper).flatMap(keyAt(_, frame, plan)).flatMap(Translator.jvmParts)
      function match {
        case aggregate: AggregateExpression => Aggregates.jvmParts(aggregate) ++ bounds
        case _ => function.children.flatMap(Translator.jvmParts) ++ bounds
      }
    case _ => Nil
  }

  override def execute(plan: WindowExec, context: OperatorContext): Fragment = {
    val input = context.builder.over(plan.child.output)
    val window = proto.Window.newBuilder().addAllPartitionBy(input.keys(plan.partitionSpec))
    window.addAllOrderBy(input.sortKeys(plan.orderSpec))
    for (Windowed(function, frame) <- plan.windowExpression) {
      val described = window.addFunctionsBuilder()
      def framed(): Unit = described.setLower(edge(frame.lower, frame, plan, input)).setUpper(edge(
        frame.upper,
        frame,
        plan,
        input))
      function match {
        case aggregate: AggregateExpression =>
          described.setKind(Kind.AGGREGATE).setAggregate(Aggregates.call(aggregate, input, Nil))
          framed()
        case nth: NthValue =>
          described.setKind(Kind.NTH_VALUE).addArguments(input(nth.input))
          described.setNumber(number(nth.offset)).setIgnoreNulls(nth.ignoreNulls)
          framed()
        case shift: FrameLessOffsetWindowFunction =>
          described.setKind(Kind.SHIFT).addAllArguments(input.all(Seq(
            shift.input,
            Cast(shift.default, shift.dataType))))
          described.setNumber(number(shift.offset)).setIgnoreNulls(shift.ignoreNulls)
        case NTile(buckets) => described.setKind(Kind.NTILE).setNumber(number(buckets))
        case _ => described.setKind(ranking(function))
      }
    }
    context.builder.node(Types.of(plan.output), context.input())(_.setWindow(window))
  }

  private def number(constant: Expression): Long = constant.eval().asInstanceOf[Number].longValue

  private def edge(
      bound: Expression,
      frame: SpecifiedWindowFrame,
      plan: WindowExec,
      input: Translator): proto.Window.Edge.Builder = {
    val edge = proto.Window.Edge.newBuilder()
    (bound, frame.frameType) match {
      case (UnboundedPreceding | UnboundedFollowing, _) => edge.setUnbounded(true)
      case (CurrentRow, RowFrame) => edge.setRowOffset(0)
      case (_, RowFrame) => edge.setRowOffset(number(bound))
      case _ =>
        keyAt(bound, frame, plan).fold(edge.setPeers(true))(key => edge.setKeyValue(input(key)))
    }
  }

  /** The order key's value at one edge of a range frame. */
  private def keyAt(
      bound: Expression,
      frame: SpecifiedWindowFrame,
      plan: WindowExec): Option[Expression] =
    Option.when(frame.frameType == RangeFrame && !bound.isInstanceOf[SpecialFrameBoundary]) {
      val key = plan.orderSpec.head
      moved(
        key.child,
        if (key.direction == Descending) UnaryMinus(bound) else bound,
        plan.conf.sessionLocalTimeZone)
    }

  private def moved(key: Expression, offset: Expression, zone: String): Expression =
    (key.dataType, offset.dataType) match {
      case (DateType, IntegerType) => DateAdd(key, offset)
      case (DateType, _: YearMonthIntervalType) => DateAddYMInterval(key, offset)
      case (DateType, _: DayTimeIntervalType) => DateAdd(key, ExtractANSIIntervalDays(offset))
      case (TimestampType | TimestampNTZType, _: YearMonthIntervalType) =>
        TimestampAddYMInterval(key, offset, Some(zone))
      case (TimestampType | TimestampNTZType, _) =>
        new Shims.TimestampPlusInterval(key, offset, Some(zone))
      case (decimal: DecimalType, _) => DecimalAddNoOverflowCheck(key, offset, decimal)
      case _ => Add(key, offset)
    }

  private object Windowed {
    def unapply(column: Expression): Option[(Expression, SpecifiedWindowFrame)] =
      PartialFunction.condOpt(column) {
        case Alias(
              WindowExpression(function, WindowSpecDefinition(_, _, frame: SpecifiedWindowFrame)),
              _) => (function, frame)
      }
  }
}

object WindowGroupLimit extends Operator[WindowGroupLimitExec] {
  override def inputs(plan: WindowGroupLimitExec, demand: Demand): Seq[(SparkPlan, Demand)] =
    Seq(plan.child -> Demand.InOrder)

  override def keys(plan: WindowGroupLimitExec): Seq[Expression] =
    plan.partitionSpec.map(Collations.key) ++ plan.orderSpec.map(Collations.byKey)

  override def jvmParts(plan: WindowGroupLimitExec): Seq[Expression] =
    keys(plan).flatMap(Translator.jvmParts)

  override def execute(plan: WindowGroupLimitExec, context: OperatorContext): Fragment = {
    val input = context.builder.over(plan.child.output)
    context.builder.above(context.input()) {
      _.getWindowGroupLimitBuilder
        .addAllPartitionBy(input.keys(plan.partitionSpec))
        .addAllOrderBy(input.sortKeys(plan.orderSpec))
        .setRanking(Window.ranking(plan.rankLikeFunction))
        .setLimit(plan.limit)
    }
  }
}
