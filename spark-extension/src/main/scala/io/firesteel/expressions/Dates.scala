package io.firesteel.expressions

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.types.IntegerType

import io.firesteel.expressions.Kernel.asking

object Dates extends Family {
  override val translations: PartialFunction[Expression, Translation] = {
    case e: Year => asking("year", e)
    case e: Quarter => asking("quarter", e)
    case e: Month => asking("month", e)
    case e: DayOfMonth => asking("day_of_month", e)
    case e: DayOfYear => asking("day_of_year", e)
    case e: DayOfWeek => asking("day_of_week", e)
    case e: WeekDay => asking("weekday", e)
    case e: WeekOfYear => asking("week_of_year", e)
    case e: DateAdd if e.days.dataType == IntegerType => asking("date_add", e)
    case e: DateSub if e.days.dataType == IntegerType => asking("date_subtract", e)
    case e: DateDiff => asking("date_subtract", e)
  }
}
