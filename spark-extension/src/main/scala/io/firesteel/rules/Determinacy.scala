package io.firesteel.rules

import org.apache.spark.sql.catalyst.FileSourceOptions
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate._
import org.apache.spark.sql.catalyst.plans.physical.RoundRobinPartitioning
import org.apache.spark.sql.execution._
import org.apache.spark.sql.execution.adaptive._
import org.apache.spark.sql.execution.aggregate.BaseAggregateExec
import org.apache.spark.sql.execution.columnar.InMemoryTableScanExec
import org.apache.spark.sql.execution.datasources.v2.{BatchScanExec, FileScan}
import org.apache.spark.sql.execution.exchange.{Exchange, ReusedExchangeExec}
import org.apache.spark.sql.execution.firesteel.Shims
import org.apache.spark.sql.execution.joins.BaseJoinExec
import org.apache.spark.sql.execution.window.{WindowExec, WindowGroupLimitExec}

import io.firesteel.bridge.Types
import io.firesteel.operators.ScanSources
import io.firesteel.plan.{Harmless, KeyFilterExec, NativeExec}
import io.firesteel.reflection.PublicMembers

/**
 * Finds the columns of a plan that are determinate: the same again if its stages are lost and run a second time.
 *
 * Shuffled rows arrive in any order, so `first`, `row_number`, a limit or a sum of doubles may turn out otherwise. A
 * column is determinate if nothing of that kind decides its values or its rows. An operator that is not named here
 * counts as indeterminate.
 */
private object Determinacy {
  def isDeterminate(value: Expression, plan: SparkPlan): Boolean =
    determinateColumns(plan).exists(dependsOnlyOn(value, _))

  /** Gives none if even the number of rows may change. */
  private def determinateColumns(plan: SparkPlan): Option[AttributeSet] = plan match {
    // It is collected once, and then kept by the driver.
    case _: BroadcastQueryStageExec => Some(plan.outputSet)
    case stage: QueryStageExec => determinateColumns(stage.plan)
    case adaptive: AdaptiveSparkPlanExec => determinateColumns(adaptive.inputPlan)
    case native: NativeExec => determinateColumns(native.operator.plan)
    case reused: ReusedExchangeExec => byPosition(plan.output, Seq(reused.child))
    case union: UnionExec => byPosition(plan.output, union.children)
    case cache: InMemoryTableScanExec => byPosition(cache.relation.output, Seq(cache.relation.cachedPlan))
    // A key filter drops only rows that its join would drop, so it changes nothing above that join.
    case filter: KeyFilterExec => determinateColumns(filter.left)
    case _ if plan.children.isEmpty => Option.when(isDeterminateSource(plan))(plan.outputSet)
    case _ => ofAll(plan.children).flatMap(inputs => above(plan, inputs.reduce(_ ++ _)))
  }

  private def ofAll(plans: Seq[SparkPlan]): Option[Seq[AttributeSet]] =
    Some(plans.flatMap(determinateColumns)).filter(_.size == plans.size)

  private def byPosition(output: Seq[Attribute], parts: Seq[SparkPlan]): Option[AttributeSet] =
    ofAll(parts).map { determinate =>
      val flags = parts.zip(determinate).map { case (part, columns) =>
        part.output.map(columns.contains)
      }
      AttributeSet(output.zip(flags.transpose).collect {
        case (column, inParts) if inParts.forall(identity) => column
      })
    }

  private def isDeterminateSource(plan: SparkPlan): Boolean = {
    def readsAllFiles(options: Map[String, String]): Boolean = {
      val parsed = new FileSourceOptions(options)
      !parsed.ignoreCorruptFiles && !parsed.ignoreMissingFiles
    }
    plan match {
      case _: RangeExec | _: LocalTableScanExec => true
      case scan: FileSourceScanExec => readsAllFiles(scan.relation.options)
      case scan: BatchScanExec =>
        scan.scan match {
          case files: FileScan => readsAllFiles(PublicMembers.optionsOf(files))
          case _ => ScanSources.of(scan).isDefined
        }
      case _ => false
    }
  }

