package io.firesteel.expressions.numbers

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.types._

import io.firesteel.bridge.Types
import io.firesteel.expressions.kernel.Kernel.{withTwin, total}
import io.firesteel.expressions.kernel.{Family, Translation}

/** Mathematical functions and rounding. */
object Maths extends Family {
  override val translations: PartialFunction[Expression, Translation] = {
    case e: Sqrt => total("sqrt", e)
    case e: Cbrt => total("cbrt", e)
    case e: Exp => total("exp", e)
    case e: Expm1 => total("expm1", e)
    case e: Log => total("ln", e)
    case e: Log2 => total("log2", e)
    case e: Log10 => total("log10", e)
    case e: Log1p => total("log1p", e)
    case e: Logarithm => total("log", e)
    case e: Pow => total("pow", e)
    case e: Hypot => total("hypot", e)
    case e: Sin => total("sin", e)
    case e: Cos => total("cos", e)
    case e: Tan => total("tan", e)
    case e: Csc => total("csc", e)
    case e: Sec => total("sec", e)
    case e: Cot => total("cot", e)
    case e: Asin => total("asin", e)
    case e: Acos => total("acos", e)
    case e: Atan => total("atan", e)
    case e: Atan2 => total("atan2", e)
    case e: Sinh => total("sinh", e)
    case e: Cosh => total("cosh", e)
    case e: Tanh => total("tanh", e)
    case e: Asinh => withTwin("asinh", e)
    case e: Acosh => withTwin("acosh", e)
    case e: Atanh => total("atanh", e)
    case e: ToDegrees => total("degrees", e)
    case e: ToRadians => total("radians", e)
    case e: Rint => total("rint", e)
    case e: Signum => total("signum", e)
    case e: Factorial => total("factorial", e)
    case e: WidthBucket => total("width_bucket", e)
    case e: Least if Types.isComparable(e.dataType) => total("least", e).eager
    case e: Greatest if Types.isComparable(e.dataType) => total("greatest", e).eager

    case e: Floor => withTwin("floor", e)
    case e: Ceil => withTwin("ceil", e)
    case e: RoundFloor if hasExactUnit(e) => withTwin("floor", e)
    case e: RoundCeil if hasExactUnit(e) => withTwin("ceil", e)
    case e: Round if hasExactUnit(e) => withTwin("round", e)
    case e: BRound if hasExactUnit(e) => withTwin("round_half_even", e)
  }

  /** Whether the places are constant, and the kernel can hold their power of ten. */
  private def hasExactUnit(e: RoundBase): Boolean = (e.left.dataType, e.right) match {
    case (decimal: DecimalType, IntegerLiteral(places)) => places >= decimal.scale - 38
    case (_, IntegerLiteral(places)) => -22 <= places && places <= 22
    case _ => false
  }
}
