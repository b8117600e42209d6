package io.firesteel.expressions.kernel

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.codegen.CodegenFallback
import org.apache.spark.sql.catalyst.expressions.objects.InvokeLike
import org.apache.spark.sql.catalyst.trees.TreeNodeTag
import org.apache.spark.sql.types.{ArrayType, DataType}

/** Has its child evaluated by Spark's interpreter. */
private[firesteel] final case class Interpreted(child: Expression) extends UnaryExpression with CodegenFallback {
  override def dataType: DataType = child.dataType

  override def eval(input: InternalRow): Any = child.eval(input)

  override protected def withNewChildInternal(newChild: Expression): Expression = copy(newChild)
}

/**
 * Spark interprets all that lies below an expression without generated code. Its interpreter skips other operands than
 * its generated code does, which shows when one of them fails.
 */
private[firesteel] object Interpreted {

  /** Marks an expression of ours that stands for one with generated code. */
  val StandIn: TreeNodeTag[Unit] = TreeNodeTag("firesteel.standIn")

  def below(expr: Expression): Boolean = expr.isInstanceOf[CodegenFallback] && expr.getTagValue(StandIn).isEmpty

  /** The translation that skips what the interpreter skips, if there is one. */
  def adapt(expr: Expression, translation: Translation): Option[Translation] =
    (expr, translation) match {
      case _ if expr.children.forall(_.children.isEmpty) => Some(translation)
      case (_: Concat, _) if expr.dataType.isInstanceOf[ArrayType] => Some(translation)
      case (_: InvokeLike | _: Concat | _: MapConcat | _: ArraysZip, kernel: Kernel) => Some(kernel.eager)
      case (e: TruncInstant, _) => Option.when(e.format.foldable)(translation)
      case (e: ArrayRepeat, _) => Option.when(cannotSkip(e.right))(translation)
      case (e: ArrayJoin, _) => Option.when(e.nullReplacement.forall(cannotSkip))(translation)
      case _ => Some(translation)
    }

  private def cannotSkip(operand: Expression): Boolean = operand.children.isEmpty && !operand.nullable
}
