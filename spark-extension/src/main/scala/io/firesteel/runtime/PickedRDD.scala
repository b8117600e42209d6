package io.firesteel.runtime

import scala.reflect.ClassTag

import org.apache.spark.rdd.RDD
import org.apache.spark.{NarrowDependency, Partition, TaskContext}

/** Partition `i` is partition `picks(i)` of the parent. */
final class PickedRDD[T: ClassTag](parent: RDD[T], picks: IndexedSeq[Int])
    extends RDD[T](parent.context, Seq(new PickedDependency(parent, picks))) {

  override protected def getPartitions: Array[Partition] =
    Array.tabulate(picks.size)(index => PickedPartition(index, parent.partitions(picks(index))))

  override def compute(split: Partition, context: TaskContext): Iterator[T] =
    parent.iterator(split.asInstanceOf[PickedPartition].picked, context)
}

private final case class PickedPartition(index: Int, picked: Partition) extends Partition

private final class PickedDependency[T](parent: RDD[T], picks: IndexedSeq[Int]) extends NarrowDependency(parent) {
  override def getParents(partition: Int): Seq[Int] = Seq(picks(partition))
}
