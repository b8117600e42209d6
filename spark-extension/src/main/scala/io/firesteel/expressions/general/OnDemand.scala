package io.firesteel.expressions.general

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.codegen.{CodegenContext, ExprCode}
import org.apache.spark.sql.types.DataType

/**
 * A column of an operator below, which is computed only where it is read. Subexpression elimination does not look into
 * it, and `number` keeps two equal ones from being merged.
 */
final case class OnDemand(child: Expression, number: Int) extends UnaryExpression with ConditionalExpression {
  override def dataType: DataType = child.dataType

  override def alwaysEvaluatedInputs: Seq[Expression] = Nil

  /** Spark 3.5 does not declare this. */
  def withNewAlwaysEvaluatedInputs(inputs: Seq[Expression]): ConditionalExpression = this

  override def branchGroups: Seq[Seq[Expression]] = Nil

  override def eval(input: InternalRow): Any = child.eval(input)

  override def toString: String = child.toString

  override protected def doGenCode(context: CodegenContext, result: ExprCode): ExprCode = child.genCode(context)

  override protected def withNewChildInternal(newChild: Expression): Expression = copy(child = newChild)
}
