package io.firesteel.expressions.datetime

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.util.DateTimeConstants._
import org.apache.spark.sql.types._

import io.firesteel.bridge.Types
import io.firesteel.expressions.datetime.Dates.zone
import io.firesteel.expressions.datetime.Intervals.{inUnits, isInterval, isNarrow, secondsToMicros}
import io.firesteel.expressions.kernel.Kernel.withTwin
import io.firesteel.expressions.kernel.{Elements, Family, Kernel, SameAs, Translation}
import io.firesteel.proto.EvalMode

/** Casts from and to dates, timestamps and intervals. */
object DateCasts extends Family {
  override val translations: PartialFunction[Expression, Translation] = Function.unlift {
    case e: Cast => cast(e).lift((e.child.dataType, e.dataType))
    case e: ToPrettyString if isTemporal(e.child.dataType) =>
      Some(SameAs(Coalesce(Seq(Cast(e.child, StringType, e.timeZoneId), Literal("NULL")))))
    case _ => None
  }

  private def cast(e: Cast): PartialFunction[(DataType, DataType), Translation] = {
    case (_: StringType, DateType) => withTwin("string_to_date", e, Kernel.mode(e.evalMode))
    case (_: StringType, TimestampType | TimestampNTZType) =>
      withTwin("string_to_timestamp", e, Kernel.mode(e.evalMode)).and(zone(e, e.dataType))
    case (DateType, StringType) => withTwin("date_to_string", e).and(Literal(DatePatterns.isLegacy))
    case (from @ (TimestampType | TimestampNTZType), StringType) =>
      withTwin("timestamp_to_string", e).and(zone(e, from))
    case (from: YearMonthIntervalType, StringType) =>
      withTwin("year_month_to_string", e).and(Literal(from.startField), Literal(from.endField))
    case (from: DayTimeIntervalType, StringType) =>
      withTwin("day_time_to_string", e).and(Literal(from.startField), Literal(from.endField))

    case (DateType, TimestampType | TimestampNTZType) => withTwin("start_of_day", e).and(zone(e, e.dataType))
    case (from @ (TimestampType | TimestampNTZType), DateType) => withTwin("local_date", e).and(zone(e, from))
    case (TimestampType, TimestampNTZType) => withTwin("local_timestamp", e).and(zone(e))
    case (TimestampNTZType, TimestampType) => withTwin("instant", e).and(zone(e))

    case (from, TimestampType) if isNarrow(from) => secondsToMicros(e)
    case (BooleanType, TimestampType) => inUnits(e)
    case (TimestampType, to) if Types.isIntegral(to) => inUnits(e, divisor = MICROS_PER_SECOND, floors = true)
    case (TimestampType, DoubleType) => Kernel.total("timestamp_to_seconds", e)
    case (TimestampType, FloatType) => SameAs(e.withNewChildren(Seq(Cast(e.child, DoubleType))))
    case (TimestampType, _: DecimalType) if keepsMicros =>
      SameAs(e.copy(MakeDecimal(UnixMicros(e.child), 19, 6, nullOnOverflow = false)))
    case (TimestampType, BooleanType) => SameAs(e.withNewChildren(Seq(UnixMicros(e.child))))

    case (from, to) if isInterval(from) && Types.isIntegral(to) => inUnits(e, divisor = unit(from))
    case (from, to) if Types.isIntegral(from) && isInterval(to) => inUnits(e, factor = unit(to))
    // Seconds keep their fraction.
    case (from, to) if isInterval(from) && isInterval(to) =>
      if (unit(to) == MICROS_PER_SECOND) SameAs(e.child)
      else inUnits(e, divisor = unit(to), factor = unit(to))

    case (from: ArrayType, to: ArrayType)
        if Seq(from, to).exists(array => isTemporal(array.elementType)) && Kernel.mode(e.evalMode) != EvalMode.TRY =>
      SameAs(Elements.mapped(e.child)(element => e.copy(element, to.elementType)))
  }

  /** Older releases take a timestamp to a decimal by way of a double. */
  private lazy val keepsMicros: Boolean = {
    val last = Literal(Long.MaxValue, TimestampType)
    Cast(last, DecimalType(19, 6), Some("UTC")).eval() == Decimal(Long.MaxValue, 19, 6)
  }

  private def isTemporal(dataType: DataType): Boolean =
    Seq(DateType, TimestampType, TimestampNTZType).contains(dataType) || isInterval(dataType)

  /** The length of an interval type's last field. */
  private def unit(interval: DataType): Long = interval match {
    case dayTime: DayTimeIntervalType =>
      Seq(MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND)(dayTime.endField.toInt)
    case YearMonthIntervalType(_, YearMonthIntervalType.YEAR) => 12
    case _ => 1
  }
}
