package org.apache.spark.sql.execution.firesteel.exchange

import io.firesteel.proto.PhysicalPlanNode

/**
 * Has a map task compute the checksum by which Spark notices that a retry gave other rows.
 *
 * A partial aggregate ends groups early when memory is short, so a retry may output other rows that merge to the same
 * result. Its input is summed instead.
 */
private object RowChecksum {
  def add(write: PhysicalPlanNode): PhysicalPlanNode = belowPartialAggregate(write.getChildren(0)) match {
    case Some(input) => write.toBuilder.setChildren(0, input).build()
    case None =>
      val summing = write.getShuffleWrite.toBuilder.setAddsToChecksum(true)
      write.toBuilder.setShuffleWrite(summing).build()
  }

  private def belowPartialAggregate(node: PhysicalPlanNode): Option[PhysicalPlanNode] = {
    def child: PhysicalPlanNode = node.getChildren(0)
    if (node.getAggregate.getMayRepeatBelowChecksum) {
      val input = belowPartialAggregate(child).getOrElse(summing(child))
      val repeating = node.getAggregate.toBuilder.setMayRepeatGroups(true)
      Some(node.toBuilder.setAggregate(repeating).setChildren(0, input).build())
    } else if (node.hasProject || node.hasExpand || node.hasPassThrough)
      belowPartialAggregate(child).map(node.toBuilder.setChildren(0, _).build())
    else None
  }

  private def summing(input: PhysicalPlanNode): PhysicalPlanNode = {
    val node = PhysicalPlanNode.newBuilder().addAllOutput(input.getOutputList).addChildren(input)
    node.getRowChecksumBuilder
    node.build()
  }
}
