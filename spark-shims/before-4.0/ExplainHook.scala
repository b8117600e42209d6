package io.firesteel

import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.internal.SQLConf

/** Spark 3.5 has no way to add to the text of `explain()`. */
private object ExplainHook {
  def update(plan: SparkPlan): Unit = ()

  def offer(conf: SQLConf): Unit = ()
}
