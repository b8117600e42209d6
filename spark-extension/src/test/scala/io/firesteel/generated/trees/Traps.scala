package io.firesteel.generated.trees

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.types.{ArrayType, IntegerType}

/** Trees in which one operand fails and another is null, to show which operands are skipped. */
final class Traps(grammar: Grammar) {

  /** Templates of the same classes skip the same operands, whatever their types. */
  private val templates: Seq[Template] = grammar.templates.distinctBy { template =>
    template.expression.collect {
      case call: objects.InvokeLike => call.toString.takeWhile(_ != ',')
      case node => (node.getClass, node.dataType.isInstanceOf[ArrayType])
    }
  }

  private val always = GreaterThanOrEqual(grammar.id, Literal(0))
  private val failure = IsNull(Remainder(Literal(1), Subtract(grammar.id, grammar.id), EvalMode.ANSI))

  val trees: Seq[Branch] = for {
    template <- templates if template.operands.size > 1
    operands = grammar.plain(template).children
    failing <- operands.indices
    absent <- operands.indices
  } yield Branch(
    template,
    operands.zipWithIndex.map {
      case (operand, `failing`) => nullIf(failure, operand)
      case (operand, `absent`) => nullIf(always, operand)
      case (operand, _) => operand
    })

  /** Most versions of Spark interpret what lies inside a lambda. */
  def inLambda(tree: Branch): Branch = {
    val unused = NamedLambdaVariable("unused", IntegerType, nullable = false)
    val lambda = LambdaFunction(IsNull(tree.template.expression), Seq(unused))
    tree.copy(template = tree.template.copy(
      text = s"transform(array(0), _ -> isnull(${tree.template.text}))",
      approximate = false,
      expression = ArrayTransform(CreateArray(Seq(Literal(0))), lambda)))
  }

  private def nullIf(condition: Expression, operand: Tree): Tree =
    Leaf(If(condition, Literal(null, operand.expression.dataType), operand.expression))
}
