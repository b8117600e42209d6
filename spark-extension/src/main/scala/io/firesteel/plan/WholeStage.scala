package io.firesteel.plan

import org.apache.spark.sql.catalyst.expressions.LeafExpression
import org.apache.spark.sql.catalyst.expressions.codegen.CodegenFallback
import org.apache.spark.sql.execution.{CodegenSupport, SparkPlan, WholeStageCodegenExec}
import org.apache.spark.sql.internal.SQLConf

/**
 * Tells where Spark would use whole-stage code generation. That code skips expressions which separate operators would
 * evaluate, so it raises fewer errors.
 */
object WholeStage {

  /** Whether Spark would compile this node into a stage's generated code. */
  def includes(plan: SparkPlan): Boolean = plan match {
    case node: CodegenSupport =>
      isEnabled(plan.conf) && node.supportCodegen && !isPartlyInterpreted(plan) &&
      !(plan +: plan.children).exists(isTooWide)
    case _ => false
  }

  private def isEnabled(conf: SQLConf): Boolean =
    conf.wholeStageEnabled && !conf.getConfString(SQLConf.CODEGEN_FACTORY_MODE.key).equalsIgnoreCase("NO_CODEGEN")

  private def isPartlyInterpreted(plan: SparkPlan): Boolean = plan.expressions.exists(_.exists {
    case _: LeafExpression => false
    case other => other.isInstanceOf[CodegenFallback]
  })

  private def isTooWide(plan: SparkPlan): Boolean = WholeStageCodegenExec.isTooManyFields(plan.conf, plan.schema)
}
