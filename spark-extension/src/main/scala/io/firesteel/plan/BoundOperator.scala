package io.firesteel.plan

import org.apache.spark.SparkContext
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Attribute, Expression}
import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.execution.metric.SQLMetric

/**
 * A native operator, bound to the Spark node that it stands for. Spark's closures may carry it to executors, which use
 * none of it.
 */
trait BoundOperator extends Serializable {
  def plan: SparkPlan

  def demand: Demand

  def name: String

  def output: Seq[Attribute]

  /** The children to keep, and what is needed of each. */
  def inputs: Seq[(SparkPlan, Demand)]

  /** Whether it does too little to pay for a conversion of rows. */
  def isLight: Boolean

  /** The expressions that the JVM evaluates inside it. */
  def jvmParts: Seq[Expression]

  def metrics(context: SparkContext): Map[String, SQLMetric]

  /** Spark's own text for the node without its name, and then what the JVM evaluates. */
  def details(maxFields: Int): String

  /** Collects the rows without running every partition, if the operator can, as a limit does. */
  def collect(node: NativeExec): Option[Array[InternalRow]]

  def execute(node: NativeExec): RDD[InternalRow]
}
