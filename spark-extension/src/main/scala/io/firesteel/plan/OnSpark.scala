package io.firesteel.plan

import org.apache.spark.broadcast.Broadcast
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Attribute, SortOrder}
import org.apache.spark.sql.catalyst.plans.physical.Partitioning
import org.apache.spark.sql.execution._

/** Runs one of Spark's nodes after all, in a plan that has been converted and prepared. */
object OnSpark {

  /** @param inputs take the place of its children, and may lack the order that those had */
  def execute(original: SparkPlan, inputs: Seq[SparkPlan]): RDD[InternalRow] = {
    val children = inputs.zip(original.requiredChildOrdering).map {
      case (input, order) if SortOrder.orderingSatisfies(input.outputOrdering, order) => PreparedInput(input)
      case (input, order) => SortExec(order, global = false, PreparedInput(input))
    }
    val node = if (children.isEmpty) original else original.withNewChildren(children)
    val byRows = if (node.supportsRowBased) node else ColumnarToRowExec(node)
    CollapseCodegenStages().apply(byRows).execute()
  }
}

/** Hides a plan from rules that have been applied to it already. */
private final case class PreparedInput(@transient plan: SparkPlan) extends LeafExecNode {
  override val output: Seq[Attribute] = plan.output

  override def outputPartitioning: Partitioning = plan.outputPartitioning

  override def outputOrdering: Seq[SortOrder] = plan.outputOrdering

  override protected def doExecute(): RDD[InternalRow] = plan.execute()

  override def doExecuteBroadcast[T](): Broadcast[T] = plan.executeBroadcast()
}
