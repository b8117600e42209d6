package io.firesteel.expressions

import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.catalyst.expressions.aggregate.AggregateFunction

object AddedIn40 extends Family {
  override val translations: PartialFunction[Expression, Translation] = PartialFunction.empty

  val aggregates: PartialFunction[AggregateFunction, AggregateKernel] = PartialFunction.empty
}
