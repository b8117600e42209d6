package org.apache.spark.sql.execution.firesteel

import org.apache.spark.rdd.InputFileBlockHolder
import org.apache.spark.unsafe.types.UTF8String

/** What `input_file_name()` and its kin gave in this thread at one moment. */
final class TaskFile private (name: UTF8String, start: Long, length: Long) {

  /** Whether the thread's input file has not been set since, not even to an equal one. */
  def isCurrent: Boolean = InputFileBlockHolder.getInputFilePath eq name

  def restore(): Unit = if (start < 0) TaskFile.unset() else TaskFile.set(name.toString, start, length)
}

object TaskFile {
  def current: TaskFile =
    new TaskFile(
      InputFileBlockHolder.getInputFilePath,
      InputFileBlockHolder.getStartOffset,
      InputFileBlockHolder.getLength)

  def set(name: String, start: Long, length: Long): Unit = InputFileBlockHolder.set(name, start, length)

  def unset(): Unit = InputFileBlockHolder.unset()
}
