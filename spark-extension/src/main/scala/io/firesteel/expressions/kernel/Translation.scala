package io.firesteel.expressions.kernel

import org.apache.spark.sql.catalyst
import org.apache.spark.sql.catalyst.expressions.{Attribute, BinaryArithmetic, BoundReference, Expression}
import org.apache.spark.sql.execution.firesteel.Shims

import io.firesteel.bridge.CallbackFactory
import io.firesteel.proto.Call.Laziness
import io.firesteel.proto.EvalMode

/** How native code computes one expression. */
sealed trait Translation

/** The expression has the same bits as another. */
final case class SameAs(other: Expression) extends Translation

/**
 * A call of a kernel. By default an argument is evaluated only where those before it are not null.
 *
 * @param twin Spark's own expression over the row of arguments, if the kernel can hand rows over
 * @param callback what the kernel calls in place of a twin
 */
final case class Kernel(
    name: String,
    arguments: Seq[Expression],
    mode: EvalMode = EvalMode.LEGACY,
    laziness: Laziness = Laziness.STOP_AT_NULL,
    twin: Option[Expression] = None,
    lambdas: Seq[Lambda] = Nil,
    callback: Option[CallbackFactory] = None)
    extends Translation {

  /** Appends arguments that the twin does not read. */
  def and(more: Expression*): Kernel = copy(arguments = arguments ++ more)

  def eager: Kernel = copy(laziness = Laziness.EAGER)

  def divisorFirst: Kernel = copy(laziness = Laziness.DIVISOR_FIRST)
}

/** An expression that a kernel evaluates over columns which the kernel itself supplies, such as an array's elements. */
final case class Lambda(columns: Seq[Attribute], body: Expression)

object Kernel {

  /** A kernel over the children of `expr`, which never hands a row over. */
  def total(name: String, expr: Expression): Kernel = Kernel(name, expr.children)

  /** A kernel over the children of `expr`, which leaves errors and rare cases to `expr` itself. */
  def withTwin(name: String, expr: Expression, mode: EvalMode = EvalMode.LEGACY): Kernel = {
    val columns = expr.children.zipWithIndex.map {
      case (constant, _) if constant.foldable => constant
      case (child, index) => BoundReference(index, child.dataType, nullable = true)
    }
    Kernel(name, expr.children, mode, twin = Some(expr.withNewChildren(columns)))
  }

  def mode(sparkMode: catalyst.expressions.EvalMode.Value): EvalMode = EvalMode.valueOf(sparkMode.toString)

  def mode(expr: BinaryArithmetic): EvalMode = mode(Shims.evalMode(expr))

  def ansiIf(failOnError: Boolean): EvalMode = if (failOnError) EvalMode.ANSI else EvalMode.LEGACY
}

/** The expressions of one kind that have kernels. The names are those of Rust's tables. */
trait Family {
  def translations: PartialFunction[Expression, Translation]
}
