package io.firesteel.expressions.datetime

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.util.DateTimeConstants._
import org.apache.spark.sql.types._

import io.firesteel.expressions.kernel.Kernel.{withTwin, total}
import io.firesteel.expressions.kernel.{Family, Kernel, Translation}
import io.firesteel.proto.EvalMode.ANSI

/** Intervals. Their arithmetic is checked in every mode. */
object Intervals extends Family {
  override val translations: PartialFunction[Expression, Translation] = {
    case e: Add if isInterval(e.dataType) => withTwin("add", e, ANSI)
    case e: Subtract if isInterval(e.dataType) => withTwin("subtract", e, ANSI)
    case e: UnaryMinus if isInterval(e.dataType) => withTwin("negate", e, ANSI)
    case e: Abs if isInterval(e.dataType) => withTwin("abs", e, ANSI)
    case e @ (_: MultiplyYMInterval | _: MultiplyDTInterval) if isNarrow(e.children(1).dataType) =>
      withTwin("multiply_interval", e)
    case e @ (_: DivideYMInterval | _: DivideDTInterval) if isNarrow(e.children(1).dataType) =>
      withTwin("divide_interval", e)
    case e: MakeYMInterval => withTwin("make_year_month_interval", e)
    case e: MakeDTInterval => withTwin("make_day_time_interval", e)
    case e: MakeInterval => withTwin("make_interval", e)
    case e: ExtractANSIIntervalYears => inUnits(e, divisor = 12)
    case e: ExtractANSIIntervalMonths => inUnits(e, modulus = 12)
    case e: ExtractANSIIntervalDays => inUnits(e, divisor = MICROS_PER_DAY)
    case e: ExtractANSIIntervalHours => inUnits(e, divisor = MICROS_PER_HOUR, modulus = 24)
    case e: ExtractANSIIntervalMinutes => inUnits(e, divisor = MICROS_PER_MINUTE, modulus = 60)
    case e: ExtractANSIIntervalSeconds => inUnits(e, modulus = MICROS_PER_MINUTE)
    case e: ExtractIntervalYears => total("calendar_years", e)
    case e: ExtractIntervalMonths => total("calendar_months", e)
    case e: ExtractIntervalDays => withTwin("calendar_days", e)
    case e: ExtractIntervalHours => total("calendar_hours", e)
    case e: ExtractIntervalMinutes => total("calendar_minutes", e)
    case e: ExtractIntervalSeconds => total("calendar_seconds", e)
  }

  def isInterval(dataType: DataType): Boolean =
    dataType.isInstanceOf[YearMonthIntervalType] || dataType.isInstanceOf[DayTimeIntervalType]

  /** A number that is held in at most 64 bits. */
  def isNarrow(dataType: DataType): Boolean = dataType match {
    case decimal: DecimalType => decimal.precision <= 18
    case _ => dataType.isInstanceOf[NumericType]
  }

  /** The first child of `e` as an integer, divided, reduced by a modulus if given, and multiplied. */
  def inUnits(e: Expression, divisor: Long = 1, modulus: Long = 0, factor: Long = 1, floors: Boolean = false): Kernel =
    withTwin(if (floors) "floor_units" else "truncate_units", e)
      .and(Literal(divisor), Literal(modulus), Literal(factor))

  /** A timestamp from the narrow number that is the only child of `e`. */
  def secondsToMicros(e: Expression): Kernel = e.children.head.dataType match {
    case decimal: DecimalType =>
      inUnits(e, divisor = powerOfTen(decimal.scale - 6), factor = powerOfTen(6 - decimal.scale))
    case FloatType | DoubleType => withTwin("seconds_to_timestamp", e)
    case _ => inUnits(e, factor = MICROS_PER_SECOND)
  }

  /** It is 1 for a negative exponent. */
  def powerOfTen(exponent: Int): Long = Seq.fill(exponent)(10L).product
}
