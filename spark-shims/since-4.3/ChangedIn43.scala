package org.apache.spark.sql.execution.firesteel

import org.apache.spark.SparkEnv
import org.apache.spark.sql.execution.FileSourceScanExec
import org.apache.spark.sql.execution.exchange.ShuffleExchangeExec

trait ChangedIn43 {
  def shuffleManager: AnyRef = SparkEnv.get.blockingShuffleManager

  def isPipelined(exchange: ShuffleExchangeExec): Boolean = exchange.pipelined

  def countsOuterEvictions: Boolean = true

  def isCoalesced(scan: FileSourceScanExec): Boolean = scan.markedForSingleTaskExecution
}
