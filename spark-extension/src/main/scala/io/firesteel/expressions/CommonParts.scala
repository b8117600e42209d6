package io.firesteel.expressions

import scala.collection.mutable

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.internal.SQLConf

import io.firesteel.bridge.Types

/**
 * The parts that occur several times in an operator's expressions. Spark computes each of them once, first, and for
 * every row, so its own analysis picks them.
 *
 * @param parts the smaller ones first
 */
final class CommonParts private (parts: Seq[Expression]) {
  private val columns: mutable.Map[Expression, Attribute] = mutable.Map.empty

  /** The parts as columns. Those of each level read only the input and earlier levels. */
  val levels: Seq[Seq[Alias]] = {
    val depths = mutable.Map.empty[ExprId, Int].withDefaultValue(0)
    val named = parts.map { part =>
      val column = Alias(replaceIn(part), "common")()
      depths(column.exprId) = 1 + column.references.map(c => depths(c.exprId)).fold(0)(math.max)
      columns(part.canonicalized) = column.toAttribute
      column
    }
    named.groupBy(column => depths(column.exprId)).toSeq.sortBy(_._1).map(_._2)
  }

  /** The levels of just those columns that an expression reads, itself or through other parts. */
  def levelsBelow(replaced: Expression): Seq[Seq[Alias]] =
    levels.foldRight(List.empty[Seq[Alias]]) { (level, above) =>
      val read = AttributeSet(replaced +: above.flatten)
      level.filter(part => read.contains(part.toAttribute)) :: above
    }

  /** An expression that reads the parts from their columns. An alias stays one. */
  def replaceIn[E <: Expression](expr: E): E =
    if (columns.isEmpty) expr
    else
      expr.transformDown {
        case part if CommonParts.isComputed(part) => columns.getOrElse(part.canonicalized, part)
      }.asInstanceOf[E]
}

object CommonParts {
  def among(exprs: Seq[Expression], conf: SQLConf, isWanted: Expression => Boolean = _ => true): CommonParts = {
    val equal = new EquivalentExpressions
    if (conf.subexpressionEliminationEnabled) exprs.foreach {
      case alias: Alias => equal.addExprTree(alias.child)
      case other => equal.addExprTree(other)
    }
    new CommonParts(equal.getCommonSubexpressions.filter { part =>
      isComputed(part) && !part.foldable && Types.isSupported(part.dataType) && isWanted(part)
    })
  }

  private def isComputed(expr: Expression): Boolean = expr.children.nonEmpty && !expr.isInstanceOf[Alias]
}
