package io.firesteel

import org.apache.spark.sql.ExtendedExplainGenerator
import org.apache.spark.sql.execution.{QueryExecution, SQLExecution, SparkPlan}
import org.apache.spark.sql.internal.SQLConf

import io.firesteel.bridge.Foreign

/** Adds Firesteel's section to the text of a DataFrame's `explain()`. */
final class ExplainHook extends ExtendedExplainGenerator {
  override def title: String = "Firesteel"

  override def generateExtendedInfo(plan: SparkPlan): String = Explanation.body(plan)
}

/**
 * A setting names the hook, but only from an `explain()` until the next query runs. Otherwise Spark
 * would call it for each query, and store its name with each new view.
 */
private object ExplainHook {
  private val Key: String = SQLConf.EXTENDED_EXPLAIN_PROVIDERS.key
  private val Name: String = classOf[ExplainHook].getName

  /** Sets or unsets the setting as each plan is prepared. The plan stays as it is. */
  def apply(plan: SparkPlan): SparkPlan = {
    for (spark <- Option(plan.session)) {
      val isRunning = spark.sparkContext.getLocalProperty(SQLExecution.EXECUTION_ID_KEY) != null
      if (isRunning || !Settings.enabled(plan.conf)) withdraw(plan.conf)
      else if (isExplaining) offer(plan.conf)
    }
    plan
  }

  def offer(conf: SQLConf): Unit =
    if (Settings.enabled(conf) && !providers(conf).contains(Name) && Foreign.find(Name).isDefined)
      conf.setConfString(Key, (providers(conf) :+ Name).mkString(","))

  private def withdraw(conf: SQLConf): Unit = providers(conf) match {
    case Seq(Name) => conf.unsetConf(Key)
    case all if all.contains(Name) => conf.setConfString(Key, all.filter(_ != Name).mkString(","))
    case _ =>
  }

  private def providers(conf: SQLConf): Seq[String] =
    conf.getConf(SQLConf.EXTENDED_EXPLAIN_PROVIDERS).getOrElse(Nil)

  private def isExplaining: Boolean = StackWalker.getInstance.walk(_.anyMatch { frame =>
    frame.getMethodName == "explainString" && frame.getClassName == classOf[QueryExecution].getName
  })
}
