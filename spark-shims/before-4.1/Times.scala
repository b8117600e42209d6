package io.firesteel.expressions.datetime

import org.apache.spark.sql.catalyst.expressions.Expression

import io.firesteel.expressions.kernel.{Family, Translation}

object Times extends Family {
  override val translations: PartialFunction[Expression, Translation] = PartialFunction.empty
}
