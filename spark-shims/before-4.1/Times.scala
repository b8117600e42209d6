package io.firesteel.expressions

import org.apache.spark.sql.catalyst.expressions.Expression

object Times extends Family {
  override val translations: PartialFunction[Expression, Translation] = PartialFunction.empty
}
