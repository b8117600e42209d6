package org.apache.spark.firesteel

import java.io.IOException
import java.util.UUID

import scala.collection.concurrent.TrieMap
import scala.collection.mutable

import org.apache.spark.api.plugin.{DriverPlugin, ExecutorPlugin, SparkPlugin}
import org.apache.spark.scheduler.MapStatus
import org.apache.spark.shuffle._
import org.apache.spark.shuffle.sort.SortShuffleManager
import org.apache.spark.{SparkConf, SparkContext, TaskContext}

import io.firesteel.generated.plans.Dice

/** What goes wrong while one query runs. It is never so much that Spark would give up. */
final class Faults(dice: Dice) {
  private val shuffles: mutable.Set[Int] = mutable.Set.empty
  private var lossesLeft: Int = 2

  @volatile var lostFiles: Int = 0
  @volatile var failedTasks: Int = 0

  def during[T](context: SparkContext)(query: => T): T = {
    val id = UUID.randomUUID().toString
    Faults.running(id) = this
    context.setLocalProperty(Faults.Key, id)
    try query
    finally {
      context.setLocalProperty(Faults.Key, null)
      Faults.running -= id
    }
  }

  /** Loses some files of a shuffle that is about to be read, or of all as if an executor had died. */
  private[firesteel] def beforeRead(shuffle: Int): Unit = synchronized {
    shuffles += shuffle
    if (lossesLeft > 0 && dice.chance(35)) {
      lossesLeft -= 1
      for (hit <- if (dice.chance(50)) shuffles.toSeq else Seq(shuffle))
        lostFiles += Shuffles.lose(hit)(_ => dice.chance(70))
    }
  }

  private[firesteel] def failsTask(task: TaskContext, percent: Int): Boolean =
    synchronized(task.attemptNumber() == 0 && dice.chance(percent))

  private[firesteel] def failing[T](records: Iterator[T], task: TaskContext): Iterator[T] =
    if (!failsTask(task, 15)) records
    else records.take(synchronized(dice.between(0, 2))) ++ fail()

  private[firesteel] def fail(): Nothing = synchronized {
    failedTasks += 1
    throw new IOException("a task fails on purpose")
  }
}

object Faults {
  private val Key: String = "firesteel.test.faults"
  private val running: TrieMap[String, Faults] = TrieMap.empty

  val areOn: Boolean = java.lang.Boolean.getBoolean("firesteel.faults")

  /** The settings of a context in which queries can meet faults. */
  val settings: Map[String, Any] = Map(
    "spark.master" -> "local[2,3]",
    // After a failed fetch the one executor counts as lost. Its heartbeats then fail, and it would exit.
    "spark.executor.heartbeat.maxFailures" -> Int.MaxValue,
    "spark.plugins" -> classOf[FailingTasks].getName,
    "spark.shuffle.manager" -> classOf[FaultyShuffleManager].getName,
    "spark.stage.maxConsecutiveAttempts" -> 20)

  private[firesteel] def of(task: TaskContext): Option[Faults] = Option(task.getLocalProperty(Key)).flatMap(running.get)
}

/** Fails some tasks after they have done all of their work. */
final class FailingTasks extends SparkPlugin {
  override def driverPlugin(): DriverPlugin = null

  override def executorPlugin(): ExecutorPlugin = new ExecutorPlugin {
    override def onTaskStart(): Unit = {
      val task = TaskContext.get()
      for (faults <- Faults.of(task) if faults.failsTask(task, 35))
        task.addTaskCompletionListener[Unit](_ => faults.fail())
    }
  }
}

/** Loses files before they are read, and fails some tasks in the middle of a read or a write. */
private[spark] final class FaultyShuffleManager(conf: SparkConf) extends SortShuffleManager(conf) {
  override def getReader[K, C](
      handle: ShuffleHandle,
      firstMap: Int,
      endMap: Int,
      firstPartition: Int,
      endPartition: Int,
      task: TaskContext,
      metrics: ShuffleReadMetricsReporter): ShuffleReader[K, C] = {
    val faults = Faults.of(task)
    faults.foreach(_.beforeRead(handle.shuffleId))
    val reader = super.getReader[K, C](handle, firstMap, endMap, firstPartition, endPartition, task, metrics)
    () => faults.foldLeft(reader.read())((records, one) => one.failing(records, task))
  }

  override def getWriter[K, V](
      handle: ShuffleHandle,
      map: Long,
      task: TaskContext,
      metrics: ShuffleWriteMetricsReporter): ShuffleWriter[K, V] = {
    val writer = super.getWriter[K, V](handle, map, task, metrics)
    new ShuffleWriter[K, V] {
      override def write(records: Iterator[Product2[K, V]]): Unit =
        writer.write(Faults.of(task).fold(records)(_.failing(records, task)))

      override def stop(success: Boolean): Option[MapStatus] = writer.stop(success)

      override def getPartitionLengths(): Array[Long] = writer.getPartitionLengths()
    }
  }
}
