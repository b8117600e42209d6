package io.firesteel.expressions.datetime

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.util.DateTimeConstants.{MICROS_PER_MILLIS, MICROS_PER_SECOND}
import org.apache.spark.sql.execution.firesteel.Shims
import org.apache.spark.sql.types._

import io.firesteel.expressions.datetime.Intervals.{inUnits, secondsToMicros}
import io.firesteel.expressions.kernel.Kernel.{ansiIf, withTwin}
import io.firesteel.expressions.kernel.{Family, SameAs, Translation, Twin}

/** Functions of dates and timestamps. */
object Dates extends Family {
  private val DateUnits: String = "WEEK|MONTH|MON|MM|QUARTER|YEAR|YYYY|YY"
  private val ClockUnits: String = "MICROSECOND|MILLISECOND|SECOND|MINUTE|HOUR|DAY"

  val Utc: Literal = Literal("UTC")

  override def translations: PartialFunction[Expression, Translation] = dates.orElse(timestamps).orElse(texts)

  /** The zone in which an expression sees values of a type. */
  def zone(e: TimeZoneAwareExpression, of: DataType = TimestampType): Literal =
    e.timeZoneId.filter(_ => of != TimestampNTZType).fold(Utc)(Literal(_))

  /** Spark may refuse a wrong constant before it sees a row. */
  def isZone(name: Expression): Boolean = name match {
    case StringLiteral(text) => Twin.zone(text).isDefined
    case _ => !name.foldable
  }

  private def dates: PartialFunction[Expression, Translation] = {
    case e: Year => withTwin("year", e)
    case e: Quarter => withTwin("quarter", e)
    case e: Month => withTwin("month", e)
    case e: DayOfMonth => withTwin("day_of_month", e)
    case e: DayOfYear => withTwin("day_of_year", e)
    case e: DayOfWeek => withTwin("day_of_week", e)
    case e: WeekDay => withTwin("weekday", e)
    case e: WeekOfYear => withTwin("week_of_year", e)
    case e: YearOfWeek => withTwin("year_of_week", e)
    case e: LastDay => withTwin("last_day", e)
    case e: DateAdd => withTwin("date_add", e)
    case e: DateSub => withTwin("date_subtract", e)
    case e: DateDiff => withTwin("date_subtract", e)
    case e: AddMonthsBase => withTwin("add_months", e)
    case e: NextDay if isWeekday(e.dayOfWeek) => withTwin("next_day", e, ansiIf(e.failOnError))
    case e: TruncDate if isUnit(e.format, DateUnits) => withTwin("truncate_date", e)
    case e: MakeDate => withTwin("make_date", e, ansiIf(e.failOnError))
    case e: SubtractDates if !e.legacyInterval => withTwin("date_difference", e)
    case e: DateAddInterval => withTwin("date_add_interval", e, ansiIf(e.ansiEnabled)).and(zone(e))
    case e: UnixDate => SameAs(e.child)
    case e: DateFromUnixDate => SameAs(e.child)
  }

  private def timestamps: PartialFunction[Expression, Translation] = {
    case e: Hour => withTwin("hour", e).and(zone(e, e.child.dataType))
    case e: Minute => withTwin("minute", e).and(zone(e, e.child.dataType))
    case e: Second => withTwin("second", e).and(zone(e, e.child.dataType))
    case e: SecondWithFraction => withTwin("second_with_fraction", e).and(zone(e, e.child.dataType))
    case e: FromUTCTimestamp if isZone(e.right) => withTwin("local_timestamp", e)
    case e: ToUTCTimestamp if isZone(e.right) => withTwin("instant", e)
    case e: ConvertTimezone => withTwin("convert_timezone", e)
    case e: TruncTimestamp if isUnit(e.format, s"$DateUnits|$ClockUnits|DD") =>
      withTwin("truncate_timestamp", e).and(zone(e))
    case e: TimeZoneAwareExpression if addsInterval(e) => withTwin("timestamp_add_interval", e).and(zone(e, e.dataType))
    case e: TimestampAdd if isArithmeticUnit(e.unit) =>
      withTwin("timestamp_add", e).and(Literal(e.unit), zone(e, e.dataType))
    case e: TimestampDiff if isArithmeticUnit(e.unit) =>
      withTwin("timestamp_difference", e).and(Literal(e.unit), zone(e, e.right.dataType))
    case e: SubtractTimestamps if !e.legacyInterval => withTwin("subtract_timestamps", e).and(zone(e, e.left.dataType))
    case e: MonthsBetween => withTwin("months_between", e).and(zone(e))
    case e: MakeTimestamp if e.timezone.isEmpty =>
      withTwin("make_timestamp", e, ansiIf(e.failOnError)).and(zone(e, e.dataType))
    case e: MakeTimestamp if e.dataType == TimestampType => withTwin("make_timestamp", e, ansiIf(e.failOnError))
    case e: UnixSeconds => inUnits(e, divisor = MICROS_PER_SECOND, floors = true)
    case e: UnixMillis => inUnits(e, divisor = MICROS_PER_MILLIS, floors = true)
    case e: UnixMicros => SameAs(e.child)
    case e: SecondsToTimestamp if isWholeMicros(e.child.dataType) => secondsToMicros(e)
    case e: MillisToTimestamp => inUnits(e, factor = MICROS_PER_MILLIS)
    case e: MicrosToTimestamp => inUnits(e)
    case e: PreciseTimestampConversion => SameAs(e.child)
  }

  private def texts: PartialFunction[Expression, Translation] = {
    case e: DateFormatClass if e.left.dataType == TimestampType && DatePatterns.formats(e.right) =>
      withTwin("format_timestamp", e).and(zone(e))
    case e: FromUnixTime if DatePatterns.formats(e.format) => withTwin("format_timestamp", e).and(zone(e))
    case e: ToTimestamp if e.left.dataType.isInstanceOf[StringType] && DatePatterns.parses(e.right) =>
      val mode = ansiIf(e.failOnError || !DatePatterns.isCorrected)
      withTwin("parse_timestamp", e, mode).and(zone(e, e.dataType))
    // Spark evaluates the pattern only if the input is a string.
    case e: ToTimestamp if !e.left.dataType.isInstanceOf[StringType] && e.right.isInstanceOf[Literal] =>
      val instant = if (e.left.dataType == DateType) Cast(e.left, TimestampType, e.timeZoneId) else e.left
      if (e.dataType != LongType) SameAs(instant)
      else inUnits(e.withNewChildren(Seq(instant, e.right)), divisor = MICROS_PER_SECOND)
  }

  private def addsInterval(e: Expression): Boolean =
    e.isInstanceOf[Shims.TimestampPlusInterval] || e.isInstanceOf[TimestampAddYMInterval]

  /** An invalid constant unit gets no kernel, since Spark then gives null without evaluating the other operand. */
  private def isUnit(unit: Expression, names: String): Boolean = unit match {
    case StringLiteral(text) => text.matches(s"(?i)$names")
    case _ => !unit.foldable
  }

  private def isWeekday(name: Expression): Boolean =
    isUnit(name, "(MON?|TUE?|WED?|THU?|FRI?|SAT?|SUN?)|(MON|TUES|WEDNES|THURS|FRI|SATUR|SUN)DAY")

  private def isArithmeticUnit(unit: String): Boolean = unit.matches(s"(?i)$ClockUnits|WEEK|MONTH|QUARTER|YEAR")

  private def isWholeMicros(seconds: DataType): Boolean = seconds match {
    case decimal: DecimalType => decimal.precision <= 18 && decimal.scale <= 6
    case _ => true
  }
}
