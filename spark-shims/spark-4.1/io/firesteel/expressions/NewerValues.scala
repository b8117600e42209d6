package io.firesteel.expressions

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate.{AggregateFunction, ListAgg, Mode}
import org.apache.spark.sql.catalyst.expressions.objects.Invoke
import org.apache.spark.sql.catalyst.util.DateTimeConstants._
import org.apache.spark.sql.types._

import io.firesteel.expressions.AggregateKernel.{collecting, hasKnownHash, summary, typeOf}
import io.firesteel.expressions.Intervals.{inUnits, powerOfTen}
import io.firesteel.expressions.Invocations.{Static, over}
import io.firesteel.expressions.Kernel.{asking, total}

/** Dates, times, collections and aggregates whose classes differ between versions, for Spark 4.1. */
object NewerValues extends Family {
  private val NanosPerMinute: Long = 60 * NANOS_PER_SECOND

  override val translations: PartialFunction[Expression, Translation] = {
    case e: DayName => asking("day_name", e)
    case e: MonthName => asking("month_name", e)
    case e: TimestampAddInterval =>
      asking("timestamp_add_interval", e).and(Dates.zone(e, e.dataType))
    case e @ Cast(instant, _: DecimalType, _, _) if instant.dataType == TimestampType =>
      SameAs(e.copy(MakeDecimal(UnixMicros(instant), 19, 6, nullOnOverflow = false)))
    case e: MapSort if Collections.isOrdered(e.dataType) => total("map_sort", e)

    case e @ Static("DateTimeUtils.getHoursOfTime", _) => inUnits(e, divisor = 60 * NanosPerMinute)
    case e @ Static("DateTimeUtils.getMinutesOfTime", _) => inUnits(e, NanosPerMinute, modulus = 60)
    case e @ Static("DateTimeUtils.getSecondsOfTime", _) =>
      inUnits(e, NANOS_PER_SECOND, modulus = 60)
    case e @ Static("DateTimeUtils.getSecondsOfTimeWithFraction", Seq(_, IntegerLiteral(digits))) =>
      inUnits(e, powerOfTen(9 - digits), 60 * powerOfTen(digits), powerOfTen(6 - digits))
    case e @ Static("DateTimeUtils.makeTime", _) => asking("make_time", e)
    case e @ Static("DateTimeUtils.timeTrunc", _) => asking("truncate_time", e)
    case e @ Static("DateTimeUtils.timeDiff", _) => asking("time_difference", e)
    case e @ Static("DateTimeUtils.subtractTimes", _) => total("subtract_times", e)
    case e @ Static("DateTimeUtils.timeAddInterval", _) => asking("time_add_interval", e)
    case e @ Static("DateTimeUtils.makeTimestamp", _) => asking("timestamp_at", e)
    case e @ Static("DateTimeUtils.makeTimestampNTZ", _) => asking("timestamp_at", e).and(Dates.Utc)
    case e @ ParseTime(Seq(text)) => over("string_to_time", e, text)
    case e @ ParseTime(Seq(text, pattern)) if DatePatterns.parsesTime(pattern) =>
      over("parse_time", e, text, pattern)

    case e @ Cast(text, _: TimeType, _, _) if text.dataType.isInstanceOf[StringType] =>
      asking("string_to_time", e)
    case e @ Cast(time, StringType, _, _) if isTime(time) => asking("time_to_string", e)
    case e @ Cast(time, TimeType(digits), _, _) if isTime(time) =>
      inUnits(e, divisor = powerOfTen(9 - digits), factor = powerOfTen(9 - digits))
    case e @ Cast(time, to, _, _) if isTime(time) && Types.isIntegral(to) =>
      inUnits(e, divisor = NANOS_PER_SECOND)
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

  private def isTime(e: Expression): Boolean = e.dataType.isInstanceOf[TimeType]

  /** The text of a `to_time`, and its pattern if it has one. */
  private object ParseTime {
    def unapply(expr: Expression): Option[Seq[Expression]] = expr match {
      case call: Invoke =>
        PartialFunction.condOpt(call.targetObject) { case Literal(parser: ToTimeParser, _) =>
          if (call.arguments.size > 1) call.arguments
          else call.arguments ++ parser.fmt.map(Literal(_))
        }
      case _ => None
    }
  }
}
