package io.firesteel.plan

import org.apache.spark.sql.catalyst.expressions.{Expression, SortOrder}
import org.apache.spark.sql.execution.firesteel.Shims
import org.apache.spark.sql.types.{DataType, StringType}

/** Strings of some collations are compared by their *key*: bytes with the same order. */
object Collations {
  val Keyed: Seq[String] = Seq("UTF8_LCASE", "UTF8_LCASE_RTRIM", "UTF8_BINARY_RTRIM")

  /** The name of a string's collation, if that has keys. */
  def keyed(dataType: DataType): Option[String] =
    Some(dataType).collect { case string: StringType => Shims.collationName(string) }.filter(Keyed.contains)

  def hasKey(value: Expression): Boolean = keyed(value.dataType).isDefined

  /** What is compared in a value's place. Most values are their own key. */
  def key(value: Expression): Expression = if (hasKey(value)) Shims.collationKey(value) else value

  def byKey(order: SortOrder): SortOrder =
    if (hasKey(order.child)) order.copy(child = key(order.child), sameOrderExpressions = Nil)
    else order
}
