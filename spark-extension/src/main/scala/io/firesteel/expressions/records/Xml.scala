package io.firesteel.expressions.records

import org.apache.spark.sql.catalyst.expressions.{Expression, Literal}
import org.apache.spark.sql.types.NumericType
import org.apache.spark.unsafe.types.UTF8String

import io.firesteel.expressions.kernel.Invocations.{Evaluator, over}
import io.firesteel.expressions.kernel.{Family, Translation}
import io.firesteel.expressions.strings.Strings

/** The `xpath` functions, for the paths that the kernel follows. */
object Xml extends Family {
  private val MaxPath: Int = 200

  private val Path: String = {
    // Java reads these names as operators in some places.
    val name = """(?!(?:and|or|div|mod)(?![\w.-]))[A-Za-z_][\w.-]*"""
    val quoted = """(?:'[^'\[\]]*'|"[^"\[\]]*")"""
    val predicate = raw"""\[(?:[1-9]\d{0,5}|@?$name(?: ?= ?$quoted)?)\]"""
    val step = raw"""(?:$name|\*)(?:$predicate)?"""
    raw"""/{0,2}(?:$step//?){0,15}(?:$step|@$name|text\(\))"""
  }

  override val translations: PartialFunction[Expression, Translation] = Strings.withoutCollations {
    case e @ Evaluator(evaluator, Seq(path: UTF8String), Seq(xml))
        if evaluator.startsWith("XPath") && isFollowed(path.toString, e) =>
      over("xpath", e, xml, Literal(path.toString))
  }

  private def isFollowed(path: String, call: Expression): Boolean =
    path.length <= MaxPath && (path.matches(Path) ||
      call.dataType.isInstanceOf[NumericType] && path.matches(raw"(?:sum|count)\($Path\)"))
}
