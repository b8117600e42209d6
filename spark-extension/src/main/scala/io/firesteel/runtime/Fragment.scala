package io.firesteel.runtime

import org.apache.spark.rdd.RDD
import org.apache.spark.{Partition, TaskContext}

import io.firesteel.bridge.{MetricSink, JvmCallback, CallbackFactory, NativeLimit, Program}
import io.firesteel.proto.{Encoding, Output, PhysicalPlanNode}

/** A native plan under construction on the driver, with all that it refers to by id. */
final case class Fragment(
    plan: PhysicalPlanNode,
    callbacks: Map[Long, CallbackFactory],
    metrics: Map[Long, MetricSink],
    inputs: Map[Long, PartitionedInput],
    memoryLimit: NativeLimit) {

  def program: Program = Program(plan.toByteArray, callbacks, metrics, memoryLimit)

  def outputAs(encoding: Encoding, metricsId: Long = 0): Fragment =
    withRoot(_.setMetricsId(metricsId).setOutputAs(Output.newBuilder().setEncoding(encoding)))

  /** Puts this plan below a new root, which stands for no node of Spark's. */
  def withRoot(root: PhysicalPlanNode.Builder => PhysicalPlanNode.Builder): Fragment = {
    val above = PhysicalPlanNode.newBuilder().addAllOutput(plan.getOutputList).addChildren(plan)
    copy(plan = root(above).build())
  }
}

/** An input of a native plan that has one partition for each of the plan's. */
trait PartitionedInput extends Serializable {
  def rdd: RDD[_]

  def open(partition: Partition, context: TaskContext): JvmCallback
}

/**
 * An input that is opened with its task, and not when it is first read. Spark's nodes with state hand their stores on
 * through a thread-local variable, so they must open in Spark's order.
 */
final case class EagerInput(input: PartitionedInput) extends PartitionedInput {
  override def rdd: RDD[_] = input.rdd

  override def open(partition: Partition, context: TaskContext): JvmCallback = input.open(partition, context)
}

final case class ChunkInput(rdd: RDD[Array[Byte]]) extends PartitionedInput {
  override def open(partition: Partition, context: TaskContext): JvmCallback =
    JvmCallback.of(rdd.iterator(partition, context))
}
