package io.firesteel.plan

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate._
import org.apache.spark.sql.execution.aggregate.BaseAggregateExec
import org.apache.spark.sql.execution.{InSubqueryExec, SparkPlan, ScalarSubquery => SubqueryValue}
import org.apache.spark.sql.types._

/**
 * Recognises expressions that cannot fail and have no side effect, so they may be evaluated for more or fewer rows than
 * in Spark.
 */
object Harmless {

  /** Spark gives a sum of decimals this many more digits than its input, up to the greatest precision. */
  private val SpareDigits: Int = 10

  def apply(expr: Expression): Boolean = isHarmlessNode(expr) && expr.children.forall(apply)

  def apply(plan: SparkPlan): Boolean = plan match {
    case aggregate: BaseAggregateExec => withoutRescaling(aggregate).forall(apply)
    case _ => plan.expressions.forall(apply)
  }

  /** As `apply`, but random numbers and row numbers pass too. */
  def cannotFail(expr: Expression): Boolean = expr match {
    case _: Nondeterministic if expr.children.forall(_.foldable) => true
    case _ => isHarmlessNode(expr) && expr.children.forall(cannotFail)
  }

  /** Whether a sum or an average has room for billions of extreme values. */
  def cannotOverflow(total: Expression): Boolean = {
    val value = total.children.head
    value.dataType match {
      case decimal: DecimalType => decimal.precision + SpareDigits <= DecimalType.MAX_PRECISION
      case LongType => total.isInstanceOf[Average] || value.isInstanceOf[UnscaledValue]
      case other => other.isInstanceOf[NumericType] || other == NullType
    }
  }

  private def isHarmlessNode(expr: Expression): Boolean = expr match {
    case _: Attribute | _: Literal | _: Alias | _: GetStructField | _: SubqueryValue => true
    case _: And | _: Or | _: Not | _: BinaryComparison | _: IsNull | _: IsNotNull => true
    case _: In | _: InSet | _: InSubqueryExec | _: DynamicPruningExpression => true
    case _: If | _: CaseWhen | _: Coalesce | _: StringPredicate | _: Substring => true
    case _: Year | _: Month | _: UnscaledValue | _: XxHash64 | _: BloomFilterMightContain => true
    case like: Like => like.right.foldable && !like.right.toString.contains(like.escapeChar)
    // A cast of a date to a timestamp can overflow, since timestamps span fewer years.
    case cast: Cast if cast.child.dataType == DateType =>
      cast.dataType == DateType || cast.dataType.isInstanceOf[StringType]
    case cast: Cast => Cast.canUpCast(cast.child.dataType, cast.dataType)
    case _: Add | _: Subtract | _: Multiply => hasRoom(expr)
    case _: AggregateExpression | _: Count | _: Min | _: Max | _: MakeDecimal => true
    case total @ (_: Sum | _: Average) => cannotOverflow(total)
    case _ => false
  }

  /** Spark widens a decimal result so that it cannot overflow, unless that would pass the greatest precision. */
  private def hasRoom(expr: Expression): Boolean = expr.dataType match {
    case decimal: DecimalType => decimal.precision < DecimalType.MAX_PRECISION
    case other => other == DoubleType || other == FloatType
  }

  /** Spark averages short decimals as doubles, and casts the result to a decimal that holds it. */
  private def withoutRescaling(plan: BaseAggregateExec): Seq[Expression] = {
    val averages = AttributeSet(plan.aggregateExpressions.collect {
      case call @ AggregateExpression(average: Average, _, _, _, _) if average.child.isInstanceOf[UnscaledValue] =>
        call.resultAttribute
    })
    plan.expressions.map(_.transformDown {
      case cast: Cast if cast.child.isInstanceOf[Divide] && cast.references.subsetOf(averages) =>
        cast.child.children match {
          case Seq(average: Attribute, _: Literal) => average
          case _ => cast
        }
    })
  }
}
