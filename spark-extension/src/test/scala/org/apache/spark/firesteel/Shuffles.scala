package org.apache.spark.firesteel

import org.apache.spark.rdd.RDD
import org.apache.spark.scheduler.MapStatus
import org.apache.spark.shuffle.IndexShuffleBlockResolver
import org.apache.spark.{MapOutputTrackerMaster, ShuffleDependency, SparkEnv}

import io.firesteel.reflection.Foreign

/** The map outputs of a local context. */
object Shuffles {
  private def tracker = SparkEnv.get.mapOutputTracker.asInstanceOf[MapOutputTrackerMaster]

  /** The ids of the shuffles that an RDD depends on, from the last to the first. */
  def below(rdd: RDD[_]): Seq[Int] = rdd.dependencies.flatMap {
    case shuffle: ShuffleDependency[_, _, _] => shuffle.shuffleId +: below(shuffle.rdd)
    case narrow => below(narrow.rdd)
  }.distinct

  def checksums(shuffle: Int): Seq[Long] = statuses(shuffle).map(Foreign(_).checksumValue.as[Long])

  /** Deletes the files of the chosen map tasks, and has the driver forget them. */
  def lose(shuffle: Int)(isLost: Int => Boolean): Int = {
    val files =
      Foreign(org.apache.spark.sql.execution.firesteel.Shims.shuffleManager).shuffleBlockResolver
        .as[IndexShuffleBlockResolver]
    val lost = statuses(shuffle).zipWithIndex.filter { case (status, index) =>
      status != null && isLost(index)
    }
    for ((status, index) <- lost) {
      tracker.unregisterMapOutput(shuffle, index, status.location)
      files.removeDataByMap(shuffle, status.mapId)
    }
    lost.size
  }

  private def statuses(shuffle: Int): Seq[MapStatus] =
    tracker.shuffleStatuses.get(shuffle).toSeq.flatMap(_.withMapStatuses(_.toVector))
}