  private def above(plan: SparkPlan, input: AttributeSet): Option[AttributeSet] = {
    def deciding(rows: Iterable[Expression])(columns: => AttributeSet): Option[AttributeSet] =
      Option.when(rows.forall(dependsOnlyOn(_, input)))(columns)
    plan match {
      case _: SortExec | _: CoalesceExec | _: AQEShuffleReadExec => Some(input)
      case _: WholeStageCodegenExec | _: InputAdapter => Some(input)
      case _: ColumnarToRowTransition | _: RowToColumnarTransition => Some(input)
      case exchange: Exchange =>
        exchange.outputPartitioning match {
          case _: RoundRobinPartitioning if !plan.conf.sortBeforeRepartition => None
          case _: RoundRobinPartitioning => deciding(plan.output)(input)
          case _ => deciding(plan.expressions.flatMap(_.children))(input)
        }
      case project: ProjectExec => Some(computed(project.projectList, input))
      case filter: FilterExec => deciding(Seq(filter.condition))(input)
      case join: BaseJoinExec =>
        val matching = join.leftKeys ++ join.rightKeys ++ join.condition
        deciding(matching)(input ++ (join.outputSet -- join.inputSet))
      case generate: GenerateExec => deciding(Seq(generate.generator))(input ++ AttributeSet(generate.generatorOutput))
      case expand: ExpandExec =>
        Some(AttributeSet(expand.output.zip(expand.projections.transpose).collect {
          case (column, values) if values.forall(dependsOnlyOn(_, input)) => column
        }))
      case aggregate: BaseAggregateExec => deciding(aggregate.groupingExpressions)(aggregated(aggregate, input))
      case window: WindowExec =>
        deciding(window.partitionSpec)(input ++ computed(window.windowExpression.filter(ignoresTies), input))
      case top: WindowGroupLimitExec if !top.rankLikeFunction.isInstanceOf[RowNumber] =>
        deciding(top.partitionSpec ++ top.orderSpec)(input)
      case _ => None
    }
  }

  private def aggregated(plan: BaseAggregateExec, input: AttributeSet): AttributeSet = {
    // Of several values that count as equal, a group shows the first.
    val keys = plan.groupingExpressions.filter(key => Types.hasExactEquality(key.dataType))
    val calls = plan.aggregateExpressions.filter { call =>
      val arguments =
        if (call.mode == Partial || call.mode == Complete) Seq(call)
        else plan.child.output.drop(plan.initialInputBufferOffset)
      ignoresOrder(call.aggregateFunction) && arguments.forall(dependsOnlyOn(_, input))
    }
    val results = calls.flatMap(call => call.resultAttribute +: call.aggregateFunction.inputAggBufferAttributes)
    computed(plan.resultExpressions, AttributeSet(keys.map(_.toAttribute) ++ results))
  }

  private def ignoresOrder(function: AggregateFunction): Boolean = function match {
    case _: Count => true
    case _: Min | _: Max => Types.hasExactEquality(function.dataType)
    case _ if function.aggBufferAttributes.exists(total => Types.isFloating(total.dataType)) => false
    case sum: Sum => Harmless.cannotOverflow(sum) || Shims.evalMode(sum) == EvalMode.ANSI
    case average: Average => Harmless.cannotOverflow(average)
    case _ => false
  }

  private def ignoresTies(column: NamedExpression): Boolean = !column.exists {
    case WindowExpression(_: RankLike | _: CumeDist, _) => false
    case WindowExpression(call: AggregateExpression, window) =>
      !ignoresOrder(call.aggregateFunction) || countsRows(window.frameSpecification)
    case other => other.isInstanceOf[WindowExpression]
  }

  private def countsRows(windowFrame: WindowFrame): Boolean = windowFrame match {
    case bounded: SpecifiedWindowFrame => bounded.frameType == RowFrame && !bounded.isUnbounded
    case _ => true
  }

  private def computed(columns: Seq[NamedExpression], input: AttributeSet): AttributeSet =
    AttributeSet(columns.filter(dependsOnlyOn(_, input)).map(_.toAttribute))

  private def dependsOnlyOn(value: Expression, input: AttributeSet): Boolean =
    value.deterministic && value.references.subsetOf(input) && !value.exists(isUsersCode)

  /** Users' functions count as deterministic unless they say otherwise, which few do. */
  private def isUsersCode(part: Expression): Boolean = part match {
    case _: UserDefinedExpression | _: UserDefinedGenerator | _: ApplyFunctionExpression => true
    case _ => false
  }
}
