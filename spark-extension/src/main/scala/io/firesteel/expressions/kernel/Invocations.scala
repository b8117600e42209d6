package io.firesteel.expressions.kernel

import org.apache.spark.sql.catalyst.expressions.objects.{Invoke, StaticInvoke}
import org.apache.spark.sql.catalyst.expressions.{BoundReference, Expression, Literal}

import io.firesteel.bridge.Types

/**
 * Spark replaces many functions with calls of Java methods. These are matched by name, as are the expressions that only
 * some versions of Spark have.
 */
object Invocations {

  /** A call of a static method, as `Class.method`, and its arguments. */
  object Static {
    def unapply(expr: Expression): Option[(String, Seq[Expression])] =
      PartialFunction.condOpt(expr) {
        case call: StaticInvoke if isSparkClass(call.staticObject) =>
          (s"${nameOf(call.staticObject)}.${call.functionName}", call.arguments)
      }
  }

  /** A call of a method without arguments on a string: its name, and the string. */
  object OnString {
    def unapply(expr: Expression): Option[(String, Expression)] = PartialFunction.condOpt(expr) {
      case call: Invoke if call.arguments.isEmpty && Types.isPlainString(call.targetObject.dataType) =>
        (call.functionName, call.targetObject)
    }
  }

  /** A call of an evaluator object: its class, its fields, and the arguments. */
  object Evaluator {
    def unapply(expr: Expression): Option[(String, Seq[Any], Seq[Expression])] = expr match {
      case call: Invoke if call.functionName == "evaluate" =>
        PartialFunction.condOpt(call.targetObject) {
          case Literal(target: Product, _) if isSparkClass(target.getClass) =>
            (nameOf(target.getClass), target.productIterator.toList, call.arguments)
        }
      case _ => None
    }
  }

  /** The class and the children of one of Spark's expressions. */
  object Named {
    def unapply(expr: Expression): Option[(String, Seq[Expression])] =
      if (isSparkClass(expr.getClass)) Some((expr.nodeName, expr.children)) else None
  }

  /** As `Kernel.withTwin`, for arguments other than the children: parts of `expr`, and constants. */
  def over(name: String, expr: Expression, arguments: Expression*): Kernel = {
    def bind(part: Expression): Expression = arguments.indexWhere(_ eq part) match {
      case -1 => part.mapChildren(bind)
      case _ if part.foldable => part
      case index => BoundReference(index, part.dataType, nullable = true)
    }
    Kernel(name, arguments.toList, twin = Some(expr.mapChildren(bind)))
  }

  private def isSparkClass(of: Class[_]): Boolean = of.getName.startsWith("org.apache.spark.")

  private def nameOf(of: Class[_]): String = of.getName.substring(of.getName.lastIndexOf('.') + 1).stripSuffix("$")
}
