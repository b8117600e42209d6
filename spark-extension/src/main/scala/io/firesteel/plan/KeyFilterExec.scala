package io.firesteel.plan

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Attribute, Expression, SortOrder}
import org.apache.spark.sql.catalyst.plans.physical.Partitioning
import org.apache.spark.sql.execution.{BinaryExecNode, SparkPlan}

/**
 * May drop the rows of `left` whose key is not among those of `right`. On Spark it drops none.
 *
 * `right` repeats an exchange from the other side of a join above. Adaptive execution runs that exchange once, and
 * starts this node's stage only after it.
 */
final case class KeyFilterExec(key: Expression, sourceKey: Expression, left: SparkPlan, right: SparkPlan)
    extends BinaryExecNode {

  override def output: Seq[Attribute] = left.output

  override def outputPartitioning: Partitioning = left.outputPartitioning

  override def outputOrdering: Seq[SortOrder] = left.outputOrdering

  override def simpleString(maxFields: Int): String = s"$nodeName $key in $sourceKey"

  override protected def doExecute(): RDD[InternalRow] = left.execute()

  override protected def withNewChildrenInternal(newLeft: SparkPlan, newRight: SparkPlan): SparkPlan =
    copy(left = newLeft, right = newRight)
}
