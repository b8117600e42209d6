package io.firesteel.expressions.numbers

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.types._

import io.firesteel.bridge.Types
import io.firesteel.expressions.kernel.Kernel.{ansiIf, withTwin, mode, total}
import io.firesteel.expressions.kernel.{Family, Kernel, SameAs, Translation}

/** Integers and floats. */
object Arithmetic extends Family {
  override val translations: PartialFunction[Expression, Translation] = {
    case e: Add if isNumber(e) => withTwin("add", e, mode(e))
    case e: Subtract if isNumber(e) => withTwin("subtract", e, mode(e))
    case e: Multiply if isNumber(e) => withTwin("multiply", e, mode(e))
    case e: Divide if e.dataType == DoubleType => withTwin("divide", e, mode(e)).divisorFirst
    case e: IntegralDivide if e.left.dataType == LongType => withTwin("integral_divide", e, mode(e)).divisorFirst
    case e: Remainder if isNumber(e) => withTwin("remainder", e, mode(e)).divisorFirst
    case e: IntegralDivide if Types.isDecimal(e.left.dataType) =>
      withTwin("decimal_integral_divide", e, mode(e)).divisorFirst
    case e: Pmod if isNumber(e) => withTwin("pmod", e, mode(e)).divisorFirst
    case e: Pmod if Types.isDecimal(e.dataType) && isExact(e) => withTwin("decimal_pmod", e, mode(e)).divisorFirst
    case e: UnaryMinus if isNumber(e) || Types.isDecimal(e.dataType) && isExact(e) =>
      withTwin("negate", e, ansiIf(e.failOnError))
    case e: Abs if isNumber(e) || Types.isDecimal(e.dataType) && isExact(e) => withTwin("abs", e, ansiIf(e.failOnError))
    case e: UnaryPositive => SameAs(e.child)
    case e: BitwiseAnd => total("bit_and", e)
    case e: BitwiseOr => total("bit_or", e)
    case e: BitwiseXor => total("bit_xor", e)
    case e: BitwiseNot => total("bit_not", e)
    case e: BitwiseCount => total("bit_count", e)
    case e: BitwiseGet => withTwin("bit_get", e)
    case e: ShiftLeft => total("shift_left", e)
    case e: ShiftRight => total("shift_right", e)
    case e: ShiftRightUnsigned => total("shift_right_unsigned", e)
    case e: Rand if e.child.foldable => Kernel("rand", Seq(Literal(seed(e.child.eval()))))
  }

  private def isNumber(e: Expression): Boolean = Types.isIntegral(e.dataType) || Types.isFloating(e.dataType)

  /** Spark negates decimals with Scala's `BigDecimal`, whose context may have only 34 digits. */
  private def isExact(e: Expression): Boolean = e.dataType.asInstanceOf[DecimalType].precision <= 34

  private def seed(value: Any): Long = Option(value).fold(0L)(_.asInstanceOf[Number].longValue)
}
