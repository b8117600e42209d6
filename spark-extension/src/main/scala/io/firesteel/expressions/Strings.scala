package io.firesteel.expressions

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.types.BinaryType

import io.firesteel.expressions.Kernel.{asking, total}

/** Strings with the default, binary collation. */
object Strings extends Family {
  override val translations: PartialFunction[Expression, Translation] = {
    case e: StartsWith if isPlain(e) => total("starts_with", e)
    case e: EndsWith if isPlain(e) => total("ends_with", e)
    case e: Contains if isPlain(e) => total("contains", e)
    case e: Length if isPlain(e) => asking("length", e)
    case e: Substring if isPlain(e) => asking("substring", e)
    case e: Concat if isPlain(e) || e.dataType == BinaryType => asking("concat", e).eager
    case e: Upper if isPlain(e) => asking("upper", e)
    case e: Lower if isPlain(e) => asking("lower", e)
    case e @ StringTrim(_, None) if isPlain(e) => asking("trim", e)
    case e @ StringTrimLeft(_, None) if isPlain(e) => asking("trim_left", e)
    case e @ StringTrimRight(_, None) if isPlain(e) => asking("trim_right", e)
    case e @ Like(_, NonNullLiteral(_, _), escape) if isPlain(e) =>
      asking("like", e).copy(arguments = e.children :+ Literal(escape.toString))
  }

  private def isPlain(e: Expression): Boolean =
    e.children.headOption.exists(first => Types.isPlainString(first.dataType))
}
