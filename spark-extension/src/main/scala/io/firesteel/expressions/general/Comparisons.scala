package io.firesteel.expressions.general

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.util.GenericArrayData
import org.apache.spark.sql.types.ArrayType

import io.firesteel.bridge.Types
import io.firesteel.expressions.kernel.{Family, Kernel, SameAs, Translation}
import io.firesteel.plan.Collations

object Comparisons extends Family {
  override val translations: PartialFunction[Expression, Translation] = {
    case e: BinaryComparison if e.children.forall(Collations.hasKey) => SameAs(e.mapChildren(Collations.key))
    case e: BinaryComparison if Types.isComparable(e.left.dataType) && name.isDefinedAt(e) =>
      val kernel = Kernel.total(name(e), e)
      if (e.isInstanceOf[EqualNullSafe]) kernel.eager else kernel
    case In(value, list) if list.nonEmpty && list.forall(_.isInstanceOf[Literal]) && isSearchable(value) =>
      member(value, list.map(_.eval()))
    case InSet(value, set) if set.nonEmpty && isSearchable(value) => member(value, set.toSeq)
    case In(value, list) if isShortAndCheap(value, list) => Kernel("or", list.map(EqualTo(value, _)))
  }

  private final val MaxComparisons = 16

  /** Whether `IN` may become one comparison for each item, each of which evaluates the value again. */
  private def isShortAndCheap(value: Expression, list: Seq[Expression]): Boolean = {
    def isCheap(item: Expression) =
      item.isInstanceOf[Literal] || value.isInstanceOf[Attribute] && item.isInstanceOf[Attribute]
    val isShort = list.nonEmpty && list.size <= MaxComparisons
    isShort && value.deterministic && Types.isComparable(value.dataType) && list.forall(isCheap)
  }

  private def name: PartialFunction[Expression, String] = {
    case _: EqualTo => "equal"
    case _: EqualNullSafe => "equal_null_safe"
    case _: LessThan => "less"
    case _: LessThanOrEqual => "less_or_equal"
    case _: GreaterThan => "greater"
    case _: GreaterThanOrEqual => "greater_or_equal"
  }

  private def isSearchable(value: Expression): Boolean =
    Types.isOrdinal(value.dataType) || Types.isPlainString(value.dataType)

  private def member(value: Expression, candidates: Seq[Any]): Kernel =
    Kernel("in", Seq(value, Literal(new GenericArrayData(candidates), ArrayType(value.dataType))))
}
