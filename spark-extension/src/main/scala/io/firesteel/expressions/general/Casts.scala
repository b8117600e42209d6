package io.firesteel.expressions.general

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.types._

import io.firesteel.bridge.Types.{isDecimal, isIntegral, isPlainString}
import io.firesteel.expressions.kernel.Invocations.over
import io.firesteel.expressions.kernel.{Family, Kernel, SameAs, Translation}

/** Casts, except those that convert dates, times and intervals. */
object Casts extends Family {
  override val translations: PartialFunction[Expression, Translation] = {
    case e: Cast if e.child.dataType == e.dataType && !isDecimal(e.dataType) => SameAs(e.child)
    case e: Cast if isAlwaysNull(e.child) => SameAs(Literal(null, e.dataType))
    case e: Cast if isString(e.child.dataType) && isString(e.dataType) => SameAs(e.child)
    case e: Cast if isBytes(e.child.dataType) && isBytes(e.dataType) => SameAs(e.child)
    case e: Cast if e.dataType == StringType && e.child.dataType != DateType && isPrintable(e.child.dataType) =>
      over("cast_to_string", e, e.child, Literal(e.ansiEnabled), Literal("null"))
    case e: Cast if hasKernel(e.child.dataType, e.dataType) => Kernel.withTwin("cast", e, Kernel.mode(e.evalMode))
    case e: ToPrettyString if !e.child.nullable && isPretty(e.child.dataType) =>
      over("cast_to_string", e, e.child, Literal(true), Literal("NULL"))
    case e: ToPrettyString if isPretty(e.child.dataType) =>
      // The tag only selects the case above, whose kernel gives null for null.
      val text = e.withNewChildren(Seq(KnownNotNull(e.child)))
      SameAs(Coalesce(Seq(text, Literal("NULL"))))
  }

  private def isAlwaysNull(expr: Expression): Boolean = expr match {
    case literal: Literal => literal.value == null
    case _ => expr.isInstanceOf[Attribute] && expr.dataType == NullType
  }

  private def isBytes(dataType: DataType): Boolean = dataType == StringType || dataType == BinaryType

  /** Of any collation, but not `CHAR` or `VARCHAR`. */
  private def isString(dataType: DataType): Boolean = dataType.getClass == classOf[StringType] || dataType == StringType

  private def isNumberOrFlag(dataType: DataType): Boolean =
    dataType.isInstanceOf[NumericType] || dataType == BooleanType

  private def members(dataType: DataType): Seq[DataType] = dataType match {
    case array: ArrayType => Seq(array.elementType)
    case map: MapType => Seq(map.keyType, map.valueType)
    case struct: StructType => struct.map(_.dataType)
    case _ => Nil
  }

  private def isPrintable(dataType: DataType): Boolean = members(dataType) match {
    case Seq() => isNumberOrFlag(dataType) || isBytes(dataType) || dataType == DateType || dataType == NullType
    case all => !SQLConf.get.getConf(SQLConf.LEGACY_COMPLEX_TYPES_TO_STRING) && all.forall(isPrintable)
  }

  /** `show` has its own styles for binary values. */
  private def isPretty(dataType: DataType): Boolean =
    isPrintable(dataType) && dataType != BinaryType && members(dataType).forall(isPretty)

  private def hasKernel(from: DataType, to: DataType): Boolean =
    (members(from), members(to)) match {
      case (Seq(), Seq()) =>
        (isNumberOrFlag(from) || isPlainString(from)) && isNumberOrFlag(to) ||
        (isIntegral(from) || from == StringType) && to == BinaryType
      case (sources, targets) =>
        from.getClass == to.getClass && sources.zip(targets).forall { case (source, target) =>
          source == target || source == NullType || hasKernel(source, target) ||
          target == StringType && isPrintable(source)
        }
    }
}
