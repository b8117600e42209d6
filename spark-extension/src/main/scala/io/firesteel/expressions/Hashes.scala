package io.firesteel.expressions

import org.apache.spark.sql.catalyst.expressions.{Expression, Literal, XxHash64}

import org.apache.spark.sql.execution.firesteel.Shims

object Hashes extends Family {
  override val translations: PartialFunction[Expression, Translation] = {
    case e @ Shims.Murmur3(seed) if isPlain(e) =>
      Kernel("murmur3", Literal(seed) +: e.children).eager
    case e: XxHash64 if isPlain(e) => Kernel("xxhash64", Literal(e.seed) +: e.children).eager
  }

  private def isPlain(e: Expression): Boolean =
    e.children.forall(child => Types.isComparable(child.dataType))
}
