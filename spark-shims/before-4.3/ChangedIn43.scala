package org.apache.spark.sql.execution.firesteel

import org.apache.spark.SparkEnv
import org.apache.spark.sql.execution.FileSourceScanExec
import org.apache.spark.sql.execution.exchange.ShuffleExchangeExec

trait ChangedIn43 {
  def shuffleManager: AnyRef = SparkEnv.get.shuffleManager

  def isPipelined(exchange: ShuffleExchangeExec): Boolean = false

  /** Whether a stream's progress counts the rows that an outer side of a join evicts. */
  def countsOuterEvictions: Boolean = false

  def isCoalesced(scan: FileSourceScanExec): Boolean = false
}
