package io.firesteel.operators

import org.apache.spark.sql.execution.firesteel.Shims
import org.apache.spark.sql.execution.{CoalesceExec, UnionExec}

import io.firesteel.bridge.Types
import io.firesteel.proto.Encoding
import io.firesteel.runtime.{CallRDD, Fragment}

// These regroup partitions with Spark's own RDDs. Each child partition is a native call of its own,
// whose batches pass to the parent's call without leaving native memory.

object Union extends Operator[UnionExec] {
  override def isLight(plan: UnionExec): Boolean = true

  override def execute(plan: UnionExec, context: OperatorContext): Fragment = {
    val parts = plan.children.indices.map(index => CallRDD.handles(context.input(index)))
    context.builder.input(Types.of(plan.output), Encoding.CALLS, Shims.union(plan, parts))
  }
}

object Coalesce extends Operator[CoalesceExec] {
  override def isLight(plan: CoalesceExec): Boolean = true

  override def execute(plan: CoalesceExec, context: OperatorContext): Fragment = {
    val parts = CallRDD.handles(context.input())
    val coalesced =
      if (plan.numPartitions == 1 && parts.getNumPartitions == 0)
        parts.context.parallelize(Seq.empty[Array[Byte]], 1)
      else parts.coalesce(plan.numPartitions)
    context.builder.input(Types.of(plan.output), Encoding.CALLS, coalesced)
  }
}
