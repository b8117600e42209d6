package io.firesteel

import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.internal.SQLConf

/** Spark 3.5 has no way to add to the text of `explain()`. */
private object ExplainHook {
  def apply(plan: SparkPlan): SparkPlan = plan

  def offer(conf: SQLConf): Unit = ()
}
