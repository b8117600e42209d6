package io.firesteel.expressions

import org.apache.spark.sql.catalyst.expressions.{Cast, Expression, Literal}
import org.apache.spark.sql.types._

import io.firesteel.expressions.Types.{isDecimal, isFloating, isIntegral, isPlainString}
import org.apache.spark.sql.execution.firesteel.Shims

object Casts extends Family {
  override val translations: PartialFunction[Expression, Translation] = {
    case e: Cast if e.child.dataType == e.dataType && !isDecimal(e.dataType) => SameAs(e.child)
    case e: Cast if e.child.isInstanceOf[Literal] && e.child.eval() == null =>
      SameAs(Literal(null, e.dataType))
    case e: Cast if hasKernel(e.child.dataType, e.dataType) =>
      Kernel.asking("cast", e, Shims.mode(e))
  }

  private def hasKernel(from: DataType, to: DataType): Boolean = from match {
    case _ if isIntegral(from) =>
      isIntegral(to) || isFloating(to) || isDecimal(to) || to == BooleanType || to == StringType
    case _: DecimalType => isIntegral(to) || isDecimal(to) || to == DoubleType
    case FloatType => isIntegral(to) || isFloating(to)
    case DoubleType => isIntegral(to) || isFloating(to) || isDecimal(to)
    case BooleanType => isIntegral(to) || isFloating(to)
    case DateType => to == StringType
    case _ => isPlainString(from) && (isIntegral(to) || to == DateType)
  }
}
