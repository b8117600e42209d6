package io.firesteel

import org.apache.spark.sql.ExtendedExplainGenerator
import org.apache.spark.sql.execution.{QueryExecution, SQLExecution, SparkPlan}
import org.apache.spark.sql.internal.SQLConf

import io.firesteel.reflection.Foreign

/** Adds Firesteel's section to the text of a DataFrame's `explain()`. */
final class ExplainHook extends ExtendedExplainGenerator {
  override def title: String = "Firesteel"

  override def generateExtendedInfo(plan: SparkPlan): String = Explanation.body(plan)
}

/**
 * Names the hook in `spark.sql.extendedExplainProviders`, which is Spark's only way to add to that text. The setting
 * holds the name only from an `explain()` until the next query runs. If it stayed, Spark would call the hook for the UI
 * of every query, print its heading even with Firesteel off, and store the setting with each new view.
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

  private def providers(conf: SQLConf): Seq[String] = conf.getConf(SQLConf.EXTENDED_EXPLAIN_PROVIDERS).getOrElse(Nil)

  /**
   * Only the stack tells that a plan is being prepared for `explain()`. Spark has no hook, event or property for it,
   * and `explainString` runs none of our code but the planning rules before it reads the setting. That no query is
   * running is not enough, since `df.rdd` and each batch of a stream are planned outside an execution too. If Spark
   * renames the method, `explain()` only loses Firesteel's section.
   */
  private def isExplaining: Boolean = StackWalker.getInstance.walk(_.anyMatch { caller =>
    caller.getMethodName == "explainString" && caller.getClassName == classOf[QueryExecution].getName
  })
}
