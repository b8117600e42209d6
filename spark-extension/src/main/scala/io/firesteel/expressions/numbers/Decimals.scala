package io.firesteel.expressions.numbers

import java.math.{BigDecimal, BigInteger}

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.codegen.CodegenFallback
import org.apache.spark.sql.types.{BinaryType, Decimal, DecimalType}

import io.firesteel.bridge.Types
import io.firesteel.expressions.kernel.Kernel.{ansiIf, withTwin, mode}
import io.firesteel.expressions.kernel.{Family, Kernel, SameAs, Translation}
import io.firesteel.proto.EvalMode

object Decimals extends Family {
  override val translations: PartialFunction[Expression, Translation] = {
    case e: Add if isDecimal(e) => withTwin("decimal_add", e, mode(e))
    case e: Subtract if isDecimal(e) => withTwin("decimal_subtract", e, mode(e))
    case e: Multiply if isDecimal(e) => withTwin("decimal_multiply", e, mode(e))
    case e: Divide if isDecimal(e) => withTwin("decimal_divide", e, mode(e)).divisorFirst
    case e: Remainder if isDecimal(e) => withTwin("decimal_remainder", e, mode(e)).divisorFirst
    case e: DecimalAddNoOverflowCheck => withTwin("decimal_add_unchecked", e)
    case e: MakeDecimal => withTwin("make_decimal", e)
    case UnscaledValue(child) if child.dataType.asInstanceOf[DecimalType].precision <= 18 => SameAs(child)
    case e: CheckOverflow => withTwin("cast", e, EvalMode.ANSI)
    case e @ Round(_, IntegerLiteral(places), _) if isDecimal(e) && places >= 0 => withTwin("cast", e, EvalMode.ANSI)
    case e: CheckOverflowInSum => ofSum(withTwin("check_sum", e, ansiIf(!e.nullOnOverflow)))
    case e: DecimalDivideWithOverflowCheck => ofSum(withTwin("divide_sum", e, ansiIf(!e.nullOnOverflow)))
  }

  private def isDecimal(e: Expression): Boolean = Types.isDecimal(e.dataType)

  private def ofSum(kernel: Kernel): Kernel = kernel.copy(twin = kernel.twin.map(_.transformUp {
    case BoundReference(0, wide: DecimalType, _) if wide.precision > 18 =>
      UncheckedSum(BoundReference(0, BinaryType, nullable = true), wide)
  }))
}

/** A wide decimal that may have outgrown its precision, from its bytes in an UnsafeRow. */
private final case class UncheckedSum(child: Expression, dataType: DecimalType)
    extends UnaryExpression
    with CodegenFallback {

  override protected def nullSafeEval(bytes: Any): Any =
    Decimal(new BigDecimal(new BigInteger(bytes.asInstanceOf[Array[Byte]]), dataType.scale))

  override protected def withNewChildInternal(newChild: Expression): Expression = copy(child = newChild)
}
