package io.firesteel.sources.hive

import java.time.ZoneId

import scala.jdk.CollectionConverters._

import org.apache.hadoop.hive.serde2.io.DateWritable
import org.apache.spark.sql.catalyst.util.DateTimeUtils

private[firesteel] object HiveDates {

  /**
   * Hive turns a date into its midnight in the JVM's default zone, and that back into a date. Only a change of the
   * clocks can spoil that.
   */
  def areKept: Boolean = {
    val transitions = ZoneId.systemDefault.getRules.getTransitions.asScala
    val days = transitions.map(_.getDateTimeBefore.toLocalDate.toEpochDay.toInt).flatMap(day => day - 1 to day + 1)
    days.forall { day =>
      val midnight = new DateWritable(day).get
      DateTimeUtils.fromJavaDate(midnight) == day && DateWritable.dateToDays(midnight) == day
    }
  }
}
