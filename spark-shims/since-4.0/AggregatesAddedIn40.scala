package io.firesteel.expressions.aggregates

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate.{AggregateFunction, ListAgg, Mode}
import org.apache.spark.sql.types._

import io.firesteel.bridge.Types
import io.firesteel.expressions.aggregates.AggregateKernel.{collecting, hasKnownHash, summary, typeOf}

/** The aggregate functions that came with Spark 4.0, or took their present form there. */
object AggregatesAddedIn40 {
  val aggregates: PartialFunction[AggregateFunction, AggregateKernel] = {
    case f: Mode if hasKnownHash(f.child.dataType) =>
      val greatest = Literal.create(f.reverseOpt.map(!_).orNull[Any], BooleanType)
      summary("mode", f.child, f.dataType, typeOf(f.child), greatest)(identity)
    case f: ListAgg if Types.isPlainString(f.dataType) && isInOwnOrder(f) =>
      val delimiter = Literal.create(Option(f.delimiter.eval()).fold("")(_.toString), StringType)
      collecting("collect_list", f.child) { all =>
        val sorted = f.orderExpressions.foldLeft(all)((all, order) => SortArray(all, Literal(order.isAscending)))
        val any = GreaterThan(Size(all, legacySizeOfNull = false), Literal(0))
        If(any, ArrayJoin(sorted, delimiter, None), Literal(null, StringType))
      }
  }

  /** With any other order, the buffer holds more than the strings. */
  private def isInOwnOrder(f: ListAgg): Boolean =
    f.orderExpressions.size <= 1 && f.orderExpressions.forall(_.child.semanticEquals(f.child))
}
