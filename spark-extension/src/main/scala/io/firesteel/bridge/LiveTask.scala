package io.firesteel.bridge

import org.apache.spark.TaskContext
import org.apache.spark.sql.execution.firesteel.Internals

/** Lets native code notice that the task which called it has been killed. */
class LiveTask {
  protected val task: Option[TaskContext] = Option(TaskContext.get())

  /** Called from Rust. */
  def checkAlive(): Unit = task.foreach(Internals.failIfKilled)
}
