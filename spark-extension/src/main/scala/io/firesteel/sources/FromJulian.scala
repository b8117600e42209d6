package io.firesteel.sources

import java.util.TimeZone

import org.apache.spark.sql.catalyst.util.RebaseDateTime

import io.firesteel.bridge.Rebasing
import io.firesteel.proto.Calendar

/** Converts the old dates and timestamps of a file as Spark's readers do. */
private[firesteel] object FromJulian extends Rebasing {

  /** The calendar that one of Spark's rebase modes stands for. */
  def calendar(mode: String): Calendar = mode match {
    case "CORRECTED" => Calendar.GREGORIAN
    case "LEGACY" => Calendar.JULIAN
    case _ => Calendar.UNKNOWN
  }

  override protected def days: Int => Int = RebaseDateTime.rebaseJulianToGregorianDays

  override protected def micros(zone: Option[String]): Long => Long =
    RebaseDateTime.rebaseJulianToGregorianMicros(zone.getOrElse(TimeZone.getDefault.getID), _)
}
