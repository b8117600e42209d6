package io.firesteel.expressions

import org.apache.spark.sql.catalyst.expressions.Expression

import io.firesteel.expressions.kernel.{Family, Translation}

object AddedIn40 extends Family {
  override val translations: PartialFunction[Expression, Translation] = PartialFunction.empty
}
