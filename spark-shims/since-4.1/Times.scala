package io.firesteel.expressions.datetime

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.objects.Invoke
import org.apache.spark.sql.catalyst.util.DateTimeConstants._
import org.apache.spark.sql.types._

import io.firesteel.bridge.Types
import io.firesteel.expressions.datetime.Intervals.{inUnits, powerOfTen}
import io.firesteel.expressions.kernel.Invocations.{Static, over}
import io.firesteel.expressions.kernel.Kernel.{withTwin, total}
import io.firesteel.expressions.kernel.{Family, Translation}

/** Functions of the type `TIME`. */
object Times extends Family {
  private val NanosPerMinute: Long = 60 * NANOS_PER_SECOND

  override val translations: PartialFunction[Expression, Translation] = {
    case e @ Static("DateTimeUtils.getHoursOfTime", _) => inUnits(e, divisor = 60 * NanosPerMinute)
    case e @ Static("DateTimeUtils.getMinutesOfTime", _) => inUnits(e, NanosPerMinute, modulus = 60)
    case e @ Static("DateTimeUtils.getSecondsOfTime", _) => inUnits(e, NANOS_PER_SECOND, modulus = 60)
    case e @ Static("DateTimeUtils.getSecondsOfTimeWithFraction", Seq(_, IntegerLiteral(digits))) =>
      inUnits(e, powerOfTen(9 - digits), 60 * powerOfTen(digits), powerOfTen(6 - digits))
    case e @ Static("DateTimeUtils.makeTime", _) => withTwin("make_time", e)
    case e @ Static("DateTimeUtils.timeTrunc", _) => withTwin("truncate_time", e)
    case e @ Static("DateTimeUtils.timeDiff", _) => withTwin("time_difference", e)
    case e @ Static("DateTimeUtils.subtractTimes", _) => total("subtract_times", e)
    case e @ Static("DateTimeUtils.timeAddInterval", _) => withTwin("time_add_interval", e)
    case e @ Static("DateTimeUtils.makeTimestamp", _) => withTwin("timestamp_at", e)
    case e @ Static("DateTimeUtils.makeTimestampNTZ", _) => withTwin("timestamp_at", e).and(Dates.Utc)
    case e @ ParseTime(Seq(text)) => over("string_to_time", e, text)
    case e @ ParseTime(Seq(text, pattern)) if DatePatterns.parsesTime(pattern) => over("parse_time", e, text, pattern)

    case e @ Cast(text, _: TimeType, _, _) if text.dataType.isInstanceOf[StringType] => withTwin("string_to_time", e)
    case e @ Cast(time, StringType, _, _) if isTime(time) => withTwin("time_to_string", e)
    case e @ Cast(time, TimeType(digits), _, _) if isTime(time) =>
      inUnits(e, divisor = powerOfTen(9 - digits), factor = powerOfTen(9 - digits))
    case e @ Cast(time, to, _, _) if isTime(time) && Types.isIntegral(to) => inUnits(e, divisor = NANOS_PER_SECOND)
  }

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
