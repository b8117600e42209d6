package io.firesteel.tables.iceberg

import java.nio.ByteBuffer
import java.util.function.{Function => JavaFunction}

import org.apache.spark.sql.catalyst.expressions.codegen.CodegenFallback
import org.apache.spark.sql.catalyst.expressions.{Expression, UnaryExpression}
import org.apache.spark.sql.types.{DataType, Decimal, DecimalType, StringType}
import org.apache.spark.unsafe.types.UTF8String

/**
 * A partition value, which the library's own function computes. A truncated decimal may have more digits than its type.
 * It travels as text, so that the library sees it and refuses the write.
 */
private final case class IcebergTransform(child: Expression, function: JavaFunction[Any, Any], resultType: DataType)
    extends UnaryExpression
    with CodegenFallback {

  override def dataType: DataType = if (resultType.isInstanceOf[DecimalType]) StringType else resultType

  override def nullable: Boolean = true

  override protected def nullSafeEval(input: Any): Any =
    function(IcebergTransform.toIceberg(input)) match {
      case text: CharSequence => UTF8String.fromString(text.toString)
      case number: java.math.BigDecimal => UTF8String.fromString(number.toString)
      case bytes: ByteBuffer => Array.tabulate(bytes.remaining)(at => bytes.get(bytes.position() + at))
      case plain => plain
    }

  override protected def withNewChildInternal(newChild: Expression): Expression = copy(child = newChild)
}

private object IcebergTransform {
  def partitionValue(key: Any, wanted: Class[_]): Any = key match {
    case digits: UTF8String if wanted == classOf[java.math.BigDecimal] => new java.math.BigDecimal(digits.toString)
    case _ => toIceberg(key)
  }

  private def toIceberg(value: Any): Any = value match {
    case text: UTF8String => text.toString
    case number: Decimal => number.toJavaBigDecimal
    case bytes: Array[Byte] => ByteBuffer.wrap(bytes)
    case plain => plain
  }
}
