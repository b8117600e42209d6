package io.firesteel.rules

import org.apache.spark.sql.execution.firesteel.Shims
import org.apache.spark.sql.execution.{ColumnarToRowExec, SparkPlan}

import io.firesteel.bridge.Types
import io.firesteel.cache.CachedTable
import io.firesteel.operators._
import io.firesteel.plan.{NativeSupports, Streams}

/** Runs after Spark has added its transitions, and has native nodes read batches instead of rows. */
object ColumnarInputRule {
  def apply(plan: SparkPlan): SparkPlan = plan.transformUp {
    case input: StandIn => input
    case native: NativeSupports => native.mapChildren(byColumns)
  }

  private def byColumns(child: SparkPlan): SparkPlan = child match {
    case _ if !Types.of(child.output).forall(Types.isSupported) => child
    case ColumnarToRowExec(columnar) => ofColumnar(columnar)
    case watermark: Shims.Watermark if Streams.isPlain(watermark) && watermark.child.isInstanceOf[NativeSupports] =>
      NativeWatermarkExec(watermark)
    // A cached table can give either, so Spark adds no transition.
    case _ if child.children.isEmpty && (child.supportsColumnar || CachedTable.isReadable(child)) => ofColumnar(child)
    case _ => child
  }

  private def ofColumnar(plan: SparkPlan): SparkPlan =
    if (CachedTable.isReadable(plan)) NativeCacheScanExec(plan) else NativeColumnarInputExec(plan)
}
