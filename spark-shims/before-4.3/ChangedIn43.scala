package org.apache.spark.sql.execution.firesteel

import org.apache.spark.sql.execution.FileSourceScanExec
import org.apache.spark.sql.execution.exchange.ShuffleExchangeExec

trait ChangedIn43 {
  def isPipelined(exchange: ShuffleExchangeExec): Boolean = false

  def isCoalesced(scan: FileSourceScanExec): Boolean = false
}
