package io.firesteel.operators

import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.execution.python.PythonSQLMetrics

private object PythonOperators {
  val all: Seq[Operator[_ <: SparkPlan]] = Seq(EvalPython, MapInPandas, MapInArrow, MapGroups, MapCogroups)

  def absence(plan: SparkPlan): Option[String] =
    Option.when(plan.isInstanceOf[PythonSQLMetrics])("this kind of Python function is fed by Spark")
}
