package io.firesteel.expressions

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate.{AggregateFunction, ListAgg, Mode}
import org.apache.spark.sql.types._

import io.firesteel.bridge.Types
import io.firesteel.expressions.AggregateKernel.{collecting, hasKnownHash, summary, typeOf}
import io.firesteel.expressions.Kernel.{asking, total}
import io.firesteel.plan.Collations

/** The functions that came with Spark 4.0, or took their present form there. */
object AddedIn40 extends Family {
  override val translations: PartialFunction[Expression, Translation] = {
    case e: DayName => asking("day_name", e)
    case e: MonthName => asking("month_name", e)
    case e: Collate => SameAs(e.child)
    case e: CollationKey if Collations.hasKey(e.child) =>
      val name = Collations.keyed(e.child.dataType).get
      asking(
        "collation_key",
        e).and(Literal(name.contains("LCASE")), Literal(name.contains("RTRIM")))
    case e: CollationAwareMurmur3Hash if e.children.exists(Collations.hasKey) =>
      SameAs(e.copy(children = e.children.map(Collations.key)))
    case e: MapSort if Collections.isOrdered(e.dataType) => total("map_sort", e)
  }

  val aggregates: PartialFunction[AggregateFunction, AggregateKernel] = {
    case f: Mode if hasKnownHash(f.child.dataType) =>
      val greatest = Literal.create(f.reverseOpt.map(!_).orNull[Any], BooleanType)
      summary("mode", f.child, f.dataType, typeOf(f.child), greatest)(identity)
    case f: ListAgg if Types.isPlainString(f.dataType) && isInOwnOrder(f) =>
      val delimiter = Literal.create(Option(f.delimiter.eval()).fold("")(_.toString), StringType)
      collecting("collect_list", f.child) { all =>
        val sorted = f.orderExpressions.foldLeft(all)((all, order) =>
          SortArray(all, Literal(order.isAscending)))
        val any = GreaterThan(Size(all, legacySizeOfNull = false), Literal(0))
        If(any, ArrayJoin(sorted, delimiter, None), Literal(null, StringType))
      }
  }

  /** With any other order, the buffer holds more than the strings. */
  private def isInOwnOrder(f: ListAgg): Boolean =
    f.orderExpressions.size <= 1 && f.orderExpressions.forall(_.child.semanticEquals(f.child))
}
