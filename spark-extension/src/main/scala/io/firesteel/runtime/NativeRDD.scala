package io.firesteel.runtime

import java.util.Arrays

import scala.reflect.ClassTag
import scala.util.Using

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.UnsafeRow
import org.apache.spark.unsafe.Platform
import org.apache.spark.{OneToOneDependency, Partition, TaskContext}

import io.firesteel.bridge.{Longs, NativeCall, Program, Records}
import io.firesteel.proto.Encoding

/** Runs a native plan for each partition of its inputs. `read` turns the call into elements. */
sealed class CallRDD[T: ClassTag](@transient private val root: Fragment, read: NativeCall => Iterator[T])
    extends RDD[T](
      root.inputs.head._2.rdd.context,
      root.inputs.values.map(input => new OneToOneDependency(input.rdd)).toSeq) {

  private val inputs: Seq[(Long, PartitionedInput)] = root.inputs.toSeq

  /** Made only if this RDD runs, since most become part of their parent's plan instead. */
  private lazy val program: Program = root.program

  override protected def getPartitions: Array[Partition] = {
    val counts = inputs.map(_._2.rdd.getNumPartitions).distinct
    require(counts.size == 1, s"the inputs of a native plan have $counts partitions")
    require(program.plan.nonEmpty)
    Array.tabulate(counts.head)(index => ZippedPartition(index, inputs.map(_._2.rdd.partitions(index))))
  }

  override protected def getPreferredLocations(split: Partition): Seq[String] = {
    val preferences = withParts(split).map { case ((_, input), part) =>
      input.rdd.preferredLocations(part)
    }
    val common = preferences.reduce(_ intersect _)
    if (common.nonEmpty) common else preferences.flatten.distinct
  }

  override def compute(split: Partition, context: TaskContext): Iterator[T] = {
    val opened = withParts(split).map {
      case ((id, input: EagerInput), part) =>
        val callback = input.open(part, context)
        id -> (() => callback)
      case ((id, input), part) => id -> (() => input.open(part, context))
    }
    read(new NativeCall(program, split.index, opened.toMap))
  }

  private def withParts(split: Partition): Seq[((Long, PartitionedInput), Partition)] =
    inputs.zip(split.asInstanceOf[ZippedPartition].parts)
}

private final case class ZippedPartition(index: Int, parts: Seq[Partition]) extends Partition

/** The output of a native node. Spark reads its rows; a native parent extends its `fragment`. */
final class NativeRDD(@transient val fragment: Fragment)
    extends CallRDD[InternalRow](fragment.outputAs(Encoding.ROWS), CallRDD.rows(fragment.plan.getOutputCount))

object CallRDD {
  def rows(fields: Int): NativeCall => Iterator[InternalRow] = { call =>
    val row = new UnsafeRow(fields)
    new Records(call).iterator { (bytes, start, size) =>
      row.pointTo(bytes, Platform.BYTE_ARRAY_OFFSET.toLong + start, size)
      row
    }
  }

  /** The records of a plan that has its root already. */
  def records(root: Fragment): RDD[Array[Byte]] = new CallRDD(root, records(_: NativeCall))

  def records(call: NativeCall): Iterator[Array[Byte]] =
    new Records(call).iterator((bytes, start, size) => Arrays.copyOfRange(bytes, start, start + size))

  /** As `rdd.collect()`, but with a function that is no closure, so Spark spends no time on cleaning it. */
  def collect(rdd: RDD[Array[Byte]]): Array[Array[Byte]] = {
    val parts = new Array[Array[Array[Byte]]](rdd.getNumPartitions)
    rdd.context.runJob(rdd, Gather, parts.indices, parts.update(_: Int, _: Array[Array[Byte]]))
    parts.flatten
  }

  private object Gather extends ((TaskContext, Iterator[Array[Byte]]) => Array[Array[Byte]]) with Serializable {
    override def apply(task: TaskContext, records: Iterator[Array[Byte]]): Array[Array[Byte]] = records.toArray
  }

  /** Runs a plan that has no inputs, without metrics. */
  def onDriver[T](root: Fragment)(read: NativeCall => T): T =
    Using.resource(new NativeCall(root.program.copy(metrics = Map.empty), 0, Map.empty))(read)

  /**
   * One handle for each partition, through which another native plan takes over its batches. That plan asks for more
   * only when it has read them all, and the call then ends with its callbacks.
   */
  def handles(fragment: Fragment): RDD[Array[Byte]] =
    new CallRDD(fragment, call => new ClosingIterator(Iterator.single(Longs.write(call.handle)), call))

  def of[T: ClassTag](root: Fragment)(read: NativeCall => Iterator[T]): RDD[T] = new CallRDD(root, read)
}
