package io.firesteel.plugins

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.codegen.CodegenFallback
import org.apache.spark.sql.catalyst.expressions.{Expression, Literal}
import org.apache.spark.sql.types.DataType

final case class PluginFunction(library: Library, name: String, deterministic: Boolean)

/** The constant parameters by position. They are kept out of the call's children, so that no rule can replace them. */
final case class Constants(values: Map[Int, Literal])

/**
 * A call of a plug-in's function. Where Spark evaluates it, each row is a call of the same kernel.
 *
 * @param children the arguments of the column parameters
 * @param written how many arguments the query gave, which is how many are shown
 */
final case class PluginCall(
    function: PluginFunction,
    children: Seq[Expression],
    constants: Constants,
    written: Int,
    dataType: DataType)
    extends Expression
    with CodegenFallback {

  @transient private lazy val instance: Instance = new Instance(this)

  /** One for each parameter. */
  def arguments: Seq[Expression] = {
    val columns = children.iterator
    Vector.tabulate(children.size + constants.values.size)(constants.values.getOrElse(_, columns.next()))
  }

  override def nullable: Boolean = true

  override lazy val deterministic: Boolean = function.deterministic && children.forall(_.deterministic)

  override def foldable: Boolean = function.deterministic && children.forall(_.foldable)

  override def eval(input: InternalRow): Any = instance.evaluate(children.map(_.eval(input)))

  override def prettyName: String = function.name

  override def toString: String = arguments.take(written).mkString(s"$prettyName(", ", ", ")")

  override def sql: String = arguments.take(written).map(_.sql).mkString(s"$prettyName(", ", ", ")")

  override protected def withNewChildrenInternal(newChildren: IndexedSeq[Expression]): Expression =
    copy(children = newChildren)
}
