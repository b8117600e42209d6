package io.firesteel.plan

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Attribute, AttributeSet, Expression, SortOrder}
import org.apache.spark.sql.catalyst.plans.physical.Partitioning
import org.apache.spark.sql.execution.metric.SQLMetric
import org.apache.spark.sql.execution.{ExplainUtils, LeafExecNode, SparkPlan}

import io.firesteel.operators.Step
import io.firesteel.runtime.NativeRDD

/** A node whose `execute` gives a [[io.firesteel.runtime.NativeRDD]]. */
trait NativeSupports extends SparkPlan

/**
 * Runs one of Spark's operators natively.
 *
 * @param subqueryExpressions those of the Spark node, where Spark's rules and `prepare` can reach
 *   them
 */
final case class NativeExec(
    step: Step[_ <: SparkPlan],
    subqueryExpressions: Seq[Expression],
    children: Seq[SparkPlan])
    extends NativeSupports {

  override val output: Seq[Attribute] = step.output

  override lazy val metrics: Map[String, SQLMetric] = step.metrics(sparkContext)

  override def nodeName: String = step.name

  override def producedAttributes: AttributeSet = references

  override def outputPartitioning: Partitioning = step.plan.outputPartitioning

  override def outputOrdering: Seq[SortOrder] =
    if (step.demand.ordered) step.plan.outputOrdering else Nil

  override def simpleString(maxFields: Int): String = nodeName + step.details(maxFields)

  override def verboseString(maxFields: Int): String = simpleString(maxFields)

  override def verboseStringWithOperatorId(): String =
    s"""$formattedNodeName
       |${ExplainUtils.generateFieldString("Output", output)}
       |Arguments: ${step.details(conf.maxToStringFields).trim}
       |""".stripMargin + "\n"

  override def executeCollect(): Array[InternalRow] =
    step.collect(this).getOrElse(super.executeCollect())

  override protected def doExecute(): RDD[InternalRow] = new NativeRDD(step.execute(this))

  override protected def doCanonicalize(): SparkPlan =
    NativeCanonical(step.plan.canonicalized, step.demand)

  override protected def withNewChildrenInternal(newChildren: IndexedSeq[SparkPlan]): SparkPlan =
    copy(children = newChildren)
}

/** Native subtrees give the same result if Spark's would, and the same was asked of them. */
final case class NativeCanonical(plan: SparkPlan, demand: Demand) extends LeafExecNode {
  override def output: Seq[Attribute] = plan.output

  override protected def doExecute(): RDD[InternalRow] =
    throw new IllegalStateException("a canonical plan cannot run")
}
