package io.firesteel.operators

import org.apache.spark.sql.execution.SparkPlan

/** Older runners feed a worker from a thread of their own, or in another protocol. */
private object PythonOperators {
  val all: Seq[Operator[_ <: SparkPlan]] = Nil

  def absence(plan: SparkPlan): Option[String] =
    Option.when(plan.metrics.contains("pythonDataSent"))("Python functions are fed natively only since Spark 4.1")
}
