package io.firesteel.bridge

import java.util.concurrent.TimeUnit

import scala.collection.concurrent.TrieMap

import org.apache.spark.sql.execution.firesteel.Internals
import org.apache.spark.{BarrierTaskContext, TaskContext}

/**
 * The running tasks that have made a native call.
 *
 * A task's batches and pages in flight cannot spill. If the container has no room for those of one more task, that task
 * waits before its first call.
 */
private[firesteel] object NativeTasks {
  private val BytesInFlight: Long = 24L << 20
  private val LookAgainMillis: Long = 100

  /**
   * A task that has done no native work for this long no longer counts. It may be waiting for a task that has not been
   * admitted, and both would then wait for ever.
   */
  private val Silence: Long = TimeUnit.SECONDS.toNanos(5)

  /** For each task's id, when it last worked natively. */
  private val running: TrieMap[Long, Long] = TrieMap.empty

  def admit(task: TaskContext, limit: NativeLimit): Unit = {
    // The tasks of a barrier stage wait for each other.
    val mayWait = limit.sharedOverhead.isDefined && Internals.hasContainers && !task.isInstanceOf[BarrierTaskContext]
    def room = math.max(Container.capacity(limit), Container.presentRoom(limit).getOrElse(0L))
    admitWithin(task, if (mayWait) room else Long.MaxValue)
  }

  private[firesteel] def admitWithin(task: TaskContext, room: => Long): Unit = {
    val id = task.taskAttemptId()
    val isNew = synchronized {
      while (!running.contains(id) && working > 0 && (working + 1) * BytesInFlight > room) {
        Internals.failIfKilled(task)
        wait(LookAgainMillis)
      }
      running.put(id, System.nanoTime()).isEmpty
    }
    if (isNew) task.addTaskCompletionListener[Unit](_ => end(id))
  }

  def noteWork(task: TaskContext): Unit = running.replace(task.taskAttemptId(), System.nanoTime())

  def areRunning: Boolean = running.nonEmpty

  private def working: Int = running.values.count(System.nanoTime() - _ < Silence)

  private def end(id: Long): Unit = {
    JniBridge.endTask(id)
    synchronized {
      running -= id
      notifyAll()
    }
  }
}
