package io.firesteel.expressions.nested

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.types.{IntegerType, MapType}

import io.firesteel.bridge.Types
import io.firesteel.expressions.kernel.Kernel.ansiIf
import io.firesteel.expressions.kernel.{Family, Kernel, Lambda, Translation}
import io.firesteel.expressions.nested.Collections.{isHashable, isOrdered, keyPolicy}
import io.firesteel.proto.EvalMode

/** Higher-order functions, and `try_` functions that catch the errors of a whole expression. */
object Lambdas extends Family {
  override val translations: PartialFunction[Expression, Translation] = Function.unlift {
    case e: HigherOrderFunction if e.functions.forall(isTranslatable) => higherOrder.lift(e)
    case e: TryEval if canAttempt(e) => Some(attempt(e, e.child))
    case e: CheckOverflowInTableInsert if canAttempt(e) => Some(attempt(e, e.child))
    case _ => None
  }

  def canAttempt(e: Expression): Boolean = isRepeatable(e) && !catchesInMap(e)

  /** Computes `body`, and hands the batch to `e` if that fails. */
  def attempt(e: Expression, body: Expression): Kernel = {
    val captured = columnsIn(Seq(e))
    val twin = Some(bind(e, captured, 0))
    Kernel("attempt", captured, twin = twin, lambdas = Seq(Lambda(captured, body))).eager
  }

  /**
   * Whether a `try_` function builds a map. After a caught error Spark leaks the half-built map into the next row,
   * which no kernel imitates.
   */
  def catchesInMap(expr: Expression): Boolean =
    expr.isInstanceOf[TryEval] && expr.exists(part => part.children.nonEmpty && part.dataType.isInstanceOf[MapType])

  private def higherOrder: PartialFunction[HigherOrderFunction, Translation] = {
    case e: ArrayTransform => kernel("transform", e, 2)
    case e: ArrayFilter => kernel("filter", e, 2)
    case e: MapFilter => kernel("map_filter", e, 2)
    case e: ArrayExists if isRepeatable(e.function) =>
      kernel("exists", e, 2).copy(mode = ansiIf(e.followThreeValuedLogic))
    case e: ArrayForAll if isRepeatable(e.function) => kernel("for_all", e, 2).copy(mode = EvalMode.ANSI)
    case e: ArrayAggregate => kernel("fold", e)
    case e: ZipWith => kernel("zip_with", e)
    // Spark's versions disagree on whether NaN keys match.
    case e: MapZipWith if isHashable(e.dataType) && !Types.isFloating(e.keyType) => kernel("map_zip_with", e)
    case e: TransformKeys if isHashable(e.dataType) => kernel("transform_keys", e).copy(mode = keyPolicy)
    case e: TransformValues => kernel("transform_values", e)
    case e: ArraySort if isOrdered(e.dataType) && isDefaultOrder(e.function) =>
      val sort = kernel("sort_array", e).copy(lambdas = Nil)
      sort.and(Literal.TrueLiteral, Literal.FalseLiteral)
    case e: ArraySort if isRepeatable(e.function) => kernel("sort_by_comparator", e)
  }

  /** A kernel passes at least `parameters` to a lambda, of which the extra one is a position. */
  private def kernel(name: String, e: HigherOrderFunction, parameters: Int = 0): Kernel = {
    val captured = columnsIn(e.functions)
    val lambdas = e.functions.collect { case lambda: LambdaFunction =>
      val declared = lambda.arguments.map(_.toAttribute)
      val body = lambda.function.transformUp { case variable: NamedLambdaVariable =>
        declared.find(_.exprId == variable.exprId).getOrElse(variable)
      }
      val unused = AttributeReference("position", IntegerType)()
      Lambda(declared.padTo(parameters, unused) ++ captured, body)
    }
    val operands = e.arguments.zipWithIndex.map { case (argument, index) =>
      BoundReference(index, argument.dataType, nullable = true)
    }
    val twin = e.withNewChildren(operands ++ e.functions.map(bind(_, captured, operands.size)))
    Kernel(name, e.arguments ++ captured, twin = Some(twin), lambdas = lambdas)
  }

  private def columnsIn(exprs: Seq[Expression]): Seq[Attribute] =
    AttributeSet(exprs.flatMap(_.collect { case column: AttributeReference => column })).toSeq

  private def bind(expr: Expression, columns: Seq[Attribute], first: Int): Expression =
    expr.transformUp { case column: AttributeReference =>
      val index = first + columns.indexWhere(_.exprId == column.exprId)
      BoundReference(index, column.dataType, column.nullable)
    }

  /** Kernels visit elements in another order than Spark, which random numbers would show. */
  private def isTranslatable(function: Expression): Boolean = function match {
    case lambda: LambdaFunction => lambda.deterministic && Types.isSupported(lambda.dataType)
    case _ => false
  }

  /** Whether it goes unnoticed if this is evaluated for a row twice, or needlessly. */
  private def isRepeatable(expr: Expression): Boolean =
    expr.deterministic && !expr.exists(_.isInstanceOf[UserDefinedExpression])

  /** The optimizer drops the tests for null where there can be none. */
  private def isDefaultOrder(function: Expression): Boolean = function match {
    case LambdaFunction(body, Seq(left: NamedLambdaVariable, right: NamedLambdaVariable), _) =>
      val full = ArraySort.comparator(left, right)
      val plain = full.collectFirst { case order @ If(_: LessThan, _, _) => order }
      (full +: plain.filter(_ => !left.nullable).toSeq).exists(_.semanticEquals(body))
    case _ => false
  }
}
