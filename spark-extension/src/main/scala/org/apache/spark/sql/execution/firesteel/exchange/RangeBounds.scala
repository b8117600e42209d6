package org.apache.spark.sql.execution.firesteel.exchange

import scala.collection.mutable.ArrayBuffer

import org.apache.spark.RangePartitioner
import org.apache.spark.rdd.{PartitionPruningRDD, RDD}
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.codegen.LazilyGeneratedOrdering
import org.apache.spark.sql.catalyst.expressions.{BoundReference, SortOrder}
import org.apache.spark.sql.internal.SQLConf

/** Finds the keys that cut rows into ranges of about equal size, from samples as large as Spark's. */
private object RangeBounds {
  private val MaxSample: Double = 1e6

  def apply(keys: RDD[InternalRow], order: Seq[SortOrder], partitions: Int): Seq[InternalRow] = {
    val perRange = SQLConf.get.rangeExchangeSampleSizePerPartition
    val weighted = sample(keys, math.min(perRange.toDouble * partitions, MaxSample))
    val bound = order.zipWithIndex.map { case (key, index) =>
      key.copy(child = BoundReference(index, key.dataType, true))
    }
    implicit val ordering: Ordering[InternalRow] = new LazilyGeneratedOrdering(bound)
    RangePartitioner.determineBounds(weighted, math.min(partitions, weighted.size)).toSeq
  }

  /**
   * Keys, each with the number of rows that it stands for. A first pass takes equally many from every partition. Those
   * whose size deserves more are sampled again.
   */
  private def sample(keys: RDD[InternalRow], wanted: Double): ArrayBuffer[(InternalRow, Float)] = {
    val copies = keys.mapPartitionsInternal(_.map(_.copy()))
    val perPartition = math.ceil(3 * wanted / math.max(keys.getNumPartitions, 1)).toInt
    val (total, sketches) = RangePartitioner.sketch(copies, perPartition)
    val share = math.min(wanted / math.max(total, 1L), 1.0)
    val (large, small) = sketches.partition { case (_, rows, _) => rows * share > perPartition }
    val weighted = ArrayBuffer.empty[(InternalRow, Float)]
    for ((_, rows, picked) <- small) weighted ++= picked.map(_ -> rows.toFloat / picked.length)
    if (large.nonEmpty) {
      val again = PartitionPruningRDD.create(copies, large.map(_._1).toSet)
      val picked = again.sample(withReplacement = false, share, seed = keys.id.toLong).collect()
      weighted ++= picked.map(_ -> (1 / share).toFloat)
    }
    weighted
  }
}
