package io.firesteel.runtime

import org.apache.spark.rdd.RDD
import org.apache.spark.{Partition, TaskContext}

import io.firesteel.bridge.{MetricSink, Peer, PeerFactory, Program}
import io.firesteel.proto.{Encoding, Output, PhysicalPlanNode}

/** A native plan under construction on the driver, with all that it refers to by id. */
final case class Fragment(
    plan: PhysicalPlanNode,
    peers: Map[Long, PeerFactory],
    metrics: Map[Long, MetricSink],
    feeds: Map[Long, Feed],
    memoryLimit: Long) {

  def program: Program = Program(plan.toByteArray, peers, metrics, memoryLimit)

  def outputAs(encoding: Encoding, metricsId: Long = 0): Fragment = copy(plan = PhysicalPlanNode
    .newBuilder()
    .setMetricsId(metricsId)
    .addAllOutput(plan.getOutputList)
    .addChildren(plan)
    .setOutputAs(Output.newBuilder().setEncoding(encoding))
    .build())
}

/** An input of a native plan that has one partition for each of the plan's. */
trait Feed extends Serializable {
  def rdd: RDD[_]

  def open(partition: Partition, context: TaskContext): Peer
}

final case class PieceFeed(rdd: RDD[Array[Byte]]) extends Feed {
  override def open(partition: Partition, context: TaskContext): Peer =
    Peer.of(rdd.iterator(partition, context))
}
