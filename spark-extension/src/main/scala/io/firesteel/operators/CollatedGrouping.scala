package io.firesteel.operators

import org.apache.spark.sql.catalyst.expressions.aggregate.{AggregateExpression, Complete, First, Partial}
import org.apache.spark.sql.catalyst.expressions.{Attribute, AttributeReference, Expression}
import org.apache.spark.sql.types.{BinaryType, BooleanType}

import io.firesteel.plan.Collations

/**
 * Collated strings are grouped by their keys. As in Spark, a group then outputs the string of its first row, which a
 * hidden `first` keeps.
 *
 * @param finishes the aggregate outputs values, and not buffers
 */
private final class CollatedGrouping(grouping: Seq[Expression], finishes: Boolean) {
  private val places: Seq[Int] = grouping.indices.filter(at => Collations.hasKey(grouping(at)))

  /** These follow the aggregate's own functions. */
  val calls: Seq[AggregateExpression] = places.map { at =>
    val first = First(grouping(at), ignoreNulls = false)
    AggregateExpression(first, if (finishes) Complete else Partial, isDistinct = false)
  }

  /** The native aggregate's output: Spark's, with keys in place of the collated strings, which come last. */
  def ownColumns(columns: Seq[Attribute]): Seq[Attribute] = {
    val withKeys = places.foldLeft(columns)(_.updated(_, AttributeReference("key", BinaryType)()))
    def restOfBuffer = if (finishes) Nil else Seq(AttributeReference("isSet", BooleanType)())
    withKeys ++ places.flatMap(columns(_) +: restOfBuffer)
  }
}
