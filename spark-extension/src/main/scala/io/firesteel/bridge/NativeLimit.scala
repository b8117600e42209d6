package io.firesteel.bridge

import org.apache.spark.SparkContext
import org.apache.spark.sql.internal.SQLConf

import io.firesteel.Settings

/**
 * The bytes that the native operators of one executor may hold before they spill.
 *
 * @param sharedOverhead the executor's memory overhead, if the limit is the default share of it. The JVM and Python's
 *   workers have uses for the overhead too. A limit that comes from a setting is used as it is.
 */
final case class NativeLimit(bytes: Long, sharedOverhead: Option[Long])

object NativeLimit {
  def of(conf: SQLConf, context: SparkContext): NativeLimit =
    Settings.fixedMemoryLimit(conf, context) match {
      case Some(bytes) => NativeLimit(bytes, sharedOverhead = None)
      case None =>
        val overhead = Settings.executorOverhead(context.getConf)
        NativeLimit(overhead / 4 * 3, Some(overhead))
    }
}
