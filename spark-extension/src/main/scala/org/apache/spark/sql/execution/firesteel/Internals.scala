package org.apache.spark.sql.execution.firesteel

import org.apache.spark.{SparkEnv, TaskContext}

/** Members that Spark shows only to its own packages. */
object Internals {
  def localFolders: Seq[String] = SparkEnv.get.blockManager.diskBlockManager.localDirsString.toSeq

  def failIfKilled(task: TaskContext): Unit = task.killTaskIfInterrupted()

  def countInput(bytes: Long, records: Long): Unit = Option(TaskContext.get()).foreach { task =>
    task.taskMetrics().inputMetrics.incBytesRead(bytes)
    task.taskMetrics().inputMetrics.incRecordsRead(records)
  }

  def countSpill(bytes: Long): Unit =
    Option(TaskContext.get()).foreach(_.taskMetrics().incDiskBytesSpilled(bytes))
}
