package io.firesteel.expressions.aggregates

import org.apache.spark.sql.catalyst.expressions.aggregate.AggregateFunction

object AggregatesAddedIn40 {
  val aggregates: PartialFunction[AggregateFunction, AggregateKernel] = PartialFunction.empty
}
